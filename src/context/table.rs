//! A context, and its table of handles.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError, RwLock};

use super::handle::{Handle, Kind, Slot};
use crate::error::{Error, ErrorKind, Result};
use crate::json::MAX_SAFE_INTEGER;
use crate::platform::{self, NoFork};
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
    /// How many calls are in flight. Export and import refuse to wait for them, since one may be their own caller.
    calls: AtomicUsize,
    /// What `platform::forks` was when the context was last used.
    forks: AtomicUsize,
    table: RwLock<Table>,
}

#[derive(Default)]
pub struct Table {
    pub last_id: u64,
    pub handles: BTreeMap<u64, Arc<Slot>>,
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

    fn get<K: Kind>(&self, id: u64) -> Result<Arc<Slot>> {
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
        Self { max_bytes, outlet, calls: 0.into(), forks: platform::forks().into(), table: RwLock::default() }
    }

    /// Marks a call as in flight until the guard drops.
    pub fn enter(&self) -> InFlight<'_> {
        let forks = self.notice_fork();
        self.calls.fetch_add(1, SeqCst);
        InFlight { context: self, forks }
    }

    pub fn open(&self, state: impl Kind) -> Result<u64> {
        let mut table = self.table_mut();
        let id = table.next_id()?;
        table.handles.insert(id, Slot::new(state.into_handle()));
        Ok(id)
    }

    /// Runs `work` on the state behind `id`, under that handle's lock.
    pub fn with<K: Kind, R>(&self, id: u64, work: impl FnOnce(&mut K) -> Result<R>) -> Result<R> {
        let shared = self.table().get::<K>(id)?;
        let mut handle = shared.state.lock().map_err(|_| Handle::Poisoned.refusal::<K>(id))?;
        let Some(state) = K::of(&mut handle) else { return Err(handle.refusal::<K>(id)) };
        work(state)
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
        // A call that starts after the check waits for the table before it touches any state.
        let mut table = self.table_mut();
        if self.calls.load(SeqCst) > 0 {
            return Err(ErrorKind::Busy.because("a call or a delivery is in flight; try again"));
        }
        work(&mut table)
    }

    pub(super) fn table(&self) -> impl Deref<Target = Table> {
        self.notice_fork();
        let no_fork = NoFork::new();
        TableGuard { lock: self.table.read().unwrap_or_else(PoisonError::into_inner), _no_fork: no_fork }
    }

    pub(super) fn table_mut(&self) -> impl DerefMut<Target = Table> {
        self.notice_fork();
        self.write_table()
    }

    fn write_table(&self) -> impl DerefMut<Target = Table> {
        let no_fork = NoFork::new();
        TableGuard { lock: self.table.write().unwrap_or_else(PoisonError::into_inner), _no_fork: no_fork }
    }

    /// Returns `platform::forks`, having first forgotten the parent's calls if this process is a new child.
    fn notice_fork(&self) -> usize {
        let forks = platform::forks();
        if self.forks.load(SeqCst) != forks {
            self.forget_calls_of_parent(forks);
        }
        forks
    }

    #[cold]
    fn forget_calls_of_parent(&self, forks: usize) {
        let mut table = self.write_table();
        // Another thread of the child may have done it meanwhile, and have begun a call of its own.
        if self.forks.load(SeqCst) == forks {
            return;
        }
        for slot in table.handles.values_mut() {
            if let Some(replacement) = slot.replacement_after_fork() {
                *slot = replacement;
            }
        }
        self.calls.store(0, SeqCst);
        self.forks.store(forks, SeqCst);
    }
}

pub struct InFlight<'a> {
    context: &'a Context,
    forks: usize,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        // A callback that forks returns in the child too, where its call is no longer counted.
        if self.forks == platform::forks() {
            self.context.calls.fetch_sub(1, SeqCst);
        }
    }
}

/// The table's lock, and with it a guard that is dropped only after the lock is released.
struct TableGuard<L> {
    lock: L,
    _no_fork: NoFork,
}

impl<L: Deref<Target = Table>> Deref for TableGuard<L> {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.lock
    }
}

impl<L: DerefMut<Target = Table>> DerefMut for TableGuard<L> {
    fn deref_mut(&mut self) -> &mut Table {
        &mut self.lock
    }
}
