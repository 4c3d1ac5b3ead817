//! Side requests at every event of every log: the project's own, and the corpus's.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use sidelog_abi::{INVALID_ARGUMENT, OK};
use sidelog_testkit::{Context, Handle, corpus, file_of, own_logs};

use super::*;

fn files(folder: &str, endings: &[&str]) -> Vec<PathBuf> {
    corpus(folder).map_or_else(Vec::new, |folder| files_in(&folder, endings))
}

/// Judges the side requests of a log for every provider. Most events change nothing that a model sees, so it remembers
/// the last that passed.
#[derive(Default)]
struct Judge([Vec<u8>; 4]);

impl Judge {
    fn judge(&mut self, log: Handle<'_>, at: impl Display) {
        let thinking = r#"{"model":"m","thinking":{"type":"enabled","budget_tokens":1024}}"#;
        let bases = [r#"{"model":"deepseek"}"#, thinking, r#"{"model":"m","store":false}"#, "{}"];
        for ((provider, base), passed) in PROVIDERS.into_iter().zip(bases).zip(&mut self.0) {
            let input = format!(r#"{{"provider":"{provider}","question":"q","at":{at},"base":{base}}}"#);
            let reply = log.call("log_side_request", input);
            if reply.status != OK && passed.is_empty() {
                // A wire log has nothing to ask about until its first request.
                assert_eq!(reply.failure(INVALID_ARGUMENT).reason.as_deref(), Some("no-request"));
            } else if reply.bytes() != passed {
                let result = reply.json();
                checker::assert_valid_as(provider, result["profile"].as_str().unwrap(), &result["request"]);
                assert_eq!(items(provider, &result["request"]).last(), Some(&prompt(provider, "q")));
                *passed = reply.bytes().to_vec();
            }
        }
    }
}

fn at_every_event(path: &Path) {
    let (cx, mut judge) = (Context::default(), Judge::default());
    let log = cx.open("log_open", json!({"path": path}));
    (0..=log.call("log_info", "").json()["events"].as_u64().unwrap()).for_each(|at| judge.judge(log, at));
}

/// Most formats rewrite their past, so a shorter file is not always the start of the longer one's events.
fn at_every_line(format: &str, text: &str) {
    let (cx, mut judge) = (Context::default(), Judge::default());
    let log = cx.open("log_open", json!({"format": format}));
    for line in text.lines() {
        log.call("log_append", format!("{line}\n")).bytes();
        judge.judge(log, "null");
    }
}

fn every_event_of_logs(folder: &str) {
    files(folder, &[".jsonl", ".zstd"]).iter().for_each(|path| at_every_event(path));
}

fn every_line_of_logs(format: &str) {
    files(format, &[".jsonl"]).iter().for_each(|path| at_every_line(format, &fs::read_to_string(path).unwrap()));
}

#[test]
fn own_logs_of_every_format() {
    let logs = own_logs();
    for format in sidelog_testkit::pure("capabilities", "").json()["formats"].as_array().unwrap() {
        // A thread is no parent: it has its own way to ask.
        assert!(format == "thread" || logs.iter().any(|(name, _)| name == format), "no log of the format {format}");
    }
    for (format, text) in logs {
        println!("{format}");
        at_every_event(&file_of(&text));
        at_every_line(&format, &text);
    }
}

#[test]
fn dsh_logs() {
    every_event_of_logs("dsh");
}

#[test]
fn claude_code_logs() {
    every_event_of_logs("claude-code");
    every_line_of_logs("claude-code");
}

#[test]
fn codex_logs() {
    every_event_of_logs("codex");
    every_line_of_logs("codex");
}
