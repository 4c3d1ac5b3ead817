//! Where to start reading, so that a view costs what it returns and not what came before.

use super::items::{Items, SEQ_SHIFT, Sink, Told};
use super::narrator::Narrator;
use super::views::View;
use crate::error::Result;
use crate::json::{Output, to_size};
use crate::live::LiveChunk;
use crate::log::{Events, Kind};
use crate::memory;

/// A log, and the view in which to tell it.
#[derive(Clone, Copy)]
pub struct Telling<'a> {
    pub view: &'static View,
    pub events: Events<'a, 'a>,
    pub live: &'a [LiveChunk<'a>],
    pub max_bytes: usize,
}

/// The fold after the first `seq` events.
#[derive(Default)]
pub struct Cursor {
    pub seq: usize,
    narrator: Narrator,
    pub told: Told,
}

impl Cursor {
    /// A fresh start from which every item at or above `offset` comes out right.
    ///
    /// The narrator remembers nothing past a `turn/end`. A delta is numbered from the item before it, though, so the
    /// start is one whole turn earlier: its `turn/start` or `turn/end` is an item that is numbered from its seq.
    pub fn before(offset: u64, events: Events<'_, '_>) -> Self {
        let last = |kind, len| events.until(len).last(&[kind]).map(|event| event.seq);
        let end = [Kind::TurnEnd, Kind::TurnStart, Kind::TurnEnd]
            .into_iter()
            .try_fold(to_size((offset >> SEQ_SHIFT) + 1), |len, kind| last(kind, len));
        Self { seq: end.map_or(0, |seq| seq + 1), ..Self::default() }
    }

    /// `{items, next}`: the items at or above the offset `from`.
    pub fn view(&mut self, telling: Telling<'_>, from: u64) -> Result<Output<'static>> {
        memory::room_for_result(telling.events.weight_from(self.seq))?;
        let mut list = br#"{"items":["#.to_vec();
        let sink = if telling.view.is_chat { Sink::WrappedList(&mut list) } else { Sink::List(&mut list) };
        let mut items = self.items(telling, sink, from);
        self.read(telling, telling.events.len(), &mut items);
        self.read_live(telling, &mut items);
        items.check()?;
        let (next, missed) = (items.told.next.max(from), items.missed);

        list.pop_if(|last| *last == b',');
        let mut output = Output::from(list);
        output.push_raw(r#"],"next":"#);
        output.push(next);
        if missed > 0 {
            output.push_raw(r#","missed":"#);
            output.push(missed);
        }
        output.push_raw("}");
        Ok(output)
    }

    /// What takes the items that follow this cursor, and hands those at or above `from` to `sink`.
    pub fn items<'s>(&self, telling: Telling<'_>, sink: Sink<'s>, from: u64) -> Items<'s> {
        Items::new(telling.view.render, sink, from, self.told, telling.max_bytes)
    }

    /// Moves on until it has read the first `len` events.
    pub fn read(&mut self, telling: Telling<'_>, len: usize, items: &mut Items) {
        let wanted = |kind| kind != Kind::Other && (kind != Kind::AssistantChunk || telling.view.shows_deltas);
        telling.events.until(len).select(self.seq, wanted).for_each(|event| self.narrator.tell(&event, items));
        (self.seq, self.told) = (len, items.told);
    }

    /// Tells the live chunks, which leave no trace here. The cursor must be at the end of the log.
    pub fn read_live(&self, telling: Telling<'_>, items: &mut Items) {
        self.narrator.tell_live(telling.events, telling.live, items);
    }
}
