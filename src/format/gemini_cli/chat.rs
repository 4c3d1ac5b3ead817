//! The list of messages as the CLI's loader keeps it, and before those the ones that compactions have summarised.
//!
//! Each entry has a key, and keys rise along the list. One that moves gets a new key, so no change costs more than the
//! entries that it names.

use std::collections::{BTreeMap, HashSet};
use std::mem;

use super::line::{Body, Reply, User};
use crate::builder::Ending;
use crate::log::{Draft, IdMap, Parts, Resolver, Span};

/// The key of the message in which the CLI introduces itself and the project. It leaves the list at a rewind, and is
/// put in front again at each resume, so the last one seen always stands first.
pub const INTRODUCTION: Key = 0;
const INTRODUCTION_START: &str = "<session_context>";
const SUMMARY_START: &str = "<state_snapshot>";
/// What the CLI has the model answer to a summary.
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";

pub type Key = u64;

#[derive(Default)]
pub struct Chat {
    /// The loader's list, notices included, and its index.
    ids: BTreeMap<Key, Span>,
    keys: IdMap<Key>,
    last_key: Key,
    pub messages: BTreeMap<Key, Message>,
    /// The messages up to this key are summarised, and no longer in the list.
    summarised: Key,
    /// The first key after a `$set` of the session's id. The next line that is no message tells whether the messages
    /// from there on are a compacted history, which repeats earlier ones under new ids. Until then they are not shown.
    pub held: Option<Key>,
    /// The lowest key at which something has happened other than the appending of a message.
    pub changed: Option<Key>,
}

pub struct Message {
    /// The id and the time of its events. A compaction's copy has those of its original.
    pub id: Span,
    pub time: Option<i64>,
    pub body: Body,
    /// The key that it had before any move, which shows when it first came.
    first_key: Key,
    /// A compaction kept it: it follows the summary in the list, but is not later than that.
    pub is_kept: bool,
    pub end: Option<Box<End>>,
}

/// The turn ended after a message. With no `ending`, it is completed if the model had answered.
pub struct End {
    pub ending: Option<Ending>,
    pub time: Option<i64>,
}

impl Chat {
    pub fn clear(&mut self) {
        *self = Self { changed: Some(INTRODUCTION), ..Self::default() };
    }

    /// An id for a message that has none.
    pub fn unused_id(&self, line: u64) -> String {
        format!("line-{line}-{}", self.last_key)
    }

    /// Ends any holding back of new messages, and starts it anew if `is_wanted`.
    pub fn hold(&mut self, is_wanted: bool) {
        if let Some(first) = mem::replace(&mut self.held, is_wanted.then_some(self.last_key + 1)) {
            self.note_change(first);
        }
    }

    /// Appends a message, or puts it in the place of the one that has its id. A notice has no `body`. Returns whether
    /// the id is new.
    pub fn set(&mut self, id: Span, time: Option<i64>, body: Option<Body>, log: Resolver<'_>) -> bool {
        let known = self.keys.get(log.texts(), id).copied();
        let key = known.unwrap_or_else(|| self.append(id, log));
        let is_introduction = |body: &Body| matches!(body, Body::User(_)) && body.starts_with(INTRODUCTION_START, log);
        let place = if body.as_ref().is_some_and(is_introduction) { INTRODUCTION } else { key };
        if known.is_some() && (body.is_none() || place != key) {
            self.take(key);
        }
        if let Some(body) = body {
            let has_results = matches!(&body, Body::User(user) if !user.results.is_empty());
            if known.is_some() || has_results || place == INTRODUCTION {
                self.note_change(place);
            }
            if (INTRODUCTION + 1..=self.summarised).contains(&place) {
                self.forget_summarised();
            }
            match self.messages.get_mut(&place).filter(|_| known.is_some() || place == INTRODUCTION) {
                Some(old) => old.body.replace(body, log),
                None => {
                    _ = self
                        .messages
                        .insert(place, Message { id, time, body, first_key: key, is_kept: false, end: None })
                }
            }
        }
        if known.is_some() {
            self.check_summary();
        }
        known.is_none()
    }

