//! The lines that a log's events were made from.

use std::sync::Arc;

use super::lines::Line;
use super::room;
use crate::error::Result;
use crate::memory;

#[derive(Default)]
pub struct Source {
    /// Each line that was not blank, trimmed, with the number that it had in the input.
    lines: Vec<(u64, Kept)>,
    bytes: usize,
}

enum Kept {
    /// Events borrow their long values from it.
    Text(Arc<str>),
    NotUtf8(Box<[u8]>),
    /// It was over this limit.
    Overlong(usize),
}

impl Source {
    /// The lines, as the reader was given them.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines.iter().map(|(number, kept)| kept.line(*number))
    }

    /// The number of each line that was too long to keep, and the limit that it was over.
    pub fn overlong(&self) -> impl Iterator<Item = (u64, usize)> {
        self.lines.iter().filter_map(|(number, kept)| match *kept {
            Kept::Overlong(limit) => Some((*number, limit)),
            _ => None,
        })
    }

    /// The size of the lines, each with its LF.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.lines.try_reserve(room::lines_ahead(self.lines.len(), bytes)).map_err(memory::exhausted)
    }

    /// Keeps `line`, and returns it as it is kept.
    pub(super) fn push(&mut self, line: &Line<'_>, max_bytes: usize) -> Line<'_> {
        let kept = match line.text {
            Ok(text) => Kept::Text(text.into()),
            Err(_) if line.bytes.is_empty() => Kept::Overlong(max_bytes),
            Err(_) => Kept::NotUtf8(line.bytes.into()),
        };
        self.bytes += line.bytes.len() + 1;
        self.lines.push((line.number, kept));
        self.lines[self.lines.len() - 1].1.line(line.number)
    }
}

impl Kept {
    fn line(&self, number: u64) -> Line<'_> {
        match self {
            Self::Text(text) => Line { number, text: Ok(text), bytes: text.as_bytes(), owner: Some(text) },
            Self::NotUtf8(bytes) => Line::new(number, bytes),
            Self::Overlong(limit) => Line::overlong(number, *limit),
        }
    }
}
