//! Subscriptions, and the calls to the host's `deliver`.
//!
//! A subscription's state lives in its bus; the table only knows which bus that is. The table's lock may be taken
//! under a bus's, never the other way round, and neither is held during a callback.

use super::table::{Context, not_open};
use crate::error::{ErrorKind, Result};
use crate::replay::{Bus, Delivery};

impl Context {
    /// Adds a held subscription to `bus`. No event falls between `first` and the subscription.
    pub fn subscribe<R>(&self, bus: u64, first: impl FnOnce(&Bus) -> Result<R>) -> Result<(u64, R)> {
        self.with(bus, |state: &mut Bus| {
            self.require_callback()?;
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
        self.require_callback()?;
        self.with_deliveries(bus, |state| {
            state.fanout.start(subscription);
            Ok(())
        })
    }

    /// Runs `work` on `bus`, then makes the deliveries that are due, unless some call is already making them.
    pub fn with_deliveries<R>(&self, bus: u64, work: impl FnOnce(&mut Bus) -> Result<R>) -> Result<R> {
        // Imported subscriptions can find themselves without a callback. They then queue, as held ones do.
        let Some(deliver) = &self.deliver else { return self.with(bus, work) };
        let (result, mut due) = self.with(bus, |state| Ok((work(state)?, state.fanout.first_delivery())))?;
        while let Some(Delivery { subscription, json }) = due {
            deliver(subscription, json.json().raw().as_bytes());
            // A bus that was closed meanwhile has no one left to deliver to.
            due = self.with(bus, |state: &mut Bus| Ok(state.fanout.next_delivery())).unwrap_or(None);
        }
        Ok(result)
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

    fn require_callback(&self) -> Result<()> {
        let missing = "this context has no `deliver` callback; pass one to sidelog_v1_context_new to subscribe";
        self.deliver.as_ref().map(drop).ok_or_else(|| ErrorKind::InvalidArgument.because(missing))
    }
}
