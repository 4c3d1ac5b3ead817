//! A store in a directory of its own, and short ways to call it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sidelog_abi::IO;
use sidelog_testkit::{Context, Reply};
use tempfile::TempDir;

pub struct Store {
    pub cx: Context,
    pub handle: u64,
    pub dir: PathBuf,
    _scratch: Option<TempDir>,
}

impl Store {
    /// A store whose directory does not exist yet.
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let store = Self::at(&scratch.path().join("history"));
        Self { _scratch: Some(scratch), ..store }
    }

    pub fn at(dir: &Path) -> Self {
        Self::open(Context::default(), dir, false)
    }

    pub fn open(cx: Context, dir: &Path, sync: bool) -> Self {
        let handle = cx.open("history_open", json!({"dir": dir, "sync": sync})).id;
        Self { cx, handle, dir: dir.into(), _scratch: None }
    }

    /// A store whose session `s` has these bytes.
    pub fn holding(bytes: impl AsRef<[u8]>) -> Self {
        let store = Self::new();
        store.write("s.jsonl", bytes);
        store
    }

    pub fn call(&self, name: &str, input: impl ToString) -> Reply {
        self.cx.handle(self.handle).call(&format!("history_{name}"), input)
    }

    /// Calls a method that takes only the session's id.
    pub fn on(&self, name: &str, id: &str) -> Reply {
        self.call(name, json!({"sessionId": id}))
    }

    pub fn try_append(&self, id: &str, record: &str, opts: Value) -> Reply {
        self.call("append", json!({"sessionId": id, "record": record, "opts": opts}))
    }

    #[track_caller]
    pub fn append(&self, id: &str, record: &str, opts: Value) {
        assert_eq!(self.try_append(id, record, opts).text(), "null");
    }

    pub fn try_say(&self, id: &str, text: &str) -> Reply {
        self.try_append(id, "user", json!({"text": text, "ts": "t"}))
    }

    #[track_caller]
    pub fn say(&self, id: &str, text: &str) {
        assert_eq!(self.try_say(id, text).text(), "null");
    }

    pub fn rewind(&self, id: &str, turn: usize) -> Reply {
        self.call("truncate_from_turn", json!({"sessionId": id, "turnIndex": turn}))
    }

    /// The text of each of the session's events.
    #[track_caller]
    pub fn texts(&self, id: &str) -> Vec<String> {
        let history = self.on("get", id).json();
        let events = history["events"].as_array().into_iter().flatten();
        events.map(|event| event["text"].as_str().unwrap().to_owned()).collect()
    }

    /// Sorted.
    pub fn listed_ids(&self) -> Vec<String> {
        let listed = self.call("list", "").json();
        let ids = listed.as_array().unwrap().iter().map(|entry| entry["sessionId"].as_str().unwrap().to_owned());
        let mut ids: Vec<_> = ids.collect();
        ids.sort();
        ids
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(&self.dir).unwrap();
        fs::write(self.dir.join(name), bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap()
    }

    /// The names in the directory, sorted, without the one in which Windows keeps its locks.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.dir).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| !(cfg!(windows) && name == "sidelog.lock"));
        names.sort();
        names
    }
}

#[track_caller]
pub fn assert_io(reply: Reply, path: &Path) {
    let failure = reply.failure(IO);
    assert!(Path::new(&failure.path.unwrap()).starts_with(path), "{}", failure.message);
    assert!(failure.message.contains(path.to_str().unwrap()), "{}", failure.message);
}

/// The line that [`Store::say`] stores.
pub fn user(text: &str) -> String {
    format!("{{\"type\":\"user\",\"text\":{},\"ts\":\"t\"}}\n", json!(text))
}

pub const MARKER: &str = "{\"type\":\"edit-marker\",\"originalText\":\"old\",\"originalTs\":\"t\"}\n";
pub const REPLY: &str = "{\"type\":\"assistant\",\"text\":\"reply\",\"ts\":\"t\"}\n";
