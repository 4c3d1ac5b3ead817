//! One thread's turn at calling a bus's subscribers.
//!
//! Other threads leave their events to it, which keeps deliveries in order. Unchecked, a thread that never stopped
//! emitting would hold it in its call for ever and overflow every subscriber. So after a few events they wait for the
//! turn to end, unless the callback has stopped returning: it may be waiting for them.

use std::ptr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How many calls may leave their deliveries to one turn.
const MAX_JOINED: usize = 32;

/// A callback that has not returned for this long counts as stuck.
const PATIENCE: Duration = Duration::from_millis(500);

/// Held while one thread makes a bus's deliveries. It has nothing to do with a turn of a conversation.
pub struct Turn {
    thread: usize,
    /// How many calls of other threads have left their deliveries to it.
    joined: usize,
    /// Made by the first thread that has to wait.
    watch: Option<Arc<TurnWatch>>,
}

impl Turn {
    pub fn begin() -> Self {
        Self { thread: this_thread(), joined: 0, watch: None }
    }

    /// Lets a call leave its deliveries to this turn, or else gives it something to wait on.
    pub fn join(&mut self, queue_has_room: bool) -> Option<Arc<TurnWatch>> {
        if self.thread == this_thread() {
            return None;
        }
        if self.joined < MAX_JOINED && queue_has_room {
            self.joined += 1;
            return None;
        }
        let watch = self.watch.get_or_insert_default();
        let is_stuck = watch.progress().stuck;
        (!is_stuck).then(|| Arc::clone(watch))
    }

    pub fn note_delivery(&self) {
        if let Some(watch) = &self.watch {
            let mut progress = watch.progress();
            progress.deliveries += 1;
            progress.stuck = false;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(watch) = &self.watch {
            watch.progress().ended = true;
            watch.end.notify_all();
        }
    }
}

/// What other threads wait on, outside the bus's lock, until a turn ends or its callback is stuck.
#[derive(Default)]
pub struct TurnWatch {
    progress: Mutex<Progress>,
    end: Condvar,
}

#[derive(Default)]
struct Progress {
    deliveries: u64,
    stuck: bool,
    ended: bool,
}

impl TurnWatch {
    /// Returns once the turn has ended or is stuck. Call it with no lock held.
    pub fn wait(&self) {
        let mut progress = self.progress();
        while !progress.ended && !progress.stuck {
            let before = progress.deliveries;
            let waited = self.end.wait_timeout_while(progress, PATIENCE, |progress| !progress.ended);
            progress = waited.unwrap_or_else(PoisonError::into_inner).0;
            progress.stuck = progress.deliveries == before;
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A number that no other running thread has. `thread::current` would pin the library.
fn this_thread() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| ptr::from_ref(place).addr())
}
