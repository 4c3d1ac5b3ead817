//! What a subscription is given, by a callback or as the result of a call.

use std::sync::Arc;

use crate::json::{Array, Encode, JsonBuf, object};

pub enum Delivery {
    Event {
        subscription: u64,
        event: Arc<JsonBuf>,
    },
    /// The subscription fell too far behind. It has had everything up to `after`, and gets no more.
    Overflow {
        subscription: u64,
        after: u64,
    },
}

impl Delivery {
    /// The arguments of the host's callback.
    pub fn for_callback(self) -> (u64, Arc<JsonBuf>) {
        match self {
            Self::Event { subscription, event } => (subscription, event),
            Self::Overflow { subscription, after } => {
                (subscription, Arc::new(JsonBuf::of(object! { "overflow": true, "after": after })))
            }
        }
    }
}

impl Encode for Delivery {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Event { subscription, event } => {
                object! { "subscription": *subscription, "event": event.json() }.encode(out);
            }
            Self::Overflow { subscription, after } => {
                object! { "subscription": *subscription, "overflow": true, "after": *after }.encode(out);
            }
        }
    }
}

/// The deliveries that one call takes.
pub struct Batch {
    pub deliveries: Vec<Delivery>,
    /// Whether others are due.
    pub more: bool,
}

impl Encode for Batch {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "deliveries": Array(self.deliveries.iter()), "more": self.more }.encode(out);
    }
}