    /// Applies `change` to the message `id`. `change` returns whether it has changed anything.
    pub fn edit(&mut self, id: Span, log: &mut Draft<'_>, change: impl FnOnce(&mut Body, &mut Draft<'_>) -> bool) {
        let Some(&key) = self.keys.get(log.texts(), id) else { return };
        let is_introduction = self.messages.get(&INTRODUCTION).is_some_and(|it| log.json(it.id) == log.json(id));
        let key = if is_introduction && !self.messages.contains_key(&key) { INTRODUCTION } else { key };
        if self.messages.get_mut(&key).is_some_and(|message| change(&mut message.body, log)) {
            self.note_change(key);
        }
    }

    /// Ends the turn after the last message, unless it has ended there.
    pub fn end_turn(&mut self, ending: Option<Ending>, time: Option<i64>) {
        if let Some((&key, last)) = self.messages.last_key_value().filter(|(_, last)| last.end.is_none()) {
            let end = Box::new(End { ending, time: time.or(last.time) });
            self.messages.entry(key).and_modify(|last| last.end = Some(end));
            self.note_change(key);
        }
    }

    /// Removes the message `id` and all after it. Returns false if there is none, and then removes all.
    pub fn rewind(&mut self, id: Span, log: Resolver<'_>) -> bool {
        let key = self.keys.get(log.texts(), id).copied();
        let removed: Vec<_> = self.ids.range(key.unwrap_or(0)..).map(|(_, &id)| id).collect();
        self.rearrange(&removed, &[], log);
        key.is_some()
    }

    /// Makes the list that of `ids`.
    pub fn retain(&mut self, ids: &[Span], log: Resolver<'_>) {
        let mut seen = HashSet::new();
        let order: Vec<_> = ids.iter().copied().filter(|&id| seen.insert(log.json(id).raw())).collect();
        let removed: Vec<_> = self.ids.values().copied().filter(|&id| !seen.contains(log.json(id).raw())).collect();
        self.rearrange(&removed, &order, log);
    }

    /// Takes the `removed` out of the list, wherever they stand, and then moves those in `order` to its end.
    pub fn rearrange(&mut self, removed: &[Span], order: &[Span], log: Resolver<'_>) {
        let keys: Vec<_> = removed.iter().filter_map(|&id| self.keys.remove(log.texts(), id)).collect();
        keys.iter().for_each(|key| _ = self.ids.remove(key));
        let mut gone: Vec<_> = keys.into_iter().filter_map(|key| Some((key, self.take(key)?))).collect();
        gone.sort_unstable_by_key(|&(key, _)| key);
        let last = self.messages.last_key_value().map_or(0, |(&key, _)| key);
        let has_lost_end = gone.last().is_some_and(|&(key, _)| key > last);
        self.reorder(order, log);
        if let Some(summary) = self.summary_of(&gone, log) {
            self.compact(summary, gone, log);
        }
        self.check_summary();
        if has_lost_end {
            // The CLI takes messages back when it stops: after Esc, an error, a declined call or `/rewind`.
            self.end_turn(None, None);
        }
    }

    fn append(&mut self, id: Span, log: Resolver<'_>) -> Key {
        self.last_key += 1;
        self.ids.insert(self.last_key, id);
        self.keys.insert(log.texts(), id, self.last_key);
        self.last_key
    }

    fn take(&mut self, key: Key) -> Option<Message> {
        self.messages.remove(&key).inspect(|_| self.note_change(key))
    }

    fn note_change(&mut self, key: Key) {
        self.changed = Some(self.changed.map_or(key, |changed| changed.min(key)));
    }

    /// The messages that are in the loader's list: neither summarised nor the introduction.
    fn listed(&self) -> impl Iterator<Item = (Key, &Message)> {
        self.messages.range(self.summarised + 1..).map(|(&key, message)| (key, message))
    }

    fn reorder(&mut self, order: &[Span], log: Resolver<'_>) {
        let mut named = HashSet::new();
        let keys = order.iter().filter_map(|&id| self.keys.get(log.texts(), id).copied());
        let keys: Vec<_> = keys.filter(|&key| named.insert(key)).collect();
        // Those that already follow all the others, in this order, stay where they are.
        let mut last = self.ids.keys().rev().copied().find(|key| !named.contains(key)).unwrap_or(0);
        for key in keys.into_iter().skip_while(|&key| mem::replace(&mut last, key) < key) {
            let Some(id) = self.ids.remove(&key) else { continue };
            let moved = self.append(id, log);
            self.take(key).into_iter().for_each(|message| _ = self.messages.insert(moved, message));
        }
    }

    /// The key of the list's first message, if that is a summary of those that are `gone`.
    fn summary_of(&self, gone: &[(Key, Message)], log: Resolver<'_>) -> Option<Key> {
        let mut listed = self.listed();
        let (key, first) = listed.next()?;
        let is_summary = self.held.is_some_and(|held| first.first_key >= held)
            || first.body.starts_with(SUMMARY_START, log)
            || listed.next().is_some_and(|(_, next)| next.body.starts_with(ACKNOWLEDGEMENT, log));
        let is_words = matches!(&first.body, Body::User(user) if user.results.is_empty() && !user.sent.is_empty());
        let is_newer = !gone.is_empty() && gone.iter().all(|&(gone, _)| gone < first.first_key);
        (is_summary && is_words && is_newer).then_some(key)
    }

    /// Applies a compaction. The list now has the summary, the model's acknowledgement, and copies of the last turns.
    /// What is `gone` is still shown, and each copy takes the place of its original, so that no event changes.
    fn compact(&mut self, summary: Key, mut gone: Vec<(Key, Message)>, log: Resolver<'_>) {
        let mut later: Vec<_> = self.messages.range_mut(summary..).map(|(_, message)| message).collect();
        let is_acknowledged =
            later.get(1).is_some_and(|it| matches!(&it.body, Body::Reply(reply) if reply.calls().is_empty()));
        let (opening, kept) = later.split_at_mut(1 + usize::from(is_acknowledged));
        let copies: Vec<_> = kept.iter().map(|it| &it.body).filter(|body| body.is_shown()).collect();
        let shown: Vec<_> = (0..gone.len()).filter(|&at| gone[at].1.body.is_shown()).collect();
        let last = &shown[shown.len().saturating_sub(copies.len())..];
        let are_copies =
            last.len() == copies.len() && last.iter().zip(copies).all(|(&at, copy)| gone[at].1.body.is_like(copy, log));
        let originals = gone.split_off(last.first().copied().filter(|_| are_copies).unwrap_or(gone.len()));
        // A summary needs an event to take the place of.
        let is_compaction = gone.iter().any(|(_, it)| it.body.is_shown() && !it.body.is_filler(log));

        let originals = originals.into_iter().map(|(_, it)| it).filter(|it| it.body.is_shown());
        for (copy, mut original) in kept.iter_mut().filter(|it| it.body.is_shown()).zip(originals) {
            if let (Body::User(original), Body::User(copy)) = (&mut original.body, &mut copy.body) {
                original.results = mem::take(&mut copy.results);
            }
            **copy = Message { first_key: copy.first_key, ..original };
        }
        if is_compaction {
            opening[0].body = Body::Summary(opening[0].body.parts());
            opening[1..].iter_mut().for_each(|it| it.body = Body::Reply(Reply::default()));
            later.iter_mut().for_each(|message| message.is_kept = true);
            self.summarised = summary - 1;
            self.messages.extend(gone);
        }
    }

    /// What is summarised can be shown only while the summary stands first in the list.
    fn check_summary(&mut self) {
        if self.summarised > 0 && !self.listed().next().is_some_and(|(_, it)| matches!(it.body, Body::Summary(_))) {
            self.forget_summarised();
        }
    }

    /// Drops the summarised messages, and makes their summary an ordinary user message.
    fn forget_summarised(&mut self) {
        let summarised = INTRODUCTION + 1..=mem::take(&mut self.summarised);
        self.messages.retain(|key, _| !summarised.contains(key));
        for message in self.messages.values_mut() {
            if let Body::Summary(sent) = message.body {
                message.body = Body::User(User { sent, typed: Parts::default(), results: Vec::new() });
            }
        }
        self.note_change(INTRODUCTION);
    }
}
