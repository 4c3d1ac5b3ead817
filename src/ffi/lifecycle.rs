//! Entry points for the library itself, buffers and contexts. Most have a C signature of their own.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use sidelog_abi::{self as abi, Buf, Deliver};

use super::boundary::{self, Buffer, Reply, borrow_context, borrow_input, null, pure, reply, respond};
use crate::context::{self, Context, DEFAULT_MAX_BYTES, Outlet};
use crate::json::{Input, object};
use crate::{format, provider, view};

/// The optional interface called `name`, or NULL if this library does not have it. The only one so far is for the
/// Rust loader: "sidelog.layout.abi_stable-0.11", the table's type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_get_extension(name: *const c_char) -> *const c_void {
    // SAFETY: a name that is not null is a C string.
    let is_layout = !name.is_null() && unsafe { CStr::from_ptr(name) } == abi::LAYOUT_EXTENSION;
    match is_layout {
        #[cfg(not(target_family = "wasm"))]
        true => ptr::from_ref(abi::layout()).cast(),
        _ => ptr::null(),
    }
}

/// The library's release, such as "1.0.0". Do not free it.
#[unsafe(no_mangle)]
pub extern "C" fn sidelog_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The names that this release takes: as `provider` and `profile` of a request, as `format` of `sidelog_v1_log_open`,
/// as `as` of `sidelog_v1_log_view`, and as `as` of `sidelog_v1_log_save_child`.
///
/// Result: {providers, profiles, formats, views, agents}, each an array of strings
pub fn capabilities(input: Input<'_>) -> Reply<'_> {
    input.args()?;
    reply(object! {
        "providers": provider::names(),
        "profiles": provider::profile_names(),
        "formats": format::names(),
        "views": view::names(),
        "agents": format::writer_names(),
    })
}

/// Frees the memory of `buf` and zeroes it, ready for use again. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_buf_free(buf: *mut Buf) {
    // SAFETY: a buffer that is not null is zeroed or as a call left it.
    drop(unsafe { buf.as_mut().map(|buf| Buffer::take(buf)) });
}

/// # Contexts
///
/// Creates a context in `*cx`, which is NULL after a failure. `user` is passed to `deliver` and must outlive the context.
/// `deliver` may be NULL if nothing will subscribe, or with `take`: events then wait for `sidelog_v1_bus_take`.
///
/// Input:  {maxBytes?, take?}; `maxBytes` limits one input and one decompressed file, and is 1 GiB by default
/// Result: null
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_context_new(
    options: *const c_char,
    len: usize,
    deliver: Deliver,
    user: *mut c_void,
    cx: *mut *mut abi::Context,
    out: *mut Buf,
) -> i32 {
    let user = user.expose_provenance();
    let deliver = deliver.0.map(|deliver| -> context::Deliver {
        Box::new(move |subscription, json| {
            let user = ptr::with_exposed_provenance_mut(user);
            // SAFETY: the host gave this function for use on any thread, with a `user` that outlives the context.
            boundary::in_host(|| unsafe { deliver(user, subscription, json.as_ptr().cast(), json.len()) });
        })
    });
    // SAFETY: the pointers are as the boundary's contract requires, and `cx` is checked before each write.
    unsafe {
        if !cx.is_null() {
            cx.write(ptr::null_mut());
        }
        pure(options, len, out, |options| {
            if cx.is_null() {
                return Err(null("cx"));
            }
            let options = options.args()?;
            let outlet = match deliver {
                Some(deliver) => Outlet::Callback(deliver),
                None if options.optional("take")?.unwrap_or(false) => Outlet::Taken,
                None => Outlet::None,
            };
            let max_bytes = options.optional("maxBytes")?.unwrap_or(DEFAULT_MAX_BYTES);
            cx.write(Box::into_raw(Box::new(Context::new(max_bytes, outlet))).cast());
            reply(())
        })
    }
}

/// Frees a context and every handle in it. NULL is allowed. No other call on `cx` may be in flight, or follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_context_free(cx: *mut abi::Context) {
    if !cx.is_null() {
        // SAFETY: `cx` came from `context_new`, and nothing else uses it any more.
        let cx = unsafe { Box::from_raw(cx.cast::<Context>()) };
        let _ = boundary::catch(|| {
            drop(cx);
            Ok(())
        });
    }
}

/// Writes the state of every handle to `out`, for `sidelog_v1_context_import` of this release or any later one.
///
/// Result: opaque bytes, not JSON; they may hold NULs
/// Errors: BUSY while another call on `cx` or a delivery is in flight
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_context_export(cx: *mut abi::Context, out: *mut Buf) -> i32 {
    if out.is_null() {
        return abi::INVALID_ARGUMENT;
    }
    // SAFETY: the pointers are as the boundary's contract requires. With no input and no callback that could refer to
    // the buffer, the state can go straight into it, which spares a swap one copy of every log.
    unsafe {
        let mut buffer = Buffer::take(&mut *out);
        let exported = boundary::catch(|| crate::state::export(borrow_context(cx)?, &mut buffer));
        out.write(buffer.finish());
        exported.map_or_else(|error| respond(ptr::null(), out, || Err(error)), |()| abi::OK)
    }
}

/// Restores exported state into a context that has had no handles. Ids stay the same. The context keeps its own
/// options and callback. No file is touched and nothing is delivered; `maxBytes` does not apply.
///
/// Result: null
/// Errors: INVALID_ARGUMENT for a used context, BAD_INPUT for damaged state, UNSUPPORTED for a later release's
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_context_import(
    cx: *mut abi::Context,
    state: *const c_char,
    len: usize,
    out: *mut Buf,
) -> i32 {
    // SAFETY: the pointers are as the boundary's contract requires.
    unsafe {
        respond(state, out, || {
            reply(crate::state::import(borrow_context(cx)?, borrow_input(state, len, usize::MAX)?.bytes)?)
        })
    }
}

/// Closes a handle or a subscription, without waiting: calls in flight finish, and a delivery that is already on its
/// way may still arrive. A bus takes its subscriptions with it. An id that is already closed gives OK.
///
/// Result: null
pub fn close<'a>(cx: &Context, handle: u64, _: Input<'a>) -> Reply<'a> {
    reply(cx.close(handle)?)
}
