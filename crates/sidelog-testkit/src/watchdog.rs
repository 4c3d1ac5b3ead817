//! Turns a test that hangs into one that fails. Every way to the library, the command or the test data passes here.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{env, process, thread};

/// Long enough for the first test to build the library on a slow machine.
const DEFAULT_SECONDS: u64 = 900;

/// Ends the process if the calling test is still running after `SIDELOG_TEST_SECONDS`.
pub fn watch() {
    thread_local!(static RUNNING: Option<Sender<()>> = start());
    // A destructor may call the library while its thread exits.
    let _ = RUNNING.try_with(|_| ());
}

/// The test has ended when the result drops.
fn start() -> Option<Sender<()>> {
    // The harness names a thread after its test. A benchmark runs on the main one.
    let test = thread::current().name().filter(|name| *name != "main")?.to_owned();
    let seconds = env::var("SIDELOG_TEST_SECONDS").map_or(DEFAULT_SECONDS, |seconds| seconds.parse().unwrap());
    let (running, ended) = mpsc::channel();
    thread::spawn(move || {
        if ended.recv_timeout(Duration::from_secs(seconds)) == Err(RecvTimeoutError::Timeout) {
            // Straight to the stream, because the harness would keep it until the test ends.
            let _ = writeln!(io::stderr(), "{test} hangs: it has run for {seconds} s (see SIDELOG_TEST_SECONDS)");
            process::exit(101);
        }
    });
    Some(running)
}
