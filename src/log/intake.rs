//! The way from bytes to events: cutting lines, keeping them, and giving them to a format's reader.

use std::collections::BTreeMap;
use std::mem;

use super::draft::Draft;
use super::format::{Format, Reader};
use super::lines::{Line, Lines};
use super::source::Source;
use super::store::Store;
use super::warnings::Warnings;
use crate::error::Result;
use crate::memory::{self, Cost};

/// What reading takes beside the lines that it keeps, as a multiple of them: the index, and a line that came in pieces.
const COPIES_BESIDE_EVENTS: usize = 2;
/// What it takes where the lines are not the events: the lines, the events, and what the reader remembers.
const WITH_SOURCE: Cost = Cost { copies: 5, per_item: 2048 };

pub struct Intake {
    pub format: &'static dyn Format,
    pub lines: Lines,
    /// `None` if the format's lines are the events.
    pub source: Option<Source>,
    pub reader: Box<dyn Reader>,
    pub warnings: Warnings,
}

impl Intake {
    pub(super) fn new(format: &'static dyn Format) -> Self {
        let source = (!format.lines_are_events()).then(Source::default);
        Self { format, lines: Lines::default(), source, reader: format.reader(), warnings: Warnings::default() }
    }

    /// Makes sure of the memory for reading `bytes` more, in so many `lines`, because a reader cannot stop halfway
    /// through a batch.
    pub(super) fn make_room(
        &mut self,
        bytes: usize,
        lines: impl FnOnce() -> Result<usize>,
        store: &mut Store,
    ) -> Result<()> {
        let bytes = bytes + self.lines.unfinished.len() + 1;
        let Some(source) = &mut self.source else {
            store.reserve(bytes)?;
            return memory::room_for(COPIES_BESIDE_EVENTS, bytes);
        };
        source.reserve(bytes)?;
        // A short line can close one turn and open the next, so its events get some slack.
        let stored = store.outlines().len();
        store.reserve(bytes.min(stored) + stored / 64)?;
        WITH_SOURCE.of_items(bytes, lines)
    }

    pub(super) fn feed(&mut self, bytes: &[u8], max_bytes: usize, log: &mut Draft<'_>) {
        let (lines, read) = self.lines_and_reader(max_bytes, log);
        lines.feed(bytes, max_bytes, read);
    }

    /// Like [`flush`](Self::flush), but a last line that lacks only its LF counts.
    pub(super) fn reach_end_of_file(&mut self, max_bytes: usize, log: &mut Draft<'_>) -> Result<()> {
        let (lines, read) = self.lines_and_reader(max_bytes, log);
        lines.take_if_whole(read);
        self.flush(log)
    }

    /// Ends a batch. It fails once the log has been refused.
    pub(super) fn flush(&mut self, log: &mut Draft<'_>) -> Result<()> {
        self.reader.flush(log);
        self.lines.end_batch();
        let fatal = self.warnings.damage.as_ref().filter(|damage| damage.is_fatal);
        fatal.map_or(Ok(()), |damage| Err(damage.error.clone()))
    }

    /// Reads the lines that an exported log had, and keeps them. Those that are `overlong` are empty in `text`.
    pub fn read_again(
        &mut self,
        text: &[u8],
        numbers: &[u64],
        overlong: &BTreeMap<u64, usize>,
        log: &mut Draft<'_>,
    ) -> Result<()> {
        WITH_SOURCE.of_items(text.len(), || Ok(numbers.len()))?;
        let (source, mut start) = (self.source.insert(Source::default()), 0);
        for (end, &number) in memchr::memchr_iter(b'\n', text).zip(numbers) {
            let (bytes, limit) = (&text[mem::replace(&mut start, end + 1)..end], overlong.get(&number).copied());
            let line = limit.map_or_else(|| Line::new(number, bytes), |limit| Line::overlong(number, limit));
            self.reader.read(source.push(&line, limit.unwrap_or_default()), log, &mut self.warnings);
        }
        self.reader.flush(log);
        Ok(())
    }

    /// A copy to go back to, if a new reader can carry on from the events.
    pub(super) fn checkpoint(&self) -> Option<Self> {
        let copy = || Self { lines: self.lines.clone(), warnings: self.warnings.clone(), ..Self::new(self.format) };
        self.format.lines_are_events().then(copy)
    }

    fn lines_and_reader(&mut self, max_bytes: usize, log: &mut Draft<'_>) -> (&mut Lines, impl FnMut(Line<'_>)) {
        let Self { lines, source, reader, warnings, .. } = self;
        (lines, move |line: Line<'_>| match source {
            Some(source) => reader.read(source.push(&line, max_bytes), log, warnings),
            None => reader.read(line, log, warnings),
        })
    }
}
