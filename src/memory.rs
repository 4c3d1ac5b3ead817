//! Running short of memory without aborting.
//!
//! Rust aborts the process when an ordinary allocation fails. So a call that is about to work on much data first asks
//! here, before it changes anything, and is refused with `TOO_LARGE` if the allocator says no.

use std::hint::black_box;

use crate::error::{Error, ErrorKind, Reason, Result};

/// Work on fewer bytes is not checked: a process that cannot spare them is about to fail anyway.
const SMALL: usize = 256 << 10;

/// An empty buffer that holds `len` bytes without growing.
pub fn buffer(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(exhausted)?;
    Ok(bytes)
}

/// Checks that `copies` buffers of `len` bytes could be had at once, for work whose allocations are too many to check
/// one by one. The buffers are never written to, so this costs address space for a moment, and no pages.
#[inline]
pub fn room_for(copies: usize, len: usize) -> Result<()> {
    if len < SMALL { Ok(()) } else { hold(copies, len) }
}

/// Checks the room for a result that is written from `len` bytes: its buffer may double once too often, and is then
/// copied to the host's.
pub fn room_for_result(len: usize) -> Result<()> {
    room_for(3, len)
}

fn hold(copies: usize, len: usize) -> Result<()> {
    let held: Result<Vec<_>> = (0..copies).map(|_| buffer(len)).collect();
    // The optimiser would otherwise take allocations that nothing uses to have succeeded.
    black_box(held).map(drop)
}

/// The error for an allocation that failed, whatever the `_cause` that reported it.
#[cold]
pub fn exhausted<E>(_cause: E) -> Error {
    ErrorKind::TooLarge.because("there is not enough memory for this call").with_reason(Reason::OutOfMemory)
}
