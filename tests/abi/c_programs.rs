//! Programs in C: the examples, and one that makes every mistake.

use std::fs::{self, File};

use sidelog_testkit::{Program, compiler, library_path, output_of, root, slots_of};

fn example(name: &str) -> Program {
    Program::build("c99", &format!("examples/c/{name}.c"), &["include".as_ref()])
}

#[test]
fn the_header_compiles_as_c99_and_as_cpp11() {
    for (standard, language) in [("c99", "c"), ("c17", "c"), ("c++11", "c++"), ("c++20", "c++")] {
        output_of(compiler(standard).args(["-fsyntax-only", "-x", language, "include/sidelog.h"]));
    }
}

#[test]
fn the_linked_and_the_loaded_example_fork_the_sample_alike() {
    let linked = output_of(example("fork").command().stdin(File::open(root().join("examples/sample.jsonl")).unwrap()));
    let loaded = output_of(example("dlopen").command().arg(library_path()).arg(r#"{"path": "examples/sample.jsonl"}"#));
    let boundary = linked.strip_prefix(&loaded).unwrap();
    assert!(boundary.starts_with("boundary: \"Side conversation boundary."), "{boundary}");
    assert!(loaded.contains("`bash` (executing)") && boundary.contains("`bash` (executing)"), "{linked}");
}

#[test]
fn the_resuming_example_gets_the_rest_of_its_reply() {
    let frames = output_of(&mut example("resume").command());
    let ids: Vec<u64> =
        frames.lines().filter_map(|line| line.strip_prefix("id: ")?.split_once(':')?.1.parse().ok()).collect();
    assert!(ids.len() > 2 && ids.is_sorted_by(|a, b| a < b), "{frames}");
}

/// `bad_calls.c`, built against `header`, for every slot that the header has.
pub fn bad_calls(header: &str) -> Program {
    let folder = tempfile::tempdir().unwrap();
    let slots: String = slots_of(header).iter().map(|(shape, slot)| format!("SLOT({shape}, {slot})\n")).collect();
    fs::write(folder.path().join("slots.h"), slots).unwrap();
    fs::write(folder.path().join("sidelog.h"), header).unwrap();
    Program::build("c99", "tests/abi/bad_calls.c", &[folder.path()])
}

#[test]
fn every_function_answers_every_bad_call_with_a_status() {
    let printed = output_of(&mut bad_calls(include_str!("../../include/sidelog.h")).command());
    assert!(printed.strip_suffix(" calls\n").unwrap().parse::<u32>().unwrap() > 400, "{printed}");
}
