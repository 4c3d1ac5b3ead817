//! Forks of the host. A child has only the thread that forked, so a lock that another thread held stays locked there.
//!
//! The handlers do not pin the library: glibc drops them when it is unloaded, and musl and macOS never unmap it.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

/// How many guards there are, or `FORKING`. It is not a lock of `std`, which a child may not always release.
static GUARDS: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// While one exists, a fork waits. So it must never be held while waiting for the host or for a file's lock.
pub struct NoFork(());

impl NoFork {
    pub fn new() -> Self {
        watch_forks();
        while GUARDS.fetch_update(Acquire, Relaxed, |guards| (guards != FORKING).then(|| guards + 1)).is_err() {
            thread::yield_now();
        }
        Self(())
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        GUARDS.fetch_sub(1, Release);
    }
}

/// A number that is one more in a child than in its parent, once there has been a [`NoFork`].
pub fn forks() -> usize {
    FORKS.load(Relaxed)
}

fn watch_forks() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
        // SAFETY: the handlers touch only this file's atomics, and cannot unwind.
        let status = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        WATCHING.store(status == 0, Relaxed);
    }
}

/// New guards are not kept out while this waits, so a thread that has one can always have another.
extern "C" fn before() {
    while GUARDS.compare_exchange(0, FORKING, Acquire, Relaxed).is_err() {
        thread::yield_now();
    }
}

extern "C" fn in_parent() {
    GUARDS.store(0, Release);
}

extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    GUARDS.store(0, Release);
}
