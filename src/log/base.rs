//! The history that a log inherits from other files.

use std::ops::ControlFlow;

use super::file::{LogFile, UnreadBytes};
use super::format::{Base, Format};
use super::lines::Lines;
use crate::error::{Reason, Result};
use crate::json::Json;
use crate::memory;

/// Files can name each other in a circle.
const MAX_BASES: usize = 256;

/// The text of each base of `file`, oldest first. They are read as if the file began with them, so a swap needs none of
/// them again. The list stops short of one that cannot be read or is past the limit, and the reader reports that gap.
pub fn inherited(format: &dyn Format, file: &UnreadBytes, max_bytes: usize) -> Result<Vec<Vec<u8>>> {
    let (mut texts, mut room) = (Vec::new(), max_bytes.saturating_sub(file.len));
    let mut next = base_of(format, file, max_bytes);
    while let Some(Base { path, len }) = next.filter(|base| base.len <= room && texts.len() < MAX_BASES) {
        let base = match LogFile::new(&path).and_then(|base| base.unread(max_bytes)) {
            Ok(base) if len <= base.len => base,
            Err(error) if error.reason() == Some(Reason::OutOfMemory) => return Err(error),
            _ => break,
        };
        let Some(text) = whole_lines(&base, len)? else { break };
        texts.push(text);
        (next, room) = (base_of(format, &base, max_bytes), room - len);
    }
    texts.reverse();
    Ok(texts)
}

fn base_of(format: &dyn Format, file: &UnreadBytes, max_bytes: usize) -> Option<Base> {
    let (mut lines, mut first) = (Lines::default(), None);
    let read = file.read(|piece| {
        lines.feed(piece, max_bytes, |line| {
            first.get_or_insert_with(|| format.base(line.text.and_then(Json::parse).ok()?, file.after.path()));
        });
        if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    read.ok().and(first.flatten())
}

/// The first `len` bytes of `file`, if a line ends there.
fn whole_lines(file: &UnreadBytes, len: usize) -> Result<Option<Vec<u8>>> {
    let mut text = memory::buffer(len)?;
    let read = file.read(|piece| {
        text.extend_from_slice(&piece[..piece.len().min(len - text.len())]);
        if text.len() == len { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Ok((read.is_ok() && text.len() == len && text.ends_with(b"\n")).then_some(text))
}
