//! A context: its table of handles, its subscriptions, and the two ways out for their events, `deliver` and `take`.
//!
//! A subscription's state lives in its bus; the table only knows which bus that is. The table's lock may be taken
//! under a bus's, never the other way round, and neither is held during a callback.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError, RwLock};

use super::handle::{Handle, Kind, Slot};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Encode, MAX_SAFE_INTEGER};
use crate::platform::{self, NoFork};
use crate::replay::{Bus, SubscriptionIndex};

/// The limit on one input and on one decompressed file, unless a context sets its own.
pub const DEFAULT_MAX_BYTES: usize = 1 << 30;

/// The host's callback, which takes a subscription and an event.
pub type Deliver = Box<dyn Fn(u64, &[u8]) + Send + Sync>;

/// How events reach the host.
pub enum Outlet {
    Callback(Deliver),
    /// They queue until the host takes them.
    Taken,
    /// The host has chosen neither, so a subscription would get nothing.
    None,
}

pub struct Context {
    pub max_bytes: usize,
    outlet: Outlet,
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
    fn next_id(&mut self) -> Result<u64> {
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

fn not_open(id: u64) -> Error {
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
        self.change_table(|table| {
            let id = table.next_id()?;
            table.handles.insert(id, Slot::new(state.into_handle()));
            Ok(id)
        })
    }

    /// Runs `work` on the state behind `id`, under that handle's lock.
    pub fn with<K: Kind, R>(&self, id: u64, work: impl FnOnce(&mut K) -> Result<R>) -> Result<R> {
        let shared = self.read_table(|table| table.get::<K>(id))?;
        let mut handle = shared.state.lock().map_err(|_| Handle::Poisoned.refusal::<K>(id))?;
        let Some(state) = K::of(&mut handle) else { return Err(handle.refusal::<K>(id)) };
        work(state)
    }

    /// Forgets `id` without waiting. Its state is freed when the last call that uses it returns.
    pub fn close(&self, id: u64) -> Result<()> {
        self.unsubscribe(id);
        let closed = self.change_table(|table| {
            if id == 0 || id > table.last_id {
                return Err(ErrorKind::BadHandle.because(format_args!("handle {id} was never opened in this context")));
            }
            table.subscriptions.remove(id);
            table.subscriptions.remove_all_under(id);
            Ok(table.handles.remove(&id))
        });
        // The state is freed outside the lock.
        closed.map(drop)
    }

    /// Runs `work` on the whole table, unless a call is in flight.
    pub fn while_idle<R>(&self, work: impl FnOnce(&mut Table) -> Result<R>) -> Result<R> {
        // A call that starts after the check waits for the table before it touches any state.
        self.change_table(|table| {
            if self.calls.load(SeqCst) > 0 {
                return Err(ErrorKind::Busy.because("a call or a delivery is in flight; try again"));
            }
            work(table)
        })
    }

    /// Adds a held subscription to `bus`. No event falls between `first` and the subscription.
    pub fn subscribe<R>(&self, bus: u64, first: impl FnOnce(&Bus) -> Result<R>) -> Result<(u64, R)> {
        self.with(bus, |state: &mut Bus| {
            self.require_outlet()?;
            let result = first(state)?;
            self.change_table(|table| {
                if !table.handles.contains_key(&bus) {
                    return Err(not_open(bus));
                }
                let subscription = table.next_id()?;
                table.subscriptions.set(subscription, bus);
                state.fanout.subscribe(subscription);
                Ok((subscription, result))
            })
        })
    }

    pub fn start(&self, subscription: u64) -> Result<()> {
        let bus = self.bus_of(subscription).ok_or_else(|| {
            ErrorKind::BadHandle.because(format_args!("handle {subscription} is not an open subscription"))
        })?;
        self.require_outlet()?;
        self.with_deliveries(bus, 0, |state| {
            state.fanout.start(subscription);
            Ok(())
        })
    }

    /// Runs `work`, which brings `bytes` of event, on `bus`. Then makes the deliveries that are due, unless some call
    /// is already making them.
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
            deliver(delivery.subscription, delivery.into_json().json().raw().as_bytes());
            // A bus that was closed meanwhile has no one left to deliver to.
            due = self.with(bus, |state: &mut Bus| Ok(state.fanout.next_delivery())).unwrap_or(None);
        }
        Ok(result)
    }

    /// Takes deliveries from `id`, which is a subscription or a bus.
    pub fn take(&self, id: u64, limit: usize) -> Result<impl Encode + use<>> {
        let bus = self.bus_of(id);
        self.with(bus.unwrap_or(id), |state: &mut Bus| state.fanout.take(bus.and(Some(id)), limit))
    }

    /// Stops deliveries to `id`, if it is a subscription.
    fn unsubscribe(&self, id: u64) {
        let Some(bus) = self.bus_of(id) else { return };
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

    /// Runs `work` under the table's lock, during which the process does not fork.
    fn read_table<R>(&self, work: impl FnOnce(&Table) -> R) -> R {
        self.notice_fork();
        let _no_fork = NoFork::new();
        let table = self.table.read().unwrap_or_else(PoisonError::into_inner);
        work(&table)
    }

    fn change_table<R>(&self, work: impl FnOnce(&mut Table) -> R) -> R {
        self.notice_fork();
        let _no_fork = NoFork::new();
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        work(&mut table)
    }

    fn bus_of(&self, subscription: u64) -> Option<u64> {
        self.read_table(|table| table.subscriptions.get(subscription))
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
        let _no_fork = NoFork::new();
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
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

/// Counts one call in `Context::calls` until it is dropped.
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
