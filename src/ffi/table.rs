//! The function table, filled in.

use sidelog_abi::{Api, MAJOR, MINOR, Method, Open, Pure};

use super::display::*;
use super::history::*;
use super::lifecycle::*;
use super::live::*;
use super::log::*;
use super::provider::*;
use super::replay::*;
use super::side::*;
use super::view::*;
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
    log_side_request: Method(Some(sidelog_v1_log_side_request)),
    log_view: Method(Some(sidelog_v1_log_view)),

    live_open: Open(Some(sidelog_v1_live_open)),
    live_push: Method(Some(sidelog_v1_live_push)),
    live_chunks: Method(Some(sidelog_v1_live_chunks)),
    live_events_of: Pure(Some(sidelog_v1_live_events_of)),

    parse_chunk: Pure(Some(sidelog_v1_parse_chunk)),
    encode_event: Pure(Some(sidelog_v1_encode_event)),
    derive_display: Pure(Some(sidelog_v1_derive_display)),
    derive_view: Pure(Some(sidelog_v1_derive_view)),
    display_open: Open(Some(sidelog_v1_display_open)),
    display_apply: Method(Some(sidelog_v1_display_apply)),
    display_apply_all: Method(Some(sidelog_v1_display_apply_all)),
    display_note_gap: Method(Some(sidelog_v1_display_note_gap)),
    display_blocks: Method(Some(sidelog_v1_display_blocks)),

    coalesce: Pure(Some(sidelog_v1_coalesce)),
    sse_frames: Pure(Some(sidelog_v1_sse_frames)),
    bus_open: Open(Some(sidelog_v1_bus_open)),
    bus_emit: Method(Some(sidelog_v1_bus_emit)),
    bus_since: Method(Some(sidelog_v1_bus_since)),
    bus_resume: Method(Some(sidelog_v1_bus_resume)),
    bus_subscribe: Method(Some(sidelog_v1_bus_subscribe)),
    bus_attach: Method(Some(sidelog_v1_bus_attach)),
    bus_start: Method(Some(sidelog_v1_bus_start)),
    bus_info: Method(Some(sidelog_v1_bus_info)),

    summarize_tool_input: Pure(Some(sidelog_v1_summarize_tool_input)),
    history_open: Open(Some(sidelog_v1_history_open)),
    history_append: Method(Some(sidelog_v1_history_append)),
    history_get: Method(Some(sidelog_v1_history_get)),
    history_first_user_text: Method(Some(sidelog_v1_history_first_user_text)),
    history_has_user_source_id: Method(Some(sidelog_v1_history_has_user_source_id)),
    history_truncate_from_turn: Method(Some(sidelog_v1_history_truncate_from_turn)),
    history_clear: Method(Some(sidelog_v1_history_clear)),
    history_flush: Method(Some(sidelog_v1_history_flush)),
    history_skipped: Method(Some(sidelog_v1_history_skipped)),
    history_list: Method(Some(sidelog_v1_history_list)),

    accumulate_stream: Pure(Some(sidelog_v1_accumulate_stream)),
    check_request: Pure(Some(sidelog_v1_check_request)),
    repair_request: Pure(Some(sidelog_v1_repair_request)),
    side_request: Pure(Some(sidelog_v1_side_request)),
};
