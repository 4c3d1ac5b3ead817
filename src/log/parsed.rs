//! Events that a host passes to one call, and that no handle keeps.

use super::event::{ENVELOPE, Form, Kind};
use super::events::Events;
use super::index::{Entry, Index};
use crate::error::Result;
use crate::json::{Args, Input, Output, Row, fold_alike};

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
        let (args, index) = fold_alike(text, "events", &ENVELOPE, Index::default, add)?;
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
        Events::new(self.text, None, &self.index)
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
