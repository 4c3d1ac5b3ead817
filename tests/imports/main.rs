//! Imports point one way: never in a circle within a folder, and in the plugin only down the table of ARCHITECTURE.md.

mod graph;
mod source;

use std::collections::BTreeMap;
use std::fs;

use graph::Crate;
use sidelog_testkit::root;

/// What breaks the order of the table in `architecture`, whose first column names the modules from the top down.
fn upward_imports(plugin: &Crate, architecture: &str) -> Vec<String> {
    let table = architecture.lines().skip_while(|line| !line.starts_with("| Module |"));
    let cells = table.map_while(|line| line.split('|').nth(1)).enumerate();
    let rows: BTreeMap<&str, usize> =
        cells.flat_map(|(row, cell)| cell.split('`').skip(1).step_by(2).map(move |name| (name, row))).collect();

    let missing = plugin.top_modules().filter(|name| !rows.contains_key(name));
    let mut faults: Vec<_> = missing.map(|name| format!("`{name}` is not in the table")).collect();
    for (from, to) in plugin.imports() {
        let row = |module: &[String]| rows.get(module.first()?.as_str());
        if row(&from).zip(row(&to)).is_some_and(|(from, to)| to < from) {
            faults.push(format!("{} imports {}", from.join("::"), to.join("::")));
        }
    }
    faults
}

#[test]
fn no_files_of_a_folder_import_each_other_in_a_circle() {
    let crates = fs::read_dir(root().join("crates")).unwrap().map(|folder| folder.unwrap().path());
    let mut circles = Vec::new();
    for src in crates.chain([root().into()]).map(|folder| folder.join("src")) {
        circles.extend(Crate::read(&src).circles().iter().map(|circle| format!("in {}: {circle}", src.display())));
    }
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}

#[test]
fn a_module_imports_only_from_those_below_it() {
    let architecture = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let faults = upward_imports(&Crate::read(&root().join("src")), &architecture);
    assert!(faults.is_empty(), "against the table in ARCHITECTURE.md:\n{}", faults.join("\n"));
}

/// A crate whose folder `a` has the files `x` and `y`, and whose `b` imports from `a`.
fn example(a: &str, x: &str, y: &str) -> Crate {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    let a = format!("mod x; mod y; pub use x::X; pub use self::y::{{Y as Why}}; {a}");
    let files =
        [("lib.rs", "mod a; mod b;"), ("b.rs", "use crate::a::X;"), ("a/mod.rs", &a), ("a/x.rs", x), ("a/y.rs", y)];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    Crate::read(folder.path())
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    for x in ["use super::Why;", "use super::y::{self, Y};", "fn f() { m!(crate::a::Why::new()) }", "use super::y::*;"]
    {
        assert_eq!(example("", x, "use super::X;").circles(), ["a/: x -> y -> x"], "{x}");
    }
    assert_eq!(example("struct Shared;", "use super::Shared;", "").circles(), ["a/: mod -> x -> mod"]);
    assert_eq!(example("", "", "use crate::b::B;").circles(), ["/: a -> b -> a"]);
}

#[test]
fn tests_comments_and_visibility_are_not_imports() {
    let x = "/// [`super::Why`]\npub(super) struct X; #[cfg(test)] mod tests { use crate::a::Why; }";
    assert_eq!(example("", x, "use super::X;").circles(), [""; 0]);
}

#[test]
fn an_upward_import_and_an_unlisted_module_are_found() {
    let faults = |rows| upward_imports(&example("", "", ""), &format!("| Module | Job |\n{rows}"));
    assert_eq!(faults("| `b` | |\n| `a` | |"), [""; 0]);
    assert_eq!(faults("| `a` | |\n| `b` | |"), ["b imports a::x"]);
    assert_eq!(faults("| `b` | `a` |"), ["`a` is not in the table"]);
}
