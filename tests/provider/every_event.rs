//! Side requests at every event of the corpus's logs.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use sidelog_testkit::{Context, Handle, corpus};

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
            if reply.bytes() != passed {
                let result = reply.json();
                checker::assert_valid_as(provider, result["profile"].as_str().unwrap(), &result["request"]);
                assert_eq!(items(provider, &result["request"]).last(), Some(&prompt(provider, "q")));
                *passed = reply.bytes().to_vec();
            }
        }
    }
}

fn every_event_of_logs(folder: &str) {
    let (cx, mut judge) = (Context::default(), Judge::default());
    for path in files(folder, &[".jsonl", ".zstd"]) {
        let log = cx.open("log_open", json!({"path": path}));
        (0..=log.call("log_info", "").json()["events"].as_u64().unwrap()).for_each(|at| judge.judge(log, at));
    }
}

/// These formats rewrite their past, so a shorter file is not always the start of the longer one's events.
fn every_line_of_logs(format: &str) {
    let (cx, mut judge) = (Context::default(), Judge::default());
    for path in files(format, &[".jsonl"]) {
        let log = cx.open("log_open", json!({"format": format}));
        for line in fs::read_to_string(path).unwrap().lines() {
            log.call("log_append", format!("{line}\n")).bytes();
            judge.judge(log, "null");
        }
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
