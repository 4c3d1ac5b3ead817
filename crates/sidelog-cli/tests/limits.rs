//! Input past a limit is refused in a process that has far too little memory to take it in.

// Only Linux enforces `ulimit -v`, and QEMU needs more address space than that for itself.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use sidelog_testkit::{AGENTS, AgentLog, bare_command, file_of, output_of, root};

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
        capped("ask", &path, &["Why?"]),
        capped("show", &path, &[]),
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

#[test]
fn a_log_past_the_limit_is_asked_and_its_end_shown_without_reading_its_middle() {
    for format in AGENTS {
        let mut log = AgentLog::new(format);
        log.prompt("The first question.", None);
        log.respond("The first answer.", &[]);
        let path = file_of(log.take());
        log.compact("An earlier summary.", false);
        log.prompt("See this.", Some(&"A".repeat(17 << 20)));
        log.respond("Seen.", &[]);
        log.compact("The summary.", false);
        log.prompt("The last question.", None);
        log.respond("The last answer.", &[]);
        let mut file = File::options().append(true).open(&path).unwrap();
        file.set_len(2 << 30).and_then(|()| write!(file, "\n{}", log.take())).unwrap();

        let asked = capped("ask", &path, &["Why?"]);
        assert!(asked.contains("The summary.") && asked.contains("The last answer."), "{format}: {asked:.500}");
        let shown = capped("show", &path, &["--tail", "1"]);
        assert!(shown.contains("The last answer.") && !shown.contains("question"), "{format}: {shown:.500}");
    }
}

#[test]
fn a_large_log_is_shown_in_parts_with_each_message_once() {
    for format in AGENTS {
        let mut log = AgentLog::new(format);
        for nth in 0..3 {
            log.prompt(&format!("Question {nth}."), Some(&"A".repeat(17 << 20)));
            log.respond("Looking.", &["output"]);
            log.compact("A summary.", nth == 1);
            log.prompt("Go on.", None);
            log.respond(&format!("Answer {nth}."), &[]);
        }
        let path = file_of(log.take());
        let show =
            |more: &[&str]| output_of(bare_command(env!("CARGO_BIN_EXE_sidelog")).arg("show").arg(&path).args(more));
        let (shown, questions) = (show(&[]), |more| show(more).matches("Question ").count());
        let said: Vec<_> = shown.lines().map(str::trim).filter(|line| line.starts_with(['Q', 'L', 'G', 'w'])).collect();
        let expected = (0..3).flat_map(|nth| [format!("Question {nth}."), "Looking.".into(), "Go on.".into()]);
        assert_eq!(said, expected.collect::<Vec<_>>(), "{format}: {shown}");
        assert_eq!((questions(&["--tail", "1000"]), questions(&["--tail", "1000", "--json"])), (3, 3));
    }
}
