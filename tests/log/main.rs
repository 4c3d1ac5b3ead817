//! The log handle on DeepSeek Harness logs, through the exported C functions.

mod child;
mod damage;
mod following;
mod reading;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sidelog_testkit::{Context, Reply, sample};
use tempfile::TempDir;

/// A line for the event `seq`.
fn line(seq: usize, kind: &str) -> String {
    format!("{}\n", json!({"type": kind, "seq": seq, "time": 0, "data": {}}))
}

fn compress(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut compressor = zstd::bulk::Compressor::new(3).unwrap();
    compressor.include_checksum(true).unwrap();
    compressor.compress(bytes.as_ref()).unwrap()
}

/// A log file in a folder of its own.
struct File {
    path: PathBuf,
    _folder: TempDir,
}

impl File {
    fn new(bytes: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("session.jsonl");
        fs::write(&path, bytes).unwrap();
        Self { path, _folder: folder }
    }

    fn options(&self) -> Value {
        json!({"path": self.path})
    }
}

/// The reply to opening a file that holds `bytes`.
fn try_open(bytes: impl AsRef<[u8]>) -> Reply {
    Context::default().try_open("log_open", File::new(bytes).options()).1
}

/// The reply of the method `name` of a log opened from `bytes`.
fn ask(bytes: impl AsRef<[u8]>, name: &str) -> Reply {
    Context::default().open("log_open", File::new(bytes).options()).call(name, "")
}
