//! The function table, filled in.

use sidelog_abi::{Api, MAJOR, MINOR, Method, Open, Pure};

use super::lifecycle::*;
use super::live::*;
use super::log::*;
use super::side::*;
use crate::context::STATE_VERSION;

/// The function table of this build, as `sidelog_get_api(1)` returns it.
///
/// cbindgen:ignore
pub static API: Api = Api {
    size: size_of::<Api>() as u32,
    minor: MINOR,
    major: MAJOR,
    state_version: STATE_VERSION,

    version: Some(sidelog_version),
    get_extension: Some(sidelog_get_extension),
    buf_free: Some(sidelog_v1_buf_free),
    context_new: Some(sidelog_v1_context_new),
    context_free: Some(sidelog_v1_context_free),
    context_export: Some(sidelog_v1_context_export),
    context_import: Some(sidelog_v1_context_import),
    close: Method(Some(sidelog_v1_close)),

    constants: Pure(Some(sidelog_v1_constants)),
    build_inheritance: Pure(Some(sidelog_v1_build_inheritance)),
    open_turn_snapshot: Pure(Some(sidelog_v1_open_turn_snapshot)),
    has_dangling_tool_call: Pure(Some(sidelog_v1_has_dangling_tool_call)),
    boundary_delivered: Pure(Some(sidelog_v1_boundary_delivered)),
    is_context_injection: Pure(Some(sidelog_v1_is_context_injection)),
    boundary_message: Pure(Some(sidelog_v1_boundary_message)),
    side_label: Pure(Some(sidelog_v1_side_label)),
    side_thread_rows: Pure(Some(sidelog_v1_side_thread_rows)),
    thread_own_log_events: Pure(Some(sidelog_v1_thread_own_log_events)),
    thread_history: Pure(Some(sidelog_v1_thread_history)),
    thread_own_events: Pure(Some(sidelog_v1_thread_own_events)),
    thread_has_completed_turn: Pure(Some(sidelog_v1_thread_has_completed_turn)),
    thread_trailing_pending: Pure(Some(sidelog_v1_thread_trailing_pending)),
    resolve_preset_id: Pure(Some(sidelog_v1_resolve_preset_id)),

    log_open: Open(Some(sidelog_v1_log_open)),
    log_append: Method(Some(sidelog_v1_log_append)),
    log_refresh: Method(Some(sidelog_v1_log_refresh)),
    log_info: Method(Some(sidelog_v1_log_info)),
    log_events: Method(Some(sidelog_v1_log_events)),
    log_messages: Method(Some(sidelog_v1_log_messages)),
    log_fork: Method(Some(sidelog_v1_log_fork)),
    log_child: Method(Some(sidelog_v1_log_child)),
    log_side_request: Method(None),
    log_view: Method(None),

    live_open: Open(Some(sidelog_v1_live_open)),
    live_push: Method(Some(sidelog_v1_live_push)),
    live_chunks: Method(Some(sidelog_v1_live_chunks)),
    live_events_of: Pure(Some(sidelog_v1_live_events_of)),

    parse_chunk: Pure(None),
    encode_event: Pure(None),
    derive_display: Pure(None),
    derive_view: Pure(None),
    display_open: Open(None),
    display_apply: Method(None),
    display_apply_all: Method(None),
    display_note_gap: Method(None),
    display_blocks: Method(None),

    coalesce: Pure(None),
    sse_frames: Pure(None),
    bus_open: Open(None),
    bus_emit: Method(None),
    bus_since: Method(None),
    bus_resume: Method(None),
    bus_subscribe: Method(None),
    bus_attach: Method(None),
    bus_start: Method(None),
    bus_info: Method(None),

    summarize_tool_input: Pure(None),
    history_open: Open(None),
    history_append: Method(None),
    history_get: Method(None),
    history_first_user_text: Method(None),
    history_has_user_source_id: Method(None),
    history_truncate_from_turn: Method(None),
    history_clear: Method(None),
    history_flush: Method(None),
    history_skipped: Method(None),
    history_list: Method(None),

    accumulate_stream: Pure(None),
    check_request: Pure(None),
    repair_request: Pure(None),
    side_request: Pure(None),
};
