"""Conversations and side threads whose lines are kept in Redis streams.

Each is a log without a file, of which the first `_stored` lines are known to be in its stream. It either has more,
which a thread of the store sends, or it reads what others have added. If both it and another have added lines, the
stream is right, and the log is loaded afresh.

`_exchange` is held while Redis is asked, and `lock` only while the log changes, in that order. So the agent's
traffic, which takes only `lock`, never waits for Redis.
"""

import json
import os
import threading
import time
from collections.abc import Callable
from functools import partial

from ._errors import Error, FileError, InvalidArgumentError, ask_error
from ._fork import renewed_in_child
from ._log import Log
from ._place import conversation_place
from ._recording import UNSAVED_SECONDS, Recording, Scope, warn
from ._redis import BEHIND, HELD_BY_ANOTHER, Entry, Redis, RedisClient
from ._scheduler import Job
from .types import LogGrowth, RedisPlace, TurnOutcome

# Lines that Redis did not take are offered again this often, and for this long after their turn.
RETRY_SECONDS = 0.5
GIVE_UP_SECONDS = 60
# How often a writer reads up and tries again when another got in just before it.
ATTEMPTS = 5


def _busy() -> Error:
    error = InvalidArgumentError("this conversation is in the middle of another turn; try again when that has ended")
    error.reason = "conversation-busy"
    return error


class RedisLog(Log):
    """What a conversation and a side thread share: keeping a log and its stream in step.

    `_is_stale` means that the log must be loaded afresh from the stream.
    """

    _is_remote = True
    lock: threading.RLock

    def _attach(self, redis: Redis, place: RedisPlace, stream: str, lease: str) -> None:
        self._redis, self._place, self._keys = redis, place, (stream, lease)
        self._scheduler, self._follows = redis.scheduler, True
        self._exchange, self._token = threading.RLock(), os.urandom(16).hex()
        self._stored, self._give_up_at = 0, 0.0
        self._holds_lease = self._is_stale = self._is_save_due = False

    def reset_after_fork(self) -> None:
        # The lease, and any lines that are not yet stored, are the parent process's.
        self.lock, self._exchange, self._token = threading.RLock(), threading.RLock(), os.urandom(16).hex()
        self._is_stale = self._is_stale or self._holds_lease or self._is_save_due
        self._holds_lease = self._is_save_due = False

    def _load(self, lines: bytes) -> None:
        """Replaces the log with one of these lines."""
        raise NotImplementedError

    def _fail(self, fault: Exception) -> None:
        raise NotImplementedError

    def _on_overtaken(self) -> None:
        """Another writer's lines have taken the place of this one's."""

    def _unsent(self) -> Entry:
        """The log's lines after the first `_stored`."""
        head, _, lines = self._send_here("log_lines", b'{"from":%d}' % self._stored).partition(b"\n")
        return Entry(json.loads(head)["lines"], lines)

    def _fetch(self) -> None:
        """Reads what the stream has gained into the log, or reloads the log if it `_is_stale`."""
        with self._exchange:
            entries = self._redis.read(self._keys[0], 0 if self._is_stale else self._stored)
            lines, total = b"".join(entry.lines for entry in entries), entries[-1].total if entries else 0
            with self.lock:
                if self._is_stale:
                    self._load(lines)
                    self._stored, self._is_stale = total, False
                    return
                if not entries:
                    return
                has_unsent = bool(self._unsent().lines)
                if not has_unsent and self._stored + lines.count(b"\n") == total:
                    self._stored = total
                    self.append(lines)
                    return
            if has_unsent:
                # Only the script knows whether the entries are another's, or this one's whose answer was lost.
                self._write(hold=self._holds_lease)
            else:
                # Redis had lost the stream, and a writer has sent it again in other pieces.
                self._is_stale = True
            if self._is_stale:
                self._fetch()

    def _write(self, *, hold: bool) -> int:
        """Sends the lines that the stream lacks, and keeps or frees the lease. Negative if the script refuses."""
        with self._exchange:
            for _ in range(ATTEMPTS):
                unsent = self._unsent()
                total = self._redis.write(self._place["script"], self._keys, self._token, self._stored, unsent, hold)
                if total < 0:
                    if unsent.lines or self._holds_lease:
                        self._is_stale, self._holds_lease = True, False
                        self._on_overtaken()
                    return total
                self._stored = total
                if total == unsent.total:
                    return total
            raise FileError("Redis does not keep the lines that it is sent")

    def _save_soon(self, seconds: float) -> None:
        self._give_up_at = time.monotonic() + GIVE_UP_SECONDS
        self._save_in(seconds)

    def _save_in(self, seconds: float) -> None:
        if not self._is_save_due:
            self._is_save_due = True
            self._scheduler.later(seconds, self._when_due)

    def _when_due(self) -> None:
        with self._exchange:
            self._is_save_due = False
            if self._unsent().lines:
                self._save()

    def _save(self) -> None:
        with self._exchange:
            try:
                if not self._is_stale:
                    self._write(hold=self._holds_lease)
            except Error as fault:
                self._fail(fault)
                if self._holds_lease or time.monotonic() < self._give_up_at:
                    self._save_in(RETRY_SECONDS)

    def _watch(self, on_change: Job) -> Callable[[], None]:
        return self._redis.watcher.watch(self._keys[0], self._stored, on_change)

    def _follow(self) -> bool:
        try:
            return super()._follow()
        except FileError:
            # A page outlasts a lost connection. The store's watcher reports that.
            return True


