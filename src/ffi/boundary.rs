//! Crossing the C boundary: the host's arguments in, a result into its `sidelog_buf`, and a panic as an error that prints
//! nothing.
//!
//! # Safety
//! These functions share the contract that `sidelog.h` states. Each pointer is null or valid: `input` for reading
//! `len` bytes, `cx` as a live context, `handle` for writing, and `out` as a buffer that no other thread is using.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::any::Any;
use std::cell::Cell;
use std::ffi::c_char;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Once, OnceLock};
use std::{mem, ptr, slice};

use sidelog_abi::{self as abi, Buf};

use crate::context::{Context, DEFAULT_MAX_BYTES, Kind};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::{Encode, Input, Output, object};
use crate::memory;
use crate::platform::NoFork;

/// The most memory that a call takes for its input, as a multiple of its size: what it keeps of it, and its result.
const COPIES_OF_INPUT: usize = 4;

/// What an entry point answers. It may borrow from the input.
pub type Reply<'a> = Result<Output<'a>>;

/// A successful result.
pub fn reply<'a>(value: impl Encode) -> Reply<'a> {
    Ok(Output::of(value))
}

pub unsafe fn pure<'a>(
    input: *const c_char,
    len: usize,
    out: *mut Buf,
    call: impl FnOnce(Input<'a>) -> Reply<'a>,
) -> i32 {
    // SAFETY: the pointers are as the module's contract requires.
    unsafe { respond(input, out, || call(borrow_input(input, len, DEFAULT_MAX_BYTES)?)) }
}

/// An entry point that makes a handle. `With` is as `On` is for a [`Method`].
pub trait Open<'a, K, With> {
    fn call(self, cx: &Context, input: Input<'a>) -> Result<K>;
}

impl<'a, K, F: FnOnce(Input<'a>) -> Result<K>> Open<'a, K, ()> for F {
    fn call(self, _cx: &Context, input: Input<'a>) -> Result<K> {
        self(input)
    }
}

/// One that reads another handle takes the context.
impl<'a, K, F: FnOnce(&Context, Input<'a>) -> Result<K>> Open<'a, K, Context> for F {
    fn call(self, cx: &Context, input: Input<'a>) -> Result<K> {
        self(cx, input)
    }
}

pub unsafe fn open<'a, K: Kind, With>(
    cx: *mut abi::Context,
    input: *const c_char,
    len: usize,
    handle: *mut u64,
    out: *mut Buf,
    open: impl Open<'a, K, With>,
) -> i32 {
    // SAFETY: the pointers are as the module's contract requires, and `handle` is checked before each write.
    unsafe {
        if !handle.is_null() {
            handle.write(0);
        }
        in_context(cx, input, len, out, |cx, input| {
            if handle.is_null() {
                return Err(null("handle"));
            }
            handle.write(cx.open(open.call(cx, input)?)?);
            reply(())
        })
    }
}

/// An entry point that is given a handle. `On` tells the two ways of writing one apart, and is always inferred.
pub trait Method<'a, On> {
    fn call(self, cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a>;
}

/// Most take the handle's state, which is locked for the call.
impl<'a, K: Kind, F: FnOnce(&mut K, Input<'a>) -> Reply<'a>> Method<'a, K> for F {
    fn call(self, cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
        cx.with(handle, |state| self(state, input))
    }
}

/// One that delivers events, or changes the table of handles, takes the context and the id.
impl<'a, F: FnOnce(&Context, u64, Input<'a>) -> Reply<'a>> Method<'a, Context> for F {
    fn call(self, cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
        self(cx, handle, input)
    }
}

pub unsafe fn method<'a, On>(
    cx: *mut abi::Context,
    handle: u64,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
    method: impl Method<'a, On>,
) -> i32 {
    // SAFETY: the pointers are as the module's contract requires.
    unsafe { in_context(cx, input, len, out, |cx, input| method.call(cx, handle, input)) }
}

unsafe fn in_context<'a>(
    cx: *mut abi::Context,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
    call: impl FnOnce(&Context, Input<'a>) -> Reply<'a>,
) -> i32 {
    // SAFETY: the pointers are as the module's contract requires.
    unsafe {
        respond(input, out, || {
            let cx = borrow_context(cx)?;
            let _in_flight = cx.enter();
            call(cx, borrow_input(input, len, cx.max_bytes)?)
        })
    }
}

pub unsafe fn borrow_context<'a>(cx: *mut abi::Context) -> Result<&'a Context> {
    // SAFETY: a pointer that is not null came from `context_new`, which boxes a `Context`.
    unsafe { cx.cast::<Context>().as_ref() }.ok_or_else(|| null("cx"))
}

