//! Calls or approvals that wait for their answer.

use std::collections::BTreeMap;

use crate::json::{Json, Text};

/// Values by id, which also remember the order they came in. An id that is not a string names nothing.
pub struct Pending<T> {
    /// Each value with the seq that first opened its id.
    open: BTreeMap<Text<'static>, (usize, T)>,
}

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self { open: BTreeMap::new() }
    }
}

impl<T> Pending<T> {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// A value whose id is already open takes over its place.
    pub fn open(&mut self, id: Text<'_>, seq: usize, value: T) {
        let id = id.into_owned();
        let seq = self.open.get(&id).map_or(seq, |(first, _)| *first);
        self.open.insert(id, (seq, value));
    }

    pub fn get(&self, id: Json<'_>) -> Option<&T> {
        self.open.get(&id.text()?.into_owned()).map(|(_, value)| value)
    }

    pub fn take(&mut self, id: Json<'_>) -> Option<T> {
        self.open.remove(&id.text()?.into_owned()).map(|(_, value)| value)
    }

    pub fn oldest_first(self) -> impl Iterator<Item = T> {
        let mut open: Vec<_> = self.open.into_values().collect();
        open.sort_by_cached_key(|&(seq, _)| seq);
        open.into_iter().map(|(_, value)| value)
    }
}
