//! The latest items of a view, kept so that any number of clients can follow one reply without it being read again.

use super::cursor::{Cursor, Telling};
use super::items::{SEQ_SHIFT, Sink};
use super::recorded::Recorded;
use crate::error::Result;
use crate::log::Events;
use crate::model::Kind;

pub struct Recording {
    pub cursor: Cursor,
    /// It has every item from this offset to the cursor, and the earlier ones of that offset's turn.
    floor: u64,
    items: Vec<Recorded>,
}

impl Recording {
    /// A recording that can serve a client who is at `offset`: `earlier`, unless that starts too late or ends long before.
    pub fn reaching(offset: u64, earlier: Option<Self>, events: Events<'_>) -> Self {
        let serves = |Self { cursor, floor, .. }: &Self| {
            *floor <= offset && (offset <= cursor.told.next || Cursor::before(offset, events).seq <= cursor.seq)
        };
        let fresh = || Self { cursor: Cursor::before(offset, events), floor: offset, items: Vec::new() };
        earlier.filter(serves).unwrap_or_else(fresh)
    }

    /// Reads on, and calls `send` with the items, the live ones among them. With `turn_at`, it reads no further than
    /// the end of the turn that a client at that offset is in, or waits for.
    pub fn play<T>(
        &mut self,
        telling: Telling<'_>,
        turn_at: Option<u64>,
        send: impl FnOnce(&[Recorded]) -> T,
    ) -> Result<T> {
        let (events, had) = (telling.events, self.items.len());
        while self.cursor.seq < events.len() && !turn_at.is_some_and(|offset| self.has_turn_end_from(offset)) {
            let turn_end = events.select(self.cursor.seq, |kind| kind == Kind::TurnEnd).next();
            let mut items = self.cursor.items(telling, Sink::Recording(&mut self.items), 0);
            self.cursor.read(telling, turn_end.map_or(events.len(), |end| end.seq + 1), &mut items);
            items.check()?;
        }
        let logged = self.items.len();
        if self.cursor.seq == events.len() {
            self.cursor.read_live(telling, &mut self.cursor.items(telling, Sink::Recording(&mut self.items), 0));
        }
        let sent = send(&self.items);
        self.items.truncate(logged);
        if self.items[had..].iter().any(Recorded::ends_turn) {
            self.forget_old_turns();
        }
        Ok(sent)
    }

    fn has_turn_end_from(&self, offset: u64) -> bool {
        self.items.iter().rev().take_while(|item| item.offset >= offset).any(Recorded::ends_turn)
    }

    /// Keeps the open turn and the one before it, of which some clients may still lack the end.
    fn forget_old_turns(&mut self) {
        let mut ends = self.items.iter().enumerate().rev().filter(|(_, item)| item.ends_turn());
        if let Some((index, end)) = ends.nth(1) {
            self.floor = self.floor.max(end.offset + 1);
            self.items.drain(..=index);
            self.items.shrink_to_fit();
        }
    }
}

/// An offset from which the last turn can be found.
pub fn last_turn(events: Events<'_>) -> u64 {
    events.last(&[Kind::TurnStart]).map_or(0, |start| (start.seq as u64) << SEQ_SHIFT)
}
