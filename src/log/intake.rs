//! The way from bytes to events: cutting lines, keeping them, and giving them to a format's reader.

use super::format::{Format, Reader};
use super::lines::{Line, Lines};
use super::source::Source;
use super::store::Draft;
use super::warnings::Warnings;
use crate::error::Result;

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
        let fatal = self.warnings.damage.as_ref().filter(|damage| damage.is_fatal);
        fatal.map_or(Ok(()), |damage| Err(damage.error.clone()))
    }

    /// Reads the lines that an exported log had, and keeps them.
    pub fn read_again(&mut self, source: Source, log: &mut Draft<'_>) {
        source.lines().for_each(|line| self.reader.read(line, log, &mut self.warnings));
        self.reader.flush(log);
        self.source = Some(source);
    }

    /// A copy to go back to, if a new reader can carry on from the events.
    pub(super) fn checkpoint(&self) -> Option<Self> {
        let copy = || Self { lines: self.lines.clone(), warnings: self.warnings.clone(), ..Self::new(self.format) };
        self.format.lines_are_events().then(copy)
    }

    fn lines_and_reader(&mut self, max_bytes: usize, log: &mut Draft<'_>) -> (&mut Lines, impl FnMut(Line<'_>)) {
        let Self { lines, source, reader, warnings, .. } = self;
        (lines, move |line: Line<'_>| {
            if let Some(source) = source {
                source.push(&line, max_bytes);
            }
            reader.read(line, log, warnings);
        })
    }
}
