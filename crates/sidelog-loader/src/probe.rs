//! Trying a library out in another process, where a crash or a hang costs nothing.
//!
//! That process is the host's own program, started afresh, so a host needs no helper binary and no set-up. A fork would
//! not do: it inherits the locks that other threads hold in `malloc` and in the dynamic linker. An initialiser finds
//! [`VARIABLE`] set, runs the trial and exits, so the host's `main` never starts.
//!
//! The trial reports in files beside the library, and not by its exit status: a library can call `exit(0)`, and a host
//! can ignore `SIGCHLD`.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use crate::{Error, Reason, Result, system};

/// Holds the path of the library to try.
const VARIABLE: &str = "SIDELOG_PROBE";
const STARTED: &str = "started";
const SURVIVED: &str = "survived";

/// Whether a process lives through the trial of `library`, which is alone in its folder. `initialiser` is a function
/// that runs before `main` and calls [`serve`].
pub fn survives(library: &Path, initialiser: extern "C" fn(), timeout: Duration) -> Result<()> {
    let mut child = start(library, initialiser).map_err(no_trial)?;
    let Some(end) = wait(&mut child, timeout) else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(Reason::Hung.because(format_args!("it had not loaded after {timeout:?}")));
    };
    if library.with_file_name(SURVIVED).exists() {
        Ok(())
    } else if library.with_file_name(STARTED).exists() {
        Err(Reason::Crashed.because(format_args!("it ended the process that tried it out ({end})")))
    } else {
        Err(no_trial(format_args!("this program ended at once ({end}), as it does if it is setuid")))
    }
}

/// In a process that [`survives`] started, runs `trial` and exits. In any other it does nothing.
pub fn serve(trial: impl FnOnce(&Path)) {
    let Some(library) = env::var_os(VARIABLE) else { return };
    let library = Path::new(&library);
    if !system::is_privileged() && File::create_new(library.with_file_name(STARTED)).is_ok() {
        system::crash_quietly();
        trial(library);
        let _ = File::create_new(library.with_file_name(SURVIVED));
    }
    system::exit_at_once()
}

fn start(library: &Path, initialiser: extern "C" fn()) -> io::Result<Child> {
    let mut command = system::this_program_with(initialiser as *const _)?;
    // The argument names the process in a listing. And if the program's file has been replaced by one that lacks the
    // initialiser, that one most likely stops at an option that it does not know.
    command.arg("--sidelog-probe").env(VARIABLE, library).stdin(Stdio::null()).stdout(Stdio::null()).spawn()
}

/// How the process ended, or `None` if it is still running after `timeout`.
fn wait(child: &mut Child, timeout: Duration) -> Option<String> {
    let start = Instant::now();
    loop {
        match child.try_wait() {
            Ok(Some(status)) => return Some(status.to_string()),
            Err(_) => return Some("the host took its exit status".into()),
            Ok(None) if start.elapsed() > timeout => return None,
            Ok(None) => thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn no_trial(cause: impl Display) -> Error {
    let remedy = "a `probe_timeout` of zero loads it untried";
    Reason::Io.because(format_args!("no process could be started to try it out: {cause}; {remedy}"))
}
