//! The types of ABI 1.0, as released. Never edit them: they are what old hosts were compiled with.
//!
//! They live in this package because a layout includes the name of the package that declares it.

#![allow(dead_code, unused_macros)]

pub use std::ffi::{c_char, c_void};

pub use abi_stable::StableAbi;

#[repr(C)]
#[derive(StableAbi)]
pub struct Buf {
    ptr: *mut c_char,
    len: usize,
    cap: usize,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Context {
    opaque: [u8; 0],
}

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Deliver(Option<unsafe extern "C" fn(user: *mut c_void, subscription: u64, json: *const c_char, len: usize)>);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Pure(Option<unsafe extern "C" fn(input: *const c_char, len: usize, out: *mut Buf) -> i32>);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Open(
    Option<
        unsafe extern "C" fn(
            cx: *mut Context,
            input: *const c_char,
            len: usize,
            handle: *mut u64,
            out: *mut Buf,
        ) -> i32,
    >,
);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Method(
    Option<unsafe extern "C" fn(cx: *mut Context, handle: u64, input: *const c_char, len: usize, out: *mut Buf) -> i32>,
);

/// The layout of a table that has these slots after its lifecycle's. `context_import` takes a length of type `$len`.
macro_rules! layout {
    ($len:ident; $($slot:ident: $shape:ident,)*) => {{
        use $crate::v1::*;

        #[repr(C)]
        #[derive(StableAbi)]
        struct Api {
            size: u32,
            minor: u32,
            major: u32,
            state_version: u32,
            version: Option<unsafe extern "C" fn() -> *const c_char>,
            get_extension: Option<unsafe extern "C" fn(name: *const c_char) -> *const c_void>,
            buf_free: Option<unsafe extern "C" fn(buf: *mut Buf)>,
            context_new: Option<
                unsafe extern "C" fn(
                    options: *const c_char,
                    len: usize,
                    deliver: Deliver,
                    user: *mut c_void,
                    cx: *mut *mut Context,
                    out: *mut Buf,
                ) -> i32,
            >,
            context_free: Option<unsafe extern "C" fn(cx: *mut Context)>,
            context_export: Option<unsafe extern "C" fn(cx: *mut Context, out: *mut Buf) -> i32>,
            context_import:
                Option<unsafe extern "C" fn(cx: *mut Context, state: *const c_char, len: $len, out: *mut Buf) -> i32>,
            $($slot: $shape,)*
        }
        Api::LAYOUT
    }};
}

/// Likewise, with every slot of 1.0 and then any more.
macro_rules! v1_layout {
    ($len:ident; $($more:tt)*) => {
        layout!($len;
            close: Method, constants: Pure, build_inheritance: Pure, open_turn_snapshot: Pure,
            has_dangling_tool_call: Pure, boundary_delivered: Pure, is_context_injection: Pure,
            boundary_message: Pure, side_label: Pure, side_thread_rows: Pure, thread_own_log_events: Pure,
            thread_history: Pure, thread_own_events: Pure, thread_has_completed_turn: Pure,
            thread_trailing_pending: Pure, resolve_preset_id: Pure, log_open: Open, log_append: Method,
            log_refresh: Method, log_info: Method, log_events: Method, log_messages: Method, log_fork: Method,
            log_child: Method, log_side_request: Method, log_view: Method, live_open: Open, live_push: Method,
            live_chunks: Method, live_events_of: Pure, parse_chunk: Pure, encode_event: Pure, derive_display: Pure,
            derive_view: Pure, display_open: Open, display_apply: Method, display_apply_all: Method,
            display_note_gap: Method, display_blocks: Method, coalesce: Pure, sse_frames: Pure, bus_open: Open,
            bus_emit: Method, bus_since: Method, bus_resume: Method, bus_subscribe: Method, bus_attach: Method,
            bus_start: Method, bus_info: Method, summarize_tool_input: Pure, history_open: Open,
            history_append: Method, history_get: Method, history_first_user_text: Method,
            history_has_user_source_id: Method, history_truncate_from_turn: Method, history_clear: Method,
            history_flush: Method, history_skipped: Method, history_list: Method, accumulate_stream: Pure,
            check_request: Pure, repair_request: Pure, side_request: Pure,
            $($more)*
        )
    };
}
