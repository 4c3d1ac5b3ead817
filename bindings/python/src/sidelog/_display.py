# mypy: no-warn-return-any
"""Transcript events, and the blocks that a person reads."""

import json
from typing import Literal, overload

from ._abi import pure
from ._context import Context, Handle
from ._json import encode
from .types import DerivedView, DisplayApplyResult, DisplayBlock, Event, Object, Objects


class Display(Handle):
    """Folds events into blocks as they arrive. With `lean`, a growing text reports only its `delta`."""

    def __init__(self, *, lean: bool = False, context: Context | None = None) -> None:
        self._open("display_open", context, lean=lean)

    def apply(self, event: Object) -> DisplayApplyResult:
        """Folds one event in. An offset that was already passed changes nothing."""
        return json.loads(self._send("display_apply", encode(event)))

    @overload
    def apply_all(self, events: Objects, *, results: Literal[True] = True) -> list[DisplayApplyResult]: ...
    @overload
    def apply_all(self, events: Objects, *, results: Literal[False]) -> None: ...
    def apply_all(self, events: Objects, *, results: bool = True) -> list[DisplayApplyResult] | None:
        """Folds in all of `events`, or none if one is malformed. Pass `results=False` if only `blocks` matters."""
        return self._call("display_apply_all", events=events, results=results)

    def note_gap(self) -> DisplayApplyResult:
        """Shows that events were lost here. Call it before applying those that follow."""
        return self._call("display_note_gap")

    def blocks(self) -> list[DisplayBlock]:
        """Every block, in order."""
        return self._call("display_blocks")


def derive_display(events: Objects) -> list[DisplayBlock]:
    """The blocks of a whole transcript."""
    return pure("derive_display", events=events)


def derive_view(events: Objects) -> DerivedView:
    """A transcript's messages, tools and permissions, as flat lists and by turn."""
    return pure("derive_view", events=events)


def parse_chunk(offset: int, chunk: str) -> Event:
    """The event in a stored chunk. Anything that is not an envelope is a `stream-chunk`."""
    return pure("parse_chunk", offset=offset, chunk=chunk)


def encode_event(event: Object) -> str:
    """The chunk to store for an event."""
    return pure("encode_event", event=event)
