//! The bounded log of one session's events.

use std::collections::VecDeque;
use std::sync::Arc;

use super::backlog::Backlog;
use super::epoch::Epoch;
use super::event::WebEvent;
use super::fanout::{Fanout, QueueLimits};
use super::sse::ResumePoint;
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, JsonBuf, MAX_SAFE_INTEGER, object};
use crate::memory;

/// How many events a bus holds unless it is told otherwise.
pub const MAX_BUFFERED: usize = 5000;

pub struct Bus {
    pub capacity: usize,
    pub last_seq: u64,
    pub epoch: Option<Epoch>,
    /// The latest events, numbered without a gap up to `last_seq`, so a number is an index.
    pub held: VecDeque<Arc<JsonBuf>>,
    pub fanout: Fanout,
}

impl Bus {
    pub fn new(capacity: usize, last_seq: u64, epoch: Option<Epoch>, limits: QueueLimits) -> Self {
        Self { capacity, last_seq, epoch, held: VecDeque::new(), fanout: Fanout::new(last_seq, limits) }
    }

    /// Stamps the event `text`, stores it and queues it for the subscribers.
    pub fn emit(&mut self, text: &str) -> Result<Arc<JsonBuf>> {
        let event = WebEvent::parse(text)?;
        if self.last_seq >= MAX_SAFE_INTEGER as u64 {
            return Err(ErrorKind::TooLarge.because("`seq` has reached 2^53 - 1; open a new bus"));
        }
        self.last_seq += 1;
        let stamped = Arc::new(event.stamp(self.last_seq, self.epoch.as_ref()));
        if self.held.len() >= self.capacity {
            self.held.pop_front();
        }
        self.held.push_back(Arc::clone(&stamped));
        self.fanout.publish(&stamped);
        Ok(stamped)
    }

    /// The events held that are numbered above `after`.
    pub fn since(&self, after: u64) -> impl Clone + Iterator<Item = &Arc<JsonBuf>> {
        let wanted = self.last_seq.saturating_sub(after).min(self.held.len() as u64);
        self.held.range(self.held.len() - wanted as usize..)
    }

    pub fn bytes_since(&self, after: u64) -> usize {
        self.since(after).map(|event| event.json().raw().len()).sum()
    }

    pub fn resume(&self, point: &ResumePoint<'_>) -> Result<Backlog> {
        let known = point.seq(self.epoch.as_ref()).filter(|&after| after <= self.last_seq);
        let (after, stale) = (known.unwrap_or(0), known.is_none());
        let dropped = self.last_seq.saturating_sub(self.held.len() as u64);
        // Coalescing keeps a run's text beside the list that it writes, and either may double as it grows.
        memory::room_for(6, self.bytes_since(after))?;
        Ok(Backlog {
            events: self.since(after).cloned().collect(),
            first_seq: dropped.saturating_add(1),
            last_seq: self.last_seq,
            missed: dropped.saturating_sub(after),
            stale,
        })
    }

    pub fn info(&self) -> impl Encode {
        object! { "length": self.held.len(), "lastSeq": self.last_seq, "watchers": self.fanout.watchers() }
    }
}
