//! Ctrl-C during `btw`. The handler runs on another thread, so the exchange in flight is kept in a static, where it can
//! be cancelled before the process ends. The thread then keeps the partial answer.

use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;
use sidelog_loader::Thread;

use crate::threads;

static IN_FLIGHT: Mutex<Option<(Arc<Thread>, u64)>> = Mutex::new(None);

/// An exchange that is being answered. Ctrl-C ends it as interrupted, and so does dropping this before its end, as
/// when standard output is closed.
pub struct InFlight(());

impl InFlight {
    pub fn new(thread: &Arc<Thread>, exchange: u64) -> Self {
        *in_flight() = Some((thread.clone(), exchange));
        Self(())
    }

    /// Tracks the exchange `next` instead, when the question needs another request.
    pub fn move_to(&self, next: u64) {
        in_flight().iter_mut().for_each(|(_, exchange)| *exchange = next);
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Some((thread, exchange)) = in_flight().take() {
            // The question's own error, if it has one, is the one to report.
            let _ = thread.next(json!({"exchange": exchange, "cancel": true}));
        }
    }
}

/// The signal handler's work: cancels the exchange in flight, prints how to resume the thread, and calls `clean_up`.
pub fn cancel_on_signal(clean_up: fn()) {
    let guard = in_flight();
    let _ = writeln!(io::stderr());
    if let Some((thread, exchange)) = &*guard {
        match thread.next(json!({"exchange": exchange, "cancel": true})) {
            Ok(_) => threads::report_how_to_go_on(thread),
            Err(error) => crate::terminal::report("error", error),
        }
    }
    clean_up();
    let _ = writeln!(io::stderr(), "Interrupted; the agent's own work is not affected.");
    // The main thread may now find its exchange ended. It waits for this lock, so the process dies of the signal and
    // not of that error.
    mem::forget(guard);
}

fn in_flight() -> MutexGuard<'static, Option<(Arc<Thread>, u64)>> {
    IN_FLIGHT.lock().unwrap_or_else(PoisonError::into_inner)
}
