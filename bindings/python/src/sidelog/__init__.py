"""Side questions, display blocks, replay and history for AI-agent hosts.

An argument that is a JSON object or array may also be given as `bytes` of JSON, which spares parsing and rewriting it.
The shapes of results are in `sidelog.types`.
"""

from . import types
from ._abi import capabilities, version
from ._context import Context
from ._display import Display, derive_display, derive_view, encode_event, parse_chunk
from ._errors import (
    AskError,
    BadHandleError,
    BadInputError,
    BusyError,
    Error,
    FileError,
    InternalError,
    InvalidArgumentError,
    TooLargeError,
    UnsupportedError,
)
from ._history import History, summarize_tool_input
from ._live import LiveBuffer, live_events_of
from ._log import Log
from ._place import conversation_place
from ._provider import accumulate_stream, check_request, repair_request, side_request
from ._replay import Bus, coalesce, sse_frames
from ._saved_threads import delete_thread, list_threads, open_thread, thread_from_lines
from ._sessions import list_sessions
from ._side import (
    LABEL_MAX_CHARS,
    MAX_BUFFERED,
    SIDE_BOUNDARY_PREFIX,
    SIDE_BOUNDARY_PROMPT,
    SIDE_INJECTION_PLUGIN,
    SIDE_LABEL_PREFIX,
    SIDE_NEW_THREAD_TITLE,
    boundary_delivered,
    boundary_message,
    build_inheritance,
    fork_events,
    has_dangling_tool_call,
    is_context_injection,
    open_turn_snapshot,
    resolve_preset_id,
    side_label,
    side_thread_rows,
    thread_has_completed_turn,
    thread_history,
    thread_own_events,
    thread_own_log_events,
    thread_trailing_pending,
)
from ._subscription import Subscription
from ._tap import Tap
from ._taps import Taps
from ._thread import Thread

__all__ = [
    "LABEL_MAX_CHARS",
    "MAX_BUFFERED",
    "SIDE_BOUNDARY_PREFIX",
    "SIDE_BOUNDARY_PROMPT",
    "SIDE_INJECTION_PLUGIN",
    "SIDE_LABEL_PREFIX",
    "SIDE_NEW_THREAD_TITLE",
    "AskError",
    "BadHandleError",
    "BadInputError",
    "Bus",
    "BusyError",
    "Context",
    "Display",
    "Error",
    "FileError",
    "History",
    "InternalError",
    "InvalidArgumentError",
    "LiveBuffer",
    "Log",
    "Subscription",
    "Tap",
    "Taps",
    "Thread",
    "TooLargeError",
    "UnsupportedError",
    "accumulate_stream",
    "boundary_delivered",
    "boundary_message",
    "build_inheritance",
    "capabilities",
    "check_request",
    "coalesce",
    "conversation_place",
    "delete_thread",
    "derive_display",
    "derive_view",
    "encode_event",
    "fork_events",
    "has_dangling_tool_call",
    "is_context_injection",
    "list_sessions",
    "list_threads",
    "live_events_of",
    "open_thread",
    "open_turn_snapshot",
    "parse_chunk",
    "repair_request",
    "resolve_preset_id",
    "side_label",
    "side_request",
    "side_thread_rows",
    "sse_frames",
    "summarize_tool_input",
    "thread_from_lines",
    "thread_has_completed_turn",
    "thread_history",
    "thread_own_events",
    "thread_own_log_events",
    "thread_trailing_pending",
    "types",
    "version",
]
