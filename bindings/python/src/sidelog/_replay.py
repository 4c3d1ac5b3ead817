# mypy: no-warn-return-any
"""Numbered web events, for clients that come late or reconnect."""

import json
from functools import partial

from ._abi import pure, pure_bytes
from ._context import Context, Handle
from ._delivery import Dispatcher, Listener, OnOverflow, Receiver, warn_of_overflow
from ._json import encode
from ._subscription import Reader, Subscription
from .types import Backlog, BusInfo, Event, Object, Objects

_SMALL_EVENT_BYTES = 64 << 10


class Bus(Handle):
    """Numbers events, keeps the newest `capacity` and hands them to listeners. Numbering goes on after `last_seq`.

    A listener runs on a thread that emits, and may call the bus. What it raises goes to the "sidelog" logger. One that
    falls behind by more than `max_queued` events or `max_queued_bytes` gets no more; its `on_overflow` is then called
    with a seq: close the subscription, and attach again after that seq.

    Where a method takes `after`, a string is read as a `Last-Event-ID` header. `epoch` names this run of the bus in
    its SSE ids, so that an id from an earlier run is seen to be stale. A bus makes up its own unless it has `last_seq`.
    """

    def __init__(
        self,
        *,
        capacity: int | None = None,
        last_seq: int | None = None,
        epoch: str | int | None = None,
        max_queued: int | None = None,
        max_queued_bytes: int | None = None,
        context: Context | None = None,
    ) -> None:
        self._open(
            "bus_open",
            context,
            capacity=capacity,
            lastSeq=last_seq,
            epoch=epoch,
            maxQueued=max_queued,
            maxQueuedBytes=max_queued_bytes,
        )
        self._has_default_limits = max_queued is None and max_queued_bytes is None

    def emit(self, event: Object) -> Event:
        """Stamps, stores and delivers an event, and returns it as stamped."""
        data = encode(event)
        # Only an event that is sure to fit in the queue is left to another thread.
        may_join = self._has_default_limits and len(data) <= _SMALL_EVENT_BYTES
        try:
            return json.loads(self._dispatcher.after(partial(self._send, "bus_emit", data), may_join=may_join))
        finally:
            for reader in self._readers.copy():
                reader.wake()

    def since(self, after: int | str | None = None) -> list[Event]:
        """The events held after the seq `after`, as they were emitted."""
        return self._call("bus_since", after=after)

    def resume(self, after: int | str | None = None) -> Backlog:
        """Those events coalesced, and whether the client has missed any."""
        return self._call("bus_resume", after=after)

    def subscribe(self, listener: Listener | None = None, *, on_overflow: OnOverflow | None = None) -> Subscription:
        """Calls `listener` with every later event. Without a listener, read the subscription with `async for`."""
        id = self._call("bus_subscribe")["subscription"]
        subscription = self.adopt_subscription(id, listener, on_overflow=on_overflow)
        subscription.start()
        return subscription

    def attach(
        self, after: int | str | None, listener: Listener | None = None, *, on_overflow: OnOverflow | None = None
    ) -> tuple[Backlog, Subscription]:
        """Resumes and subscribes in one step. Send the backlog, then `start` the subscription, or iterate it."""
        backlog = self._call("bus_attach", after=after)
        return backlog, self.adopt_subscription(backlog.pop("subscription"), listener, on_overflow=on_overflow)

    def adopt_subscription(
        self, id: int, listener: Listener | None = None, *, on_overflow: OnOverflow | None = None
    ) -> Subscription:
        """Takes up a subscription that this bus had in imported state, with a listener if it had one."""
        if listener is None:
            reader = Reader(self.context, id, on_overflow, self._readers)
            return Subscription(self, id, reader)
        self._dispatcher.receivers[id] = Receiver(listener, on_overflow or partial(warn_of_overflow, id))
        return Subscription(self, id)

    def info(self) -> BusInfo:
        """How many events are held, the last seq, and the number of subscriptions."""
        return self._call("bus_info")

    def close(self) -> None:
        """Frees the bus and ends its subscriptions."""
        for reader in self._readers.copy():
            reader.finish()
        super().close()
        self._dispatcher.receivers.clear()

    def _own(self, context: Context, id: int) -> None:
        super()._own(context, id)
        self._dispatcher = Dispatcher(context, id)
        self._readers: set[Reader] = set()
        self._has_default_limits = False


def coalesce(events: Objects) -> list[Event]:
    """The events with each run of streamed text joined into one, which keeps the run's last seq."""
    return pure("coalesce", events=events)


def sse_frames(frames: Object) -> bytes:
    """Server-sent events to write to a client: a gap frame if one is due, the events, and a keep-alive if asked.

    `frames` is a `Backlog`, or has any of its keys and `keepAlive`, as in `{"events": [event]}`.
    """
    return pure_bytes("sse_frames", encode(frames))
