//! A handle's place in the table.

use std::sync::{Arc, Mutex, TryLockError};

use super::handle::{Handle, Kind};
use crate::history::History;

pub struct Slot {
    pub state: Mutex<Handle>,
    /// Of a history store, a second that is never used. It lies outside the lock, so that a forked child can reach it.
    spare: Option<Box<History>>,
}

impl Slot {
    pub fn new(mut handle: Handle) -> Arc<Self> {
        let spare = History::of(&mut handle).map(|history| Box::new(history.reopened()));
        Arc::new(Self { state: Mutex::new(handle), spare })
    }

    /// What takes this slot's place in a forked child, if a thread of the parent was using it. That thread may have
    /// left the state half changed, which only a store can do without, since all that it knows is on the disk.
    pub fn replacement_after_fork(&self) -> Option<Arc<Self>> {
        let was_in_use = matches!(self.state.try_lock(), Err(TryLockError::WouldBlock));
        let fresh = || self.spare.as_ref().map_or(Handle::LeftInParent, |history| history.reopened().into_handle());
        was_in_use.then(|| Self::new(fresh()))
    }
}
