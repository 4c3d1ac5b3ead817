//! The function table.

// A slot is documented where its function is, in `sidelog.h`.
#![allow(missing_docs)]

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use abi_stable::StableAbi;

use crate::{Buf, Context, Deliver, Method, Open, Pure};

/// Every function of the library, for hosts that load it at run time. The slot `name` is `sidelog_v1_name`.
///
/// The table only grows at its end. Before using a slot added after 1.0, check that it lies within `size`.
#[repr(C)]
#[derive(Clone, Copy, StableAbi)]
pub struct Api {
    /// The size of the library's table in bytes.
    pub size: u32,
    /// The library's `SIDELOG_MINOR`.
    pub minor: u32,
    /// The library's `SIDELOG_MAJOR`.
    pub major: u32,
    /// The state format that the library exports. It imports this one and every earlier one.
    pub state_version: u32,

    /// Since 1.0.
    pub version: Option<unsafe extern "C" fn() -> *const c_char>,
    pub get_extension: Option<unsafe extern "C" fn(name: *const c_char) -> *const c_void>,
    pub buf_free: Option<unsafe extern "C" fn(buf: *mut Buf)>,
    pub context_new: Option<
        unsafe extern "C" fn(
            options: *const c_char,
            len: usize,
            deliver: Deliver,
            user: *mut c_void,
            cx: *mut *mut Context,
            out: *mut Buf,
        ) -> i32,
    >,
    pub context_free: Option<unsafe extern "C" fn(cx: *mut Context)>,
    pub context_export: Option<unsafe extern "C" fn(cx: *mut Context, out: *mut Buf) -> i32>,
    pub context_import:
        Option<unsafe extern "C" fn(cx: *mut Context, state: *const c_char, len: usize, out: *mut Buf) -> i32>,
    pub close: Method,

    pub constants: Pure,
    pub build_inheritance: Pure,
    pub open_turn_snapshot: Pure,
    pub has_dangling_tool_call: Pure,
    pub boundary_delivered: Pure,
    pub is_context_injection: Pure,
    pub boundary_message: Pure,
    pub side_label: Pure,
    pub side_thread_rows: Pure,
    pub thread_own_log_events: Pure,
    pub thread_history: Pure,
    pub thread_own_events: Pure,
    pub thread_has_completed_turn: Pure,
    pub thread_trailing_pending: Pure,
    pub resolve_preset_id: Pure,

    pub log_open: Open,
    pub log_append: Method,
    pub log_refresh: Method,
    pub log_info: Method,
    pub log_events: Method,
    pub log_messages: Method,
    pub log_fork: Method,
    pub log_child: Method,
    pub log_side_request: Method,
    pub log_view: Method,

    pub live_open: Open,
    pub live_push: Method,
    pub live_chunks: Method,
    pub live_events_of: Pure,

    pub parse_chunk: Pure,
    pub encode_event: Pure,
    pub derive_display: Pure,
    pub derive_view: Pure,
    pub display_open: Open,
    pub display_apply: Method,
    pub display_apply_all: Method,
    pub display_note_gap: Method,
    pub display_blocks: Method,

    pub coalesce: Pure,
    pub sse_frames: Pure,
    pub bus_open: Open,
    pub bus_emit: Method,
    pub bus_since: Method,
    pub bus_resume: Method,
    pub bus_subscribe: Method,
    pub bus_attach: Method,
    pub bus_start: Method,
    pub bus_info: Method,

    pub summarize_tool_input: Pure,
    pub history_open: Open,
    pub history_append: Method,
    pub history_get: Method,
    pub history_first_user_text: Method,
    pub history_has_user_source_id: Method,
    pub history_truncate_from_turn: Method,
    pub history_clear: Method,
    pub history_flush: Method,
    pub history_skipped: Method,
    pub history_list: Method,

    pub accumulate_stream: Pure,
    pub check_request: Pure,
    pub repair_request: Pure,
    pub side_request: Pure,
}

// The last slot of each release stays where it was, so nothing can have been inserted before it.
const _: () = assert!(offset_of!(Api, side_request) == 16 + 70 * size_of::<Pure>(), "the table of 1.0 has changed");
