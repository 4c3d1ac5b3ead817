//! Trying a library out in a child process, where a crash or a hang costs nothing.
//!
//! The child is a fork that runs no other program, so a host needs no helper binary and no set-up.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Reason, Result};

/// Held while loading, unloading or forking, so that no child starts with the dynamic linker in mid-change.
pub static LINKER: Mutex<()> = Mutex::new(());

/// Whether a copy of this process lives through `trial`.
///
/// # Safety
/// `trial` takes no lock but those of `malloc` and the dynamic linker, which the C library resets in a child.
pub unsafe fn survives(timeout: Duration, trial: impl FnOnce()) -> Result<()> {
    let failed = |error| Reason::Io.because(format_args!("no process could be started to try it out: {error}"));
    let linker = LINKER.lock();
    let (mut verdict, report) = UnixStream::pair().map_err(failed)?;
    verdict.set_read_timeout(Some(timeout)).map_err(failed)?;
    // SAFETY: the child runs only `trial`, and never returns into the host's code.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(failed(io::Error::last_os_error())),
        0 => run_child(report, trial),
        child => child,
    };
    drop((report, linker));

    let heard = verdict.read_exact(&mut [0]);
    let hung = heard.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut));
    let end = reap(child, hung);
    match heard {
        Ok(()) => Ok(()),
        Err(_) if hung => Err(Reason::Hung.because(format_args!("it had not loaded after {timeout:?}"))),
        Err(_) => Err(Reason::Crashed.because(format_args!("it ended the process that tried it out ({end})"))),
    }
}

/// The verdict is a byte, not an exit status: a library can call `exit(0)`, and a host can ignore `SIGCHLD`.
fn run_child(mut report: UnixStream, trial: impl FnOnce()) -> ! {
    // SAFETY: these change only the child. A crash in it should reach neither the host's handlers nor the disk.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        for signal in [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV] {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
    let survived = panic::catch_unwind(AssertUnwindSafe(trial)).is_ok() && report.write_all(&[1]).is_ok();
    // SAFETY: `_exit` runs none of the host's destructors.
    unsafe { libc::_exit(i32::from(!survived)) }
}

fn reap(child: libc::pid_t, kill: bool) -> ExitStatus {
    let mut status = 0;
    // SAFETY: `child` is this process's own, and is killed only while its end of the socket is still open.
    unsafe {
        if kill {
            libc::kill(child, libc::SIGKILL);
        }
        while libc::waitpid(child, &mut status, 0) == -1 && io::Error::last_os_error().kind() == ErrorKind::Interrupted
        {
        }
    }
    ExitStatus::from_raw(status)
}
