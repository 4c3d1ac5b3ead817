//! A context, and its table of handles.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};

use super::handle::{Handle, Kind};
use crate::error::{Error, ErrorKind, Result};
use crate::json::MAX_SAFE_INTEGER;
use crate::replay::SubscriptionIndex;

/// The limit on one input and on one decompressed file, unless a context sets its own.
pub const DEFAULT_MAX_BYTES: usize = 1 << 30;

/// The host's callback, which takes a subscription and an event.
pub type Deliver = Box<dyn Fn(u64, &[u8]) + Send + Sync>;

/// How events reach the host.
pub enum Outlet {
    Callback(Deliver),
    /// They queue until the host takes them.
    Taken,
    /// The host has said neither, so a subscription would get nothing.
    None,
}

pub struct Context {
    pub max_bytes: usize,
    pub(super) outlet: Outlet,
    /// Shared by every call, and exclusive for export and import. Those never queue for it, so a call made from
    /// inside a delivery cannot deadlock.
    gate: RwLock<()>,
    table: RwLock<Table>,
}

#[derive(Default)]
pub struct Table {
    pub last_id: u64,
    pub handles: BTreeMap<u64, Arc<Mutex<Handle>>>,
    /// Each with the id of its bus.
    pub subscriptions: SubscriptionIndex,
}

impl Table {
    pub(super) fn next_id(&mut self) -> Result<u64> {
        if self.last_id >= MAX_SAFE_INTEGER as u64 {
            return Err(ErrorKind::TooLarge.because("this context has used every id below 2^53; make a new one"));
        }
        self.last_id += 1;
        Ok(self.last_id)
    }

    fn get<K: Kind>(&self, id: u64) -> Result<Arc<Mutex<Handle>>> {
        self.handles.get(&id).cloned().ok_or_else(|| match self.subscriptions.get(id) {
            Some(_) => ErrorKind::BadHandle.because(format_args!("handle {id} is a subscription, not a {}", K::NAME)),
            None => not_open(id),
        })
    }
}

pub(super) fn not_open(id: u64) -> Error {
    ErrorKind::BadHandle.because(format_args!("handle {id} is not open"))
}

impl Context {
    pub fn new(max_bytes: usize, outlet: Outlet) -> Self {
        Self { max_bytes, outlet, gate: RwLock::default(), table: RwLock::default() }
    }

    /// Marks a call as in flight until the guard drops.
    pub fn enter(&self) -> RwLockReadGuard<'_, ()> {
        self.gate.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self, state: impl Kind) -> Result<u64> {
        let mut table = self.table_mut();
        let id = table.next_id()?;
        table.handles.insert(id, Arc::new(Mutex::new(state.into_handle())));
        Ok(id)
    }

    /// Runs `work` on the state behind `id`, under that handle's lock.
    pub fn with<K: Kind, R>(&self, id: u64, work: impl FnOnce(&mut K) -> Result<R>) -> Result<R> {
        let shared = self.table().get::<K>(id)?;
        let mut handle = shared.lock().map_err(|_| Handle::Poisoned.refusal::<K>(id))?;
        match K::of(&mut handle) {
            Some(state) => work(state),
            None => Err(handle.refusal::<K>(id)),
        }
    }

    /// Forgets `id` without waiting. Its state is freed when the last call that uses it returns.
    pub fn close(&self, id: u64) -> Result<()> {
        self.unsubscribe(id);
        let mut table = self.table_mut();
        if id == 0 || id > table.last_id {
            return Err(ErrorKind::BadHandle.because(format_args!("handle {id} was never opened in this context")));
        }
        table.subscriptions.remove(id);
        table.subscriptions.remove_all_under(id);
        let closed = table.handles.remove(&id);
        drop(table);
        drop(closed);
        Ok(())
    }

    /// Runs `work` on the whole table, unless a call is in flight.
    pub fn while_idle<R>(&self, work: impl FnOnce(&mut Table) -> Result<R>) -> Result<R> {
        let _idle = self.gate.try_write().or_else(|error| match error {
            TryLockError::Poisoned(poisoned) => Ok(poisoned.into_inner()),
            TryLockError::WouldBlock => Err(ErrorKind::Busy.because("a call or a delivery is in flight; try again")),
        })?;
        work(&mut self.table_mut())
    }

    pub(super) fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn table_mut(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }
}
