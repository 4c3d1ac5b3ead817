//! What the shipped library exports and imports.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use sidelog_testkit::{compiler, library_path, output_of};

/// A library that calls either of these cannot be unloaded, or crashes a thread that exits after it has been.
const PINNING: [&str; 2] = ["pthread_key_create", "__cxa_thread_atexit_impl"];

fn symbols(library: &Path, which: &str) -> BTreeSet<String> {
    let listed = output_of(Command::new("nm").args(["--dynamic", which, "--format=posix"]).arg(library));
    listed.lines().map(|line| line.split([' ', '@']).next().unwrap().to_owned()).collect()
}

/// The functions that `header` declares.
fn declared(header: &str) -> BTreeSet<String> {
    let starts = header.lines().filter(|line| !line.starts_with([' ', '/']) && !line.starts_with("typedef"));
    starts.filter_map(|line| Some(line.split_once('(')?.0.rsplit([' ', '*']).next()?.to_owned())).collect()
}

/// The functions of `header` that the library does not export.
pub fn missing(header: &str) -> Vec<String> {
    declared(header).difference(&symbols(library_path(), "--defined-only")).cloned().collect()
}

/// What `library` exports or imports, and should not.
fn forbidden(library: &Path) -> Vec<String> {
    let exports = symbols(library, "--defined-only").into_iter().filter(|name| !name.starts_with("sidelog_"));
    exports.chain(symbols(library, "--undefined-only").into_iter().filter(|name| PINNING.contains(&&**name))).collect()
}

#[test]
fn the_library_exports_exactly_what_the_header_declares() {
    assert_eq!(symbols(library_path(), "--defined-only"), declared(include_str!("../../include/sidelog.h")));
}

#[test]
fn the_library_has_no_foreign_export_and_nothing_that_would_pin_it() {
    assert_eq!(forbidden(library_path()), [""; 0]);
}

#[test]
fn a_library_that_has_either_is_caught() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("bad.c"), folder.path().join("bad.so"));
    let code = "#include <pthread.h>\nint helper(pthread_key_t *key) { return pthread_key_create(key, 0); }\n";
    std::fs::write(&source, code).unwrap();
    output_of(compiler("c99").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    assert_eq!(forbidden(&library), ["helper", "pthread_key_create"]);
}
