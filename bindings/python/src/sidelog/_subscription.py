"""A place on a bus, and reading its events with `async for`."""

import json
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from ._context import Context, Resource, when_dropped
from ._delivery import OnOverflow
from ._errors import BadHandleError, TooLargeError
from ._fork import renewed_in_child
from .types import Event

if TYPE_CHECKING:
    from ._replay import Bus


class Reader:
    """Takes a subscription's events one at a time, so that the rest count against its limits and are exported."""

    def __init__(self, context: Context, id: int, on_overflow: OnOverflow | None, bus_readers: "set[Reader]") -> None:
        self._context, self._id, self._on_overflow = context, id, on_overflow
        self._taken: deque[dict[str, Any]] = deque()
        self._has_ended = False
        self._lock = threading.RLock()
        self._wakers: set[Callable[[], object]] = set()
        self._bus_readers = bus_readers
        bus_readers.add(self)
        context._before_close.add(self.finish)
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        self._lock = threading.RLock()

    async def next(self) -> Event:
        # Importing it takes longer than loading the rest of this package.
        import asyncio

        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(woken.set)

        try:
            # The waker comes first, so that no event falls between looking and waiting.
            self._wakers.add(wake)
            while not self._is_ready():
                await woken.wait()
                woken.clear()
                self._wakers.add(wake)
        finally:
            self._wakers.discard(wake)
        if not self._taken:
            raise StopAsyncIteration
        delivery = self._taken.popleft()
        if "event" in delivery:
            event: Event = delivery["event"]
            return event
        self.close()
        if self._on_overflow is None:
            raise TooLargeError(f"the subscription fell too far behind; attach again after seq {delivery['after']}")
        self._on_overflow(delivery["after"])
        raise StopAsyncIteration

    def wake(self) -> None:
        while self._wakers:
            # Another thread took the last waker, or its loop is closed.
            with suppress(KeyError, RuntimeError):
                self._wakers.pop()()

    def finish(self) -> None:
        """Keeps what is queued, because the bus is about to be closed."""
        with self._lock:
            while self._take(b""):
                pass
            self._end()

    def close(self) -> None:
        with self._lock:
            self._context._close(self._id)
            self._taken.clear()
            self._end()

    def _end(self) -> None:
        self._has_ended = True
        self._bus_readers.discard(self)
        self._context._before_close.discard(self.finish)
        self.wake()

    def _is_ready(self) -> bool:
        with self._lock:
            if not self._taken and not self._has_ended:
                self._take(b'{"limit":1}')
            return bool(self._taken) or self._has_ended

    def _take(self, options: bytes) -> bool:
        """Whether there is more."""
        try:
            batch = json.loads(self._context._send("bus_take", self._id, options))
        except BadHandleError:
            self._has_ended = True
            return False
        self._taken += batch["deliveries"]
        return bool(batch["more"])


class Subscription(Resource):
    """A place on a bus. With a listener, dropping this object does not end it. Without one, read it with `async for`.

    That loop ends when the subscription is closed, or once it has had the last event of a bus that is closed.
    """

    def __init__(self, bus: "Bus", id: int, reader: Reader | None = None) -> None:
        self.bus, self.id, self._reader = bus, id, reader
        if reader is not None:
            when_dropped(self, reader.close)

    def start(self) -> None:
        """Gives the listener what was emitted since `Bus.attach`, and from then on each event as it comes."""
        if self._reader is None:
            self.bus._dispatcher.after(lambda: self.bus.context._send("bus_start", self.id, b""))

    def close(self) -> None:
        """Ends it. A delivery that has begun on another thread is not waited for."""
        if self._reader is not None:
            self._reader.close()
        self.bus.context._close(self.id)
        self.bus._dispatcher.receivers.pop(self.id, None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self._reader is None:
            raise TypeError("this subscription's events go to its listener; subscribe without one to iterate")
        return await self._reader.next()
