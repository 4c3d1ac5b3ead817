//! The events of an open log: their lines in one string, and the index over it.

use super::event::{Form, Kind};
use super::events::Events;
use super::index::{Index, MAX_EVENTS};
use super::loans::{Loan, Loans, first_difference};
use super::packed::{self, PackedRow};
use super::{ranges, room};
use crate::error::{ErrorKind, Result};
use crate::json::{Json, JsonBuf, Row};
use crate::memory;

/// The members of a line that storing it has to read.
pub const LINE_KEYS: [&str; 4] = ["type", "seq", "data", "sourceEventSeqs"];
pub type LineRow<'a> = Row<'a, 4>;

#[derive(Default)]
pub struct Store {
    /// Absent if the log has none.
    pub(super) header: JsonBuf,
    /// Each line ends in LF.
    pub(super) text: String,
    pub(super) loans: Loans,
    pub(super) index: Index,
    /// About how many bytes its packed rows and seq ranges gain by expanding, and its upgrades have consulted.
    pub(super) growth: usize,
}

impl Store {
    /// The store whose [`outlines`](Self::outlines) are `text`. The index is worked out again, so it is right by construction.
    pub fn of(header: JsonBuf, text: &str) -> Result<Self> {
        let mut store = Self { header, ..Self::default() };
        store.reserve(text.len())?;
        memory::room_for(1, text.len())?;
        for line in text.split_terminator('\n') {
            store.push(Row::parse(line, &LINE_KEYS)?, 0, usize::MAX)?;
        }
        Ok(store)
    }

    /// Its lines. They are the whole events, unless a reader has lent them values.
    pub fn outlines(&self) -> &str {
        &self.text
    }

    /// Hands `each` the text of the whole events, a line at a time.
    pub fn each_line(&self, mut each: impl FnMut(&[u8])) -> Result<()> {
        let mut whole = Vec::new();
        for line in &self.index.entries {
            let outline = &self.text[line.span.start..=line.span.end];
            if line.form == Form::Outline {
                memory::room_for_result(self.loans.weight(line.span.clone()))?;
                whole.clear();
                self.loans.write_whole(outline, line.span.start, &mut whole);
                each(&whole);
            } else {
                each(outline.as_bytes());
            }
        }
        Ok(())
    }

    /// Drops the copies that were made for reading.
    pub fn end_call(&mut self) {
        self.loans.forget_wholes();
    }

    pub fn header(&self) -> Json<'_> {
        self.header.json()
    }

    pub fn events(&self) -> Events<'_, '_> {
        Events::new(&self.text, Some(&self.loans), &self.index)
    }

    /// Makes room for `bytes` more of text, so that a large store need not grow in the middle of a batch.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.text
            .try_reserve_exact(room::growth(self.text.len(), self.text.capacity(), bytes))
            .map_err(memory::exhausted)?;
        let lines = room::lines_ahead(self.index.entries.len(), bytes);
        self.index.entries.try_reserve(lines).map_err(memory::exhausted)
    }

    /// How many events of `earlier` this store still starts with.
    pub fn kept_of(&self, earlier: &Self) -> usize {
        self.kept(0, earlier.text.as_bytes(), earlier.loans.within(0..usize::MAX), earlier.index.len)
    }

    /// `replaced` is the text that used to stand from `offset` on, with its `loans`, when there were `len` events.
    pub(super) fn kept(&self, offset: usize, replaced: &[u8], loans: &[Loan], len: usize) -> usize {
        let now = &self.text.as_bytes()[offset..];
        let same_text = match now.starts_with(replaced) {
            true => replaced.len(),
            false => now.iter().zip(replaced).take_while(|(a, b)| a == b).count(),
        };
        let differs = first_difference(self.loans.within(offset..offset + same_text), loans);
        let differs = differs.unwrap_or(usize::MAX).min(offset + same_text);
        if differs == offset + replaced.len() {
            return len;
        }
        let entries = &self.index.entries;
        let seq = entries
            .get(entries.partition_point(|line| line.span.end < differs))
            .map_or(self.index.len, |line| line.seq());
        self.events().until(seq).open_turn().map_or(seq, |start| start.seq)
    }

    pub(super) fn push(&mut self, line: LineRow<'_>, upgrade_growth: usize, max_growth: usize) -> Result<()> {
        let [kind, seq, data, sources] = line.fields;
        if !kind.is_string() {
            return Err(if line.json.is_object() {
                kind.mismatch("type", "a string")
            } else {
                line.json.mismatch("event", "an object")
            });
        }
        let (seq, kind, form, count, growth) = match Kind::of(kind) {
            Kind::Other if packed::is_packed(kind) => {
                let row = PackedRow::read(line.json)?;
                (row.seq0, Kind::AssistantChunk, Form::Packed, row.len(), row.growth())
            }
            kind if ranges::has_ranges(sources) => {
                (seq.required("seq")?, kind, Form::Ranged, 1, ranges::check(sources, self.index.len)?)
            }
            kind => (seq.required("seq")?, kind, Form::Plain, 1, 0),
        };
        let growth = growth.saturating_add(upgrade_growth);
        self.check_fit(seq, count, growth, max_growth)?;
        self.add_line(line.json.raw(), kind, form, count, data);
        self.growth = self.growth.saturating_add(growth);
        Ok(())
    }

    #[inline]
    pub(super) fn add_line(&mut self, text: &str, kind: Kind, form: Form, count: usize, data: Json<'_>) {
        let start = self.text.len();
        self.text.reserve_exact(room::growth(start, self.text.capacity(), text.len() + 1));
        self.text.push_str(text);
        self.index.push(start..self.text.len(), kind, form, count, data);
        self.text.push('\n');
    }

    fn check_fit(&self, seq: usize, count: usize, growth: usize, max_growth: usize) -> Result<()> {
        let len = self.index.len;
        let (kind, why) = if seq != len && len == 0 {
            (ErrorKind::BadInput, format!("the first event has seq {seq}, not 0; the start of the log is missing"))
        } else if seq != len {
            let fault = if seq > len { "has a gap" } else { "repeats itself" };
            (ErrorKind::BadInput, format!("seq {seq} follows seq {}; the log {fault}", len - 1))
        } else if len + count > MAX_EVENTS {
            (ErrorKind::TooLarge, format!("the log has more than {MAX_EVENTS} events"))
        } else if growth > 0 && self.growth.saturating_add(growth) > max_growth {
            (
                ErrorKind::TooLarge,
                format!("packed rows, seq ranges and early shapes expand past the limit of {max_growth} bytes"),
            )
        } else {
            return Ok(());
        };
        Err(kind.because(why))
    }

    /// Keeps the first `lines` lines, and returns the text after them with its loans.
    pub(super) fn truncate(&mut self, lines: usize) -> (String, Vec<Loan>) {
        let end = self.index.entries.get(lines).map_or(self.text.len(), |line| line.span.start);
        self.index.truncate(lines);
        (self.text.split_off(end), self.loans.split_off(end))
    }
}
