//! The table of handles, and the one kind that is too small for a file of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::bus::Bus;
use super::display::Display;
use super::live::Live;
use super::log::{Log, Resume};
use super::path::StoredPath;
use crate::context::{self, Kind, ViewedLog};
use crate::error::{ErrorKind, Result};
use crate::history::{self, Durability};
use crate::state::ordered::ordered;

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct State<'a> {
    pub last_id: u64,
    pub handles: BTreeMap<u64, Handle<'a>>,
    /// The bus of each subscription.
    pub subscriptions: BTreeMap<u64, u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub enum Handle<'a> {
    Log(Box<Log<'a>>),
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
            context::Handle::Log(log) => Self::Log(Box::new(Log::of(log)?)),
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
            Self::Log(log) => ViewedLog::new(log.restore(resume)?).into_handle(),
            Self::Live(live) => live.restore()?.into_handle(),
            Self::Display(display) => display.restore()?.into_handle(),
            Self::Bus(bus) => bus.restore()?.into_handle(),
            Self::History(History { dir, durability: Syncing { sync, unsynced, lost } }) => {
                let [unsynced, lost] = [unsynced, lost]
                    .map(|paths| paths.into_iter().map(StoredPath::restore).collect::<Result<Vec<_>>>());
                history::History::new(
                    dir.restore()?,
                    Durability { sync, unsynced: ordered(unsynced?), lost: ordered(lost?) },
                )?
                .into_handle()
            }
            Self::Poisoned => context::Handle::Poisoned,
        })
    }
}
