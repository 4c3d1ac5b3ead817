//! The buffer, the context and the shapes of function.

use std::ffi::{c_char, c_void};
use std::ptr;

/// Where a call leaves its result or its error. Zero it before its first use, pass it to any number of calls, one at
/// a time, and release it with `sidelog_v1_buf_free`.
#[repr(C)]
#[derive(Debug)]
#[cfg_attr(not(target_family = "wasm"), derive(abi_stable::StableAbi))]
pub struct Buf {
    /// The bytes, followed by a NUL. They come from `malloc`, or on Windows from the process heap.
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
#[cfg_attr(not(target_family = "wasm"), derive(abi_stable::StableAbi))]
pub struct Context {
    opaque: [u8; 0],
}

/// Hands one event to a subscription. `json` is borrowed for the call. It runs on an emitting thread with no lock
/// held, may call back into the library, and must not unwind.
#[repr(transparent)]
#[derive(Clone, Copy)]
#[cfg_attr(not(target_family = "wasm"), derive(abi_stable::StableAbi))]
pub struct Deliver(
    pub Option<unsafe extern "C" fn(user: *mut c_void, subscription: u64, json: *const c_char, len: usize)>,
);

/// A function of its input alone.
#[repr(transparent)]
#[derive(Clone, Copy)]
#[cfg_attr(not(target_family = "wasm"), derive(abi_stable::StableAbi))]
pub struct Pure(pub Option<unsafe extern "C" fn(input: *const c_char, len: usize, out: *mut Buf) -> i32>);

/// A function that opens a handle.
#[repr(transparent)]
#[derive(Clone, Copy)]
#[cfg_attr(not(target_family = "wasm"), derive(abi_stable::StableAbi))]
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
#[derive(Clone, Copy)]
#[cfg_attr(not(target_family = "wasm"), derive(abi_stable::StableAbi))]
pub struct Method(
    pub  Option<
        unsafe extern "C" fn(cx: *mut Context, handle: u64, input: *const c_char, len: usize, out: *mut Buf) -> i32,
    >,
);
