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
fn every_function_answers_every_bad_call_with_a_status() {
    let (header, folder) =
        (fs::read_to_string(root().join("include/sidelog.h")).unwrap(), tempfile::tempdir().unwrap());
    let slots: Vec<_> = slots_of(&header).iter().map(|(shape, slot)| format!("SLOT({shape}, {slot})\n")).collect();
    // Five more functions, of buffers and contexts, have shapes of their own.
    assert_eq!(
        slots.len() + 5,
        header.lines().filter(|line| line.contains(" sidelog_v1_") && !line.starts_with(' ')).count()
    );
    fs::write(folder.path().join("slots.h"), slots.concat()).unwrap();
    let printed =
        output_of(&mut Program::build("c99", "tests/abi/bad_calls.c", &["include".as_ref(), folder.path()]).command());
    assert!(printed.ends_with(" calls\n"), "{printed}");
}
