# mypy: no-warn-return-any
"""`Log`: a session's log, kept in the library.

Most public methods are one call of a C function. The private ones, such as `_read_up` and `_watch`, are the hooks that
a tap's logs override to keep in step with a file or with Redis.
"""

import json
import os
import weakref
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from ._changes import Changes
from ._context import Context, Handle
from ._file_watcher import files
from ._json import FilePath, arguments, encode, environment, path_text, utf8
from ._scheduler import Job, local
from ._sse import PIECE_BYTES, Follower, Stream
from ._thread import Thread
from .types import (
    Agent,
    CallResult,
    Event,
    Fork,
    LogFormat,
    LogGrowth,
    LogInfo,
    LogLines,
    LogSideRequest,
    LogView,
    Object,
    Objects,
    Post,
    Profile,
    Provider,
    SavedChild,
    SessionStatus,
    Sse,
    SseKind,
    ThreadDone,
    ThreadRead,
    TurnOutcome,
    ViewKind,
    WireExchange,
    WireReply,
)

# The prefixes of the calls that can change a log, after which its streams are woken.
_GROWING = ("log_append", "wire_", "thread_")


class Log(Handle):
    """An empty log, or the file at `path`, plain or compressed. A file's format is recognised unless given.

    Where a method takes `at`, it ignores the events from that seq on. `live` is `LiveBuffer.chunks`.
    `create` makes the file of a `wire` log if it is missing: at once, or with "on-write" for its first line. `from_`
    reads a file from a compaction on: the last for `context`, and one at least 16 MB before the end for `tail`.
    `until` is the byte at which to stop reading.
    """

    # A thread's log keeps its parent from being dropped, which would close it.
    _parent: "Log | None" = None
    _path: str | None = None
    # Whether `_read_up` runs before each call that reads, and for each stream. True for a tap's stored logs.
    _follows = False
    _follower: weakref.ref[Follower] | None = None
    # Whether `_read_up` waits for a server (Redis), and the scheduler that runs it for streams.
    _is_remote = False
    _scheduler = local

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        format: LogFormat | None = None,
        create: bool | Literal["on-write"] = False,
        from_: Literal["context", "tail"] | None = None,
        until: int | None = None,
        context: Context | None = None,
    ) -> None:
        file = path_text(path)
        self._open("log_open", context, path=file, create=create or None, format=format, until=until, **{"from": from_})
        self._path = None if path is None else str(Path(os.fsdecode(path)).absolute())

    def append(self, lines: bytes | str) -> LogGrowth:
        """Adds the format's raw lines, cut anywhere. A line counts once its line feed has arrived."""
        data = utf8(lines) if isinstance(lines, str) else bytes(memoryview(lines))
        return json.loads(self._send("log_append", data))

    def append_event(self, event: Object) -> LogGrowth:
        """Adds one event, or the header, as a line."""
        return self.append(encode(event) + b"\n")

    def refresh(self) -> LogGrowth:
        """Reads what the file has gained, or all of it if it has shrunk or either end has been rewritten."""
        growth = self._call("log_refresh")
        self._changes.notify()
        return growth

    def lines(self, start: int = 0) -> LogLines:
        """The raw lines of a `wire` log or a thread from the index `start` on, and how many it has in all."""
        head, _, data = self._send("log_lines", arguments(**{"from": start})).partition(b"\n")
        return {"lines": json.loads(head)["lines"], "data": data}

    def wire_begin(self) -> LogGrowth:
        """Begins a turn of a `wire` log. While another is open, the error's reason is `conversation-busy`."""
        return self._call("wire_begin")

    def wire_end(self, outcome: TurnOutcome = "completed", *, error: str | None = None) -> LogGrowth:
        """Ends the turn that this handle records, if any. `error` is stored and shown on pages, so never a secret."""
        return self._call("wire_end", outcome=outcome, error=error)

    def wire_request(
        self, request: Object, *, provider: Provider | None = None, path: str | None = None
    ) -> WireExchange:
        """Records a request body in a `wire` log. `path` is the URL's, and only serves to recognise the provider.

        `exchange` is `None` if the request is no model call of the followed conversation.
        """
        return self._call("wire_request", request=request, provider=provider, path=path)

    def wire_reply(
        self,
        exchange: int,
        data: bytes,
        *,
        status: int | None = None,
        end: bool = False,
        headers: Mapping[str, str] | None = None,
        retry_after: str | None = None,
        retry_after_ms: str | None = None,
    ) -> WireReply:
        """Records the next bytes of its reply, decompressed and cut anywhere. Give `end` after an abort too.

        With an error's `status`, give the request's `headers`, so that a key which the error quotes is masked.
        With `end`, give the values of the response's `retry-after` and `retry-after-ms`.
        """
        retry = {"retryAfter": retry_after, "retryAfterMs": retry_after_ms}
        head = arguments(exchange=exchange, status=status, end=end, headers=headers, **retry)
        return json.loads(self._send("wire_reply", head + b"\n" + data))

    def wire_result(self, call_id: str, content: str, *, is_error: bool = False) -> LogGrowth:
        """Records a tool's result before the next request shows it."""
        return self._call("wire_result", callId=call_id, content=content, isError=is_error)

    def info(self) -> LogInfo:
        """The format, header, size, open turn and warnings."""
        return self._call("log_info")

    def status(self, *, env: Mapping[str, str] | None = None) -> SessionStatus | None:
        """What its agent is doing now, if the log is a coding agent's file. `env` is as for `list_sessions`."""
        info: dict[str, SessionStatus] = self._call("log_info", env=environment(env))
        return info.get("status")

    def events(self, start: int | None = None, stop: int | None = None) -> list[Event]:
        """The events from the seq `start` up to, but not including, `stop`."""
        return self._call("log_events", **{"from": start, "to": stop})

    def messages(self, *, at: int | None = None) -> list[dict[str, Any]]:
        """The messages that a model sees, with compaction and pruning applied."""
        return self._call("log_messages", at=at)

    def fork(self, *, at: int | None = None, live: Objects | None = None) -> Fork:
        """A side thread's seed: the first `keep` events, then `append`. Only the open turn is read."""
        return self._call("log_fork", at=at, live=live)

    def child(
        self,
        *,
        at: int | None = None,
        id: str | None = None,
        question: str | None = None,
        agent: Agent | None = None,
        cwd: FilePath | None = None,
        title: str | None = None,
        hand_over: bool = False,
        budget: int | None = None,
    ) -> bytes:
        """That fork as the log file of a new session called `id`, labelled after `question`.

        It is for DeepSeek Harness, or else a session that `agent` resumes in the directory `cwd`. With
        `hand_over`, that agent takes the work over, and the history is cut to `budget` tokens or to fit its model.
        """
        options = _child_options(agent, at, id, question, cwd)
        return self._send("log_child", arguments(**options, title=title, handOver=hand_over, budget=budget))

    def save_child(
        self,
        agent: Agent,
        *,
        at: int | None = None,
        id: str | None = None,
        question: str | None = None,
        cwd: FilePath | None = None,
        env: Mapping[str, str] | None = None,
        title: str | None = None,
        hand_over: bool = False,
        budget: int | None = None,
    ) -> SavedChild:
        """Writes that session where `agent` keeps its own. Run the result's `command` in its `cwd` to resume it.

        `env` stands in for this process's environment, which says where the agents' folders are. If the result
        has `import`, run that first, and then delete `path`.
        """
        options = _child_options(agent, at, id, question, cwd) | {"title": title, "budget": budget}
        return self._call("log_save_child", env=environment(env), handOver=hand_over, **options)

    def side_request(
        self,
        provider: Provider | None,
        question: str,
        *,
        at: int | None = None,
        live: Objects | None = None,
        boundary_prompt: str | None = None,
        base: Object | None = None,
        profile: Profile | None = None,
        follow_up: bool = False,
        max_tokens: int | None = None,
        use_tools: bool | None = None,
        budget: int | None = None,
        env: Mapping[str, str] | None = None,
    ) -> LogSideRequest:
        """A request that asks `question` about the log. The members of `base`, such as `model`, override the log's.

        With `provider` as `None`, it is for the one that the log's agent speaks. With `follow_up`, the log is the side
        thread's own. Unless the result has `atMaker`, post it only where the user has chosen; `env` stands in for this
        process's environment in finding the agent's settings for that. The other options are those of
        `sidelog.side_request`.
        """
        return self._call(
            "log_side_request",
            provider=provider,
            question=question,
            at=at,
            live=live,
            boundaryPrompt=boundary_prompt,
            base=base,
            profile=profile,
            followUp=follow_up,
            maxTokens=max_tokens,
            useTools=use_tools,
            budget=budget,
            env=environment(env),
        )

    def thread(
        self,
        id: str | None = None,
        *,
        dir: FilePath | None = None,
        save: bool = False,
        at: int | None = None,
        live: Objects | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Thread:
        """A new side thread from this moment, or the saved one with that `id`.

        It is saved in `dir`, or with `save` in the user's state folder, which `env` names. Else it lives in memory.
        """
        options = {"dir": path_text(dir), "save": save or None, "at": at, "live": live, "env": environment(env)}
        return Thread(self._open_thread(id=id, **options), env=env)

    def thread_ask(
        self,
        question: str,
        *,
        tools: Iterable[str] | None = None,
        max_steps: int | None = None,
        catch_up: bool = False,
        dry_run: bool = False,
        route: object = None,
        provider: Provider | None = None,
        boundary_prompt: str | None = None,
        base: Object | None = None,
        profile: Profile | None = None,
        max_tokens: int | None = None,
        use_tools: bool | None = None,
        budget: int | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Post:
        """Begins a turn of a thread's log. Post the result's `body`, and give the reply to `thread_read`.

        `tools` names those that the host will run. `dry_run` records nothing. `route` is any JSON to keep with the
        thread, and never a secret. The other options are those of `Thread.ask`.
        """
        data = arguments(
            question=question,
            tools=tools,
            maxSteps=max_steps,
            catchUp=catch_up,
            dryRun=dry_run,
            route=route,
            provider=provider,
            boundaryPrompt=boundary_prompt,
            base=base,
            profile=profile,
            maxTokens=max_tokens,
            useTools=use_tools,
            budget=budget,
            env=environment(env),
        )
        return _step(self._send("thread_ask", data))

    def thread_read(
        self,
        exchange: int,
        data: bytes,
        *,
        status: int | None = None,
        end: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> ThreadRead:
        """The text that the reply's next bytes add, and at its `end` the calls to run. Give `end` after a fault too.

        `headers` is as for `wire_reply`.
        """
        head = arguments(exchange=exchange, status=status, end=end, headers=headers)
        return json.loads(self._send("thread_read", head + b"\n" + data))

    def thread_next(
        self, exchange: int, results: Iterable[CallResult] | None = None, *, cancel: bool = False
    ) -> Post | ThreadDone:
        """After a reply's `end`, with its calls' results: what to post next, or how the turn ended.

        `cancel` ends the turn at any moment, and keeps the words so far.
        """
        return _step(self._send("thread_next", arguments(exchange=exchange, results=results, cancel=cancel)))

    def thread_record(
        self,
        exchange: int | None = None,
        *,
        question: str | None = None,
        route: object = None,
        catch_up: bool | None = None,
        text: str | None = None,
        end: bool | None = None,
        error: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> int:
        """Records an answer that came another way. `question` begins a turn, and gives the `exchange` for its `text`.

        `end` ends it, as failed if there is an `error`.
        """
        turn = {"question": question, "route": route, "catchUp": catch_up, "env": environment(env)}
        return self._call("thread_record", exchange=exchange, text=text, end=end, error=error, **turn)["exchange"]

    def view(
        self,
        kind: ViewKind,
        start: int | None = None,
        *,
        kept: int | None = None,
        live: Objects | None = None,
        full: bool | None = None,
    ) -> LogView:
        """The log rendered as the view `kind`. Pass `next` as `start` to get only what is new.

        After a refresh that rewrote the past, pass its `kept`. Earlier items are void from the result's `from` on.
        With `full`, the view "blocks" also has the system prompt and the pictures of results.
        """
        return self._call("log_view", **{"as": kind, "from": start, "kept": kept, "live": live, "full": full})

    def sse(
        self,
        kind: SseKind,
        *,
        after: str | None = None,
        start: str | None = None,
        live: Objects | None = None,
        keep_alive: bool = False,
        max_bytes: int | None = None,
    ) -> Sse:
        """The server-sent events that a client lacks.

        `after` is a new connection's `Last-Event-ID`. Until `ended`, call again with `next` as `start`: when the
        log has changed, at once if `max_bytes` has left `more`, and after `waitMs` at the latest.
        """
        return json.loads(self._send("log_sse", _sse_options(kind, after, start, live, keep_alive, max_bytes)))

    def sse_stream(
        self,
        kind: SseKind,
        *,
        after: str | None = None,
        refresh: bool = False,
        live: Callable[[], Objects] | None = None,
    ) -> Iterator[bytes]:
        """The same as the body of a response, which follows the log, and with `refresh` its file, as it grows."""
        return self._stream(kind, after, refresh, live).frames()

    def sse_stream_async(
        self,
        kind: SseKind,
        *,
        after: str | None = None,
        refresh: bool = False,
        live: Callable[[], Objects] | None = None,
    ) -> AsyncIterator[bytes]:
        """`sse_stream` for asyncio."""
        return self._stream(kind, after, refresh, live).frames_async()

    def close(self) -> None:
        """Frees the handle without waiting for calls in flight. Its streams then raise `BadHandleError`."""
        super().close()
        self._changes.notify()

    def _own(self, context: Context, id: int) -> None:
        super()._own(context, id)
        self._changes: Changes = vars(self).get("_changes") or Changes()

    def _reopen(self, name: str, /, **named: object) -> None:
        """Puts another handle behind this object, which the host and the streams go on holding."""
        old = self.id
        self._open(name, self.context, **named)
        self.context._close(old)
        self._changes.notify()

    def _send(self, name: str, data: bytes) -> bytes:
        if self._follows and name.startswith("log_") and name not in ("log_append", "log_refresh"):
            self._read_up()
        return self._send_here(name, data)

    def _send_here(self, name: str, data: bytes) -> bytes:
        """Calls the library on the lines that this process has."""
        try:
            return super()._send(name, data)
        finally:
            if name.startswith(_GROWING):
                self._changes.notify()

    def _info_here(self) -> LogInfo:
        return json.loads(self._send_here("log_info", b"{}"))

    def _read_up(self) -> None:
        """Reads what other processes have added."""
        before = self._info_here()["events"]
        growth = self._call("log_refresh")
        if not growth["events"] == growth["kept"] == before:
            self._changes.notify()

    def _publish(self) -> bool:
        """Stores a thread's new question, unless the library has. False if another process has written first."""
        return True

    def _watch(self, on_change: Job) -> Callable[[], None]:
        """Calls `on_change` when another process may have added lines, until the result is called."""
        path = self._file()
        return (lambda: None) if path is None else files.watch(path, on_change)

    def _file(self) -> str | None:
        thread = self._info_here().get("thread")
        return self._path or (thread["path"] if thread else None)

    def _follow(self) -> bool:
        """Calls `_read_up` for the streams. True if the log must be polled, since `_watch` may miss a change."""
        self._read_up()
        info = self._info_here()
        is_watched = self._is_remote or (info["format"] in ("wire", "thread", "dsh") and self._file() is not None)
        return info.get("busy", False) or not is_watched

    def _open_thread(self, **named: object) -> "Log":
        log = Log.__new__(Log)
        log._open("thread_open", self.context, parent=self.id, **named)
        log._parent = self
        return log

    def _stream(self, kind: SseKind, after: str | None, refresh: bool, live: Callable[[], Objects] | None) -> Stream:
        def step(start: str | None, keep_alive: bool) -> Sse:
            options = _sse_options(kind, after, start, live() if live else None, keep_alive, PIECE_BYTES)
            return json.loads(self._send_here("log_sse", options))

        return Stream(self, step, follows=refresh or self._follows, is_live=live is not None)


def _sse_options(
    kind: SseKind, after: str | None, start: str | None, live: Objects | None, keep_alive: bool, max_bytes: int | None
) -> bytes:
    return arguments(after=after, live=live, keepAlive=keep_alive, maxBytes=max_bytes, **{"as": kind, "from": start})


def _step(result: bytes) -> Any:
    """Parses a `Post`, which is a JSON line and then the body, or a `ThreadDone`, which is the line alone."""
    line, has_body, body = result.partition(b"\n")
    return {**json.loads(line), "done": False, "body": body} if has_body else json.loads(line)


def _child_options(
    agent: Agent | None, at: int | None, id: str | None, question: str | None, cwd: FilePath | None
) -> dict[str, Any]:
    return {"as": agent, "at": at, "id": id, "question": question, "cwd": path_text(cwd)}
