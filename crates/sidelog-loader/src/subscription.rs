//! Subscribing to a `Bus`. The plugin knows a subscription only by its id; the listener is kept in `subscribers`.

use serde::Deserialize;

use crate::handles::Handle;
use crate::instance::slot;
use crate::{Bus, Delivery, Input, Reply, Result};

impl Bus {
    /// Gives `listener` every later event, once and in order.
    ///
    /// It runs on an emitting thread, which waits for it. It may call back in, and even swap. If it panics, it loses
    /// that event and nothing else is harmed.
    pub fn subscribe(&self, listener: impl FnMut(Delivery<'_>) + Send + 'static) -> Result<Subscription> {
        let subscription = self.adopt_subscription(id_in(&self.0.call(slot!(bus_subscribe), &[])?)?, listener);
        subscription.start()?;
        Ok(subscription)
    }

    /// `{after?}` → [`resume`](Self::resume)'s result, and a subscription that takes up exactly where that ends. Send
    /// the backlog, then [`start`](Subscription::start) the subscription.
    pub fn attach(
        &self,
        input: impl Input,
        listener: impl FnMut(Delivery<'_>) + Send + 'static,
    ) -> Result<(Reply, Subscription)> {
        let backlog = self.0.call(slot!(bus_attach), &input.to_bytes())?;
        let subscription = self.adopt_subscription(id_in(&backlog)?, listener);
        Ok((backlog, subscription))
    }

    /// Gives a listener to a subscription that this bus had in imported state. Do so before emitting.
    pub fn adopt_subscription(&self, id: u64, listener: impl FnMut(Delivery<'_>) + Send + 'static) -> Subscription {
        let plugin = self.0.plugin.clone();
        plugin.subscribers().add(id, Box::new(listener));
        Subscription(Handle { plugin, id })
    }
}

fn id_in(reply: &Reply) -> Result<u64> {
    #[derive(Deserialize)]
    struct Subscribed {
        subscription: u64,
    }
    Ok(reply.parse::<Subscribed>()?.subscription)
}

/// A listener's place on a [`Bus`]. It ends when this or the bus drops.
#[derive(Debug)]
#[must_use = "dropping a subscription ends it"]
pub struct Subscription(Handle);

impl Subscription {
    /// Delivers what was emitted since [`Bus::attach`], and from then on each event as it comes.
    pub fn start(&self) -> Result<()> {
        self.0.call(slot!(bus_start), &[]).map(drop)
    }

    /// `{limit?}` → `{deliveries, more}`: what is queued, for a host that asks instead of starting the subscription.
    ///
    /// See `sidelog_v1_bus_take`.
    pub fn take(&self, input: impl Input) -> Result<Reply> {
        self.0.call(slot!(bus_take), &input.to_bytes())
    }

    /// Its number, for [`Bus::adopt_subscription`].
    pub fn id(&self) -> u64 {
        self.0.id
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.0.plugin.subscribers().remove(self.0.id);
    }
}
