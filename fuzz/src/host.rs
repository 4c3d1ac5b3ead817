//! The function table as a host calls it, and what must hold for every call.

use std::ffi::{c_char, c_void};
use std::{ptr, slice};

use serde_json::value::RawValue;
use sidelog::API;
use sidelog_abi::{self as abi, Buf};

use crate::script::{member, names_another_path};

/// A call's result, or its error.
pub type Reply = Result<String, String>;

/// The functions whose result is text, but not a JSON document.
const NOT_JSON: [&str; 2] = ["log_child", "sse_frames"];

/// The functions whose result is a line of JSON, and then perhaps the body of a request.
const POSTS: [&str; 2] = ["thread_ask", "thread_next"];

/// The functions that read the file which a thread's lines name as its parent.
const READ_PARENT: [&str; 5] = ["thread_ask", "thread_next", "thread_record", "log_child", "log_save_child"];

/// Small, so that the fuzzer reaches the limit, and so that memory which grows past it stands out.
const OPTIONS: &str = r#"{"maxBytes":262144}"#;

#[derive(Clone, Copy)]
pub enum Slot {
    Pure(abi::Pure),
    Open(abi::Open),
    Method(abi::Method),
}

macro_rules! slots {
    ($($(#[$doc:meta])* $name:ident: $shape:ident,)*) => {
        pub fn slot(name: &str) -> Option<Slot> {
            match name {
                $(stringify!($name) => Some(Slot::$shape(API.$name)),)*
                _ => None,
            }
        }
    };
}

abi::with_slots!(slots);

/// A context that frees itself.
pub struct Host(*mut abi::Context);

impl Host {
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        unsafe extern "C" fn deliver(_: *mut c_void, _: u64, json: *const c_char, len: usize) {
            // SAFETY: `json` has `len` bytes for the length of this call.
            assert_json("deliver", str::from_utf8(unsafe { slice::from_raw_parts(json.cast(), len) }).unwrap());
        }
        let (new, deliver, mut cx) = (API.context_new.unwrap(), abi::Deliver(Some(deliver)), ptr::null_mut());
        // SAFETY: the pointers are live.
        let made = |out| unsafe { new(OPTIONS.as_ptr().cast(), OPTIONS.len(), deliver, ptr::null_mut(), &mut cx, out) };
        checked("context_new", made).unwrap();
        Self(cx)
    }

    pub fn import(state: &[u8]) -> Result<Self, String> {
        let (host, import) = (Self::new(), API.context_import.unwrap());
        // SAFETY: the pointers are live.
        checked("context_import", |out| unsafe { import(host.0, state.as_ptr().cast(), state.len(), out) })?;
        Ok(host)
    }

    pub fn export(&self) -> Vec<u8> {
        // SAFETY: the pointers are live.
        let (status, state) = written(|out| unsafe { API.context_export.unwrap()(self.0, out) });
        assert_eq!(status, abi::OK, "{}", state.escape_ascii());
        state
    }

    /// Moves the state into a new context, which must accept it and export the same bytes.
    pub fn swap(&mut self) {
        let state = self.export();
        *self = Self::import(&state).unwrap();
        assert!(self.export() == state, "the state changed on import");
    }

    pub fn open(&self, name: &str, input: &str) -> Result<u64, String> {
        let (Some(Slot::Open(abi::Open(Some(open)))), mut handle) = (slot(name), 0) else { panic!("no {name}") };
        // SAFETY: the pointers are live.
        checked(name, |out| unsafe { open(self.0, input.as_ptr().cast(), input.len(), &mut handle, out) })?;
        Ok(handle)
    }

    pub fn call(&self, handle: u64, name: &str, input: impl AsRef<[u8]>) -> Reply {
        let (Some(Slot::Method(method)), input) = (slot(name), input.as_ref()) else { panic!("no {name}") };
        let is_thread = || self.call(handle, "log_info", "").is_ok_and(|info| member(&info, "thread").is_some());
        if READ_PARENT.contains(&name) && is_thread() && names_another_path(&self.export()) {
            return Err(format!(r#"{{"code":{}}}"#, abi::IO));
        }
        // SAFETY: the pointers are live.
        checked(name, |out| unsafe { method.0.unwrap()(self.0, handle, input.as_ptr().cast(), input.len(), out) })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: no call is in flight, and none follows.
        unsafe { API.context_free.unwrap()(self.0) };
    }
}

pub fn pure(name: &str, input: impl AsRef<[u8]>) -> Reply {
    let (Some(Slot::Pure(pure)), input) = (slot(name), input.as_ref()) else { panic!("no {name}") };
    // SAFETY: the pointers are live.
    checked(name, |out| unsafe { pure.0.unwrap()(input.as_ptr().cast(), input.len(), out) })
}

/// The status that an error names.
pub fn status(error: &str) -> i32 {
    member(error, "code").unwrap().parse().unwrap()
}

fn checked(name: &str, call: impl FnOnce(*mut Buf) -> i32) -> Reply {
    let (code, bytes) = written(call);
    let text = String::from_utf8(bytes).unwrap();
    if code != abi::OK {
        assert!(code != abi::INTERNAL && code == status(&text), "{name} returned {code}: {text}");
        return Err(text);
    }
    if POSTS.contains(&name) {
        text.splitn(2, '\n').for_each(|part| assert_json(name, part));
    } else if !NOT_JSON.contains(&name) {
        assert_json(name, &text);
    }
    Ok(text)
}

pub fn assert_json(name: &str, text: &str) {
    if let Err(error) = serde_json::from_str::<&RawValue>(text) {
        panic!("{name} wrote something other than JSON ({error}): {text}");
    }
}

fn written(call: impl FnOnce(*mut Buf) -> i32) -> (i32, Vec<u8>) {
    let mut out = Buf::EMPTY;
    let status = call(&mut out);
    // SAFETY: a call leaves `len` bytes and a NUL.
    let mut bytes = unsafe { slice::from_raw_parts(out.ptr.cast::<u8>(), out.len + 1) }.to_vec();
    // SAFETY: the buffer is as the call left it.
    unsafe { API.buf_free.unwrap()(&mut out) };
    assert_eq!(bytes.pop(), Some(0));
    (status, bytes)
}
