//! An agent's program as a child that speaks in lines of JSON, and that leaves nothing when it ends.
//!
//! The child gets a private folder for its temporary files, which goes when the child does. Both are kept in a static,
//! so that the thread which handles Ctrl-C can end them too.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tempfile::TempDir;

use crate::system;

/// How long a child has to remove its own lock files, once it has been asked to end.
const GRACE: Duration = Duration::from_secs(3);

static RUNNING: Mutex<Running> = Mutex::new(Running { child: None, input: None, session: None, folder: None });

/// All that must be cleaned up after a run: the child, its standard input, the session's file and the private folder.
struct Running {
    child: Option<(Child, Ending)>,
    input: Option<Sender<String>>,
    session: Option<File>,
    folder: Option<TempDir>,
}

/// What makes a program tidy up and exit at once, even in the middle of an answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    EndOfInput,
    Signal,
}

fn running() -> MutexGuard<'static, Running> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Running {
    fn end(&mut self) {
        self.input = None;
        if let Some((mut child, ending)) = self.child.take() {
            if ending == Ending::Signal {
                system::ask_to_end(&child);
            }
            let deadline = Instant::now() + GRACE;
            while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(10));
            }
            system::kill_group(&mut child);
            let _ = child.wait();
        }
        (self.session, self.folder) = (None, None);
    }
}

/// Ends the child, if there is one, for a process that is about to die of a signal.
pub fn abandon() {
    let mut running = running();
    running.end();
    // The main thread now waits here. It would otherwise report the child's end as a failure, or start another.
    mem::forget(running);
}

/// The private folder. Dropping it ends the child that was started in it. There is one at a time.
pub struct Scratch {
    folder: PathBuf,
    timeout: Duration,
}

impl Scratch {
    /// `timeout` is how long a child may be silent.
    pub fn new(timeout: Duration) -> Result<Self> {
        let mut running = running();
        let folder = system::private_folder().context("cannot make a temporary folder")?;
        Ok(Self { folder: std::path::absolute(running.folder.insert(folder).path())?, timeout })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A path at which the child finds `session`. Claude Code takes only one that ends in `.jsonl`.
    pub fn hold(&self, session: &str) -> Result<PathBuf> {
        let path = self.folder.join("session.jsonl");
        let mut running = running();
        let file = system::lend_file(&path).and_then(|mut file| file.write_all(session.as_bytes()).map(|()| file));
        running.session = Some(file.context("cannot write a temporary file")?);
        Ok(path)
    }

    /// Spawns `command` with its temporary files in this folder. `name` is the agent's, for error messages.
    pub fn start(self, name: &'static str, mut command: Command, ending: Ending) -> Result<Process> {
        command.envs(["TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"].map(|variable| (variable, &self.folder)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        system::in_own_group(&mut command);
        let mut running = running();
        let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let (child, _) = running.child.insert((child, ending));
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), mut stderr) = pipes.expect("all three are piped");

        // Each pipe has a thread, so that a child which neither reads nor writes cannot outlast the timeout.
        let (input, to_write) = mpsc::channel::<String>();
        thread::spawn(move || to_write.iter().try_for_each(|text| stdin.write_all(text.as_bytes())));
        let (read, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(stdout).split(b'\n').map_while(Result::ok).try_for_each(|it| read.send(it))
        });
        let (stderr_sender, complaints) = mpsc::channel();
        thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = stderr.read_to_end(&mut bytes);
            stderr_sender.send(bytes)
        });
        running.input = Some(input);
        drop(running);
        Ok(Process { name, scratch: self, lines, complaints })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        running().end();
    }
}

/// A running agent, whose output is read line by line. Dropping it ends the child.
pub struct Process {
    name: &'static str,
    scratch: Scratch,
    lines: Receiver<Vec<u8>>,
    /// All of standard error, once that has ended.
    complaints: Receiver<Vec<u8>>,
}

impl Process {
    /// Queues `text` for the child's standard input. A failed write is ignored: reading the output shows that the child
    /// has exited.
    pub fn send(&self, text: String) {
        if let Some(input) = &running().input {
            let _ = input.send(text);
        }
    }

    pub fn end_input(&self) {
        running().input = None;
    }

    /// `None` at the end of the output.
    pub fn next_line(&self) -> Result<Option<String>> {
        let timeout = self.scratch.timeout;
        match self.lines.recv_timeout(timeout) {
            Ok(line) => Ok(Some(String::from_utf8_lossy(&line).into())),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => {
                bail!("{} was silent for {} s; --timeout allows it longer", self.name, timeout.as_secs())
            }
        }
    }

    /// The next line that is JSON: a version manager's shim may print others. `None` at the end of the output.
    pub fn next_event(&self) -> Result<Option<Value>> {
        while let Some(line) = self.next_line()? {
            if let Ok(event) = serde_json::from_str(&line).or_else(|_| serde_json::from_str(&well_formed(&line))) {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The error for a child whose output ended too soon, with the last lines of its standard error.
    pub fn failure(&self) -> anyhow::Error {
        let bytes = self.complaints.recv_timeout(GRACE).unwrap_or_default();
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string();
        let lines: Vec<_> = text.trim().lines().collect();
        let last = lines[lines.len().saturating_sub(10)..].join("\n");
        let is_old = ["unknown option", "unexpected argument"].iter().any(|it| last.to_lowercase().contains(it));
        let what = if is_old { "lacks a flag that --via agent needs; update it" } else { "ended without an answer" };
        anyhow::anyhow!("{} {what}{}{last}", self.name, if last.is_empty() { "" } else { ": " })
    }
}

/// The records of a session that is about to be handed to a child, the last first.
pub fn lines_from_last(session: &str) -> impl Iterator<Item = Value> {
    session.lines().rev().filter_map(|line| serde_json::from_str(line).ok())
}

/// JavaScript writes half of a surrogate pair as an escape, for which serde_json would refuse the whole line.
fn well_formed(line: &str) -> String {
    let mut pieces = line.split("\\ud");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |line, piece| match piece.split_at_checked(3) {
        Some((digits, rest)) if digits >= "800" => line + "\\ufffd" + rest,
        _ => line + "\\ud" + piece,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_a_surrogate_pair_costs_only_its_own_character() {
        assert_eq!(super::well_formed(r#""a\ud83d b\ud55c""#), r#""a\ufffd b\ud55c""#);
    }
}
