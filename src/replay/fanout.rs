//! Who is to get which event next.
//!
//! All subscribers share one queue, in which each has a position, so a thousand of them cost no more memory than the
//! one that is furthest behind. Deliveries go out one at a time, the lowest `seq` first and then the oldest
//! subscription. This only decides; the context makes the calls, with no lock held.

use std::collections::VecDeque;
use std::sync::Arc;

use super::delivery::{Batch, Delivery};
use super::subscriptions::SubscriptionIndex;
use super::turn::{Turn, TurnWatch};
use crate::error::Result;
use crate::json::JsonBuf;
use crate::memory;

/// The most bytes of events in a batch, unless it has only one.
const BATCH_BYTES: usize = 64 << 10;

/// The most that `seq`, `at` and an epoch add to an event.
const STAMP_BYTES: usize = 128;

/// How far a subscriber may fall behind. A single event always fits, whatever its size.
pub struct QueueLimits {
    pub events: usize,
    pub bytes: usize,
}

impl QueueLimits {
    pub const DEFAULT: Self = Self { events: 100_000, bytes: 64 << 20 };
}

pub struct Fanout {
    pub limits: QueueLimits,
    /// The events up to `last_seq` that some subscriber has yet to get.
    pub queue: VecDeque<Arc<JsonBuf>>,
    pub queued_bytes: usize,
    pub last_seq: u64,
    /// Each index has its subscriptions under the `seq` that it has had events up to.
    pub held: SubscriptionIndex,
    pub started: SubscriptionIndex,
    /// Those that fell too far behind, until they are told. They keep nothing in the queue.
    pub overflowed_held: SubscriptionIndex,
    pub overflowed_started: SubscriptionIndex,
    /// Present while a thread is calling the host's callback.
    pub turn: Option<Turn>,
}

impl Fanout {
    pub fn new(last_seq: u64, limits: QueueLimits) -> Self {
        Self {
            limits,
            queue: VecDeque::new(),
            queued_bytes: 0,
            last_seq,
            held: SubscriptionIndex::default(),
            started: SubscriptionIndex::default(),
            overflowed_held: SubscriptionIndex::default(),
            overflowed_started: SubscriptionIndex::default(),
            turn: None,
        }
    }

    pub fn watchers(&self) -> usize {
        self.held.len() + self.started.len()
    }

    pub fn subscribe(&mut self, subscription: u64) {
        self.held.set(subscription, self.last_seq);
    }

    pub fn start(&mut self, subscription: u64) {
        self.held.hand_over(subscription, &mut self.started);
        self.overflowed_held.hand_over(subscription, &mut self.overflowed_started);
    }

    pub fn unsubscribe(&mut self, subscription: u64) {
        for group in [&mut self.held, &mut self.started, &mut self.overflowed_held, &mut self.overflowed_started] {
            group.remove(subscription);
        }
        self.trim();
    }

    /// Queues the event that follows `last_seq`, and cuts off the subscribers that it puts over a limit.
    pub fn publish(&mut self, event: &Arc<JsonBuf>) {
        self.last_seq = self.last_seq.saturating_add(1);
        if self.watchers() == 0 {
            return;
        }
        self.queue.push_back(Arc::clone(event));
        self.queued_bytes = self.queued_bytes.saturating_add(event.json().raw().len());
        while self.queue.len() > 1 && (self.queue.len() > self.limits.events || self.queued_bytes > self.limits.bytes) {
            if let Some((_, subscription)) = self.furthest_behind() {
                self.held.hand_over(subscription, &mut self.overflowed_held);
                self.started.hand_over(subscription, &mut self.overflowed_started);
            }
            self.trim();
        }
    }

    /// What a call that brings `bytes` of event has to wait on first, if anything.
    pub fn join_turn(&mut self, bytes: usize) -> Option<Arc<TurnWatch>> {
        let queued_bytes = self.queued_bytes.saturating_add(bytes).saturating_add(STAMP_BYTES);
        self.turn.as_mut()?.join(self.queue.len() < self.limits.events && queued_bytes <= self.limits.bytes)
    }

    /// The first delivery that is due, unless another thread, or a caller further up this one, is making them.
    /// Whoever gets one has the turn, and must ask for the [`next`](Self::next_delivery) until there is none.
    pub fn first_delivery(&mut self) -> Option<Delivery> {
        if self.turn.is_some() { None } else { self.next_delivery() }
    }

    pub fn next_delivery(&mut self) -> Option<Delivery> {
        let due = self.next_due(None).and_then(|subscription| self.take_one(subscription));
        match due {
            Some(_) => self.turn.get_or_insert_with(Turn::begin).note_delivery(),
            None => self.turn = None,
        }
        due
    }

    /// Up to `limit` deliveries: those of `only`, started or not, or else those of every started subscription.
    pub fn take(&mut self, only: Option<u64>, limit: usize) -> Result<Batch> {
        let (mut deliveries, mut bytes) = (Vec::new(), 0);
        while let Some(subscription) = self.next_due(only) {
            let position = self.started.get(subscription).or_else(|| self.held.get(subscription));
            bytes += position.and_then(|after| self.event_after(after)).map_or(0, |event| event.json().raw().len());
            if deliveries.is_empty() {
                memory::room_for_result(bytes)?;
            } else if deliveries.len() >= limit || bytes > BATCH_BYTES {
                return Ok(Batch { deliveries, more: true });
            }
            deliveries.extend(self.take_one(subscription));
        }
        Ok(Batch { deliveries, more: false })
    }

    /// The subscription that the next delivery is for.
    fn next_due(&self, only: Option<u64>) -> Option<u64> {
        let first = |group: &SubscriptionIndex| match only {
            Some(subscription) => Some((group.get(subscription)?, subscription)),
            None => group.first(),
        };
        let first_of = |started, held| first(started).or_else(|| only.and_then(|_| first(held)));
        let behind = || first_of(&self.started, &self.held).filter(|&(after, _)| self.event_after(after).is_some());
        let (_, subscription) = first_of(&self.overflowed_started, &self.overflowed_held).or_else(behind)?;
        Some(subscription)
    }

    fn take_one(&mut self, subscription: u64) -> Option<Delivery> {
        let overflowed = self.overflowed_started.remove(subscription);
        if let Some(after) = overflowed.or_else(|| self.overflowed_held.remove(subscription)) {
            return Some(Delivery::Overflow { subscription, after });
        }
        let started = self.started.get(subscription);
        let after = started.or_else(|| self.held.get(subscription))?;
        let event = Arc::clone(self.event_after(after)?);
        let group = if started.is_some() { &mut self.started } else { &mut self.held };
        group.set(subscription, after + 1);
        self.trim();
        Some(Delivery::Event { subscription, event })
    }

    fn event_after(&self, seq: u64) -> Option<&Arc<JsonBuf>> {
        self.queue.get(self.queue.len().checked_sub(self.lag(seq))?)
    }

    /// Drops the events that everyone has had.
    fn trim(&mut self) {
        let needed = self.furthest_behind().map_or(0, |(after, _)| self.lag(after));
        for event in self.queue.drain(..self.queue.len().saturating_sub(needed)) {
            self.queued_bytes = self.queued_bytes.saturating_sub(event.json().raw().len());
        }
    }

    fn furthest_behind(&self) -> Option<(u64, u64)> {
        self.held.first().into_iter().chain(self.started.first()).min()
    }

    fn lag(&self, after: u64) -> usize {
        self.last_seq.saturating_sub(after).try_into().unwrap_or(usize::MAX)
    }
}
