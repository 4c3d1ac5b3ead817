# mypy: no-warn-return-any
"""Side threads, from events that the host holds. For a long log, `Log` spares converting them on every call."""

from typing import Final

from ._abi import pure
from .types import Event, Inheritance, Object, Objects, SideThreadRow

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


def open_turn_snapshot(events: Objects, live: Objects | None = None) -> str | None:
    """The open turn as text, or `None` if no turn is open or it has nothing to show."""
    return pure("open_turn_snapshot", events=events, live=live)


def has_dangling_tool_call(events: Objects, turn_start: int) -> bool:
    """Whether a call after the index `turn_start` (-1 for all) is still waiting for its result."""
    return pure("has_dangling_tool_call", events=events, turnStart=turn_start)


def boundary_delivered(events: Objects) -> bool:
    """Whether a thread's log holds a boundary message of its own."""
    return pure("boundary_delivered", events=events)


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
    return pure("thread_own_log_events", events=events)


def thread_history(events: Objects) -> list[Event]:
    """All the events that a thread logged itself, however often it was resumed."""
    return pure("thread_history", events=events)


def thread_own_events(entries: Objects) -> list[Event]:
    """Like `thread_own_log_events`, for entries of the form `{"event": ...}`."""
    return pure("thread_own_events", entries=entries)


def thread_has_completed_turn(entries: Objects) -> bool:
    """Whether a turn has ended since the last marker, so that the thread can be saved as a session."""
    return pure("thread_has_completed_turn", entries=entries)


def thread_trailing_pending(entries: Objects) -> bool:
    """Whether the thread ends with a message that no finished turn has answered."""
    return pure("thread_trailing_pending", entries=entries)


def resolve_preset_id(header: Object, events: Objects) -> str | None:
    """The agent preset that a session runs: the last one selected, else its header's."""
    return pure("resolve_preset_id", header=header, events=events)
