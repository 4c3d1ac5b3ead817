//! One call's changes to a store.

use std::mem;

use super::event::{Form, Kind};
use super::events::Events;
use super::index::MAX_EVENTS;
use super::loans::{Lender, Loan};
use super::store::{LINE_KEYS, LineRow, Store};
use crate::error::Result;
use crate::json::{Json, JsonBuf, Row};

/// It knows what was there before, so it can tell how much of that is unchanged.
pub struct Draft<'a> {
    store: &'a mut Store,
    max_growth: usize,
    len_before: usize,
    growth_before: usize,
    /// How many lines, and how many bytes, have stayed in place throughout.
    lines_in_place: usize,
    bytes_in_place: usize,
    /// The earlier text after those, last piece first.
    replaced: Vec<(String, Vec<Loan>)>,
    /// How many events were kept through an exchange of stores.
    kept_at_most: usize,
}

impl<'a> Draft<'a> {
    pub fn new(store: &'a mut Store, max_growth: usize) -> Self {
        let (len_before, lines_in_place) = (store.index.len, store.index.entries.len());
        let (growth_before, bytes_in_place) = (store.growth, store.text.len());
        let (replaced, kept_at_most) = (Vec::new(), usize::MAX);
        Self { store, max_growth, len_before, growth_before, lines_in_place, bytes_in_place, replaced, kept_at_most }
    }

    pub fn events(&self) -> Events<'_, '_> {
        self.store.events()
    }

    pub fn header(&self) -> Json<'_> {
        self.store.header()
    }

    pub fn set_header(&mut self, header: JsonBuf) {
        self.store.header = header;
    }

    /// Adds an event, or a packed row, that is on one line and has the next seq.
    pub fn push_row(&mut self, line: LineRow<'_>) -> Result<()> {
        self.store.push(line, 0, self.max_growth)
    }

    /// Adds an event that this library wrote, so that it needs no checking. `lender` has its loans. A log that has the
    /// most events that a log can have stays as it is.
    pub fn push_outline(&mut self, kind: Kind, outline: &str, lender: &Lender) {
        debug_assert!(kind != Kind::InboxSpliced, "the index would need its data");
        if self.store.index.len < MAX_EVENTS {
            let form = if self.store.loans.add(lender, self.store.text.len()) { Form::Outline } else { Form::Plain };
            self.store.add_line(outline, kind, form, 1, Json::ABSENT);
        }
    }

    /// Adds an event that took `growth` bytes from elsewhere in the log to bring up to date.
    pub fn push_upgraded(&mut self, line: Json<'_>, growth: usize) -> Result<()> {
        self.store.push(Row::of(line, &LINE_KEYS), growth, self.max_growth)
    }

    /// Removes the events from `seq` on. Writing the same ones again does not count as a change.
    pub fn truncate(&mut self, seq: usize) {
        let lines = self.store.index.lines_before(seq);
        let (mut removed, mut loans) = self.store.truncate(lines);
        if lines < self.lines_in_place {
            removed.truncate(self.bytes_in_place - self.store.text.len());
            loans.retain(|loan| loan.at < self.bytes_in_place);
            self.replaced.push((removed, loans));
            (self.lines_in_place, self.bytes_in_place) = (lines, self.store.text.len());
        }
    }

    /// Exchanges the events for those of `other`, without copying either. `update` then changes them, and returns how
    /// many of the first are sure to be the same in both.
    pub fn exchange(&mut self, other: &mut Store, update: impl FnOnce(&mut Draft<'_>) -> usize) {
        let kept_before = self.take_kept();
        mem::swap(self.store, other);
        mem::swap(&mut self.store.header, &mut other.header);
        other.end_call();
        let shared = update(&mut Draft::new(self.store, self.max_growth));
        let offset = other.index.entries.get(other.index.lines_before(shared));
        let offset = offset.map_or(other.text.len(), |line| line.span.start).min(self.store.text.len());
        let loans = other.loans.within(offset..usize::MAX);
        self.kept_at_most =
            kept_before.min(self.store.kept(offset, &other.text.as_bytes()[offset..], loans, other.index.len));
        let Store { index, text, .. } = &*self.store;
        (self.len_before, self.lines_in_place, self.bytes_in_place) = (index.len, index.entries.len(), text.len());
    }

    /// How many of the earlier events are unchanged: all of them, or those before the first turn that changed.
    pub fn kept(mut self) -> usize {
        self.take_kept()
    }

    fn take_kept(&mut self) -> usize {
        let replaced: String = self.replaced.iter().rev().map(|(text, _)| text.as_str()).collect();
        let loans: Vec<_> = self.replaced.drain(..).rev().flat_map(|(_, loans)| loans).collect();
        self.store.kept(self.bytes_in_place, replaced.as_bytes(), &loans, self.len_before).min(self.kept_at_most)
    }

    /// Takes back the events that were added.
    pub fn undo_pushes(self) {
        self.store.truncate(self.lines_in_place);
        self.store.growth = self.growth_before;
    }
}
