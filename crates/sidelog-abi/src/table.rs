//! The function table.

// A slot is documented where its function is, in `sidelog.h`.
#![allow(missing_docs)]

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use crate::{Buf, Context, Deliver, Method, Open, Pure};

macro_rules! table {
    ($($(#[$doc:meta])* $name:ident: $shape:ident,)*) => {
        /// Every function of the library, for hosts that load it at run time. The slot `name` is `sidelog_v1_name`.
        ///
        /// The table only grows at its end. Before using a slot added after 1.0, check that it lies within `size`.
        #[repr(C)]
        #[derive(Clone, Copy)]
        #[cfg_attr(not(target_family = "wasm"), derive(abi_stable::StableAbi))]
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
            $($(#[$doc])* pub $name: $shape,)*
        }
    };
}

/// Calls the macro `$then` with every slot that has one of the three shapes, in order.
///
/// The table's type, the plugin's exports and the header are all made from this list. Add to it only at its end.
#[doc(hidden)]
#[macro_export]
macro_rules! with_slots {
    ($then:ident) => {
        $then! {
            close: Method,

            constants: Pure,
            build_inheritance: Pure,
            open_turn_snapshot: Pure,
            has_dangling_tool_call: Pure,
            boundary_delivered: Pure,
            is_context_injection: Pure,
            boundary_message: Pure,
            side_label: Pure,
            side_thread_rows: Pure,
            thread_own_log_events: Pure,
            thread_history: Pure,
            thread_own_events: Pure,
            thread_has_completed_turn: Pure,
            thread_trailing_pending: Pure,
            resolve_preset_id: Pure,

            log_open: Open,
            log_append: Method,
            log_refresh: Method,
            log_info: Method,
            log_events: Method,
            log_messages: Method,
            log_fork: Method,
            log_child: Method,
            log_side_request: Method,
            log_view: Method,

            live_open: Open,
            live_push: Method,
            live_chunks: Method,
            live_events_of: Pure,

            parse_chunk: Pure,
            encode_event: Pure,
            derive_display: Pure,
            derive_view: Pure,
            display_open: Open,
            display_apply: Method,
            display_apply_all: Method,
            display_note_gap: Method,
            display_blocks: Method,

            coalesce: Pure,
            sse_frames: Pure,
            bus_open: Open,
            bus_emit: Method,
            bus_since: Method,
            bus_resume: Method,
            bus_subscribe: Method,
            bus_attach: Method,
            bus_start: Method,
            bus_info: Method,

            summarize_tool_input: Pure,
            history_open: Open,
            history_append: Method,
            history_get: Method,
            history_first_user_text: Method,
            history_has_user_source_id: Method,
            history_truncate_from_turn: Method,
            history_clear: Method,
            history_flush: Method,
            history_skipped: Method,
            history_list: Method,

            accumulate_stream: Pure,
            check_request: Pure,
            repair_request: Pure,
            side_request: Pure,

            /// Since 1.1.
            capabilities: Pure,
            list_sessions: Pure,
            wire_request: Method,
            wire_reply: Method,
            wire_result: Method,
            log_save_child: Method,
            log_sse: Method,
            bus_take: Method,
            fork_events: Pure,
            events_needed: Pure,

            /// Since 1.2.
            thread_open: Open,
            thread_ask: Method,
            thread_read: Method,
            thread_next: Method,
            thread_record: Method,
            thread_list: Pure,
            thread_delete: Pure,
            wire_begin: Method,
            wire_end: Method,
            log_lines: Method,
            conversation_place: Pure,
        }
    };
}

with_slots!(table);

// The last slot of each release stays where it was, so nothing can have been inserted before it.
const _: () = assert!(offset_of!(Api, side_request) == 16 + 70 * size_of::<Pure>(), "the table of 1.0 has changed");
const _: () = assert!(offset_of!(Api, events_needed) == 16 + 80 * size_of::<Pure>(), "the table of 1.1 has changed");
const _: () =
    assert!(offset_of!(Api, conversation_place) == 16 + 91 * size_of::<Pure>(), "the table of 1.2 has changed");
