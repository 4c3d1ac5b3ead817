//! Running the calls of a script.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

use serde_json::Value;
use serde_json::value::RawValue;
use sidelog_abi as abi;

use crate::host::{self, Host, Slot};
use crate::requests;

/// The only folder in which the library is ever given a path.
pub static SCRATCH: LazyLock<PathBuf> =
    LazyLock::new(|| env::temp_dir().join(format!("sidelog-fuzz-{}", process::id())));

/// The one file that scripts write to. It is both a log's file and the history of the session `s_1`.
pub static FILE: LazyLock<PathBuf> = LazyLock::new(|| SCRATCH.join("s_1.jsonl"));

pub struct Session {
    pub host: Host,
    /// The handle that methods are called on: the last one opened.
    pub handle: u64,
}

impl Session {
    /// Runs a script of calls alone, and ends with a swap.
    pub fn run(script: &[u8]) {
        let mut session = Self { host: Host::new(), handle: 0 };
        lines(script).for_each(|line| _ = session.call(line));
        session.host.swap();
    }

    /// Makes the call on `line`, and says whether it held one.
    pub fn call(&mut self, line: &[u8]) -> bool {
        let (name, input) = line.split_at(line.iter().position(|&byte| byte == b' ').unwrap_or(line.len()));
        let (name, input) = (str::from_utf8(name).unwrap_or_default(), input.trim_ascii_start());
        // A line cannot hold an LF, so a tab stands for one.
        let input = &*input.iter().map(|&byte| if byte == b'\t' { b'\n' } else { byte }).collect::<Vec<_>>();
        match host::slot(name) {
            Some(Slot::Pure(_)) if matches!(name, "list_sessions" | "thread_list" | "thread_delete") => {
                pure(name, confined(input).as_bytes());
            }
            Some(Slot::Method(_)) if matches!(name, "log_save_child" | "thread_ask" | "thread_record") => {
                self.method(name, confined(input).as_bytes());
            }
            Some(Slot::Pure(_)) => pure(name, input),
            Some(Slot::Open(_)) => self.handle = self.host.open(name, &confined(input)).unwrap_or(self.handle),
            // These take a subscription, so their input is its id.
            Some(Slot::Method(_)) if matches!(name, "bus_start" | "bus_take" | "close") => {
                _ = self.host.call(serde_json::from_slice(input).unwrap_or(0), name, "");
            }
            Some(Slot::Method(_)) => self.method(name, input),
            None if name == "swap" => self.host.swap(),
            None => return false,
        }
        true
    }

    fn method(&self, name: &str, input: &[u8]) {
        let before = self.host.export();
        match self.host.call(self.handle, name, input) {
            Ok(backlog) if matches!(name, "bus_resume" | "bus_attach") => pure("sse_frames", backlog.as_bytes()),
            Ok(sent) if name == "log_sse" => assert_frames(&sent),
            // These first read what the thread's file has gained, and a question first ends the one in flight.
            Err(_) if name.starts_with("thread_") => {}
            Err(error) if name != "log_append" && host::status(&error) != abi::IO => {
                assert!(self.host.export() == before, "{name} failed, yet changed the state: {error}");
            }
            _ => {}
        }
    }
}

fn pure(name: &str, input: &[u8]) {
    let Ok(result) = host::pure(name, input) else { return };
    match name {
        "side_request" | "repair_request" => {
            _ = str::from_utf8(input).inspect(|input| requests::assert_valid_for(input, &result));
        }
        "sse_frames" => assert_data_is_json(&result),
        _ => {}
    }
}

/// Checks a result of `log_sse`.
pub fn assert_frames(sent: &str) {
    assert_data_is_json(&serde_json::from_str::<String>(member(sent, "frames").unwrap()).unwrap());
}

fn assert_data_is_json(frames: &str) {
    let data = frames.split(['\n', '\r']).filter_map(|line| line.strip_prefix("data: "));
    data.filter(|data| *data != "[DONE]").for_each(|data| host::assert_json("a frame", data));
}

/// The options of a call, with our own paths in place of any that they name.
pub fn confined(input: &[u8]) -> String {
    let mut options: BTreeMap<String, Value> = serde_json::from_slice(input).unwrap_or_default();
    options.insert("dir".into(), SCRATCH.to_str().into());
    options.insert("env".into(), serde_json::json!({"HOME": *SCRATCH}));
    options.entry("path".into()).and_modify(|path| *path = FILE.to_str().into());
    // A thread's id is random, so no script can know it.
    options.entry("id".into()).and_modify(|id| {
        if let Some(file) = thread_file().filter(|_| id == "saved") {
            *id = file.file_stem().unwrap().to_str().into();
        }
    });
    serde_json::to_string(&options).unwrap()
}

fn files() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(&*SCRATCH).into_iter().flatten().map(|file| file.unwrap().path()).filter(|path| path.is_file())
}

/// The file of a thread that a script has saved.
pub fn thread_file() -> Option<PathBuf> {
    files().find(|path| *path != *FILE)
}

/// Whether a line in `state` or in one of our files may have a `path` other than [`FILE`], even under an escaped key.
pub fn names_another_path(state: &[u8]) -> bool {
    let ours = format!(r#""path":{}"#, Value::from(FILE.to_str()));
    files().map(|path| fs::read(path).unwrap()).chain([state.into()]).any(|bytes| {
        let rest = String::from_utf8_lossy(&bytes).replace(&ours, "").replace(r#""path":null"#, "");
        [r#""path""#, r"\u006", r"\u007"].iter().any(|key| rest.contains(key))
    })
}

pub fn empty_scratch() {
    if SCRATCH.exists() {
        fs::remove_dir_all(&*SCRATCH).unwrap();
    }
    fs::create_dir(&*SCRATCH).unwrap();
}

pub fn append(path: &Path, bytes: &[u8]) {
    fs::File::options().create(true).append(true).open(path).unwrap().write_all(bytes).unwrap();
}

pub fn lines(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    script.split(|&byte| byte == b'\n')
}

/// A member of an object, as it is written.
pub fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(object).ok()?.remove(key).map(RawValue::get)
}

/// The items of an array, as they are written.
pub fn items(array: &str) -> Vec<&str> {
    serde_json::from_str::<Vec<&RawValue>>(array).unwrap_or_default().into_iter().map(RawValue::get).collect()
}
