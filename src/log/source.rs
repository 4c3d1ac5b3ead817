//! The lines that a log's events were made from.

use std::collections::BTreeMap;
use std::mem;

use super::lines::Line;
use super::room;
use crate::error::Result;
use crate::memory;

#[derive(Default)]
pub struct Source {
    /// Each line that was not blank, trimmed, and ended by an LF.
    pub text: Vec<u8>,
    /// The number that each of them had in the input.
    pub numbers: Vec<u64>,
    /// The limit that a line was over, by its number. Such a line is empty in `text`.
    pub overlong: BTreeMap<u64, usize>,
}

impl Source {
    /// The lines, as the reader was given them.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', &self.text).zip(&self.numbers).map(move |(end, &number)| {
            let bytes = &self.text[mem::replace(&mut start, end + 1)..end];
            self.overlong.get(&number).map_or_else(|| Line::new(number, bytes), |&limit| Line::overlong(number, limit))
        })
    }

    pub(super) fn reserve(&mut self, bytes: usize) -> Result<()> {
        let growth = room::growth(self.text.len(), self.text.capacity(), bytes);
        self.text.try_reserve_exact(growth).map_err(memory::exhausted)?;
        self.numbers.try_reserve(room::lines_ahead(self.numbers.len(), bytes)).map_err(memory::exhausted)
    }

    pub(super) fn push(&mut self, line: &Line<'_>, max_bytes: usize) {
        if line.bytes.is_empty() {
            self.overlong.insert(line.number, max_bytes);
        }
        self.text.extend_from_slice(line.bytes);
        self.text.push(b'\n');
        self.numbers.push(line.number);
    }
}
