//! Side requests at every cut of the recorded streams and logs.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use sidelog_testkit::{Context, Handle, corpus};

use super::*;

/// The files of a corpus folder whose names end in one of `endings`.
fn files(folder: &str, endings: &[&str]) -> Vec<PathBuf> {
    let Some(folder) = corpus(folder) else { return Vec::new() };
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| endings.iter().any(|end| path.to_str().unwrap().ends_with(end))).collect();
    assert!(!paths.is_empty());
    paths
}

fn every_cut_of_streams(provider: &str) {
    for path in files(provider, &[".sse", ".chunks.jsonl"]) {
        let file = fs::read_to_string(&path).unwrap();
        let chunks: Vec<Value> =
            file.lines().filter_map(|line| line.trim_start_matches("data:").parse().ok()).collect();
        for cut in 0..=chunks.len() {
            let mut parent = body([user("a")]);
            if path.file_name().unwrap().to_str().unwrap().starts_with("thinking-tool.1") {
                parent["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
            }
            let input = json!({"provider": provider, "request": parent, "partial": chunks[..cut], "question": "q"});
            let side = &pure("side_request", input).json()["request"];
            checker::assert_valid(provider, side);
            assert_eq!([&side["messages"][0], &side["thinking"]], [&user("a"), &parent["thinking"]]);

            // The thread goes on, with the same stream as its answer.
            let input = json!({"provider": provider, "request": side, "partial": chunks[..cut], "question": "r", "followUp": true});
            let next = &pure("side_request", input).json()["request"];
            checker::assert_valid(provider, next);
            assert!(next["messages"].as_array().unwrap().starts_with(side["messages"].as_array().unwrap()));

            // Appended as it is, the message lacks only what must follow it.
            let answer = pure("accumulate_stream", json!({"provider": provider, "chunks": chunks[..cut]})).json();
            if !answer["message"].is_null() {
                let problems = problems(provider, &body([user("a"), answer["message"].clone(), user("b")]));
                assert!(problems.split_whitespace().all(|it| it == "O1@1" || it == "A1@1"), "{path:?}: {problems}");
            }
            assert!(cut < chunks.len() || answer["complete"] == true && answer["message"].is_object(), "{path:?}");
        }
    }
}

#[test]
fn openai_streams() {
    every_cut_of_streams("openai");
}

#[test]
fn anthropic_streams() {
    every_cut_of_streams("anthropic");
}

#[test]
fn requests_that_the_api_accepted_have_no_problem() {
    for path in files("anthropic", &[".request.json"]) {
        let request = fs::read_to_string(path).unwrap().parse().unwrap();
        checker::assert_valid("anthropic", &request);
        assert_eq!(problems("anthropic", &request), "");
    }
}

/// Judges the side requests of a log for both providers. Most events change nothing that a model sees, so it remembers
/// the last two that passed.
#[derive(Default)]
struct Judge([Vec<u8>; 2]);

impl Judge {
    fn judge(&mut self, log: Handle<'_>, at: impl Display) {
        let bases = [r#"{"model":"deepseek"}"#, r#"{"model":"m","thinking":{"type":"enabled","budget_tokens":1024}}"#];
        for ((provider, base), passed) in PROVIDERS.into_iter().zip(bases).zip(&mut self.0) {
            let input = format!(r#"{{"provider":"{provider}","question":"q","at":{at},"base":{base}}}"#);
            let reply = log.call("log_side_request", input);
            if reply.bytes() != passed {
                let request = &reply.json()["request"];
                checker::assert_valid(provider, request);
                assert_eq!(request["messages"].as_array().unwrap().last(), Some(&user("q")));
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