class RedisRecording(RedisLog, Recording):
    """A conversation in Redis. The worker that records a turn holds the lease, and renews it until the turn ends."""

    def __init__(self, redis: Redis, place: RedisPlace) -> None:
        Recording.__init__(self)
        self._attach(redis, place, place["stream"], place["lease"])
        self.is_stored = True

    def reset_after_fork(self) -> None:
        Recording.reset_after_fork(self)
        RedisLog.reset_after_fork(self)

    def _fail(self, fault: Exception) -> None:
        Recording._fail(self, fault)

    def _load(self, lines: bytes) -> None:
        self._reopen("log_open", format="wire")
        self._kept = 0
        self.append(lines)

    def _on_overtaken(self) -> None:
        with self.lock:
            self._drop_reply()
            self.scope = self.origin = self._fault = None
            self._fail(FileError("another worker has gone on with the conversation, so the rest of this turn is lost"))
        self._scheduler.later(0, self._follow)

    def _read_up(self) -> None:
        """Also ends the turn of a worker whose lease has run out."""
        if self._holds_lease:
            return
        with self._exchange:
            if self._holds_lease:
                return
            self._fetch()
            if not self._info_here().get("busy") or self._redis.exists(self._keys[1]):
                return
            if self._write(hold=True) < 0:
                # The turn has just ended by itself, or another reader is ending it.
                self._fetch()
            else:
                self.wire_end("interrupted")
                self._write(hold=False)

    def _claim(self, scope: Scope) -> None:
        if self.scope is not None:
            raise _busy()
        with self._exchange:
            if self._holds_lease:
                raise _busy()
            self._take_lease()
            self._holds_lease = True
            try:
                super()._claim(scope)
            except BaseException:
                self._free_lease()
                raise
            self._renew(scope)

    def _take_lease(self) -> None:
        for _ in range(ATTEMPTS):
            self._fetch()
            if (total := self._write(hold=True)) != BEHIND:
                break
        if total in (HELD_BY_ANOTHER, BEHIND):
            raise _busy()

    def _renew(self, scope: Scope) -> None:
        with self._exchange:
            if self.scope is scope:
                self._scheduler.later(self._place["leaseMs"] / 4000, partial(_renew_if_open, scope))
                self._save()

    def _free_lease(self) -> None:
        self._holds_lease, self._give_up_at = False, time.monotonic() + GIVE_UP_SECONDS
        self._save()
        # After a failure the lease may still be there, and only its token can take it again at once.
        if self._fault is None:
            self._token = os.urandom(16).hex()

    def end_turn(self, scope: Scope, outcome: TurnOutcome, error: str | None = None) -> None:
        with self._exchange:
            is_recorded = self.scope is scope
            super().end_turn(scope, outcome, error)
            if is_recorded:
                self._free_lease()

    def thread_log(self, id: str | None) -> Log:
        if id is None:
            return RedisThreadLog(self, None)
        found = [whole for whole in self.thread_ids() if id and whole.startswith(id)]
        if len(found) > 1:
            raise InvalidArgumentError(f"the ids of {len(found)} threads start with {id!r}; give more of it")
        if not found:
            raise ask_error("not-found", f"this conversation has no thread with the id {id!r}")
        return RedisThreadLog(self, found[0])

    def thread_ids(self) -> list[str]:
        return self._redis.latest_first(self._place["threads"])

    def _send_here(self, name: str, data: bytes) -> bytes:
        result = super()._send_here(name, data)
        if name.startswith("wire_"):
            # A reply's bytes have waited already. This only gathers the lines of calls that come together.
            self._save_soon(UNSAVED_SECONDS / 10)
        elif name == "log_append":
            self.is_origin_latest = False
        return result


