"""Wakes the threads and tasks that wait for a log to change, such as its SSE streams."""

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress


class Changes:
    """Read `version`, then the log, and then wait with that version, so that no change in between is missed.

    It takes no lock, so a finaliser or a forked child may call it at any moment.
    """

    def __init__(self) -> None:
        self._versions = itertools.count(1)
        self._waiters: set[Callable[[], object]] = set()
        self.version = 0

    def notify(self) -> None:
        self.version = next(self._versions)
        for wake in self._waiters.copy():
            wake()

    def wait(self, version: int, seconds: float) -> None:
        event = threading.Event()
        self._waiters.add(event.set)
        try:
            if self.version == version:
                event.wait(seconds)
        finally:
            self._waiters.discard(event.set)

    async def wait_async(self, version: int, seconds: float) -> None:
        # Importing it takes longer than loading the rest of this package.
        import asyncio

        loop, event = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            self._waiters.discard(wake)
            # The loop may have been closed with this task still waiting.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(event.set)

        self._waiters.add(wake)
        timeout = loop.call_later(seconds if self.version == version else 0, event.set)
        try:
            await event.wait()
        finally:
            timeout.cancel()
            self._waiters.discard(wake)
