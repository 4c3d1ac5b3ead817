//! Running a script on one handle, from its start or from exported state.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sidelog_testkit::{Context, Reply};
use tempfile::TempDir;

use crate::cbor;

/// Stands for the script's own directory in calls, answers and recorded state.
pub const DIR: &str = "/DIR";

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub name: String,
    /// The context's options.
    pub options: String,
    pub steps: Vec<Step>,
    /// The calls that show the handle's state, with their input. They follow every step.
    pub probes: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    Open(String, String),
    Call(u64, String, ByteBuf),
    /// Adds to the file `log`.
    Write(ByteBuf),
    /// Changes the middle of that file in a way that only a log which starts over would notice.
    Scribble,
    /// Puts a file in the place of the directory `history`, so that syncing what was in it fails.
    Obstruct,
}

pub struct Player<'a> {
    script: &'a Script,
    cx: Context,
    dir: TempDir,
    /// With forward slashes, so that it can stand in JSON as it is.
    dir_name: String,
    delivered: Arc<Mutex<Vec<String>>>,
}

impl<'a> Player<'a> {
    pub fn new(script: &'a Script) -> Self {
        let delivered = Arc::new(Mutex::new(Vec::new()));
        let sink = delivered.clone();
        let cx = Context::new(&script.options, move |id, event| sink.lock().unwrap().push(format!("{id}: {event}")));
        let dir = TempDir::new().unwrap();
        Self { script, cx, dir_name: dir.path().to_str().unwrap().replace('\\', "/"), dir, delivered }
    }

    /// Imports the `state` that was exported after the step `cut`, beside files as they were then.
    pub fn resume(script: &'a Script, cut: usize, state: &[u8]) -> Result<Self, String> {
        let player = Self::new(script);
        script.steps[..=cut].iter().for_each(|step| player.change_files(step));
        let inode = File::open(player.log()).map_or(0, |file| inode_of(&file));
        let reply = player.cx.import(&relocated(state, DIR, player.dir(), inode));
        if reply.status == 0 { Ok(player) } else { Err(player.answer(&reply)) }
    }

    /// The state, with nothing in it of this machine.
    pub fn export(&self) -> Vec<u8> {
        relocated(self.cx.export().bytes(), self.dir(), DIR, 1)
    }

    /// Moves the state into a new context.
    pub fn swap(&mut self) {
        let Self { cx, delivered, .. } = Self::new(self.script);
        (self.cx, self.delivered) = (self.cx.swapped_into(cx), delivered);
    }

    /// Takes a step, and returns all that the host sees of it.
    pub fn take(&self, step: &Step) -> String {
        self.change_files(step);
        let answer = match step {
            Step::Open(name, input) => self.answer(&self.cx.try_open(name, input.replace(DIR, self.dir())).1),
            Step::Call(id, name, input) => self.answer(&self.cx.handle(*id).call_bytes(name, input)),
            _ => String::new(),
        };
        let delivered = std::mem::take(&mut *self.delivered.lock().unwrap());
        format!("{answer} {delivered:?}\n{}", self.probe())
    }

    pub fn probe(&self) -> String {
        let answers = self.script.probes.iter().map(|(name, input)| self.answer(&self.cx.handle(1).call(name, input)));
        answers.collect::<Vec<_>>().join("\n")
    }

    /// What the host sees now, and of each step after `cut`.
    pub fn finish(self, cut: usize) -> impl Iterator<Item = String> {
        let rest = &self.script.steps[cut + 1..];
        std::iter::once(self.probe()).chain(rest.iter().map(move |step| self.take(step)))
    }

    /// An error's wording is left out, unless it is about a line and so may come from the state. A panic is no answer.
    fn answer(&self, reply: &Reply) -> String {
        if reply.status == 0 {
            return reply.text().replace(self.dir(), DIR);
        }
        let failure = reply.failure(reply.status);
        assert_ne!(failure.code, sidelog_abi::INTERNAL, "{}", failure.message);
        format!("error {} {:?}", failure.code, failure.line.map(|line| (line, failure.message)))
    }

    fn change_files(&self, step: &Step) {
        let file = || File::options().create(true).append(true).open(self.log()).unwrap();
        match step {
            Step::Write(bytes) => file().write_all(bytes).unwrap(),
            Step::Scribble => {
                let mut bytes = fs::read(self.log()).unwrap();
                let at = memchr::memmem::find(&bytes, b"#middle").unwrap();
                bytes[at + 1] = b'f';
                fs::write(self.log(), bytes).unwrap();
            }
            Step::Obstruct => {
                let history = self.dir.path().join("history");
                let _ = fs::remove_dir_all(&history);
                return fs::write(history, "").unwrap();
            }
            Step::Open(..) | Step::Call(..) => return,
        }
        file().set_modified(UNIX_EPOCH + Duration::new(1_800_000_000, 5000)).unwrap();
    }

    fn dir(&self) -> &str {
        &self.dir_name
    }

    fn log(&self) -> PathBuf {
        self.dir.path().join("log")
    }
}

fn inode_of(file: &File) -> u64 {
    cfg_select! {
        windows => winapi_util::file::information(file).unwrap().file_index(),
        _ => std::os::unix::fs::MetadataExt::ino(&file.metadata().unwrap()),
    }
}

/// `state` with its paths moved from one directory to another, where the log's file has `inode`.
fn relocated(state: &[u8], from: &str, to: &str, inode: u64) -> Vec<u8> {
    let edits = cbor::fields(state).into_iter().filter_map(|field| {
        let value = &state[field.value.clone()];
        if field.path.ends_with(".inode") && value != [0] {
            return Some((field.value, cbor::encode(inode)));
        }
        let path: Vec<u8> = field.path.ends_with(".Unix").then(|| minicbor_serde::from_slice(value).unwrap())?;
        Some((field.value, cbor::encode([to.as_bytes(), path.strip_prefix(from.as_bytes())?].concat())))
    });
    cbor::spliced(state, edits.collect())
}