pub unsafe fn borrow_input<'a>(input: *const c_char, len: usize, max_bytes: usize) -> Result<Input<'a>> {
    let bytes = if len == 0 {
        &[]
    } else if input.is_null() {
        return Err(null("input"));
    } else if len > max_bytes.min(isize::MAX as usize) {
        return Err(ErrorKind::TooLarge.because(format_args!("the input has {len} bytes; the limit is {max_bytes}")));
    } else {
        // SAFETY: `input` is not null, so it is valid for `len` bytes until the call returns.
        unsafe { slice::from_raw_parts(input.cast(), len) }
    };
    memory::room_for(COPIES_OF_INPUT, len)?;
    Ok(Input { bytes, max_bytes })
}

pub fn null(name: &str) -> Error {
    ErrorKind::InvalidArgument.because(format_args!("`{name}` is NULL"))
}

/// Runs `call` behind the panic boundary, then writes its result or its error to `out`.
pub unsafe fn respond<'a>(input: *const c_char, out: *mut Buf, call: impl FnOnce() -> Reply<'a>) -> i32 {
    if out.is_null() {
        return abi::INVALID_ARGUMENT;
    }
    let result = catch(call);
    // SAFETY: `out` is not null, and the callbacks that might also have used it have returned.
    unsafe { write_result(input, &mut *out, result) }
}

/// Not generic, so that the entry points share one copy of it.
unsafe fn write_result(input: *const c_char, out: &mut Buf, result: Reply<'_>) -> i32 {
    // SAFETY: `out` is as the module's contract requires.
    let earlier = unsafe { Buffer::take(out) };
    // The result may borrow from the input, and the input may be the earlier result. Then that must outlive the copy.
    let (mut buffer, _input) =
        if earlier.holds(input.addr()) { (Buffer::new(), Some(earlier)) } else { (earlier, None) };
    let mut write = |output: &Output| {
        buffer.reserve(output.len())?;
        output.parts().try_for_each(|part| buffer.write_all(part))
    };
    let written = result.and_then(|output| write(&output).map_err(memory::exhausted));
    let status = written.map_or_else(
        |error| {
            let code = status_of(error.kind());
            let report = object! {
                "code": code,
                "message": error.message(),
                "line": error.line(),
                "path": error.path(),
                "reason": error.reason().map(Reason::word),
            };
            // Without memory even for the error, the status alone has to do.
            let _ = write(&Output::of(report));
            code
        },
        |()| abi::OK,
    );
    *out = buffer.finish();
    status
}

fn status_of(kind: ErrorKind) -> i32 {
    match kind {
        ErrorKind::InvalidArgument => abi::INVALID_ARGUMENT,
        ErrorKind::BadInput => abi::BAD_INPUT,
        ErrorKind::TooLarge => abi::TOO_LARGE,
        ErrorKind::BadHandle => abi::BAD_HANDLE,
        ErrorKind::Io => abi::IO,
        ErrorKind::Unsupported => abi::UNSUPPORTED,
        ErrorKind::Internal => abi::INTERNAL,
        ErrorKind::Busy => abi::BUSY,
    }
}

/// A growing allocation, always with room for a NUL after its bytes. It is the system's, which is `malloc` on Unix and
/// the process's heap on Windows, so that any build of the library can free it.
pub struct Buffer(Buf);

impl Buffer {
    pub const fn new() -> Self {
        Self(Buf::EMPTY)
    }

    /// Takes over the allocation of `out`, emptied, and leaves `out` zeroed.
    ///
    /// # Safety
    /// `out` is zeroed, or as a release of this library left it.
    pub unsafe fn take(out: &mut Buf) -> Self {
        let Buf { ptr, cap, .. } = mem::replace(out, Buf::EMPTY);
        Self(Buf { ptr, len: 0, cap: if ptr.is_null() { 0 } else { cap } })
    }

    pub fn holds(&self, address: usize) -> bool {
        address.wrapping_sub(self.0.ptr.addr()) < self.0.cap
    }

