//! A bus and its subscriptions.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::value::{json, restore_all};
use crate::error::{ErrorKind, Result};
use crate::json::{JsonBuf, to_size};
use crate::replay::{self, Epoch, QueueLimits, WebEvent};

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Bus<'a> {
    capacity: u64,
    last_seq: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    epoch: Option<&'a str>,
    held: Vec<&'a str>,
    fanout: Fanout<'a>,
}

/// Each map has the `seq` that a subscription has had events up to.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Fanout<'a> {
    limits: Limits,
    queue: Vec<&'a str>,
    held: BTreeMap<u64, u64>,
    started: BTreeMap<u64, u64>,
    overflowed_held: BTreeMap<u64, u64>,
    overflowed_started: BTreeMap<u64, u64>,
}

#[derive(Serialize, Deserialize)]
struct Limits {
    events: u64,
    bytes: u64,
}

impl<'a> Bus<'a> {
    pub fn of(replay::Bus { capacity, last_seq, epoch, held, fanout }: &'a replay::Bus) -> Self {
        let texts = |events: &'a VecDeque<Arc<JsonBuf>>| events.iter().map(|event| event.json().raw()).collect();
        let fanout = Fanout {
            limits: Limits { events: fanout.limits.events as u64, bytes: fanout.limits.bytes as u64 },
            queue: texts(&fanout.queue),
            held: fanout.held.numbers().clone(),
            started: fanout.started.numbers().clone(),
            overflowed_held: fanout.overflowed_held.numbers().clone(),
            overflowed_started: fanout.overflowed_started.numbers().clone(),
        };
        Self {
            capacity: *capacity as u64,
            last_seq: *last_seq,
            epoch: epoch.as_ref().map(Epoch::as_str),
            held: texts(held),
            fanout,
        }
    }

    pub fn restore(self) -> Result<replay::Bus> {
        let Self { capacity, last_seq, epoch, held, fanout } = self;
        let invalid = || ErrorKind::BadInput.because("a bus has an invalid `epoch`");
        let epoch = epoch.map(|epoch| Epoch::new(epoch).ok_or_else(invalid)).transpose()?;
        let fanout = replay::Fanout {
            limits: QueueLimits { events: to_size(fanout.limits.events), bytes: to_size(fanout.limits.bytes) },
            queued_bytes: fanout.queue.iter().map(|event| event.len()).sum(),
            queue: restore_all(fanout.queue, event)?,
            last_seq,
            held: fanout.held.into(),
            started: fanout.started.into(),
            overflowed_held: fanout.overflowed_held.into(),
            overflowed_started: fanout.overflowed_started.into(),
            turn: None,
        };
        Ok(replay::Bus { capacity: to_size(capacity), last_seq, epoch, held: restore_all(held, event)?, fanout })
    }
}

/// Events are handed out as they are, so imported ones must be such as a bus would have taken.
fn event(text: &str) -> Result<Arc<JsonBuf>> {
    WebEvent::parse(text)?;
    json(text).map(Arc::new)
}
