//! A read-only view of a log, or of its first events.

use std::ops::Range;

use super::event::{Event, Form, Kind};
use super::index::{Entry, Index};
use super::loans::Loans;
use super::packed::PackedRow;
use crate::error::{ErrorKind, Result};
use crate::json::Json;

/// What an event takes beyond its text: the envelope of an unpacked delta, or the structs that a rule reads it into.
const WEIGHT_OF_EVENT: usize = 128;

#[derive(Clone, Copy)]
pub struct Events<'a, 'i> {
    text: &'a str,
    loans: Option<&'a Loans>,
    index: &'i Index,
    len: usize,
}

impl<'a, 'i> Events<'a, 'i> {
    pub(super) fn new(text: &'a str, loans: Option<&'a Loans>, index: &'i Index) -> Self {
        Self { text, loans, index, len: index.len }
    }

    pub fn len(self) -> usize {
        self.len
    }

    /// The log as it was when it had at most `len` events.
    pub fn until(self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self }
    }

    /// Like [`until`](Self::until), for a call's `at` argument. A count that the log has not reached is a mistake.
    pub fn at(self, at: Option<usize>) -> Result<Self> {
        match at {
            Some(at) if at > self.len => Err(ErrorKind::InvalidArgument
                .because(format_args!("`at` is {at}, but the log has only {} events", self.len))),
            _ => Ok(self.until(at.unwrap_or(self.len))),
        }
    }

    pub fn get(self, seq: usize) -> Option<Event<'a>> {
        self.until(seq.saturating_add(1)).from(seq).next()
    }

    /// The events from `seq` on.
    pub fn from(self, seq: usize) -> impl Iterator<Item = Event<'a>> + Clone {
        self.select(seq, |_| true)
    }

    /// The events from `seq` on whose kind is `wanted`. The others cost no parsing.
    pub fn select(self, seq: usize, wanted: impl Fn(Kind) -> bool + Clone) -> impl Iterator<Item = Event<'a>> + Clone {
        let lines = self.lines_from(seq).iter();
        lines.filter(move |line| wanted(line.kind)).flat_map(move |line| self.expand(line, seq..self.len))
    }

    /// About how many bytes the events from `seq` on take once they are unpacked and read.
    pub fn weight_from(self, seq: usize) -> usize {
        let lines = self.lines_from(seq);
        let span = lines.first().zip(lines.last()).map_or(0..0, |(first, last)| first.span.start..last.span.end);
        let text = span.len().saturating_add(self.loans.map_or(0, |loans| loans.weight(span)));
        text.saturating_add(self.len.saturating_sub(seq).saturating_mul(WEIGHT_OF_EVENT))
    }

    /// The events whose kind is `wanted`, last first. It does not look for chunks.
    pub fn backwards(self, wanted: impl Fn(Kind) -> bool) -> impl Iterator<Item = Event<'a>> {
        let lines = self.lines().iter().rev();
        lines
            .filter(move |line| line.kind != Kind::AssistantChunk && wanted(line.kind))
            .map(move |line| self.event(line))
    }

    /// The last event of one of `kinds`.
    pub fn last(self, kinds: &[Kind]) -> Option<Event<'a>> {
        self.backwards(|kind| kinds.contains(&kind)).next()
    }

    /// The `turn/start` of a turn that has not ended.
    pub fn open_turn(self) -> Option<Event<'a>> {
        self.get(self.index.last_turn_edge(self.len)?).filter(|event| event.kind == Kind::TurnStart)
    }

    /// How many messages are waiting in each of the inbox's queues.
    pub fn pending_inbox(self) -> [u64; 2] {
        self.index.pending(self.len)
    }

    fn lines(self) -> &'i [Entry] {
        &self.index.entries[..self.index.lines_before(self.len)]
    }

    fn lines_from(self, seq: usize) -> &'i [Entry] {
        if seq < self.len { &self.lines()[self.index.lines_before(seq + 1) - 1..] } else { &[] }
    }

    pub(super) fn event(self, line: &Entry) -> Event<'a> {
        let loans = self.loans.filter(|_| line.form == Form::Outline).map(|loans| (loans, line.span.start));
        Event { seq: line.seq(), kind: line.kind, form: line.form, text: self.text[line.span.clone()].into(), loans }
    }

    /// The events of `line` whose seqs are `within` a range.
    fn expand(self, line: &'i Entry, within: Range<usize>) -> impl Iterator<Item = Event<'a>> + Clone {
        let packed = line.form == Form::Packed;
        let row = packed.then(|| PackedRow::read(Json::trusted(&self.text[line.span.clone()])).ok()).flatten();
        let single = (!packed).then_some(line).into_iter().map(move |line| self.event(line));
        single.chain(row.into_iter().flat_map(move |row| row.events(within.clone())))
    }
}
