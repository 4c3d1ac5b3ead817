//! The panic boundary: a bug in the plugin becomes an error, and prints nothing.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Once, OnceLock};

use crate::error::{Error, ErrorKind, Result};
use crate::platform::NoFork;

thread_local! {
    /// Whether this thread is running the plugin's own code. It has no destructor, which would pin the library.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    // On WebAssembly nothing unwinds, and the hook is the one in `wasm.rs`.
    if cfg!(not(target_family = "wasm")) {
        silence_own_panics();
    }
    // Unwinding through a handle's lock poisons it, so no half-changed state is seen again.
    marked(true, || panic::catch_unwind(AssertUnwindSafe(work))).unwrap_or_else(|payload| Err(bug(payload)))
}

#[cold]
fn bug(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    ErrorKind::Internal.because(format_args!("a bug in sidelog: {text}"))
}

/// Runs a callback of the host, whose panics are its own to report.
pub fn in_host(callback: impl FnOnce()) {
    marked(false, callback);
}

fn marked<T>(inside: bool, work: impl FnOnce() -> T) -> T {
    let before = INSIDE.replace(inside);
    let result = work();
    INSIDE.set(before);
    result
}

/// A Rust host that links the plugin statically shares its panic hook, so the earlier hook still gets the host's
/// panics. It is kept in a static, not in the closure, so that unloading the library leaks no box.
fn silence_own_panics() {
    type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;
    static EARLIER: OnceLock<Hook> = OnceLock::new();
    static INSTALL: Once = Once::new();

    if !INSTALL.is_completed() && !std::thread::panicking() {
        let _no_fork = NoFork::new();
        INSTALL.call_once(|| {
            EARLIER.get_or_init(panic::take_hook);
            panic::set_hook(Box::new(|info| {
                if let (false, Some(earlier)) = (INSIDE.get(), EARLIER.get()) {
                    earlier(info);
                }
            }));
        });
    }
}
