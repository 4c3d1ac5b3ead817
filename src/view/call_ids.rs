//! Distinct ids for calls that share one.
//!
//! Some servers number their calls afresh in each reply, and a chat page takes two calls with one id for the same call.
//! The AI SDK looks an id up in the turn's message, and AG-UI in the whole conversation. So the first call keeps the
//! id, and later ones get `_2`, `_3` and so on.

use std::collections::HashMap;

use crate::json::{Json, JsonBuf, Text};
use crate::log::Events;
use crate::model::{Body, Kind};

#[derive(Default)]
pub struct CallIds {
    /// For each id, in a log or made here: the seq and the number of each call that has it.
    uses: HashMap<Text<'static>, Vec<(usize, usize)>>,
    /// How many events [`read`](Self::read) has been through.
    len: usize,
}

impl CallIds {
    /// Numbers the call of the event `seq`, which follows all that have been added.
    pub fn add(&mut self, id: &Text<'_>, seq: usize) -> usize {
        let mut number = self.uses.get(id).and_then(|uses| uses.last()).map_or(1, |(_, last)| last + 1);
        if number > 1 {
            // The calls `a`, `a_2` and `a` become `a`, `a_2` and `a_3`, and a later `a_2` becomes `a_2_2`.
            while self.uses.contains_key(&numbered(id, number)) {
                number += 1;
            }
            self.uses.insert(numbered(id, number), vec![(seq, 1)]);
        }
        self.uses.entry(id.clone().into_owned()).or_default().push((seq, number));
        number
    }

    /// The number that the call of the event `seq` was given.
    pub fn get(&self, id: &Text<'_>, seq: usize) -> Option<usize> {
        let uses = self.uses.get(id)?;
        Some(uses[uses.binary_search_by_key(&seq, |&(seq, _)| seq).ok()?].1)
    }

    /// Adds the calls that the log has gained.
    pub fn read(&mut self, events: Events<'_>) {
        for event in events.select(self.len, |kind| kind == Kind::ToolCall) {
            let Body::Call { call, .. } = event.read().body else { continue };
            if let Some(id) = call.id.text() {
                self.add(&id, event.seq);
            }
        }
        self.len = self.len.max(events.len());
    }

    /// Forgets the calls of any but the first `kept` events.
    pub fn keep(&mut self, kept: usize) {
        if kept < self.len {
            self.uses.values_mut().for_each(|uses| uses.retain(|&(seq, _)| seq < kept));
            self.uses.retain(|_, uses| !uses.is_empty());
            self.len = kept;
        }
    }
}

/// The id that a page is given for the call of this `number` among those that have `id`.
pub fn distinct_id(id: Json<'_>, number: usize) -> JsonBuf {
    if number == 1 { id.to_buf() } else { JsonBuf::of(numbered(&id.text().unwrap_or_default(), number)) }
}

fn numbered(id: &Text<'_>, number: usize) -> Text<'static> {
    let mut id = id.clone().into_owned();
    id.push(&format!("_{number}").into());
    id
}
