"""A tap's log, and the replies on their way into it. Nothing that the parent's traffic calls here raises."""

import json
import logging
import math
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import Error, ask_error
from ._fork import renewed_in_child
from ._json import FilePath
from ._log import Log
from ._saved_threads import list_threads
from ._scheduler import local
from ._sse import Stream
from .types import LogGrowth, LogSideRequest, Provider, TurnOutcome

if TYPE_CHECKING:
    from ._endpoint import Endpoint

# A log that is stored or streamed takes in a reply's bytes when the first of them has waited so long.
UNSAVED_SECONDS = 0.05

warn = logging.getLogger("sidelog").warning


class Origin(NamedTuple):
    """A request that this process recorded, and where it went."""

    exchange: int
    provider: Provider | None
    endpoint: "Endpoint"


class Scope:
    """One turn. A task that was started in it keeps it, even once it has ended."""

    def __init__(self, recording: "Recording") -> None:
        self.recording: Recording | None = recording
        self.has_traffic = self._has_warned = False

    def warn_if_ended(self) -> None:
        if self.recording is None and not self._has_warned:
            self._has_warned = True
            warn("traffic that outlives its turn is not recorded; finish it inside `turn`, or start it in `aside`")


class Reply:
    """The bytes that the parent has read and the log has not. The parent adds to them without taking a lock."""

    def __init__(self, recording: "Recording", exchange: int) -> None:
        self.recording, self.exchange, self._scope = recording, exchange, recording.scope
        self.status: int | None = None
        # The request's headers, if the reply is an error, so that the library can mask a key that it quotes.
        self.headers: dict[str, str] | None = None
        self.retry_after: str | None = None
        self.retry_after_ms: str | None = None
        self.chunks: deque[bytes] = deque()
        self.ended = False
        # True while `add` need not call `_schedule_flush`: a write is scheduled, or nobody waits for the reply.
        self._is_flush_handled = False

    def add(self, chunk: bytes, /) -> None:
        self.chunks.append(chunk)
        if not self._is_flush_handled:
            self._schedule_flush()

    def end(self) -> None:
        """The reply is whole, or no more of it will be read."""
        self.ended = True
        # At exit, a daemon thread may have been stopped while it held the lock.
        if not sys.is_finalizing():
            self.recording.catch_up()

    def reconsider(self) -> None:
        """Makes the next chunk call `_schedule_flush` again, because a stream has joined or the turn has ended."""
        self._is_flush_handled = False

    def _schedule_flush(self) -> None:
        """Schedules writing the chunks to the log, or drops them if this is no longer the reply being recorded."""
        recording, self._is_flush_handled = self.recording, True
        if recording.reply is not self:
            self._is_flush_handled = False
            self.chunks.clear()
            if self._scope is not None:
                self._scope.warn_if_ended()
        # With nobody waiting for it, a reply is left to be taken in whole, which costs the least.
        elif recording.is_stored or recording.is_streamed:
            local.later(UNSAVED_SECONDS, self._when_due)

    def _when_due(self) -> None:
        self._is_flush_handled = False
        self.recording.catch_up()


