//! The bounded log of one session's events, and what a client that reconnects is sent first.
//!
//! # Resuming
//!
//! `after` is the last `seq` that the client has. A string is read as a `Last-Event-ID` header, so pass that on as it
//! came. A negative number counts as 0, and so, on a bus with no epoch, does anything but digits up to 2^53 - 1.
//!
//! | Key | Meaning |
//! | --- | --- |
//! | `events` | The events held above `after`, coalesced |
//! | `firstSeq`, `lastSeq` | The range that the bus holds |
//! | `missed` | How many events above `after` the bus no longer holds |
//! | `stale` | `after` is from an earlier bus, being above `lastSeq` or of another epoch, and counts as 0 |
//!
//! With `missed` or `stale`, redraw from stored history. Each run of a bus has an `epoch`, so that an id from before a
//! restart is never taken for one of its own. Its events carry that as `busEpoch`, their SSE ids are `<epoch>:<seq>`,
//! and any other id is stale. A replica takes the same epoch. An `after` that is a number is taken to be of this run.
//!
//! A bus that is opened with `lastSeq` and no `epoch` has bare numbers for ids. The host must then never use a number
//! twice.

use std::collections::VecDeque;
use std::sync::Arc;

use super::event::{Coalescer, Epoch, WebEvent};
use super::fanout::{Fanout, QueueLimits};
use super::sse::ResumePoint;
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, Json, JsonBuf, MAX_SAFE_INTEGER, Output, object, utf8};
use crate::memory;

/// How many events a bus holds unless it is opened with a `capacity`.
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
        let fanout = Fanout { last_seq, limits, ..Fanout::default() };
        Self { capacity, last_seq, epoch, held: VecDeque::new(), fanout }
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

/// A bus at one moment. It shares the events, so it is written out after the bus's lock is released.
pub struct Backlog {
    events: Vec<Arc<JsonBuf>>,
    first_seq: u64,
    last_seq: u64,
    /// How many events that the client asked for are no longer held.
    missed: u64,
    /// Whether the client's number was from an earlier bus.
    stale: bool,
}

impl Backlog {
    /// The backlog with its events coalesced, and the subscription that follows on from it, if any.
    pub fn write(&self, subscription: Option<u64>) -> Result<Output<'static>> {
        let mut coalescer = Coalescer::new();
        for event in &self.events {
            coalescer.push(WebEvent::parse(event.json().raw())?);
        }
        Ok(Output::of(object! {
            "events": Json::trusted(utf8(&coalescer.finish())?),
            "firstSeq": self.first_seq,
            "lastSeq": self.last_seq,
            "missed": self.missed,
            "stale": self.stale,
            "subscription": subscription,
        }))
    }
}
