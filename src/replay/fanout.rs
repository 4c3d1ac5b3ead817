//! Who is to get which event next.
//!
//! All subscribers share one queue, in which each has a position, so a thousand of them cost no more memory than the
//! one that is furthest behind. Deliveries go out one at a time, the lowest `seq` first and then the oldest
//! subscription. This only decides; the context makes the calls, with no lock held.

use std::collections::VecDeque;
use std::sync::Arc;

use super::subscriptions::SubscriptionIndex;
use crate::json::{JsonBuf, object};

/// How far a subscriber may fall behind. A single event always fits, whatever its size.
pub struct QueueLimits {
    pub events: usize,
    pub bytes: usize,
}

impl QueueLimits {
    pub const DEFAULT: Self = Self { events: 100_000, bytes: 64 << 20 };
}

pub struct Delivery {
    pub subscription: u64,
    pub json: Arc<JsonBuf>,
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
    /// Whether a thread is making deliveries. It makes those of other threads too, which keeps them in order.
    pub delivering: bool,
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
            delivering: false,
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

    /// The first delivery that is due, unless another thread, or a caller further up this one, is making them.
    /// Whoever gets one must ask for the [`next`](Self::next_delivery) until there is none.
    pub fn first_delivery(&mut self) -> Option<Delivery> {
        if self.delivering { None } else { self.next_delivery() }
    }

    pub fn next_delivery(&mut self) -> Option<Delivery> {
        let due = self.next_notice().or_else(|| self.next_event());
        self.delivering = due.is_some();
        due
    }

    fn next_notice(&mut self) -> Option<Delivery> {
        let (after, subscription) = self.overflowed_started.first()?;
        self.overflowed_started.remove(subscription);
        Some(Delivery { subscription, json: Arc::new(JsonBuf::of(object! { "overflow": true, "after": after })) })
    }

    fn next_event(&mut self) -> Option<Delivery> {
        let (after, subscription) = self.started.first()?;
        let json = Arc::clone(self.queue.get(self.queue.len().checked_sub(self.lag(after))?)?);
        self.started.set(subscription, after + 1);
        self.trim();
        Some(Delivery { subscription, json })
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
