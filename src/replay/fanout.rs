//! Who is to get which event next.
//!
//! All subscribers share one queue, in which each has a position, so a thousand of them cost no more memory than the
//! one that is furthest behind. Deliveries go out one at a time, the lowest `seq` first and then the oldest
//! subscription. This only decides; the context makes the calls, with no lock held.
//!
//! # Deliveries
//!
//! A bus makes one delivery at a time, in `seq` order and then in the order of subscribing, on a thread that is inside
//! `bus_emit` or `bus_start`. Calls made meanwhile leave their deliveries to that thread. After 32 of them, or with the
//! queue full, other threads wait for it to finish, so it is not kept for ever and a listener that keeps up never
//! overflows. They stop waiting for a callback that has not returned for half a second.
//!
//! A callback may call any function, but one that blocks holds up every subscriber of its bus. After `close`, a
//! delivery that another thread had begun may still arrive. Subscriptions and their queues are part of exported state.
//!
//! ## Without a callback
//!
//! Create the context with `{"take":true}`, and call `bus_take` after emitting; it never waits. On a subscription,
//! started or not, it gives that one's deliveries. On a bus it gives those of all started subscriptions, in order. Each
//! is `{subscription, event}` or `{subscription, overflow, after}`. Call again while `more` is true.
//!
//! ## Overflow
//!
//! A subscription that falls behind by more than `maxQueued` or `maxQueuedBytes` loses its queue and no longer counts
//! among the `watchers`. Once started, it gets one last delivery:
//!
//! ```json
//! {"overflow":true,"after":41}
//! ```
//!
//! The notice has no `t`, which every event has. The subscriber has had everything up to `after`. Close the
//! subscription and attach again from there; `missed` says whether the bus still holds the rest. With a browser it is
//! enough to end the response, because `EventSource` reconnects by itself.
//!
//! A bus's subscriptions share one queue, so the limits bound them all together.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::turn::{Turn, TurnWatch};
use crate::error::Result;
use crate::json::{Encode, JsonBuf, object};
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

impl Default for QueueLimits {
    fn default() -> Self {
        Self { events: 100_000, bytes: 64 << 20 }
    }
}

#[derive(Default)]
pub struct Fanout {
    pub limits: QueueLimits,
    /// The events up to `last_seq` that some subscriber has yet to get.
    pub queue: VecDeque<Arc<JsonBuf>>,
    pub queued_bytes: usize,
    pub last_seq: u64,
    /// The subscriptions that are not yet started. Here and in `started`, each is filed under the last `seq` that it
    /// has had.
    pub held: SubscriptionIndex,
    pub started: SubscriptionIndex,
    /// Those that fell too far behind, until they have had their overflow notice. They keep nothing in the queue.
    pub overflowed_held: SubscriptionIndex,
    pub overflowed_started: SubscriptionIndex,
    /// Present while a thread is calling the host's callback.
    pub turn: Option<Turn>,
}

impl Fanout {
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
    /// `more` is whether others are due.
    pub fn take(&mut self, only: Option<u64>, limit: usize) -> Result<impl Encode + use<>> {
        let (mut deliveries, mut bytes) = (Vec::new(), 0);
        while let Some(subscription) = self.next_due(only) {
            let position = self.started.get(subscription).or_else(|| self.held.get(subscription));
            bytes += position.and_then(|after| self.event_after(after)).map_or(0, |event| event.json().raw().len());
            if deliveries.is_empty() {
                memory::room_for_result(bytes)?;
            } else if deliveries.len() >= limit || bytes > BATCH_BYTES {
                break;
            }
            deliveries.extend(self.take_one(subscription));
        }
        Ok(object! { "deliveries": deliveries, "more": self.next_due(only).is_some() })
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
            return Some(Delivery { subscription, payload: Payload::Overflow(after) });
        }
        let started = self.started.get(subscription);
        let after = started.or_else(|| self.held.get(subscription))?;
        let event = Arc::clone(self.event_after(after)?);
        let group = if started.is_some() { &mut self.started } else { &mut self.held };
        group.set(subscription, after + 1);
        self.trim();
        Some(Delivery { subscription, payload: Payload::Event(event) })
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

/// What a subscription is given, by a callback or as the result of a call.
pub struct Delivery {
    pub subscription: u64,
    payload: Payload,
}

enum Payload {
    Event(Arc<JsonBuf>),
    /// The subscription fell too far behind. It has had everything up to this `seq`, and gets no more.
    Overflow(u64),
}

impl Delivery {
    /// The JSON that the host's callback is given.
    pub fn into_json(self) -> Arc<JsonBuf> {
        match self.payload {
            Payload::Event(event) => event,
            Payload::Overflow(after) => Arc::new(JsonBuf::of(object! { "overflow": true, "after": after })),
        }
    }
}

impl Encode for Delivery {
    fn encode(&self, out: &mut Vec<u8>) {
        let id = self.subscription;
        match &self.payload {
            Payload::Event(event) => object! { "subscription": id, "event": event.json() }.encode(out),
            Payload::Overflow(after) => object! { "subscription": id, "overflow": true, "after": after }.encode(out),
        }
    }
}

/// Subscriptions that each have a number, such as their bus or their position, and can be found by either.
#[derive(Clone, Default)]
pub struct SubscriptionIndex {
    numbers: BTreeMap<u64, u64>,
    /// The same pairs, number first.
    in_order: BTreeSet<(u64, u64)>,
}

impl SubscriptionIndex {
    pub fn numbers(&self) -> &BTreeMap<u64, u64> {
        &self.numbers
    }

    fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn get(&self, subscription: u64) -> Option<u64> {
        self.numbers.get(&subscription).copied()
    }

    /// The lowest number, and the oldest subscription under it.
    fn first(&self) -> Option<(u64, u64)> {
        self.in_order.first().copied()
    }

    pub fn set(&mut self, subscription: u64, number: u64) {
        if let Some(before) = self.numbers.insert(subscription, number) {
            self.in_order.remove(&(before, subscription));
        }
        self.in_order.insert((number, subscription));
    }

    pub fn remove(&mut self, subscription: u64) -> Option<u64> {
        let number = self.numbers.remove(&subscription)?;
        self.in_order.remove(&(number, subscription));
        Some(number)
    }

    pub fn remove_all_under(&mut self, number: u64) {
        for (_, subscription) in self.in_order.extract_if((number, 0)..=(number, u64::MAX), |_| true) {
            self.numbers.remove(&subscription);
        }
    }

    /// Moves `subscription`, if it is here, with its number.
    fn hand_over(&mut self, subscription: u64, to: &mut Self) {
        if let Some(number) = self.remove(subscription) {
            to.set(subscription, number);
        }
    }
}

impl From<BTreeMap<u64, u64>> for SubscriptionIndex {
    fn from(numbers: BTreeMap<u64, u64>) -> Self {
        let mut index = Self::default();
        numbers.into_iter().for_each(|(subscription, number)| index.set(subscription, number));
        index
    }
}
