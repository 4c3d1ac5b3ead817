//! Running a host's subscribers once the plugin has returned.
//!
//! The plugin's callback only queues. A subscriber that ran inside it would hold the swap lock, and could neither
//! swap nor be slow without stalling a swap.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::slice;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// What a listener is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery<'a> {
    /// The next event, as JSON.
    Event(&'a str),
    /// The subscription fell too far behind and gets no more. Drop it, and attach again.
    Overflow {
        /// The seq to attach after.
        after: u64,
    },
}

impl<'a> Delivery<'a> {
    /// Parses a delivery. An event always has a `t`, so JSON with `after` and no `t` is an overflow notice.
    fn of(json: &'a str) -> Self {
        #[derive(Deserialize)]
        struct Members {
            t: Option<IgnoredAny>,
            after: u64,
        }
        match serde_json::from_str(json) {
            Ok(Members { t: None, after }) => Self::Overflow { after },
            _ => Self::Event(json),
        }
    }
}

type Callback = Box<dyn FnMut(Delivery<'_>) + Send>;

/// The host's listeners, by subscription id. Every build shares them, so they survive a swap.
#[derive(Default)]
pub struct Subscribers(RwLock<HashMap<u64, Arc<Subscriber>>>);

struct Subscriber {
    queue: Mutex<VecDeque<String>>,
    callback: Mutex<Callback>,
}

thread_local! {
    /// Those that this thread's call has queued for. It is empty between calls, so it needs no destructor, and without
    /// one it can be used even while the thread exits.
    static DUE: Cell<ManuallyDrop<Vec<Arc<Subscriber>>>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
    static IN_SUBSCRIBER: Cell<bool> = const { Cell::new(false) };
}

impl Subscribers {
    pub fn add(&self, id: u64, callback: Callback) {
        self.0.write().insert(id, Arc::new(Subscriber { queue: Mutex::default(), callback: Mutex::new(callback) }));
    }

    pub fn remove(&self, id: u64) {
        // Dropping the callback may drop other subscriptions, so the map is unlocked first.
        let removed = self.0.write().remove(&id);
        if let Some(subscriber) = removed {
            subscriber.queue.lock().clear();
        }
    }
}

/// # Safety
/// `user` points to a [`Subscribers`], and `json` to `len` bytes of UTF-8.
pub unsafe extern "C" fn deliver(user: *mut c_void, subscription: u64, json: *const c_char, len: usize) {
    // SAFETY: as the caller says.
    let (subscribers, json) =
        unsafe { (&*user.cast::<Subscribers>(), str::from_utf8_unchecked(slice::from_raw_parts(json.cast(), len))) };
    if let Some(subscriber) = subscribers.0.read().get(&subscription) {
        subscriber.queue.lock().push_back(json.to_owned());
        let mut due = DUE.take();
        due.push(subscriber.clone());
        DUE.set(due);
    }
}

/// Runs the subscribers that this thread's last call has queued for.
#[inline]
pub fn run_due() {
    for subscriber in ManuallyDrop::into_inner(DUE.take()) {
        subscriber.drain();
    }
}

impl Subscriber {
    /// Runs the callback on each queued event. If another thread is running it, this waits, which keeps the queue
    /// short. Inside another callback, waiting could deadlock, so the events are left to that thread, which checks the
    /// queue again after unlocking.
    fn drain(&self) {
        let nested = IN_SUBSCRIBER.replace(true);
        while !self.queue.lock().is_empty() {
            let Some(mut callback) = (if nested { self.callback.try_lock() } else { Some(self.callback.lock()) })
            else {
                break;
            };
            while let Some(event) = self.next() {
                // The panic hook has reported it, and neither the emitter nor the other subscribers are at fault.
                let _ = panic::catch_unwind(AssertUnwindSafe(|| callback(Delivery::of(&event))));
            }
        }
        IN_SUBSCRIBER.set(nested);
    }

    fn next(&self) -> Option<String> {
        self.queue.lock().pop_front()
    }
}
