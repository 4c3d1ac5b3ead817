# mypy: no-warn-return-any
"""The chunks of an answer that a host streams outside its log."""

from ._abi import pure
from ._context import Context, Handle
from .types import Event, LiveChunk, Object, Objects


class LiveBuffer(Handle):
    """Keeps the newest `cap` chunks of each session's current attempt."""

    def __init__(self, *, cap: int | None = None, context: Context | None = None) -> None:
        self._open("live_open", context, cap=cap)

    def push(self, session_id: str, frame: Object) -> None:
        """Takes in a `start`, `chunk` or `end` frame."""
        self._call("live_push", sessionId=session_id, frame=frame)

    def chunks(self, session_id: str) -> list[LiveChunk]:
        """A session's chunks, oldest first. Other calls take them as `live`."""
        return self._call("live_chunks", sessionId=session_id)


def live_events_of(chunks: Objects, tail_seq: int) -> list[Event]:
    """Live chunks as rows numbered after `tail_seq`. Real events reuse those numbers, so keep no cursor from them."""
    return pure("live_events_of", chunks=chunks, tailSeq=tail_seq)
