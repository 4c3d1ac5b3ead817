//! Paging, as git does it: `SIDELOG_PAGER`, else `PAGER`, else `less`, and only for a terminal.
//!
//! The pager starts with the first byte, so that progress, warnings and an error in opening the log are not drawn over
//! it. This process outlives it, even after Ctrl-C, which `less` takes as a key: otherwise the shell and the pager would
//! both read the keyboard.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};

use crate::system;

/// The statuses of a shell that could not run its command. The last is that of Windows' `cmd`.
const NOT_RUN: [i32; 3] = [126, 127, 9009];

static RUNNING: Mutex<Option<Child>> = Mutex::new(None);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Standard output, or a pager in front of it.
pub struct Pager<'a> {
    out: &'a mut dyn Write,
    /// What to start with the first byte.
    command: Option<Command>,
    /// The user's own command line, if they have set one.
    chosen: Option<OsString>,
    input: Option<BufWriter<ChildStdin>>,
}

/// Has `print` write to a pager if one is `wanted` and standard output is a terminal, and else to `out`.
pub fn page(wanted: bool, out: &mut dyn Write, print: impl FnOnce(&mut Pager<'_>) -> Result<()>) -> Result<()> {
    let chosen = env::var_os("SIDELOG_PAGER").or_else(|| env::var_os("PAGER"));
    let command = match &chosen {
        _ if !wanted || !io::stdout().is_terminal() => None,
        Some(line) if line.is_empty() || line == "cat" => None,
        Some(line) => Some(in_shell(line)),
        None => less(),
    };
    let mut pager = Pager { out, command, chosen, input: None };
    let printed = print(&mut pager).and_then(|()| Ok(pager.flush()?));
    drop(pager.input);
    let status = wait();
    // The thread that took the signal now ends the process with it, so that a calling script stops too.
    while INTERRUPTED.load(Ordering::SeqCst) {
        std::thread::park();
    }
    if let Some(line) = pager.chosen.filter(|_| status.is_some_and(|status| NOT_RUN.contains(&status))) {
        bail!("cannot run the pager `{}`; set SIDELOG_PAGER to another, or pass --no-pager", line.display());
    }
    printed
}

fn less() -> Option<Command> {
    let mut command = Command::new(system::installed("less").filter(|_| env::var_os("TERM") != Some("dumb".into()))?);
    // The user's own `LESS` may lack `-R`, and colour codes would then show as text.
    command.arg("-R");
    Some(command)
}

#[cfg(unix)]
fn in_shell(line: &OsString) -> Command {
    // Without the trap, Ctrl-C would end the shell of `bat | less` and leave its pager running.
    let mut script = OsString::from("trap : INT QUIT; ");
    script.push(line);
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(script);
    command
}

#[cfg(windows)]
fn in_shell(line: &OsString) -> Command {
    use std::os::windows::process::CommandExt;

    let mut command = Command::new(env::var_os("ComSpec").unwrap_or_else(|| "cmd.exe".into()));
    // `cmd` would otherwise look for the pager in the project's folder first.
    command
        .env("NoDefaultCurrentDirectoryInExePath", "1")
        .args(["/D", "/S", "/C"])
        .raw_arg("\"")
        .raw_arg(line)
        .raw_arg("\"");
    command
}

/// Waits for the pager, if one was started, and returns its exit status.
fn wait() -> Option<i32> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner).as_mut()?.wait().ok()?.code()
}

impl Pager<'_> {
    fn start(&mut self, mut command: Command) -> io::Result<()> {
        if env::var_os("LESS").is_none() {
            // Quit if it all fits on one screen, pass colours through, and leave the text on the screen.
            command.env("LESS", "FRX");
        }
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        system::on_interrupt(|| {
            INTERRUPTED.store(true, Ordering::SeqCst);
            wait();
        })?;
        // With a pager that cannot be started, the text is just printed.
        *running = command.stdin(Stdio::piped()).spawn().ok();
        self.input = running.as_mut().and_then(|child| child.stdin.take()).map(BufWriter::new);
        Ok(())
    }
}

impl Write for Pager<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(command) = self.command.take() {
            self.start(command)?;
        }
        match &mut self.input {
            Some(input) => input.write(bytes),
            None => self.out.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.input.as_mut().map_or_else(|| self.out.flush(), Write::flush)
    }
}
