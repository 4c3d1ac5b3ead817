"""Work that is due later, such as saving the last words before a pause, on threads that exist only while it is."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ._fork import renewed_in_child

Job = Callable[[], object]

_LINGER_SECONDS = 1


class Scheduler:
    """Runs jobs on up to `threads` daemon threads. A forked child starts with none of its parent's jobs."""

    def __init__(self, threads: int) -> None:
        self._limit, self._order = threads, itertools.count()
        self.reset_after_fork()
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        # Its lock is reentrant, because the garbage collector may run a finaliser that calls `later`.
        self._condition = threading.Condition()
        self._jobs: list[tuple[float, int, Job]] = []
        self._threads = self._idle = 0

    def later(self, seconds: float, job: Job) -> None:
        with self._condition:
            entry = (time.monotonic() + seconds, next(self._order), job)
            heapq.heappush(self._jobs, entry)
            if self._jobs[0] is entry or not self._threads:
                self._wake_a_thread()

    def _wake_a_thread(self) -> None:
        if self._idle:
            self._condition.notify()
        elif self._threads < self._limit:
            # No thread can start while the interpreter exits, and that must not fail the agent's traffic.
            with suppress(RuntimeError):
                threading.Thread(target=self._work, name="sidelog", daemon=True).start()
                self._threads += 1

    def _work(self) -> None:
        while job := self._next():
            try:
                job()
            except Exception:
                logging.getLogger("sidelog").exception("work in the background failed")
            # Otherwise the finished job would keep its log alive while `_next` waits.
            del job

    def _next(self) -> Job | None:
        with self._condition:
            while True:
                seconds = self._jobs[0][0] - time.monotonic() if self._jobs else _LINGER_SECONDS
                if seconds <= 0:
                    job = heapq.heappop(self._jobs)[2]
                    if self._jobs:
                        self._wake_a_thread()
                    return job
                self._idle += 1
                was_woken = self._condition.wait(seconds)
                self._idle -= 1
                if not was_woken and not self._jobs:
                    self._threads -= 1
                    return None


# For work on memory and files. A Redis store has its own, so that a server which hangs delays nothing else.
local = Scheduler(threads=2)
