# mypy: no-warn-return-any
"""Side threads, from events that the host holds. Of a list, a call converts only the events that it reads."""

from collections.abc import Sized
from typing import Final

from ._abi import pure
from ._needed import entry_type, needed
from .types import Event, Fork, Inheritance, Object, Objects, SideThreadRow

_constants = pure("constants")
LABEL_MAX_CHARS: Final[int] = _constants["LABEL_MAX_CHARS"]
MAX_BUFFERED: Final[int] = _constants["MAX_BUFFERED"]
SIDE_BOUNDARY_PREFIX: Final[str] = _constants["SIDE_BOUNDARY_PREFIX"]
SIDE_BOUNDARY_PROMPT: Final[str] = _constants["SIDE_BOUNDARY_PROMPT"]
SIDE_INJECTION_PLUGIN: Final[str] = _constants["SIDE_INJECTION_PLUGIN"]
SIDE_LABEL_PREFIX: Final[str] = _constants["SIDE_LABEL_PREFIX"]
SIDE_NEW_THREAD_TITLE: Final[str] = _constants["SIDE_NEW_THREAD_TITLE"]


def build_inheritance(events: Objects, live: Objects | None = None) -> Inheritance:
    """The seed of a side thread, and a snapshot of what the seed lacks of the parent's open turn."""
    return pure("build_inheritance", events=events, live=live)


def fork_events(events: Objects, live: Objects | None = None) -> Fork:
    """`build_inheritance` without the copy of every event: the seed is the first `keep` of them, then `append`."""
    sent = needed("fork_events", events)
    omitted = len(events) - len(sent) if isinstance(events, Sized) else 0
    return pure("fork_events", events=sent, live=live, omitted=omitted)


def open_turn_snapshot(events: Objects, live: Objects | None = None) -> str | None:
    """The open turn as text, or `None` if no turn is open or it has nothing to show."""
    return pure("open_turn_snapshot", events=needed("open_turn_snapshot", events), live=live)


def has_dangling_tool_call(events: Objects, turn_start: int) -> bool:
    """Whether a call after the index `turn_start` (-1 for all) is still waiting for its result."""
    if isinstance(events, list | tuple) and type(turn_start) is int:
        events, turn_start = needed("has_dangling_tool_call", events[max(turn_start + 1, 0) :]), -1
    return pure("has_dangling_tool_call", events=events, turnStart=turn_start)


def boundary_delivered(events: Objects) -> bool:
    """Whether a thread's log holds a boundary message of its own."""
    return pure("boundary_delivered", events=needed("boundary_delivered", events))


def is_context_injection(data: Object) -> bool:
    """Whether the data of a `user/message` is injected context, not a person's words."""
    return pure("is_context_injection", data=data)


def boundary_message(snapshot: str | None = None, *, boundary_prompt: str | None = None) -> str:
    """The text to inject before a thread's first question. Your own prompt must start with `SIDE_BOUNDARY_PREFIX`."""
    return pure("boundary_message", snapshot=snapshot, boundaryPrompt=boundary_prompt)


def side_label(question: str) -> str:
    """A thread's title, on one short line."""
    return pure("side_label", question=question)


def side_thread_rows(by_id: Object, session_id: str) -> list[SideThreadRow]:
    """The side threads of one session, among the host's session summaries."""
    return pure("side_thread_rows", byId=by_id, sessionId=session_id)


def thread_own_log_events(events: Objects) -> list[Event]:
    """What follows the newest `session/end-seed`. A resume moves that marker; see `thread_history`."""
    return pure("thread_own_log_events", events=needed("thread_own_log_events", events))


def thread_history(events: Objects) -> list[Event]:
    """All the events that a thread logged itself, however often it was resumed."""
    return pure("thread_history", events=needed("thread_history", events))


def thread_own_events(entries: Objects) -> list[Event]:
    """Like `thread_own_log_events`, for entries of the form `{"event": ...}`."""
    return pure("thread_own_events", entries=needed("thread_own_events", entries, entry_type))


def thread_has_completed_turn(entries: Objects) -> bool:
    """Whether a turn has ended since the last marker, so that the thread can be saved as a session."""
    return pure("thread_has_completed_turn", entries=needed("thread_has_completed_turn", entries, entry_type))


def thread_trailing_pending(entries: Objects) -> bool:
    """Whether the thread ends with a message that no finished turn has answered."""
    return pure("thread_trailing_pending", entries=needed("thread_trailing_pending", entries, entry_type))


def resolve_preset_id(header: Object, events: Objects) -> str | None:
    """The agent preset that a session runs: the last one selected, else its header's."""
    return pure("resolve_preset_id", header=header, events=needed("resolve_preset_id", events))
