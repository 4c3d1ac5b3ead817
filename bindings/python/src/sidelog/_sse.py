"""A log's server-sent events as the body of a response.

A stream sleeps until its log's `Changes` wake it. Calls in this process do that themselves. For lines that other
processes write, all streams of a log share one `Follower`, which lasts as long as any of them does.
"""

import os
import time
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ._context import when_dropped
from ._scheduler import Job
from .types import Sse

if TYPE_CHECKING:
    from ._log import Log

# Nothing signals that the function `live` has more, so a stream that has one polls it this often.
LIVE_SECONDS = 0.025
# How often to poll for what `_watch` misses: the death of an open turn's process, or an agent's move to another file.
CHECK_SECONDS = 0.5
KEEP_ALIVE_SECONDS = 15
# A backlog comes in pieces of about this size, which is all that a client that stalls holds.
PIECE_BYTES = 64 * 1024


def _weakly(method: Job) -> Job:
    """`method` as a job that does not keep its object alive, and does nothing once that is gone."""
    reference = weakref.WeakMethod(method)
    return lambda: (alive := reference()) and alive()


class Follower:
    """Reads into `log` what other processes add to it. `error` is why it could not."""

    def __init__(self, log: "Log") -> None:
        self._log, self._later, self._process = log, log._scheduler.later, os.getpid()
        self._is_read_due = self._is_check_due = False
        self.error: Exception | None = None
        when_dropped(self, self._later, 0, log._watch(_weakly(self._on_change)))
        self._on_change()

    @classmethod
    def of(cls, log: "Log") -> "Follower":
        log._read_up()
        follower = None if log._follower is None else log._follower()
        if follower is None or follower._process != os.getpid() or follower.error:
            follower = cls(log)
            log._follower = weakref.ref(follower)
        return follower

    def _on_change(self) -> None:
        if not self._is_read_due:
            self._is_read_due = True
            self._later(0, _weakly(self._read))

    def _read(self) -> None:
        self._is_read_due = False
        self._follow()
        self._log._changes.notify()

    def _check(self) -> None:
        self._is_check_due = False
        self._follow()

    def _follow(self) -> None:
        try:
            needs_check = self._log._follow()
        except Exception as error:
            self.error = error.with_traceback(None)
            self._log._changes.notify()
            return
        if needs_check and not self._is_check_due:
            self._is_check_due = True
            self._later(CHECK_SECONDS, _weakly(self._check))


class _Pause(NamedTuple):
    """The arguments of `Changes.wait`. `_items` yields it, so that the sync and async streams share one loop."""

    version: int
    seconds: float


class Stream:
    """The frames of `step(start, keep_alive)` until the stream ends. It steps only when the client asks for more."""

    def __init__(self, log: "Log", step: Callable[[str | None, bool], Sse], *, follows: bool, is_live: bool) -> None:
        self._log, self._step, self._follows = log, step, follows
        self._longest_pause = LIVE_SECONDS if is_live else KEEP_ALIVE_SECONDS

    def frames(self) -> Iterator[bytes]:
        for item in self._items(Follower.of(self._log) if self._follows else None):
            if isinstance(item, bytes):
                yield item
            else:
                self._log._changes.wait(*item)

    async def frames_async(self) -> AsyncIterator[bytes]:
        import asyncio

        log, follower = self._log, None
        if self._follows:
            follower = await asyncio.to_thread(Follower.of, log) if log._is_remote else Follower.of(log)
        for item in self._items(follower):
            if isinstance(item, bytes):
                yield item
            else:
                await log._changes.wait_async(*item)

    def _items(self, follower: Follower | None) -> Iterator[bytes | _Pause]:
        changes = self._log._changes
        self._log.context._streamed.add(changes)
        # The first keep-alive gets the headers to a client that has nothing else coming.
        start, keep_alive_at = None, time.monotonic()
        while True:
            version = changes.version
            if follower and follower.error:
                raise follower.error
            sent = self._step(start, time.monotonic() >= keep_alive_at)
            # A client that stalls holds the piece once, and not also as a string.
            frames, sent["frames"] = sent["frames"].encode(), ""
            if frames:
                yield frames
                keep_alive_at = time.monotonic() + KEEP_ALIVE_SECONDS
            if sent["ended"]:
                return
            start = sent["next"]
            seconds = 0 if sent.get("more") else sent.get("waitMs", KEEP_ALIVE_SECONDS * 1000) / 1000
            yield _Pause(version, min(seconds, self._longest_pause, keep_alive_at - time.monotonic()))
