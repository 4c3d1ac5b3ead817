//! A progress line on standard error during a long call. The call blocks, so another thread draws the line.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(300);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Runs `work`. If that takes a while and standard error is a terminal, a line there says what is going on.
pub fn during<T>(activity: &str, work: impl FnOnce() -> T) -> T {
    with_share(activity, |_| work())
}

/// Like `during`, with a percentage. `work` is given a function to call with how much is done and the total.
pub fn with_share<T>(activity: &str, work: impl FnOnce(&dyn Fn(u64, u64)) -> T) -> T {
    if !io::stderr().is_terminal() {
        return work(&|_, _| ());
    }
    let percent = &AtomicU64::new(0);
    thread::scope(|scope| {
        let ((_working, done), start) = (mpsc::channel::<()>(), Instant::now());
        scope.spawn(move || {
            let mut shown = false;
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let so_far = match percent.load(Relaxed) {
                    0 => format!("{:.1} s", start.elapsed().as_secs_f64()),
                    percent => format!("{percent}%"),
                };
                shown = write!(io::stderr(), "{CLEAR_LINE}{activity}… {so_far}").is_ok();
            }
            if shown {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        });
        work(&|done, all| percent.store(done * 100 / all.max(1), Relaxed))
    })
}
