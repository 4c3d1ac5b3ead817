//! Pairing calls with their results.
//!
//! Logs and requests may reuse an id, repeat a result, or have a result without a call. Readers, forks and request
//! rules all pair through this type, so that they treat those cases alike.

use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::json::Text;

/// The calls that wait for a result, in the order they were made, each with whatever its user keeps about it.
pub struct Ledger<T> {
    /// By the order in which they were opened.
    waiting: BTreeMap<usize, T>,
    /// The keys in `waiting` under each id, oldest first. An id that has been answered keeps an empty list.
    by_id: HashMap<Box<[u8]>, VecDeque<usize>>,
    opened: usize,
}

/// What a result turns out to answer.
pub enum Pairing<T> {
    Call(T),
    /// Its call already has a result.
    Repeat,
    /// No call has its id.
    Orphan,
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Self { waiting: BTreeMap::new(), by_id: HashMap::new(), opened: 0 }
    }
}

impl<T> Ledger<T> {
    /// Opens a call. If one with this id is waiting, this is the same call again, and takes over its place.
    pub fn open(&mut self, id: &Text<'_>, call: T) {
        match self.oldest(id) {
            Some(place) => drop(self.waiting.insert(place, call)),
            None => self.open_another(id, call),
        }
    }

    /// Opens a call that needs a result of its own, even if one with this id is waiting.
    pub fn open_another(&mut self, id: &Text<'_>, call: T) {
        self.by_id.entry(id.as_bytes().into()).or_default().push_back(self.opened);
        self.waiting.insert(self.opened, call);
        self.opened += 1;
    }

    /// Closes the oldest call that waits under `id`.
    pub fn answer(&mut self, id: &Text<'_>) -> Pairing<T> {
        let Some(places) = self.by_id.get_mut(id.as_bytes()) else { return Pairing::Orphan };
        places.pop_front().and_then(|place| self.waiting.remove(&place)).map_or(Pairing::Repeat, Pairing::Call)
    }

    /// Like [`answer`](Self::answer), where it does not matter why no call was waiting.
    pub fn take(&mut self, id: &Text<'_>) -> Option<T> {
        if let Pairing::Call(call) = self.answer(id) { Some(call) } else { None }
    }

    pub fn get(&self, id: &Text<'_>) -> Option<&T> {
        self.waiting.get(&self.oldest(id)?)
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &T> {
        self.waiting.values()
    }

    fn oldest(&self, id: &Text<'_>) -> Option<usize> {
        self.by_id.get(id.as_bytes())?.front().copied()
    }
}
