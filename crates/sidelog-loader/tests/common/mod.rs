//! Builds of the plugin to swap to: real shared libraries, sound and broken.

#![allow(dead_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;
use sidelog_loader::{Delivery, Log, Plugin, Result, Swap};
pub use sidelog_testkit::file_of;
use sidelog_testkit::{SAMPLE, cargo, compiler, library_path, output_of, root};
use tempfile::TempPath;

pub fn load() -> Plugin {
    // SAFETY: the library is our own.
    unsafe { Plugin::load(library_path()) }.unwrap()
}

pub fn swap(plugin: &Plugin, path: impl AsRef<Path>) -> Result<Swap> {
    // SAFETY: the tests make every file that they pass.
    unsafe { plugin.swap(path) }
}

pub fn sample_log(plugin: &Plugin) -> Log {
    plugin.open_log(serde_json::json!({"path": root().join(SAMPLE)})).unwrap()
}

pub fn event_in(delivery: Delivery) -> Value {
    let Delivery::Event(event) = delivery else { panic!("{delivery:?}") };
    serde_json::from_str(event).unwrap()
}

/// The real library, but with "PARENT" for "Parent" at the head of its snapshots.
pub fn shouting_build() -> Vec<u8> {
    let (mut bytes, heading) = (fs::read(library_path()).unwrap(), b"Parent session in-progress");
    let at = bytes.windows(heading.len()).position(|window| window == heading).unwrap();
    bytes[at..at + 6].make_ascii_uppercase();
    bytes
}

pub fn is_shouting(log: &Log) -> bool {
    log.fork(()).unwrap().parse::<Value>().unwrap()["snapshot"].as_str().unwrap().starts_with("PARENT")
}

/// A library whose table, `api`, has been through the C statement `change`.
pub fn shim(change: &str) -> TempPath {
    static LAYOUTS: LazyLock<PathBuf> = LazyLock::new(|| {
        let built = output_of(cargo().args(["build", "--example", "layouts", "--message-format", "json"]));
        let mut messages = built.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let artifact = messages.rfind(|message| message["target"]["name"] == "layouts").unwrap();
        artifact["filenames"][0].as_str().unwrap().into()
    });
    let path = file_of("");
    let defines =
        [format!("-DREAL={:?}", library_path()), format!("-DLAYOUTS={:?}", *LAYOUTS), format!("-DCHANGE={change}")];
    let source = ["-Iinclude", "crates/sidelog-loader/tests/common/shim.c", "-shared", "-fPIC", "-ldl", "-o"];
    output_of(compiler("c99").args(defines).args(source).arg(&path));
    path
}

/// How many files from under `folder` this process has mapped.
pub fn mapped_copies(folder: &Path) -> usize {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let files = maps.lines().filter_map(|line| Some(line.split_once(folder.to_str().unwrap())?.1));
    files.collect::<std::collections::BTreeSet<_>>().len()
}
