//! Where each line of a log is, and the state that would otherwise take a pass over all of them.

use std::ops::Range;

use super::event::{Form, Kind};
use crate::json::Json;

/// The inbox's queues, in the order that a turn takes from them.
pub const INBOX_TARGETS: [&str; 2] = ["next-step", "next-turn"];

/// Seqs fit in 29 bits, so that a view's offsets, which are 2^24 times larger, stay safe integers.
pub const MAX_EVENTS: usize = 1 << 29;

/// One line: an event, or a packed row of them.
pub struct Entry {
    pub span: Range<usize>,
    seq: u32,
    pub kind: Kind,
    pub form: Form,
}

impl Entry {
    /// The seq of the line's first event.
    pub fn seq(&self) -> usize {
        self.seq as usize
    }
}

#[derive(Default)]
pub struct Index {
    pub entries: Vec<Entry>,
    /// The number of events.
    pub len: usize,
    /// The seq of each splice, and how many messages each queue holds after it.
    inbox: Vec<(usize, [u64; 2])>,
    /// The seq of each `turn/start` and `turn/end`.
    turn_edges: Vec<usize>,
}

impl Index {
    /// Adds a line that stands for `count` events.
    #[inline]
    pub fn push(&mut self, span: Range<usize>, kind: Kind, form: Form, count: usize, data: Json<'_>) {
        match kind {
            Kind::InboxSpliced => self.splice(data),
            Kind::TurnStart | Kind::TurnEnd => self.turn_edges.push(self.len),
            _ => {}
        }
        self.entries.push(Entry { span, seq: self.len as u32, kind, form });
        self.len += count;
    }

    /// Keeps the first `lines` entries.
    pub fn truncate(&mut self, lines: usize) {
        self.len = self.entries.get(lines).map_or(self.len, Entry::seq);
        self.entries.truncate(lines);
        self.inbox.truncate(self.inbox.partition_point(|(seq, _)| *seq < self.len));
        self.turn_edges.truncate(self.turn_edges.partition_point(|seq| *seq < self.len));
    }

    /// The seq of the last `turn/start` or `turn/end` among the first `len` events.
    pub fn last_turn_edge(&self, len: usize) -> Option<usize> {
        self.turn_edges[..self.turn_edges.partition_point(|seq| *seq < len)].last().copied()
    }

    /// How many lines start before the event `seq`.
    pub fn lines_before(&self, seq: usize) -> usize {
        if seq >= self.len { self.entries.len() } else { self.entries.partition_point(|entry| entry.seq() < seq) }
    }

    /// How many messages each of [`INBOX_TARGETS`] holds after the first `len` events.
    pub fn pending(&self, len: usize) -> [u64; 2] {
        self.inbox[..self.inbox.partition_point(|(seq, _)| *seq < len)].last().map_or([0; 2], |(_, pending)| *pending)
    }

    fn splice(&mut self, data: Json<'_>) {
        let [target, removed, inserted] = data.pick(["target", "removedCount", "inserted"]);
        if let Some(queue) = INBOX_TARGETS.iter().position(|name| target.is(name)) {
            let mut pending = self.pending(self.len);
            pending[queue] =
                pending[queue].saturating_sub(removed.count().unwrap_or(0)) + inserted.items().len() as u64;
            self.inbox.push((self.len, pending));
        }
    }
}
