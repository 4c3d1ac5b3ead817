//! Running short of memory without aborting.
//!
//! Rust aborts the process when an ordinary allocation fails. So a call that is about to work on much data first asks
//! here, before it changes anything.
//!
//! If the allocator refuses, the call returns `TOO_LARGE` with the reason `out-of-memory`. The handle still works, and
//! the call can be made again. The check asks for address space and gives it back untouched. So it sees `ulimit -v`,
//! strict overcommit and Windows's commit limit.
//!
//! It asks for what the densest input of that size would need, so a call that would just have fitted can be refused.
//!
//! **What can still abort the process,** since Rust cannot survive an ordinary allocation that fails:
//!
//! - work on less than 256 KB, which is not checked;
//! - another thread taking the memory between the check and the work;
//! - a small call that makes a large handle do much: the line that rewinds a huge log of another host, the piece that
//!   ends a very long reply on the wire, or the entry that makes a large table double;
//! - input made to expand further than any real log or request does.
//!
//! A limit on resident memory, as a container has, fails no allocation: Linux kills the process, and no library can see
//! that coming. WebAssembly checks only its largest buffers.

use std::hint::black_box;

use crate::error::{Error, ErrorKind, Reason, Result};
use crate::platform;

/// Work on fewer bytes is not checked: a process that cannot spare them is about to fail anyway.
const SMALL: usize = 256 << 10;

/// An empty buffer that holds `len` items without growing.
pub fn buffer<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(exhausted)?;
    Ok(items)
}

/// Adds `item` to a list that a log keeps. It grows by an eighth, where doubling would leave up to half of it unused.
#[inline]
pub fn push_tightly<T>(list: &mut Vec<T>, item: T) {
    if list.len() == list.capacity() {
        list.reserve_exact(list.len() / 8 + 4);
    }
    list.push(item);
}

/// Checks that `copies` buffers of `len` bytes could be had at once, for work whose allocations are too many to check
/// one by one. The buffers are never written to, so this costs address space for a moment, and no pages.
pub fn room_for(copies: usize, len: usize) -> Result<()> {
    // One buffer is quicker to ask for. Linux refuses one that is larger than the machine, though, even if it is
    // unused.
    let has_room = is_unchecked(len) || can_hold(1, copies.saturating_mul(len)) || can_hold(copies, len);
    if has_room { Ok(()) } else { Err(exhausted(())) }
}

/// Checks the room for a result that is written from `len` bytes: its buffer may double once too often, and is then
/// copied to the host's.
pub fn room_for_result(len: usize) -> Result<()> {
    room_for(3, len)
}

/// The most that some work takes, where short input can make many structs.
#[derive(Clone, Copy)]
pub struct Cost {
    /// As a multiple of its bytes.
    pub copies: usize,
    /// And on top of that, for each item: an object of a document, or a line of a log.
    pub per_item: usize,
}

impl Cost {
    /// Checks the room for this work on the JSON `bytes`.
    pub fn of_json(self, bytes: &[u8]) -> Result<()> {
        self.of_items(bytes.len(), || Ok(memchr::memchr_iter(b'{', bytes).count()))
    }

    /// Checks the room for this work on `len` bytes, whose items `count` counts.
    pub fn of_items(self, len: usize, count: impl FnOnce() -> Result<usize>) -> Result<()> {
        if is_unchecked(len) {
            return Ok(());
        }
        room_for(self.copies + count()?.saturating_mul(self.per_item).div_ceil(len), len)
    }
}

fn is_unchecked(len: usize) -> bool {
    len < SMALL || !platform::GIVES_MEMORY_BACK
}

fn can_hold(copies: usize, len: usize) -> bool {
    let held: Result<Vec<_>> = (0..copies).map(|_| buffer::<u8>(len)).collect();
    // The optimiser would otherwise take allocations that nothing uses to have succeeded.
    black_box(held).is_ok()
}

/// The error for an allocation that failed, whatever the `_cause` that reported it.
#[cold]
pub fn exhausted<E>(_cause: E) -> Error {
    ErrorKind::TooLarge.because("there is not enough memory for this call").with_reason(Reason::OutOfMemory)
}
