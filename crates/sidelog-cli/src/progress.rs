//! A sign of life during a long call.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(300);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Runs `work`. If that takes a while and standard error is a terminal, a line there says what is going on.
pub fn during<T>(activity: &str, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let ((_working, done), start) = (mpsc::channel::<()>(), Instant::now());
        scope.spawn(move || {
            let mut shown = false;
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                shown = write!(io::stderr(), "{CLEAR_LINE}{activity}… {:.1} s", start.elapsed().as_secs_f64()).is_ok();
            }
            if shown {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        });
        work()
    })
}
