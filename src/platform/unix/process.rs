//! This process, its clock and its forks.
//!
//! A child has only the thread that forked, so a lock that another thread held stays locked in it. `NoFork` makes a
//! fork wait until such a lock is released, and `forks` lets a child notice that it is one.

#![allow(unsafe_code)]

pub use std::process::id as process_id;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::SystemTime;

pub fn now() -> SystemTime {
    SystemTime::now()
}

/// How many guards there are, or `FORKING`. It is not a lock of `std`, which a child may not always release.
static GUARDS: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;
/// The thread that is forking, or 0.
static FORKER: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// While one exists, a fork waits. So it must never be held while waiting for the host or for a file's lock.
pub struct NoFork {
    is_counted: bool,
}

impl NoFork {
    pub fn new() -> Self {
        watch_forks();
        while GUARDS.fetch_update(Acquire, Relaxed, |guards| (guards != FORKING).then(|| guards + 1)).is_err() {
            // The host's own fork handlers may make calls.
            if FORKER.load(Relaxed) == this_thread() {
                return Self { is_counted: false };
            }
            thread::yield_now();
        }
        Self { is_counted: true }
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        if self.is_counted {
            GUARDS.fetch_sub(1, Release);
        }
    }
}

/// A number that is one more in a child than in its parent, once there has been a [`NoFork`].
pub fn forks() -> usize {
    FORKS.load(Relaxed)
}

fn watch_forks() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
        WATCHING.store(register_handlers(), Relaxed);
    }
}

/// The handlers must go when the library is unloaded, or the next fork would crash. `pthread_atfork` leaves that to
/// start-up code which some linkers, such as Zig's, leave out. So this does what the two would do.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register_handlers() -> bool {
    type Handler = extern "C" fn();
    unsafe extern "C" {
        fn __register_atfork(before: Handler, parent: Handler, child: Handler, owner: *const AtomicUsize) -> i32;
        fn __cxa_finalize(owner: *const AtomicUsize);
    }

    extern "C" fn unregister() {
        // SAFETY: the address is only compared, and nothing but the handlers was registered with it.
        unsafe { __cxa_finalize(&GUARDS) }
    }
    // SAFETY: the section is a list of such functions, which are called when the library is unloaded.
    #[unsafe(link_section = ".fini_array")]
    #[used]
    static ON_UNLOAD: Handler = unregister;

    // SAFETY: the handlers touch only this file's atomics, and cannot unwind.
    unsafe { __register_atfork(before, in_parent, in_child, &GUARDS) == 0 }
}

/// musl unmaps no library, and macOS none that has a thread-local, as this one does.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register_handlers() -> bool {
    // SAFETY: the handlers touch only this file's atomics, and cannot unwind.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) == 0 }
}

/// New guards are not kept out while this waits, so a thread that has one can always have another.
extern "C" fn before() {
    while GUARDS.compare_exchange(0, FORKING, Acquire, Relaxed).is_err() {
        thread::yield_now();
    }
    FORKER.store(this_thread(), Relaxed);
}

extern "C" fn in_parent() {
    FORKER.store(0, Relaxed);
    GUARDS.store(0, Release);
}

extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    in_parent();
}

fn this_thread() -> usize {
    // SAFETY: this takes no pointer.
    unsafe { libc::pthread_self() as usize }
}
