//! The rows of one session as they stand now, in OpenCode's order: messages by time and id, and their parts by id.
//!
//! Rows may arrive in any order and more than once. The lowest key that has changed is noted, so that `events` need not
//! emit the whole session again.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use super::line::{Content, Reply};
use crate::log::Span;

pub type Id = Arc<str>;
/// When a message was created, and its id.
pub type Key = (i64, Id);

pub struct Message {
    pub id: Span,
    /// Its line, and the `data` in that. In a document, only the second.
    pub line: Span,
    pub data: Span,
    /// `None` for a user's.
    pub reply: Option<Reply>,
}

pub struct Part {
    pub line: Span,
    pub data: Span,
    pub content: Content,
}

/// The first message that is undone, or the first part of that message.
#[derive(PartialEq)]
pub struct Revert {
    pub message: Id,
    pub part: Option<Id>,
}

#[derive(Default)]
pub struct Rows {
    messages: BTreeMap<Key, Message>,
    times: HashMap<Id, i64>,
    /// By the id of their message, which may come later.
    parts: HashMap<Id, BTreeMap<Id, Part>>,
    /// The id of each part's message, by the part's id. A line that deletes a part names only the part.
    owners: HashMap<Id, Id>,
    revert: Option<Revert>,
    /// The lowest key at which something has happened since this was last taken.
    pub changed: Option<Key>,
}

/// A key that sorts before every message's.
pub fn first_key() -> Key {
    (i64::MIN, "".into())
}

impl Rows {
    pub fn clear(&mut self) {
        *self = Self { changed: Some(first_key()), ..Self::default() };
    }

    pub fn set_message(&mut self, id: Id, time: i64, message: Message) {
        self.remove_message(&id);
        self.times.insert(id.clone(), time);
        self.note_change(&id);
        self.messages.insert((time, id), message);
    }

    pub fn remove_message(&mut self, id: &str) {
        self.note_change(id);
        if let Some((id, time)) = self.times.remove_entry(id) {
            self.messages.remove(&(time, id));
        }
    }

    pub fn set_part(&mut self, id: Id, message: Id, part: Part) {
        self.remove_part(&id);
        self.note_change(&message);
        self.owners.insert(id.clone(), message.clone());
        self.parts.entry(message).or_default().insert(id, part);
    }

    pub fn remove_part(&mut self, id: &str) {
        if let Some(message) = self.owners.remove(id) {
            self.note_change(&message);
            self.parts.get_mut(&message).map(|parts| parts.remove(id));
        }
    }

    pub fn set_revert(&mut self, revert: Option<Revert>) {
        let before = std::mem::replace(&mut self.revert, revert);
        if before != self.revert {
            let now = self.revert.as_ref().map(|it| it.message.clone());
            before.map(|it| it.message).into_iter().chain(now).for_each(|message| self.note_change(&message));
        }
    }

    pub fn key_of(&self, id: &str) -> Option<Key> {
        self.times.get_key_value(id).map(|(id, &time)| (time, id.clone()))
    }

    /// The messages from `first` on that are not undone.
    pub fn live(&self, first: &Key) -> impl DoubleEndedIterator<Item = (&Key, &Message)> + Clone + use<'_> {
        let end = match self.revert.as_ref().and_then(|it| Some((self.key_of(&it.message)?, it.part.is_some()))) {
            None => Unbounded,
            Some((key, true)) if key >= *first => Included(key),
            Some((key, _)) => Excluded(key.max(first.clone())),
        };
        self.messages.range((Included(first.clone()), end))
    }

    /// The parts of the message `id` that are not undone.
    pub fn parts_of(&self, id: &str) -> impl Iterator<Item = &Part> + Clone + use<'_> {
        let end = self.revert.as_ref().filter(|it| *it.message == *id).and_then(|it| it.part.as_ref());
        let parts = self.parts.get(id).into_iter().flatten();
        parts.take_while(move |(id, _)| Some(*id) != end).map(|(_, part)| part)
    }

    fn note_change(&mut self, message: &str) {
        self.changed = self.changed.take().into_iter().chain(self.key_of(message)).min();
    }
}
