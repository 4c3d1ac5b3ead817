//! What a client that reconnects is sent first.

use std::sync::Arc;

use super::coalesce::Coalescer;
use super::event::WebEvent;
use crate::error::Result;
use crate::json::{Json, JsonBuf, Output, object, utf8};

/// A bus at one moment. It shares the events, so it is written out after the bus's lock is released.
pub struct Backlog {
    pub events: Vec<Arc<JsonBuf>>,
    pub first_seq: u64,
    pub last_seq: u64,
    /// How many events that the client asked for are no longer held.
    pub missed: u64,
    /// Whether the client's number was from an earlier bus.
    pub stale: bool,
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