    pub fn reserve(&mut self, more: usize) -> io::Result<()> {
        let needed = self.0.len.saturating_add(more).saturating_add(1);
        if needed > self.0.cap {
            let cap = needed.max(self.0.cap.saturating_add(self.0.cap / 2));
            let layout = Layout::array::<u8>(cap).map_err(|_| io::ErrorKind::OutOfMemory)?;
            // SAFETY: `layout` is valid and not empty, and only this value refers to its allocation.
            let grown = unsafe {
                match self.allocation() {
                    Some((ptr, earlier)) => System.realloc(ptr, earlier, cap),
                    None => System.alloc(layout),
                }
            };
            if grown.is_null() {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            (self.0.ptr, self.0.cap) = (grown.cast(), cap);
        }
        Ok(())
    }

    fn allocation(&self) -> Option<(*mut u8, Layout)> {
        let layout = Layout::array::<u8>(self.0.cap).ok()?;
        (!self.0.ptr.is_null()).then_some((self.0.ptr.cast(), layout))
    }

    /// Ends the bytes with a NUL and hands them over.
    pub fn finish(mut self) -> Buf {
        if self.reserve(0).is_ok() {
            // SAFETY: `reserve` leaves room for one byte after `len`.
            unsafe { self.0.ptr.add(self.0.len).write(0) };
        }
        mem::replace(&mut self.0, Buf::EMPTY)
    }
}

impl Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.reserve(bytes.len())?;
        // SAFETY: `reserve` made room, and nothing else borrows from an allocation that this value owns.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.0.ptr.add(self.0.len).cast(), bytes.len()) };
        self.0.len += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some((ptr, layout)) = self.allocation() {
            // SAFETY: it came from `System` with this layout, and only this value refers to it.
            unsafe { System.dealloc(ptr, layout) };
        }
    }
}

thread_local! {
    /// Whether this thread is running the plugin's own code. It has no destructor, which would pin the library.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Turns a panic in `work` into the status `INTERNAL`, since unwinding into C would abort the host.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    // On WebAssembly nothing unwinds, and the hook is the one in `wasm.rs`.
    if cfg!(not(target_family = "wasm")) {
        silence_own_panics();
    }
    // Unwinding through a handle's lock poisons it, so no half-changed state is seen again.
    marked(true, || panic::catch_unwind(AssertUnwindSafe(work))).unwrap_or_else(|payload| Err(bug(payload)))
}

#[cold]
fn bug(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    ErrorKind::Internal.because(format_args!("a bug in sidelog: {text}"))
}

/// Runs a callback of the host, whose panics are its own to report.
pub fn in_host(callback: impl FnOnce()) {
    marked(false, callback);
}

fn marked<T>(inside: bool, work: impl FnOnce() -> T) -> T {
    let before = INSIDE.replace(inside);
    let result = work();
    INSIDE.set(before);
    result
}

/// A Rust host that links the plugin statically shares its panic hook, so the earlier hook still gets the host's
/// panics. It is kept in a static, not in the closure, so that unloading the library leaks no box.
fn silence_own_panics() {
    type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;
    static EARLIER: OnceLock<Hook> = OnceLock::new();
    static INSTALL: Once = Once::new();

    if !INSTALL.is_completed() && !std::thread::panicking() {
        let _no_fork = NoFork::new();
        INSTALL.call_once(|| {
            EARLIER.get_or_init(panic::take_hook);
            panic::set_hook(Box::new(|info| {
                if let (false, Some(earlier)) = (INSIDE.get(), EARLIER.get()) {
                    earlier(info);
                }
            }));
        });
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;
    use crate::context::Outlet;
    use crate::live::LiveBuffer;

    fn call(cx: &Context, handle: u64, work: impl FnOnce()) -> (i32, String) {
        let mut out = Buf::EMPTY;
        // SAFETY: the context and the buffer are live, and there is no input.
        unsafe {
            let status =
                method(ptr::from_ref(cx) as _, handle, ptr::null(), 0, &mut out, |_: &mut LiveBuffer, _: Input| {
                    work();
                    reply(())
                });
            let text = std::ffi::CStr::from_ptr(out.ptr).to_str().unwrap().to_owned();
            drop(Buffer::take(&mut out));
            (status, text)
        }
    }

    #[test]
    fn a_panic_poisons_only_its_handle_and_that_survives_a_swap() {
        let cx = Context::new(DEFAULT_MAX_BYTES, Outlet::None);
        let [hit, spared] = [(); 2].map(|()| cx.open(LiveBuffer::new(None)).unwrap());
        let report = r#"{"code":7,"message":"a bug in sidelog: boom"}"#;
        assert_eq!(call(&cx, hit, || panic!("boom")), (abi::INTERNAL, report.into()));

        let (mut state, swapped) = (Vec::new(), Context::new(DEFAULT_MAX_BYTES, Outlet::None));
        crate::state::export(&cx, &mut state).unwrap();
        crate::state::import(&swapped, &state).unwrap();
        for cx in [&cx, &swapped] {
            assert_eq!(call(cx, hit, || ()).0, abi::INTERNAL);
            assert_eq!(call(cx, spared, || ()), (abi::OK, "null".into()));
            cx.close(hit).unwrap();
        }
    }
}
