//! Shell quoting, signals and temporary files on Linux, macOS and other Unix systems.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::Duration;
use std::{io, thread};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::{NamedTempFile, TempPath};

use crate::terminal;

/// Terminals here always understand escape codes.
pub fn enable_escape_codes() {}

/// A variable's name as the plugin looks for it.
pub fn variable_name(name: String) -> String {
    name
}

/// A line for the user's shell that runs `words`, in `folder` if there is one.
pub fn shell_command(folder: Option<&str>, words: &[String]) -> Result<String> {
    let command = words.iter().map(|word| quoted(word)).collect::<Result<Vec<_>>>()?.join(" ");
    Ok(match folder {
        // `quoted` writes this folder as `$(printf …)`, which drops a trailing newline. The added slash protects it.
        Some(folder) if folder.ends_with('\n') => format!("cd {} && {command}", quoted(&format!("{folder}/"))?),
        Some(folder) => format!("cd {} && {command}", quoted(folder)?),
        None => command,
    })
}

/// Quotes `word` for the shell. A control character cannot be printed or copied back, so `printf` produces it.
fn quoted(word: &str) -> Result<String> {
    let is_unprintable = |c: char| c.is_control() || terminal::is_dangerous(c);
    if !word.contains(is_unprintable) {
        return Ok(shlex::try_quote(word)?.into());
    }
    let in_octal = |c: char| c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>();
    let escape = |c: char| if is_unprintable(c) || "'\\%".contains(c) { in_octal(c) } else { c.into() };
    Ok(format!(r#""$(printf '{}')""#, word.chars().map(escape).collect::<String>()))
}

/// Waits for `time`, or fails as a write would as soon as nobody is reading standard output.
pub fn pause_unless_closed(time: Duration) -> io::Result<()> {
    let stdout = io::stdout();
    // With no event asked for, only an error or a hang-up ends the wait.
    let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
    match poll(&mut watched, time.try_into().ok().as_ref()) {
        // macOS cannot poll a terminal.
        Ok(1..) if watched[0].revents() == PollFlags::NVAL => thread::sleep(time),
        Ok(1..) => return Err(io::ErrorKind::BrokenPipe.into()),
        _ => {}
    }
    Ok(())
}

/// Has Ctrl-C, a hang-up or `kill` call `cancel_on_signal`, and then end the process as it would have, so that a calling
/// script stops too.
pub fn on_interrupt(cancel_on_signal: fn()) -> io::Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGQUIT].into_iter().chain((!ignores_hangups()).then_some(SIGHUP)))?;
    thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            cancel_on_signal();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// Whether SIGHUP is ignored, as under `nohup`. A handler for it would undo that.
fn ignores_hangups() -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A temporary file to append to, and a path to read it by. On Linux not even an interrupt leaves it behind.
pub fn scratch_file() -> io::Result<NamedTempFile> {
    let named = tempfile::Builder::new().append(true).tempfile()?;
    // Elsewhere a reader of `/dev/fd` would share its position with the writer.
    if !cfg!(target_os = "linux") {
        return Ok(named);
    }
    let file: File = named.into_file();
    let mut path = TempPath::try_from_path(format!("/dev/fd/{}", file.as_raw_fd()))?;
    path.disable_cleanup(true);
    Ok(NamedTempFile::from_parts(file, path))
}
