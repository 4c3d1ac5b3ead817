//! The types that cross sidelog's C ABI: the function table, the result buffer and the status codes.
//!
//! The plugin and its hosts both depend on this crate and on nothing of each other. Within major version 1 it only
//! grows: a name, once released, is part of the layout that `abi_stable` compares.

mod layout;
mod table;

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use abi_stable::StableAbi;
pub use layout::{Layout, compare_layouts, layout};
pub use table::Api;

/// The major version of the ABI, to pass to `sidelog_get_api`.
pub const MAJOR: u32 = 1;
/// The minor version of the ABI. It rises when the table grows.
pub const MINOR: u32 = 0;

/// The call succeeded.
pub const OK: i32 = 0;
/// The call itself is wrong: a NULL pointer, or an argument that is missing or mistyped.
pub const INVALID_ARGUMENT: i32 = 1;
/// The data is wrong: not UTF-8, not JSON, a malformed event or a damaged file.
pub const BAD_INPUT: i32 = 2;
/// The input is past a limit.
pub const TOO_LARGE: i32 = 3;
/// The handle is closed, was never issued, or is of another kind.
pub const BAD_HANDLE: i32 = 4;
/// The file system refused; the error's `path` says where.
pub const IO: i32 = 5;
/// This release does not know the format or version asked for.
pub const UNSUPPORTED: i32 = 6;
/// A bug in sidelog. The handle in use is poisoned: close it. Everything else carries on.
pub const INTERNAL: i32 = 7;
/// The context is in use by another call; try again.
pub const BUSY: i32 = 8;

/// The extension that is a pointer to the table's [`layout`].
///
/// cbindgen:ignore
pub const LAYOUT_EXTENSION: &CStr = c"sidelog.layout.abi_stable-0.11";

/// Where a call leaves its result or its error. Zero it before its first use, pass it to any number of calls, one at
/// a time, and release it with `sidelog_v1_buf_free`.
#[repr(C)]
#[derive(Debug, StableAbi)]
pub struct Buf {
    /// The bytes, followed by a NUL. They come from `malloc`.
    pub ptr: *mut c_char,
    /// How many bytes there are, not counting the NUL.
    pub len: usize,
    /// The size of the allocation.
    pub cap: usize,
}

impl Buf {
    /// A buffer that has not been used yet.
    ///
    /// cbindgen:ignore
    pub const EMPTY: Self = Self { ptr: ptr::null_mut(), len: 0, cap: 0 };
}

/// Holds every handle, and all the state behind them.
///
/// cbindgen:no-export
#[repr(C)]
#[derive(StableAbi)]
pub struct Context {
    opaque: [u8; 0],
}

/// Hands one event to a subscription. `json` is borrowed for the call. It runs on an emitting thread with no lock
/// held, may call back into the library, and must not unwind.
#[repr(transparent)]
#[derive(Clone, Copy, StableAbi)]
pub struct Deliver(
    pub Option<unsafe extern "C" fn(user: *mut c_void, subscription: u64, json: *const c_char, len: usize)>,
);

/// A function of its input alone.
#[repr(transparent)]
#[derive(Clone, Copy, StableAbi)]
pub struct Pure(pub Option<unsafe extern "C" fn(input: *const c_char, len: usize, out: *mut Buf) -> i32>);

/// A function that opens a handle.
#[repr(transparent)]
#[derive(Clone, Copy, StableAbi)]
pub struct Open(
    pub  Option<
        unsafe extern "C" fn(
            cx: *mut Context,
            input: *const c_char,
            len: usize,
            handle: *mut u64,
            out: *mut Buf,
        ) -> i32,
    >,
);

/// A function of a handle.
#[repr(transparent)]
#[derive(Clone, Copy, StableAbi)]
pub struct Method(
    pub  Option<
        unsafe extern "C" fn(cx: *mut Context, handle: u64, input: *const c_char, len: usize, out: *mut Buf) -> i32,
    >,
);
