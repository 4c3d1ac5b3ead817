//! Cutting a stream of bytes into numbered lines, the same way wherever the stream itself was cut.
//!
//! A host appends pieces of any size, and a file is read while it is being written, so a line can arrive in parts. The
//! unfinished part is held until its LF comes, or dropped once it passes the limit.

use std::mem;

use crate::error::{ErrorKind, Result};
use crate::json::{Json, utf8};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// A line that is not blank.
pub struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    /// The text, or why there is none.
    pub text: Result<&'a str>,
    /// Empty for a line that was too long to keep.
    pub bytes: &'a [u8],
}

impl<'a> Line<'a> {
    pub fn new(number: u64, bytes: &'a [u8]) -> Self {
        Self { number, text: utf8(bytes), bytes }
    }

    /// A line of a file as it is written, whose number is not known.
    pub fn trimmed(bytes: &'a [u8]) -> Self {
        Self::new(0, trimmed(bytes))
    }

    pub fn overlong(number: u64, max_bytes: usize) -> Self {
        let error = ErrorKind::TooLarge.because(format_args!("longer than the limit of {max_bytes} bytes"));
        Self { number, text: Err(error), bytes: &[] }
    }
}

/// The state of the cutting between two pieces.
#[derive(Clone, Default)]
pub struct Lines {
    /// How many lines have had their LF.
    pub ended: u64,
    /// The start of the next one.
    pub unfinished: Vec<u8>,
    /// The next one is too long and has been reported, so the rest of it is dropped.
    pub overlong: bool,
}

impl Lines {
    /// Calls `each` for every line that `bytes` finish.
    pub fn feed(&mut self, mut bytes: &[u8], max_bytes: usize, mut each: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.unfinished.is_empty() && !self.overlong {
                self.emit(&bytes[..end], &mut each);
            } else {
                self.hold(&bytes[..end], max_bytes, &mut each);
                self.emit(&self.unfinished, &mut each);
                self.unfinished.clear();
            }
            (self.ended, self.overlong) = (self.number(), false);
            bytes = &bytes[end + 1..];
        }
        self.hold(bytes, max_bytes, &mut each);
    }

    /// Calls `each` for the unfinished line if it is a whole JSON object and lacks only its LF. That is safe, because
    /// more bytes could not make it a longer valid line.
    pub fn take_if_whole(&mut self, mut each: impl FnMut(Line<'_>)) {
        let line = trimmed(&self.unfinished);
        if line.ends_with(b"}") && utf8(line).and_then(Json::parse).is_ok() {
            let line = mem::take(&mut self.unfinished);
            self.emit(&line, &mut each);
        }
    }

    /// Gives back the room that a long line needed. Within a batch it is kept for the next such line.
    pub fn end_batch(&mut self) {
        self.unfinished.shrink_to(2 * self.unfinished.len());
    }

    /// The number of the line that comes next.
    pub fn number(&self) -> u64 {
        self.ended.saturating_add(1)
    }

    /// What has arrived of that line, unless it is blank.
    pub fn unfinished(&self) -> Option<&[u8]> {
        Some(trimmed(&self.unfinished)).filter(|line| !BYTE_ORDER_MARK.starts_with(line))
    }

    /// Adds `piece` to the unfinished line, or reports that line as overlong if it would pass `max_bytes`.
    fn hold(&mut self, piece: &[u8], max_bytes: usize, each: &mut impl FnMut(Line<'_>)) {
        if self.overlong {
            return;
        }
        if self.unfinished.len() + piece.len() > max_bytes {
            (self.unfinished, self.overlong) = (Vec::new(), true);
            return each(Line::overlong(self.number(), max_bytes));
        }
        self.unfinished.extend_from_slice(piece);
    }

    fn emit(&self, line: &[u8], each: &mut impl FnMut(Line<'_>)) {
        let line = trimmed(line);
        if !line.is_empty() {
            each(Line::new(self.number(), line));
        }
    }
}

fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}
