//! A read-only view of a log, or of its first events.

use std::ops::Range;

use super::event::{ENVELOPE, Event, Form, Kind};
use super::index::{Entry, Index};
use super::packed::PackedRow;
use crate::error::{ErrorKind, Result};
use crate::json::{Args, Input, Json, Output, Row};

#[derive(Clone, Copy)]
pub struct Events<'a, 'i> {
    text: &'a str,
    index: &'i Index,
    len: usize,
}

impl<'a, 'i> Events<'a, 'i> {
    pub(super) fn new(text: &'a str, index: &'i Index) -> Self {
        Self { text, index, len: index.len }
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
        let lines = if seq < self.len { &self.lines()[self.index.lines_before(seq + 1) - 1..] } else { &[] };
        lines.iter().filter(move |line| wanted(line.kind)).flat_map(move |line| self.expand(line, seq..self.len))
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

    fn event(self, line: &Entry) -> Event<'a> {
        Event { seq: line.seq(), kind: line.kind, form: line.form, text: self.text[line.span.clone()].into() }
    }

    /// The events of `line` whose seqs are `within` a range.
    fn expand(self, line: &'i Entry, within: Range<usize>) -> impl Iterator<Item = Event<'a>> + Clone {
        let packed = line.form == Form::Packed;
        let row = packed.then(|| PackedRow::read(Json::trusted(&self.text[line.span.clone()])).ok()).flatten();
        let single = (!packed).then_some(line).into_iter().map(move |line| self.event(line));
        single.chain(row.into_iter().flat_map(move |row| row.events(within.clone())))
    }
}

/// The events in the input of one call, indexed where they lie.
pub struct Parsed<'a> {
    text: &'a str,
    index: Index,
}

impl<'a> Parsed<'a> {
    /// Reads the argument `events`, and returns the other arguments too.
    pub fn events_of(input: Input<'a>) -> Result<(Self, Args<'a>)> {
        let text = input.text()?;
        let add = |index: &mut Index, event: &Row<'a, 7>| Self::add(index, text, event);
        let (args, index) = Args::fold_rows(text, "events", &ENVELOPE, Index::default, add)?;
        Ok((Self { text, index }, args))
    }

    /// Reads the `event` of each of the argument `entries`.
    pub fn entries_of(input: Input<'a>) -> Result<Self> {
        let text = input.text()?;
        let add = |index: &mut Index, entry: &Row<'a, 1>| Self::add(index, text, &Row::of(entry.fields[0], &ENVELOPE));
        Ok(Self { text, index: Args::fold_rows(text, "entries", &["event"], Index::default, add)?.1 })
    }

    #[inline]
    fn add(index: &mut Index, text: &str, event: &Row<'_, 7>) -> Result<()> {
        let &Row { json, fields: [kind, _, _, data, ..], has_others } = event;
        let start = if json.exists() { json.raw().as_ptr().addr() - text.as_ptr().addr() } else { 0 };
        let form = if has_others || !json.is_object() { Form::Untidy } else { Form::Plain };
        index.push(start..start + json.raw().len(), Kind::of(kind), form, 1, data);
        Ok(())
    }

    pub fn events(&self) -> Events<'a, '_> {
        Events::new(self.text, &self.index)
    }

    /// Writes the first `count` events, cut down to their envelopes, with commas between them. Each run of events that
    /// needs no cutting is one loan from the input.
    pub fn copy_into(&self, count: usize, out: &mut Output<'a>) {
        let tidy = |line: &Entry| line.form == Form::Plain;
        for (nth, run) in self.index.entries[..count].chunk_by(|a, b| tidy(a) && tidy(b)).enumerate() {
            if nth > 0 {
                out.push_raw(",");
            }
            if tidy(&run[0]) {
                out.lend(&self.text[run[0].span.start..run[run.len() - 1].span.end]);
            } else {
                out.push(self.events().event(&run[0]).tidied());
            }
        }
    }
}
