//! Subscriptions, and the two ways out for their events: the host's `deliver`, and `take`.
//!
//! A subscription's state lives in its bus; the table only knows which bus that is. The table's lock may be taken
//! under a bus's, never the other way round, and neither is held during a callback.

use std::ops::ControlFlow::{Break, Continue};

use super::table::{Context, Outlet, not_open};
use crate::error::{ErrorKind, Result};
use crate::replay::{Batch, Bus};

impl Context {
    /// Adds a held subscription to `bus`. No event falls between `first` and the subscription.
    pub fn subscribe<R>(&self, bus: u64, first: impl FnOnce(&Bus) -> Result<R>) -> Result<(u64, R)> {
        self.with(bus, |state: &mut Bus| {
            self.require_outlet()?;
            let result = first(state)?;
            let mut table = self.table_mut();
            if !table.handles.contains_key(&bus) {
                return Err(not_open(bus));
            }
            let subscription = table.next_id()?;
            table.subscriptions.set(subscription, bus);
            state.fanout.subscribe(subscription);
            Ok((subscription, result))
        })
    }

    pub fn start(&self, subscription: u64) -> Result<()> {
        let bus = self.table().subscriptions.get(subscription).ok_or_else(|| {
            ErrorKind::BadHandle.because(format_args!("handle {subscription} is not an open subscription"))
        })?;
        self.require_outlet()?;
        self.with_deliveries(bus, 0, |state| {
            state.fanout.start(subscription);
            Ok(())
        })
    }

    /// Runs `work`, which brings `bytes` of event, on `bus`. Then makes the deliveries that are due, unless some call is
    /// already making them.
    pub fn with_deliveries<R>(&self, bus: u64, bytes: usize, work: impl Fn(&mut Bus) -> Result<R>) -> Result<R> {
        let Outlet::Callback(deliver) = &self.outlet else { return self.with(bus, work) };
        let attempt = |state: &mut Bus| match state.fanout.join_turn(bytes) {
            Some(turn) => Ok(Continue(turn)),
            None => Ok(Break((work(state)?, state.fanout.first_delivery()))),
        };
        let (result, mut due) = loop {
            match self.with(bus, attempt)? {
                Continue(turn) => turn.wait(),
                Break(done) => break done,
            }
        };
        while let Some(delivery) = due {
            let (subscription, json) = delivery.for_callback();
            deliver(subscription, json.json().raw().as_bytes());
            // A bus that was closed meanwhile has no one left to deliver to.
            due = self.with(bus, |state: &mut Bus| Ok(state.fanout.next_delivery())).unwrap_or(None);
        }
        Ok(result)
    }

    /// Takes deliveries from `id`, which is a subscription or a bus.
    pub fn take(&self, id: u64, limit: usize) -> Result<Batch> {
        let bus = self.table().subscriptions.get(id);
        self.with(bus.unwrap_or(id), |state: &mut Bus| state.fanout.take(bus.and(Some(id)), limit))
    }

    /// Stops deliveries to `id`, if it is a subscription.
    pub(super) fn unsubscribe(&self, id: u64) {
        let Some(bus) = self.table().subscriptions.get(id) else { return };
        // A bus that is closed or poisoned delivers nothing anyway.
        let _ = self.with(bus, |state: &mut Bus| {
            state.fanout.unsubscribe(id);
            Ok(())
        });
    }

    fn require_outlet(&self) -> Result<()> {
        match self.outlet {
            Outlet::Callback(_) | Outlet::Taken => Ok(()),
            Outlet::None => Err(ErrorKind::InvalidArgument.because(
                "this context has no `deliver` callback; to subscribe, give sidelog_v1_context_new one, or `take`",
            )),
        }
    }
}