class Recording(Log):
    """A `wire` log that takes in the waiting bytes, and what others have stored, before it answers any call.

    Its side threads are saved in the folder `threads`. One that `is_shared` belongs to a `Taps`, and any number of
    requests may be holding it.
    """

    is_shared = False

    def __init__(self, path: FilePath | None = None, threads: str | None = None) -> None:
        super().__init__(path, format="wire", create=path is not None)
        self.is_stored, self._folder = threads is not None, threads
        self._follows = self.is_stored
        self.lock = threading.RLock()
        self.reply: Reply | None = None
        self.scope: Scope | None = None
        self.origin: Origin | None = None
        self.has_stopped = self.is_streamed = False
        # False once another process may have recorded a request since `origin`.
        self.is_origin_latest = False
        self._fault: Exception | None = None
        self._turn_ended_ms = math.inf
        self._catching_up = False
        self._closed = False
        # How many leading events are unchanged since the last `refresh`.
        self._kept = sys.maxsize
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        self.lock, self._catching_up = threading.RLock(), False
        # The parent process goes on storing these, and they would be stored twice.
        if self.is_stored:
            self.reply = self.scope = None

    def begin_turn(self, scope: Scope) -> None:
        """Raises only `conversation-busy`. After any other failure, the turn goes on unrecorded."""
        try:
            if not self._closed:
                self._claim(scope)
        except Exception as fault:
            if isinstance(fault, Error) and fault.reason == "conversation-busy":
                raise
            self._fault = None
            self._fail(fault)
        self._turn_ended_ms = math.inf

    def _claim(self, scope: Scope) -> None:
        """Begins the turn in the log, and makes `scope` its owner. A store adds its own steps before this."""
        with self.lock:
            self.wire_begin()
            self.is_origin_latest = False
            self._drop_reply()
            self.scope, self._fault, self.has_stopped = scope, None, False

    def end_turn(self, scope: Scope, outcome: TurnOutcome, error: str | None = None) -> None:
        with self.lock, self.guard():
            if self.scope in (scope, None):
                self._turn_ended_ms = time.time() * 1000
            if self.scope is scope:
                self.catch_up()
                self._drop_reply()
                self.scope = None
                self.wire_end(outcome, error=error)

    def begin(self, body: bytes, endpoint: "Endpoint", scope: Scope | None) -> Reply | None:
        """Records a request. Returns where its reply goes, if it is part of the followed conversation."""
        with self.lock, self.guard():
            if self._closed or (scope is not None and scope is not self.scope):
                return None
            recorded = self.wire_request(body, path=endpoint.url.path)
            if recorded.get("stopped") and not self.has_stopped:
                self.has_stopped = True
                warn("a tap has met a second conversation, and records no more")
            if (exchange := recorded["exchange"]) is not None:
                self.reply, self.origin = Reply(self, exchange), Origin(exchange, recorded["provider"], endpoint)
                self.is_origin_latest = True
                return self.reply
        return None

    def catch_up(self) -> None:
        """Writes the reply's buffered chunks to the log. Other processes' lines are read by `_read_up`."""
        with self.lock:
            reply = self.reply
            # `wire_reply` comes back here, and so may the garbage collector, when it ends a dropped response.
            if reply is None or self._catching_up:
                return
            self._catching_up = True
            try:
                self._take_in(reply)
            except Exception as fault:
                self._fail(fault)
            finally:
                self._catching_up = False

    def _take_in(self, reply: Reply) -> None:
        # Read first: no chunk is added after the end, so none can be left behind.
        ended = reply.ended
        data = b"".join([reply.chunks.popleft() for _ in range(len(reply.chunks))])
        if ended:
            self.reply = None
            retry = {"retry_after": reply.retry_after, "retry_after_ms": reply.retry_after_ms}
            self.wire_reply(reply.exchange, data, status=reply.status, headers=reply.headers, end=True, **retry)
        elif data:
            self.wire_reply(reply.exchange, data, status=reply.status, headers=reply.headers)

    def _drop_reply(self) -> None:
        if (reply := self.reply) is not None:
            self.reply = None
            reply.reconsider()

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Notes an exception as a failure to record, so that it is not raised into the parent's request."""
        try:
            yield
        except Exception as fault:
            self._fail(fault)

    def _fail(self, fault: Exception) -> None:
        """The log now lacks something, so questions are refused until the next turn."""
        if self._fault is None:
            # Its traceback would keep the request, and the keys in it, alive.
            self._fault = fault.with_traceback(None)
            warn("a tap could not record: %s", str(fault))

    def check(self) -> None:
        """Brings the log up to date, and raises if it lacks anything. It is not for a caller that holds `lock`."""
        self.catch_up()
        try:
            self._read_up()
        except Error:
            if self._fault is None:
                raise
        else:
            if self._fault is not None and self.is_shared and self._has_later_turn():
                self._fault = None
        if (fault := self._fault) is not None:
            remedy = "the next turn tries again" if self.is_shared else "`reset` starts afresh"
            raise ask_error("recording-failed", f"the tap could not record ({fault}); {remedy}") from fault

    def _has_later_turn(self) -> bool:
        """Whether a turn began after the one that failed here. Its request has the history that the fault lost."""
        events = json.loads(self._send_here("log_events", b"{}"))
        return any(event["type"] == "turn/start" and event["time"] > self._turn_ended_ms for event in events)

    def question(self, question: str, **options: Any) -> LogSideRequest:
        self.check()
        return self.side_request(None, question, env={}, **options)

    def refresh(self) -> LogGrowth:
        """What has happened to the log since the last refresh. A retry, for one, takes events back."""
        self._read_up()
        with self.lock:
            self.catch_up()
            events = self._info_here()["events"]
            kept, self._kept = min(self._kept, events), events
            return {"events": events, "kept": kept}

    def close(self) -> None:
        """Ends the turn that it is recording. A shared log is left open for its other holders."""
        with self.lock:
            if self.is_shared or self._closed:
                return
            if self.reply is not None:
                self.reply.end()
            with self.guard():
                self.wire_end()
            self._closed, self.origin, self.scope = True, None, None
            super().close()

    def thread_log(self, id: str | None) -> Log:
        """The log of a new side thread, or of the stored one with that `id`."""
        log = self._open_thread(id=id, dir=self._folder, env={})
        log._follows = self.is_stored
        return log

    def thread_ids(self) -> list[str]:
        """Those that are stored, the latest first."""
        return [] if self._folder is None else [row["id"] for row in list_threads(dir=self._folder)["threads"]]

    def _open_thread(self, **named: object) -> Log:
        with self.lock:
            self.catch_up()
            return super()._open_thread(**named)

    def _read_up(self) -> None:
        # In a turn of this handle's, nobody else writes.
        if self.is_stored and self.scope is None:
            version = self._changes.version
            super()._read_up()
            self.is_origin_latest = self.is_origin_latest and self._changes.version == version

    def _stream(self, *options: Any) -> Stream:
        # Its steps take in no bytes: each would wake the other streams, once for every chunk.
        if not self.is_streamed:
            self.is_streamed = True
            if (reply := self.reply) is not None:
                reply.reconsider()
        self.catch_up()
        return super()._stream(*options)

    def _send(self, name: str, data: bytes) -> bytes:
        self.catch_up()
        return super()._send(name, data)

    def _send_here(self, name: str, data: bytes) -> bytes:
        with self.lock:
            result = super()._send_here(name, data)
            if name.startswith("wire_") or name in ("log_refresh", "log_append"):
                self._kept = min(self._kept, json.loads(result)["kept"])
            return result
