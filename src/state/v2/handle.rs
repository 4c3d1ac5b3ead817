//! The table of handles, and the kinds that are small: a history store, a live buffer and a bus.
//!
//! Each `restore` checks the stored JSON, because a handle later copies it into results without parsing it again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::display::Display;
use super::log::{Log, Recording, Resume};
use super::thread::Thread;
use super::value::{StoredPath, json, ordered, restore_all};
use crate::context::{self, Kind, Role, ViewedLog};
use crate::error::{ErrorKind, Result};
use crate::history::{self, Durability};
use crate::json::{JsonBuf, Text, to_size};
use crate::live::{self, LiveBuffer};
use crate::replay::{self, Epoch, QueueLimits, WebEvent};

/// `L` is how a log is stored, which is all that version 1 does differently.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a, L: Deserialize<'de>"))]
pub struct State<'a, L = Log<'a>> {
    pub last_id: u64,
    pub handles: BTreeMap<u64, Handle<'a, L>>,
    /// The bus of each subscription.
    pub subscriptions: BTreeMap<u64, u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a, L: Deserialize<'de>"))]
pub enum Handle<'a, L = Log<'a>> {
    Log(Box<L>),
    Live(Live<'a>),
    Display(Display<'a>),
    Bus(Bus<'a>),
    History(History),
    Poisoned,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    dir: StoredPath,
    durability: Syncing,
}

#[derive(Serialize, Deserialize)]
struct Syncing {
    sync: bool,
    unsynced: Vec<StoredPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lost: Vec<StoredPath>,
}

pub fn decode<'a, T: Deserialize<'a>>(cbor: &'a [u8]) -> Result<T> {
    minicbor_serde::from_slice(cbor).map_err(|error| ErrorKind::BadInput.because(error))
}

impl<'a> Handle<'a> {
    pub fn of(handle: &'a context::Handle) -> Result<Self> {
        Ok(match handle {
            context::Handle::Log(log) => {
                let (ends_dead_turns, awaits_file) = (log.role != Role::Reader, log.role == Role::AwaitsFile);
                let recording = Some(Recording { ends_dead_turns, awaits_file, claim: log.claim.number });
                let recording = recording.filter(|it| it.ends_dead_turns || it.claim.is_some());
                Self::Log(Box::new(Log { thread: Thread::of(log), recording, ..Log::of(log)? }))
            }
            context::Handle::Live(live) => Self::Live(Live::of(live)),
            context::Handle::Display(projection) => Self::Display(Display::of(projection)),
            context::Handle::Bus(bus) => Self::Bus(Bus::of(bus)),
            context::Handle::History(history) => {
                let Durability { sync, unsynced, lost } = &history.durability;
                let [unsynced, lost] = [unsynced, lost].map(|paths| ordered(paths.iter().map(StoredPath::of)));
                let durability = Syncing { sync: *sync, unsynced, lost };
                Self::History(History { dir: StoredPath::of(&history.dir), durability })
            }
            context::Handle::Poisoned | context::Handle::LeftInParent => Self::Poisoned,
        })
    }

    pub fn restore(self, resume: Resume) -> Result<context::Handle> {
        Ok(match self {
            Self::Log(mut log) => {
                let held = log.thread.take().map(Thread::restore).transpose()?.unwrap_or_default();
                let recording = log.recording.take();
                let mut log = ViewedLog::new(log.restore(resume)?);
                if let Some(Recording { ends_dead_turns, awaits_file, claim }) = recording {
                    log.role = match (ends_dead_turns, awaits_file) {
                        (_, true) => Role::AwaitsFile,
                        (true, _) => Role::Recorder,
                        _ => Role::Reader,
                    };
                    log.claim.number = claim;
                    // If the file is gone, the rest of the state must still be restored. The next call to record
                    // reports the error.
                    let _ = log.resume_turn();
                }
                log.held = held;
                log.into_handle()
            }
            Self::Live(live) => live.restore()?.into_handle(),
            Self::Display(display) => display.restore()?.into_handle(),
            Self::Bus(bus) => bus.restore()?.into_handle(),
            Self::History(History { dir, durability: Syncing { sync, unsynced, lost } }) => {
                let [unsynced, lost] = [unsynced, lost].map(|paths| restore_all(paths, StoredPath::restore));
                let [unsynced, lost]: [Vec<_>; 2] = [unsynced?, lost?];
                let durability = Durability { sync, unsynced: ordered(unsynced), lost: ordered(lost) };
                history::History::new(dir.restore()?, durability)?.into_handle()
            }
            Self::Poisoned => context::Handle::Poisoned,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Live<'a> {
    cap: u64,
    attempts: Vec<Attempt<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Attempt<'a> {
    session: Text<'static>,
    id: Text<'static>,
    turn: u64,
    step: u64,
    next_index: u64,
    chunks: Vec<Chunk<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Chunk<'a> {
    index: u64,
    time: u64,
    chunk: &'a str,
}

impl<'a> Live<'a> {
    fn of(LiveBuffer { cap, attempts }: &'a LiveBuffer) -> Self {
        let chunk = |&live::Chunk { index, time, ref chunk }: &'a _| Chunk { index, time, chunk: chunk.json().raw() };
        let attempts =
            attempts.iter().map(|&live::Attempt { ref session, ref id, turn, step, next_index, ref chunks }| {
                let chunks = chunks.iter().map(chunk).collect();
                Attempt { session: session.clone(), id: id.clone(), turn, step, next_index, chunks }
            });
        Self { cap: *cap as u64, attempts: attempts.collect() }
    }

    fn restore(self) -> Result<LiveBuffer> {
        let chunk = |Chunk { index, time, chunk }| Ok(live::Chunk { index, time, chunk: json(chunk)? });
        let attempts = restore_all(self.attempts, |Attempt { session, id, turn, step, next_index, chunks }| {
            Ok(live::Attempt { session, id, turn, step, next_index, chunks: restore_all(chunks, chunk)? })
        })?;
        Ok(LiveBuffer { cap: to_size(self.cap), attempts })
    }
}

#[derive(Serialize, Deserialize)]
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
    fn of(replay::Bus { capacity, last_seq, epoch, held, fanout }: &'a replay::Bus) -> Self {
        let texts = |events: &'a VecDeque<Arc<JsonBuf>>| events.iter().map(|event| event.json().raw()).collect();
        let fanout = Fanout {
            limits: Limits { events: fanout.limits.events as u64, bytes: fanout.limits.bytes as u64 },
            queue: texts(&fanout.queue),
            held: fanout.held.numbers().clone(),
            started: fanout.started.numbers().clone(),
            overflowed_held: fanout.overflowed_held.numbers().clone(),
            overflowed_started: fanout.overflowed_started.numbers().clone(),
        };
        let epoch = epoch.as_ref().map(Epoch::as_str);
        Self { capacity: *capacity as u64, last_seq: *last_seq, epoch, held: texts(held), fanout }
    }

    fn restore(self) -> Result<replay::Bus> {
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
