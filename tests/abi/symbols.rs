//! What the shipped library exports and imports.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use object::Object;
use sidelog_testkit::{compiler, library_path, output_of};

/// A library that calls either of these cannot be unloaded, or crashes a thread that exits after it has been.
const PINNING: [&str; 2] = ["pthread_key_create", "__cxa_thread_atexit_impl"];

/// What `library` exports, and what it imports.
fn symbols(library: &Path) -> (BTreeSet<String>, BTreeSet<String>) {
    let bytes = fs::read(library).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    // Mach-O puts an underscore before each name of C.
    let name = |name: &[u8]| str::from_utf8(&name[usize::from(cfg!(target_os = "macos"))..]).unwrap().to_owned();
    let exports = file.exports().unwrap().iter().map(|export| name(export.name())).collect();
    (exports, file.imports().unwrap().iter().map(|import| name(import.name())).collect())
}

/// The functions that `header` declares.
fn declared(header: &str) -> BTreeSet<String> {
    let starts = header.lines().filter(|line| !line.starts_with([' ', '/']) && !line.starts_with("typedef"));
    starts.filter_map(|line| Some(line.split_once('(')?.0.rsplit([' ', '*']).next()?.to_owned())).collect()
}

/// The functions of `header` that the library does not export.
pub fn missing(header: &str) -> Vec<String> {
    declared(header).difference(&symbols(library_path()).0).cloned().collect()
}

/// What `library` exports or imports, and should not.
fn forbidden(library: &Path) -> Vec<String> {
    let (exports, imports) = symbols(library);
    let foreign = exports.into_iter().filter(|name| !name.starts_with("sidelog_"));
    foreign.chain(imports.into_iter().filter(|name| PINNING.contains(&&**name))).collect()
}

#[test]
fn the_library_exports_exactly_what_the_header_declares() {
    assert_eq!(symbols(library_path()).0, declared(include_str!("../../include/sidelog.h")));
}

#[test]
#[cfg_attr(
    not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")),
    ignore = "needs the optimised build"
)]
fn the_library_has_no_foreign_export_and_nothing_that_would_pin_it() {
    assert_eq!(forbidden(library_path()), [""; 0]);
}

#[test]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), ignore = "these imports are glibc's")]
fn a_library_that_has_either_is_caught() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("bad.c"), folder.path().join("bad.so"));
    let code = "#include <pthread.h>\nint helper(pthread_key_t *key) { return pthread_key_create(key, 0); }\n";
    fs::write(&source, code).unwrap();
    output_of(compiler("c99").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    assert_eq!(forbidden(&library), ["helper", "pthread_key_create"]);
}
