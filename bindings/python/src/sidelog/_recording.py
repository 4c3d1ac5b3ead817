"""A tap's log, and the replies on their way into it. Nothing that the parent's traffic calls here raises."""

import json
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import ask_error
from ._fork import renewed_in_child
from ._log import Log
from .types import LogGrowth, LogSideRequest, Provider

if TYPE_CHECKING:
    from ._endpoint import Endpoint

# A log with a file takes in a reply whenever this many bytes are waiting, so that a crash loses no more.
UNSAVED_BYTES = 16 * 1024


class Origin(NamedTuple):
    """A request that this process recorded, and where it went."""

    exchange: int
    provider: Provider | None
    endpoint: "Endpoint"


class Reply:
    """The bytes that the parent has read and the log has not. The parent adds to them without taking a lock."""

    def __init__(self, recording: "Recording", exchange: int) -> None:
        self.exchange = exchange
        self.status: int | None = None
        self.chunks: deque[bytes] = deque()
        self.ended = False
        self.recording = recording
        self._unsaved = 0
        self.add = self._add_and_save if recording.has_file else self.chunks.append

    def end(self) -> None:
        """The reply is whole, or no more of it will be read."""
        self.ended = True
        # At exit, a daemon thread may have been stopped while it held the lock.
        if not sys.is_finalizing():
            self.recording.catch_up()

    def _add_and_save(self, chunk: bytes, /) -> None:
        self.chunks.append(chunk)
        self._unsaved += len(chunk)
        if self._unsaved >= UNSAVED_BYTES:
            self._unsaved = 0
            self.recording.catch_up()


class Recording(Log):
    """A `wire` log that takes in the waiting bytes before it answers any call."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.has_file = path is not None
        super().__init__(path, format="wire", create=self.has_file)
        self.lock = threading.RLock()
        self._reply: Reply | None = None
        self.origin: Origin | None = None
        self.has_stopped = False
        self._fault: Exception | None = None
        self._catching_up = False
        self._closed = False
        self._kept = sys.maxsize
        renewed_in_child.add(self)

    def forget_other_threads(self) -> None:
        self.lock, self._catching_up = threading.RLock(), False

    def begin(self, body: bytes, endpoint: "Endpoint") -> Reply | None:
        """Records a request. Returns where its reply goes, if it is part of the followed conversation."""
        with self.lock, self.guard():
            if self._closed:
                return None
            recorded = self.wire_request(body, path=endpoint.url.path)
            if recorded.get("stopped") and not self.has_stopped:
                self.has_stopped = True
                logging.getLogger("sidelog").warning("a tap has met a second conversation, and records no more")
            if (exchange := recorded["exchange"]) is not None:
                self._reply, self.origin = Reply(self, exchange), Origin(exchange, recorded["provider"], endpoint)
                return self._reply
        return None

    def catch_up(self) -> None:
        with self.lock:
            reply = self._reply
            # `wire_reply` comes back here, and so may the garbage collector, when it ends a dropped response.
            if reply is None or self._catching_up:
                return
            self._catching_up = True
            try:
                with self.guard():
                    self._take_in(reply)
            finally:
                self._catching_up = False

    def _take_in(self, reply: Reply) -> None:
        # Read first: no chunk is added after the end, so none can be left behind.
        ended = reply.ended
        data = b"".join([reply.chunks.popleft() for _ in range(len(reply.chunks))])
        if ended:
            self._reply = None
        if data or ended:
            self.wire_reply(reply.exchange, data, status=reply.status, end=ended)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Keeps a fault from the parent. The log now lacks something, so questions are refused from here on."""
        try:
            yield
        except Exception as fault:
            if self._fault is None:
                # Its traceback would keep the request, and the keys in it, alive.
                self._fault = fault.with_traceback(None)
                logging.getLogger("sidelog").warning("a tap could not record: %s", fault)

    def check(self) -> None:
        """Takes in the waiting bytes, and raises if the log lacks anything."""
        self.catch_up()
        if self._fault is not None:
            message = f"the tap could not record ({self._fault}); `reset` starts afresh"
            raise ask_error("recording-failed", message) from self._fault

    def question(self, question: str, **options: Any) -> LogSideRequest:
        with self.lock:
            self.check()
            return self.side_request(None, question, env={}, **options)

    def refresh(self) -> LogGrowth:
        """What the traffic has done to the log since the last refresh. A retry, for one, takes events back."""
        with self.lock:
            events = self.info()["events"]
            kept, self._kept = min(self._kept, events), events
            return {"events": events, "kept": kept}

    def close(self) -> None:
        with self.lock:
            if self._reply is not None:
                self._reply.end()
            self._closed, self.origin = True, None
            super().close()

    def _open_thread(self, **named: object) -> Log:
        with self.lock:
            self.catch_up()
            return super()._open_thread(**named)

    def _send(self, name: str, data: bytes) -> bytes:
        with self.lock:
            self.catch_up()
            result = super()._send(name, data)
            if name.startswith("wire_"):
                self._kept = min(self._kept, json.loads(result)["kept"])
            return result
