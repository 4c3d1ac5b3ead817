//! Input past a limit is refused in a process that has far too little memory to take it in.

// Only Linux enforces `ulimit -v`, and QEMU needs more address space than that for itself.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::json;
use sidelog_testkit::root;

/// Runs `sidelog` with 256 MiB of address space, and returns all that it printed.
fn capped(command: &str, path: &Path, more: &[&str]) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -v 262144 && exec "$@" 2>&1"#, "sh", env!("CARGO_BIN_EXE_sidelog"), command]);
    let run = shell.current_dir(root()).arg(path).args(more).output().unwrap();
    assert!(run.status.code().is_some(), "{run:?}");
    String::from_utf8(run.stdout).unwrap()
}

#[test]
fn a_file_past_the_limit_is_refused_by_every_command() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge.jsonl");
    File::create(&path).unwrap().set_len(2 << 30).unwrap();
    for printed in [
        capped("fork", &path, &[]),
        capped("check", &path, &["--provider", "openai"]),
        capped("history", folder.path(), &["huge"]),
        capped("history", folder.path(), &[]),
    ] {
        assert!(printed.contains("limit") && printed.contains("1073741824"), "{printed}");
    }
}

#[test]
fn a_small_file_that_expands_past_the_limit_is_refused() {
    let data = json!({"turn": 1, "step": 1, "index": 0, "id": "c".repeat(100_000), "dt": vec![0; 99_999], "args": vec![""; 100_000]});
    let row = json!({"type": "tool-call-chunks", "seq0": 0, "time0": 0, "data": data}).to_string();
    let bomb = zstd::encode_all(&vec![b'\n'; 16 << 20][..], 0).unwrap().repeat(1000);
    for (bytes, cause) in [(row.into_bytes(), "expand past the limit"), (bomb, "decompresses past the limit")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let printed = capped("fork", file.path(), &[]);
        assert!(printed.contains(cause), "{printed}");
    }
}

#[test]
fn a_gzip_bomb_is_refused_as_a_log_and_as_a_request() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut member, &vec![b' '; 16 << 20]).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, member.finish().unwrap().repeat(100)).unwrap();
    for printed in [capped("fork", file.path(), &[]), capped("check", file.path(), &["--provider", "openai"])] {
        assert!(printed.contains("past the limit of 1073741824 bytes"), "{printed}");
    }
}
