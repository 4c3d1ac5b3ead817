//! A call's `Input` and its `Reply`. Both are bytes of JSON, so a result can be passed on without being parsed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::borrow::Cow;
use std::cell::Cell;
use std::{fmt, mem, slice};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sidelog_abi::{self as abi, Buf};

use crate::{Error, Reason, Result};

/// A call's input: a [`Value`], text or bytes that are JSON already, an earlier [`Reply`], or `()` for none.
pub trait Input {
    /// The bytes to pass.
    fn to_bytes(&self) -> Cow<'_, [u8]>;
}

macro_rules! inputs {
    ($([$($generics:tt)*] $type:ty: $this:ident => $bytes:expr;)*) => {$(
        impl<$($generics)*> Input for $type {
            #[inline]
            fn to_bytes(&self) -> Cow<'_, [u8]> {
                let $this = self;
                $bytes.into()
            }
        }
    )*};
}

inputs! {
    [] (): _none => &[];
    [] str: text => text.as_bytes();
    [] String: text => text.as_bytes();
    [] [u8]: bytes => bytes;
    [] Vec<u8>: bytes => bytes;
    [const N: usize] [u8; N]: bytes => bytes;
    [] Value: value => value.to_string().into_bytes();
    [] RawValue: raw => raw.get().as_bytes();
    [] Box<RawValue>: raw => raw.get().as_bytes();
    [] Reply: reply => reply.as_bytes();
    [T: Input + ?Sized] &T: input => (**input).to_bytes();
}

/// A call's result, in the memory that the plugin wrote it to. It stays valid after a swap.
pub struct Reply(Memory);

// SAFETY: a reply owns its `malloc` allocation, which any thread may free.
unsafe impl Send for Reply {}
// SAFETY: nothing writes through a shared reply.
unsafe impl Sync for Reply {}

impl Reply {
    /// The result's bytes. Unless the entry point says otherwise, they are JSON.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        let Buf { ptr, len, .. } = self.0.0;
        // SAFETY: a buffer that is not null holds `len` bytes.
        if ptr.is_null() { &[] } else { unsafe { slice::from_raw_parts(ptr.cast(), len) } }
    }

    /// The result as a `T`, such as a [`Fork`](crate::Fork) or a [`Value`].
    ///
    /// A Rust string cannot hold half a surrogate pair, which a log written by JavaScript can. Keep a payload that may
    /// have one as a [`RawValue`](serde_json::value::RawValue).
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        parse(self.as_bytes())
    }

    /// Gives `call` a buffer, and turns its status into a `Result`.
    ///
    /// # Safety
    /// `call` leaves the buffer as it was, or as an entry point does.
    #[inline]
    pub(crate) unsafe fn of(call: impl FnOnce(&mut Buf) -> i32) -> Result<Self> {
        let mut reply = Self(SPARE.try_with(Cell::take).unwrap_or_default());
        match call(&mut reply.0.0) {
            abi::OK => Ok(reply),
            status => Err(Error::reported(status, reply.as_bytes())),
        }
    }
}

/// A result, or its first line, as a `T`.
pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    serde_json::from_slice(bytes)
        .map_err(|error| Reason::BadInput.because(format_args!("the result does not fit its Rust type: {error}")))
}

impl Drop for Reply {
    #[inline]
    fn drop(&mut self) {
        if self.0.0.cap <= MAX_SPARE {
            let _ = SPARE.try_with(|spare| spare.set(mem::take(&mut self.0)));
        }
    }
}

/// A buffer that frees itself.
struct Memory(Buf);

const MAX_SPARE: usize = 4096;

thread_local! {
    /// A short reply's memory, for this thread's next call. Allocating would be a fifth of the cheapest call.
    static SPARE: Cell<Memory> = const { Cell::new(Memory(Buf::EMPTY)) };
}

impl Default for Memory {
    fn default() -> Self {
        Self(Buf::EMPTY)
    }
}

impl Drop for Memory {
    #[inline]
    fn drop(&mut self) {
        if !self.0.ptr.is_null() {
            // SAFETY: the ABI promises that this is the system's memory, so it needs no particular build to free it.
            unsafe { System.dealloc(self.0.ptr.cast(), Layout::from_size_align_unchecked(self.0.cap, 1)) };
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.as_bytes()))
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reply({self})")
    }
}

/// What a method makes of its reply.
pub(crate) trait FromReply: Sized {
    fn from_reply(reply: Reply) -> Result<Self>;
}

impl FromReply for Reply {
    #[inline]
    fn from_reply(reply: Reply) -> Result<Self> {
        Ok(reply)
    }
}

impl FromReply for () {
    fn from_reply(_: Reply) -> Result<Self> {
        Ok(())
    }
}

impl FromReply for bool {
    fn from_reply(reply: Reply) -> Result<Self> {
        reply.parse()
    }
}
