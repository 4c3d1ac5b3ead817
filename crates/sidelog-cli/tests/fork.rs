//! `sidelog fork`.

mod common;

use std::fs;
use std::process::Command;

use common::sidelog;
use serde_json::Value;
use sidelog_testkit::{SAMPLE, assert_sound_seed, root, sample};

#[test]
fn the_account_says_what_became_of_the_open_turn() {
    let cut = sidelog(&["fork", SAMPLE], "");
    assert!(
        cut.out.contains("because a tool call has no result yet") && cut.out.contains("`bash` (executing)"),
        "{cut:?}"
    );
    assert!(cut.out.contains("1 queued message cancelled") && cut.err.is_empty(), "{cut:?}");
    assert!(sidelog(&["fork", SAMPLE, "--at", "30"], "").out.contains("kept, and closed as interrupted"));
    assert!(sidelog(&["fork", SAMPLE, "--at", "72"], "").out.contains("Open turn  none"));
}

#[test]
fn json_is_the_seed_and_the_snapshot() {
    let printed: Value = serde_json::from_str(&sidelog(&["fork", SAMPLE, "--json"], "").out).unwrap();
    assert_sound_seed(printed["seed"].as_array().unwrap(), "the sample");
    assert_eq!(printed["seed"].as_array().unwrap().len(), 73);
    assert!(printed["snapshot"].as_str().unwrap().contains("Fix it, then run the whole suite."));
}

#[test]
fn standard_input_reads_as_a_file_does_even_when_compressed() {
    let expected = sidelog(&["fork", SAMPLE], "").out;
    assert_eq!(sidelog(&["fork", "-"], sample()).out, expected);
    assert_eq!(sidelog(&["fork", "-"], zstd::encode_all(sample().as_bytes(), 0).unwrap()).out, expected);
}

#[test]
fn a_child_log_opens_again_plain_or_compressed() {
    let folder = tempfile::tempdir().unwrap();
    for (name, start) in
        [("child.jsonl", &br#"{"type":"session","version":0,"id":"kid""#[..]), ("child.zstd", b"\x28\xB5")]
    {
        let path = folder.path().join(name);
        assert_eq!(sidelog(&["fork", SAMPLE, "--id", "kid", "-o", path.to_str().unwrap()], "").status, 0);
        assert!(fs::read(&path).unwrap().starts_with(start));
        assert!(sidelog(&["fork", path.to_str().unwrap()], "").out.contains("Inherited  75 events\nOpen turn  none"));
    }
}

#[test]
fn the_input_is_never_overwritten_by_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let [log, link] = ["log", "link"].map(|name| folder.path().join(name).into_os_string().into_string().unwrap());
    fs::write(&log, sample()).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(&log, &link).unwrap();
    // A symbolic link takes a privilege there.
    #[cfg(windows)]
    fs::hard_link(&log, &link).unwrap();
    for (input, output) in [(&log, &log), (&log, &link), (&link, &log)] {
        let run = sidelog(&["fork", input, "-o", output], "");
        assert!(run.status == 1 && run.err.contains("is the log being forked"), "{run:?}");
    }
    let mut redirected = Command::new(env!("CARGO_BIN_EXE_sidelog"));
    redirected.args(["fork", "-", "-o", &log]).stdin(fs::File::open(&log).unwrap());
    assert_eq!(redirected.output().unwrap().status.code(), Some(1));
    assert_eq!(fs::read_to_string(&log).unwrap(), sample());
}

#[test]
fn a_torn_log_warns_a_bad_one_fails_and_wrong_usage_is_told_apart() {
    let torn = sidelog(&["fork", "-"], sample() + r#"{"type":"#);
    assert!(torn.status == 0 && torn.err.starts_with("warning: line ") && torn.err.contains("torn"), "{torn:?}");
    let damaged = sidelog(&["fork", "-"], sample().replacen(r#""seq":3,"#, "", 1));
    assert!(damaged.status == 1 && damaged.err.starts_with("error: standard input: line 5: `seq`"), "{damaged:?}");
    let missing = sidelog(&["fork", "missing.jsonl"], "");
    assert!(missing.status == 1 && missing.err.matches("missing.jsonl").count() == 1, "{missing:?}");
    assert_eq!(sidelog(&["fork", SAMPLE, "--at", "999"], "").status, 1);
    assert_eq!(sidelog(&["fork", SAMPLE, "--at", "soon"], "").status, 2);
}

#[test]
fn a_logs_text_cannot_command_the_terminal() {
    let run = sidelog(&["fork", "-"], sample().replace("Fix it", r"\u001b[2J\u009b\r\u202e"));
    assert!(run.out.contains(r"\u{1b}[2J\u{9b}\r\u{202e}, then run"), "{run:?}");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_sidelog"));
    let run = command.args(["fork", SAMPLE, "--json"]).current_dir(root()).stdout(writer).output().unwrap();
    assert!(run.status.success() && run.stderr.is_empty(), "{run:?}");
}

#[test]
fn a_file_that_is_there_is_replaced_only_by_force() {
    let folder = tempfile::tempdir().unwrap();
    let child = folder.path().join("child.jsonl").into_os_string().into_string().unwrap();
    fs::write(&child, "a week of work").unwrap();
    let run = sidelog(&["fork", SAMPLE, "-o", &child], "");
    assert!(run.status == 1 && run.err.contains("replace it with --force"), "{run:?}");
    assert_eq!(fs::read_to_string(&child).unwrap(), "a week of work");
    assert_eq!(sidelog(&["fork", SAMPLE, "-o", &child, "--force"], "").status, 0);
    assert!(fs::read_to_string(&child).unwrap().contains("Fix it"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_dash_is_not_taken_for_the_name_of_a_child() {
    let run = sidelog(&["fork", SAMPLE, "-o", "-"], "");
    assert!(run.status == 1 && run.err.contains("give -o a file"), "{run:?}");
}

#[test]
fn the_command_of_the_readme_forks_the_sample() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let line = readme.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let run = sidelog(&line.split_whitespace().take_while(|word| *word != "#").collect::<Vec<_>>(), "");
    assert!(run.status == 0 && run.out.contains("`bash` (executing)"), "{run:?}");
}
