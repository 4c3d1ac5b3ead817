//! Writing into the host's `sidelog_buf`.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::{mem, ptr};

use sidelog_abi::Buf;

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
