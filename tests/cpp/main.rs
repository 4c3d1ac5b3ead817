//! `sidelog.hpp`: programs built with it, and its coverage of `sidelog.h`.

use std::fs;

use sidelog_testkit::{Program, compiler, output_of, root};

fn run(source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    output_of(Program::build("c++17", source, &["include".as_ref()]).command().arg(folder.path()))
}

#[test]
fn every_function_and_status_of_the_c_header_is_wrapped() {
    let c = fs::read_to_string(root().join("include/sidelog.h")).unwrap();
    let parts = fs::read_dir(root().join("include/sidelog")).unwrap();
    let cpp: String = parts.map(|part| fs::read_to_string(part.unwrap().path()).unwrap()).collect();
    let table = c.split("sidelog_api").find(|part| part.contains("(*version)")).unwrap();
    let slots = table.lines().filter_map(|line| match line.split_once("(*") {
        Some((_, declarator)) => Some(declarator.split_once(')')?.0),
        None => Some(line.strip_prefix("    sidelog_")?.strip_suffix(';')?.split_once(' ')?.1),
    });
    let macros = c.lines().filter_map(|line| Some(line.strip_prefix("#define ")?.split_once(' ')?.0));
    let statuses = macros.skip_while(|name| *name != "SIDELOG_OK");

    let is_used = |name: &str| {
        let uses = ["api().#,", "api().#)", "sidelog_v1_#(", "sidelog_#(", "= #,", "!= #)"];
        uses.iter().any(|pattern| cpp.contains(&pattern.replace('#', name)))
    };
    // The one extension describes Rust types to the Rust loader.
    assert_eq!(slots.chain(statuses).filter(|name| !is_used(name)).collect::<Vec<_>>(), ["get_extension"]);
}

#[test]
fn an_incompatible_library_is_refused_with_advice() {
    run("tests/cpp/incompatible.cpp");
}

#[test]
fn the_header_is_clean_under_strict_warnings_and_later_standards() {
    let warnings = ["-Wconversion", "-Wsign-conversion", "-Wshadow", "-Wold-style-cast"];
    output_of(compiler("c++20").args(warnings).args(["-fsyntax-only", "-x", "c++", "include/sidelog.hpp"]));
}

#[test]
#[cfg(windows)]
fn the_header_survives_the_macros_of_windows_h() {
    output_of(compiler("c++17").args(["-include", "windows.h", "-fsyntax-only", "-x", "c++", "include/sidelog.hpp"]));
}

#[test]
fn each_wrapper_carries_its_arguments_and_result() {
    run("tests/cpp/calls.cpp");
}

#[test]
fn a_thread_is_asked_kept_and_reopened() {
    run("tests/cpp/threads.cpp");
}

#[test]
fn a_named_conversation_is_recorded_in_turns_and_copied_by_its_lines() {
    run("tests/cpp/conversations.cpp");
}

#[test]
fn handles_and_listeners_are_safe_in_any_order_of_destruction() {
    run("tests/cpp/lifetimes.cpp");
}

#[test]
fn the_example_forks_the_sample() {
    let example = Program::build("c++17", "examples/cpp/fork.cpp", &["include".as_ref()]);
    let printed = output_of(example.command().arg("examples/sample.jsonl"));
    assert!(printed.contains("Side conversation boundary.\n") && printed.contains("`bash` (executing)"), "{printed}");
}

#[test]
fn the_snippets_of_the_manual_run() {
    let manual = fs::read_to_string(root().join("docs/cpp.md")).unwrap();
    let snippets: String = manual.split("```cpp\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    let source = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    fs::write(&source, format!("#include <iostream>\n#include <sidelog.hpp>\nint main() {{\n{snippets}}}\n")).unwrap();
    let printed = run(source.path().to_str().unwrap());
    for part in [
        "my-model",
        "Two tests.\nSide: what is left?\n",
        "no-such-file.jsonl\nid: ",
        ":1\ndata: ",
        ":2\ndata: ",
        "gap:0",
    ] {
        assert!(printed.contains(part), "no {part:?} in {printed}");
    }
}

#[test]
fn the_c_snippet_of_the_readme_prints_a_side_request() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let snippet = readme.split_once("```c\n").unwrap().1.split_once("```").unwrap().0;
    let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    let includes = "#include <stdio.h>\n#include <string.h>\n#include <sidelog.h>";
    fs::write(&source, format!("{includes}\nint main(void) {{\n{snippet}return 0;\n}}\n")).unwrap();
    let printed =
        output_of(&mut Program::build("c99", source.path().to_str().unwrap(), &["include".as_ref()]).command());
    assert!(printed.starts_with(r#"{"request":"#) && printed.contains("what is left?"), "{printed}");
}