def _renew_if_open(scope: Scope) -> None:
    """A job that held the recording itself would keep it in memory after its turn."""
    if isinstance(recording := scope.recording, RedisRecording):
        recording._renew(scope)


class RedisThreadLog(RedisLog):
    """It takes no lease: of two questions at once, the later one supersedes the other."""

    _parent: RedisRecording

    def __init__(self, parent: RedisRecording, id: str | None) -> None:
        self.lock, self._parent, self._parent_id = threading.RLock(), parent, parent.id
        self._fault: Exception | None = None
        if id is None:
            self._open("thread_open", parent.context, parent=parent.id, env={})
        else:
            # An empty placeholder, until `_load` replaces it with the thread's lines.
            self._open("log_open", parent.context, format="wire")
        self._thread_id = id or self._info_here()["thread"]["id"]
        stream = f"{parent._place['threads']}:{self._thread_id}"
        self._attach(parent._redis, parent._place, stream, f"{stream}:lease")
        self._is_stale = id is not None
        renewed_in_child.add(self)

    def refresh(self) -> LogGrowth:
        handle, before = self.id, self._info_here()["events"]
        events = self.info()["events"]
        return {"events": events, "kept": before if self.id == handle else 0}

    def _load(self, lines: bytes) -> None:
        if not lines:
            raise ask_error("not-found", f"Redis no longer has the thread {self._thread_id!r}")
        self._parent_id = self._parent.id
        self._reopen("thread_open", parent=self._parent_id, lines=lines.decode())

    def _fail(self, fault: Exception) -> None:
        if self._fault is None:
            self._fault = fault.with_traceback(None)
            warn("a side thread could not be saved: %s", str(fault))

    def _read_up(self) -> None:
        with self._exchange:
            # A parent that has been loaded afresh has another handle.
            if self._parent_id != self._parent.id and not self._is_stale:
                with self.lock:
                    self._load(self._send_here("log_lines", b'{"from":0}').partition(b"\n")[2])
            if self._stored or self._is_stale:
                self._fetch()

    def _publish(self) -> bool:
        with self._exchange:
            self._token, self._fault = os.urandom(16).hex(), None
            return self._save_now()

    def _save_now(self) -> bool:
        """False if another has written first. If Redis fails, the question goes on and its lines are sent later."""
        self._give_up_at = time.monotonic() + GIVE_UP_SECONDS
        self._save()
        return not self._is_stale

    def _write(self, *, hold: bool) -> int:
        if (total := super()._write(hold=hold)) > 0:
            self._redis.touch(self._place["threads"], self._thread_id)
        return total

    def _send(self, name: str, data: bytes) -> bytes:
        if name not in ("thread_read", "thread_next", "thread_record"):
            return super()._send(name, data)
        if self._is_stale:
            # The library then finds the later question, and refuses this one as superseded.
            self._fetch()
        result = super()._send(name, data)
        if name == "thread_read":
            self._save_soon(UNSAVED_SECONDS)
            return result
        # The follow-up may come to another worker, as soon as this answer has ended.
        if not self._save_now():
            raise ask_error("superseded", "a later question on this thread has taken this one's place")
        return result

    def _send_here(self, name: str, data: bytes) -> bytes:
        with self.lock:
            return super()._send_here(name, data)


class RedisStore:
    """The store of a `Taps` that was given a Redis client."""

    def __init__(self, client: RedisClient) -> None:
        self._redis = Redis(client)

    def open(self, id: str) -> Recording:
        return RedisRecording(self._redis, conversation_place(id))
