# mypy: no-warn-return-any
"""Numbered web events, for clients that come late or reconnect."""

import json
from collections.abc import Callable

from ._abi import pure, pure_bytes
from ._context import Context, Handle, Resource
from ._delivery import Receiver, delivering
from ._json import encode
from .types import Backlog, BusInfo, Event, Object, Objects

Listener = Callable[[Event], object]
OnOverflow = Callable[[int], object]


class Bus(Handle):
    """Numbers events, keeps the newest `capacity` and hands them to listeners. Numbering goes on after `last_seq`.

    A listener runs on a thread that emits, and may call the bus. What it raises goes to the "sidelog" logger. One that
    falls behind by more than `max_queued` events or `max_queued_bytes` gets no more; its `on_overflow` is then called
    with a seq: close the subscription, and attach again after that seq.

    Where a method takes `after`, a string is read as a `Last-Event-ID` header. `epoch` names this run of the bus in
    its SSE ids, so that an id from an earlier run is seen to be stale.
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

    def emit(self, event: Object) -> Event:
        """Stamps, stores and delivers an event, and returns it as stamped."""
        return json.loads(delivering(self._send, "bus_emit", encode(event)))

    def since(self, after: int | str | None = None) -> list[Event]:
        """The events held after the seq `after`, as they were emitted."""
        return self._call("bus_since", after=after)

    def resume(self, after: int | str | None = None) -> Backlog:
        """Those events coalesced, and whether the client has missed any."""
        return self._call("bus_resume", after=after)

    def subscribe(self, listener: Listener, *, on_overflow: OnOverflow | None = None) -> "Subscription":
        """Calls `listener` with every later event, until the subscription or the bus is closed."""
        id = self._call("bus_subscribe")["subscription"]
        subscription = self.adopt_subscription(id, listener, on_overflow=on_overflow)
        subscription.start()
        return subscription

    def attach(
        self, after: int | str | None, listener: Listener, *, on_overflow: OnOverflow | None = None
    ) -> "tuple[Backlog, Subscription]":
        """Resumes and subscribes in one step. Send the backlog, then `start` the subscription."""
        backlog = self._call("bus_attach", after=after)
        return backlog, self.adopt_subscription(backlog.pop("subscription"), listener, on_overflow=on_overflow)

    def adopt_subscription(
        self, id: int, listener: Listener, *, on_overflow: OnOverflow | None = None
    ) -> "Subscription":
        """Gives a listener to a subscription that this bus had in imported state."""
        self._receivers[id] = self.context._receivers[id] = Receiver(listener, on_overflow)
        return Subscription(self, id)

    def info(self) -> BusInfo:
        """How many events are held, the last seq, and the number of subscriptions."""
        return self._call("bus_info")

    def close(self) -> None:
        """Frees the bus and ends its subscriptions."""
        super().close()
        self._receivers.clear()

    def _own(self, context: Context, id: int) -> None:
        super()._own(context, id)
        self._receivers: dict[int, Receiver] = {}


class Subscription(Resource):
    """A listener's place on a bus. Dropping this object does not end it."""

    def __init__(self, bus: Bus, id: int) -> None:
        self.bus, self.id = bus, id

    def start(self) -> None:
        """Delivers what was emitted since `Bus.attach`, and from then on each event as it comes."""
        delivering(self.bus.context._send, "bus_start", self.id, b"")

    def close(self) -> None:
        """Ends it. A delivery that has begun on another thread is not waited for."""
        self.bus.context._close(self.id)
        self.bus._receivers.pop(self.id, None)


def coalesce(events: Objects) -> list[Event]:
    """The events with each run of streamed text joined into one, which keeps the run's last seq."""
    return pure("coalesce", events=events)


def sse_frames(frames: Object) -> bytes:
    """Server-sent events to write to a client: a gap frame if one is due, the events, and a keep-alive if asked.

    `frames` is a `Backlog`, or has any of its keys and `keepAlive`, as in `{"events": [event]}`.
    """
    return pure_bytes("sse_frames", encode(frames))
