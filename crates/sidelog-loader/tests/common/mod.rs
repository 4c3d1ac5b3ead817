//! Builds of the plugin to swap to: real shared libraries, sound and broken.

#![allow(dead_code, unused_imports)]

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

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
    // A debug build has it more than once.
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, heading).collect();
    places.into_iter().for_each(|at| bytes[at..at + 6].make_ascii_uppercase());
    bytes
}

pub fn is_shouting(log: &Log) -> bool {
    log.fork(()).unwrap().parse::<Value>().unwrap()["snapshot"].as_str().unwrap().starts_with("PARENT")
}

/// A library whose table, `api`, has been through the C statement `change`.
pub fn shim(change: &str) -> TempPath {
    static LAYOUTS: LazyLock<PathBuf> = LazyLock::new(|| example_library("layouts"));
    let defines =
        [format!("-DREAL={:?}", library_path()), format!("-DLAYOUTS={:?}", *LAYOUTS), format!("-DCHANGE={change}")];
    c_library(compiler("c99").args(defines).args(["-Iinclude", "crates/sidelog-loader/tests/common/shim.c"]))
}

/// The shared library that cargo makes of the example `name`.
pub fn example_library(name: &str) -> PathBuf {
    // Under an emulator there is no cargo, and `.ci/cross` has built it.
    if let Some(folder) = env::var_os("SIDELOG_EXAMPLES") {
        return Path::new(&folder).join(libloading::library_filename(name));
    }
    let built = output_of(cargo().args(["build", "--example", name, "--message-format", "json"]));
    let mut messages = built.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let artifact = messages.rfind(|message| message["target"]["name"] == name).unwrap();
    artifact["filenames"][0].as_str().unwrap().into()
}

/// The shared library that `compiler` makes.
pub fn c_library(compiler: &mut Command) -> TempPath {
    let path = tempfile::Builder::new().suffix(DLL_SUFFIX).tempfile().unwrap().into_temp_path();
    output_of(compiler.args(["-shared", "-fPIC"]).args(cfg!(unix).then_some("-ldl")).arg("-o").arg(&path));
    path
}

/// How many files from under `folder` this process has mapped.
pub fn mapped_copies(folder: &Path) -> usize {
    // Windows has no list of mappings, but a copy's folder stays for as long as the copy is loaded.
    if cfg!(windows) {
        let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
        return names.filter(|name| name.to_str().unwrap().starts_with("sidelog-")).count();
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let files = maps.lines().filter_map(|line| Some(line.split_once(folder.to_str().unwrap())?.1));
    files.collect::<std::collections::BTreeSet<_>>().len()
}
