//! The function table.

// `StableAbi` derives an undocumented accessor for every slot.
#![allow(missing_docs)]

use std::ffi::{c_char, c_void};

use abi_stable::StableAbi;
use abi_stable::type_layout::TypeLayout;

use crate::{Buf, Context, Deliver, Method, Open, Pure};

/// Every function of the library, for hosts that load it at run time. The slot `name` is `sidelog_v1_name`.
///
/// The table only grows at its end. Before using a slot added after 1.0, check that it lies within `size`.
#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix))]
pub struct Api {
    /// The size of the library's table in bytes.
    pub size: u32,
    /// The library's `SIDELOG_MINOR`.
    pub minor: u32,
    /// The library's `SIDELOG_MAJOR`.
    pub major: u32,
    /// The state format that the library exports. It imports this one and every earlier one.
    #[sabi(last_prefix_field)]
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
}

/// The table's type, down to each function's signature, for a loader to compare with its own.
pub const fn layout() -> &'static TypeLayout {
    <Api_Ref as StableAbi>::LAYOUT
}
