//! Where to start reading, so that a view costs what it returns and not what came before.

use std::collections::BTreeMap;

use super::items::{Items, SEQ_SHIFT};
use super::narrator::Narrator;
use super::views::View;
use crate::error::Result;
use crate::json::Output;
use crate::live::LiveChunk;
use crate::log::{Events, Kind};

/// Where the last call for each view stopped. It is only a cache: no result depends on it, and it is not exported.
#[derive(Default)]
pub struct Cursors(BTreeMap<&'static str, Cursor>);

/// The fold after the first `seq` events.
#[derive(Default)]
struct Cursor {
    seq: usize,
    narrator: Narrator,
    /// The offset of the last item, plus 1.
    next: u64,
}

impl Cursors {
    /// `{items, next}`: the items of `view` at or above the offset `from`.
    pub fn view(
        &mut self,
        events: Events<'_, '_>,
        view: &'static View,
        from: u64,
        live: &[LiveChunk<'_>],
        max_bytes: usize,
    ) -> Result<Output<'static>> {
        let Cursor { seq, mut narrator, next } = self
            .0
            .remove(view.name)
            .filter(|cursor| cursor.next <= from)
            .unwrap_or_else(|| Cursor::before(from, events));
        let mut items = Items::new(view.render, from, next, max_bytes);
        let wanted = |kind| kind != Kind::Other && (kind != Kind::AssistantChunk || view.shows_deltas);
        events.select(seq, wanted).for_each(|event| narrator.tell(&event, &mut items));
        let next = items.next();
        narrator.tell_live(events, live, &mut items);
        self.0.insert(view.name, Cursor { seq: events.len(), narrator, next });
        items.finish()
    }

    /// Drops what was worked out from any but the first `kept` events.
    pub fn keep(&mut self, kept: usize) {
        self.0.retain(|_, cursor| cursor.seq <= kept);
    }
}

impl Cursor {
    /// A fresh start from which every item at or above `offset` comes out right.
    ///
    /// The narrator remembers nothing past a `turn/end`. A delta is numbered from the item before it, though, so the
    /// start is one whole turn earlier: its `turn/start` or `turn/end` is an item that is numbered from its seq.
    fn before(offset: u64, events: Events<'_, '_>) -> Self {
        let last = |kind, len| events.until(len).last(&[kind]).map(|event| event.seq);
        let end = [Kind::TurnEnd, Kind::TurnStart, Kind::TurnEnd]
            .into_iter()
            .try_fold((offset >> SEQ_SHIFT) as usize + 1, |len, kind| last(kind, len));
        Self { seq: end.map_or(0, |seq| seq + 1), ..Self::default() }
    }
}
