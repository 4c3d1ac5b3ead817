//! What JavaScript needs beside the C functions, because it has no `malloc` and cannot unwind. None of it is in the
//! header: the Node package is its only caller, and carries the module that it was built with.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::panic;

use sidelog_abi::Buf;

use super::boundary::Buffer;

#[link(wasm_import_module = "sidelog")]
unsafe extern "C" {
    /// Tells the host why the trap that follows happens.
    fn panicked(text: *const u8, len: usize);
}

/// The memory that the host passes by address.
#[repr(C)]
struct Scratch {
    /// A handle or a context, as a call has opened it.
    opened: u64,
    input: Buf,
    output: Buf,
}

/// Called once, before anything else. Returns a `Scratch` that lasts as long as the instance.
#[unsafe(no_mangle)]
extern "C" fn sidelog_wasm_start() -> *mut c_void {
    panic::set_hook(Box::new(|info| {
        let text = info.payload_as_str().unwrap_or("no message");
        // SAFETY: the host only reads these bytes, and only during the call.
        unsafe { panicked(text.as_ptr(), text.len()) };
    }));
    Box::into_raw(Box::new(Scratch { opened: 0, input: Buf::EMPTY, output: Buf::EMPTY })).cast()
}

/// Empties `buf` and makes room in it for `len` bytes. Returns whether there was the memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn sidelog_wasm_reserve(buf: &mut Buf, len: usize) -> bool {
    // SAFETY: the host passes a buffer of its `Scratch`, which only this library has filled in.
    let mut buffer = unsafe { Buffer::take(buf) };
    let reserved = buffer.reserve(len).is_ok();
    *buf = buffer.finish();
    reserved
}
