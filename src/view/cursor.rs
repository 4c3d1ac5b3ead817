//! Where to start reading, so that a view costs what it returns and not what came before.

use std::mem;

use super::blocks::{Blocks, OpenBlocks};
use super::items::{Items, SEQ_SHIFT, Sink, Told};
use super::narrator::Narrator;
use super::views::View;
use crate::error::Result;
use crate::json::{MAX_SAFE_INTEGER, Output, to_size};
use crate::live::LiveChunk;
use crate::log::Events;
use crate::memory;
use crate::model::Kind;

/// A log, and the view in which to tell it.
#[derive(Clone, Copy)]
pub struct Telling<'a> {
    pub view: &'static View,
    pub events: Events<'a>,
    pub live: &'a [LiveChunk<'a>],
    pub max_bytes: usize,
}

/// The fold after the first `seq` events.
#[derive(Default)]
pub struct Cursor {
    pub seq: usize,
    narrator: Narrator,
    pub told: Told,
    open_blocks: OpenBlocks,
}

/// Where a caller's items start.
#[derive(Clone, Copy)]
pub enum Start {
    Offset(u64),
    /// With the first item of the event that has this seq.
    Event(u64),
}

impl Start {
    pub fn offset(self) -> u64 {
        match self {
            Self::Offset(offset) => offset,
            Self::Event(seq) => seq.saturating_mul(1 << SEQ_SHIFT).min(MAX_SAFE_INTEGER.cast_unsigned()),
        }
    }
}

impl Cursor {
    /// A fresh start from which every item at or above `offset` comes out right.
    ///
    /// The narrator remembers nothing past a `turn/end`. A delta is numbered from the item before it, though, so the
    /// start is one whole turn earlier: its `turn/start` or `turn/end` is an item that is numbered from its seq.
    pub fn before(offset: u64, events: Events<'_>) -> Self {
        let last = |kind, len| events.until(len).last(&[kind]).map(|event| event.seq);
        let end = [Kind::TurnEnd, Kind::TurnStart, Kind::TurnEnd]
            .into_iter()
            .try_fold(to_size((offset >> SEQ_SHIFT) + 1), |len, kind| last(kind, len));
        Self { seq: end.map_or(0, |seq| seq + 1), ..Self::default() }
    }

    /// `{items, next}`: the items from `start` on.
    pub fn view(&mut self, telling: Telling<'_>, start: Start) -> Result<Output<'static>> {
        memory::room_for_result(telling.events.weight_from(self.seq))?;
        let (mut list, mut open, from) = (br#"{"items":["#.to_vec(), mem::take(&mut self.open_blocks), start.offset());
        let mut items = match telling.view {
            View { is_folded: true, .. } => {
                self.items(telling, Sink::Blocks(Blocks { open: &mut open, list: &mut list, from }), 0)
            }
            View { is_chat: true, .. } => self.items(telling, Sink::WrappedList(&mut list), from),
            _ => self.items(telling, Sink::List(&mut list), from),
        };
        self.read(telling, telling.events.len(), &mut items);
        self.read_live(telling, &mut items);
        items.check()?;
        let (next, missed, has_live) = (items.told.next.max(from), items.missed, items.told.next > self.told.next);
        if let Sink::Blocks(blocks) = &mut items.sink {
            blocks.write(usize::MAX);
            // Live chunks have left their trace in the open blocks, so no later call can go on from here.
            self.told.next = if has_live { u64::MAX } else { self.told.next };
        }
        self.open_blocks = open;

        list.pop_if(|last| *last == b',');
        let mut output = Output::from(list);
        output.push_raw(r#"],"next":"#);
        output.push(next);
        if let Start::Event(_) = start {
            output.push_raw(r#","from":"#);
            output.push(from);
        }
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
