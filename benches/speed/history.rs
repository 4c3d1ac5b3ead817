//! Benchmarks of the history store, on files in the system's temporary directory.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::Context;
use sidelog_testkit::bench::{Target, heading, median_ms, method_fn, node_ms, report};
use tempfile::TempDir;

const APPENDS: usize = 5_000;
const LINES: usize = 100_000;
const TITLES: usize = 1_000;

/// The record `index` of a conversation whose every turn has a question, a tool call, its result and two replies.
fn record(index: usize) -> (&'static str, Value) {
    let turn = index / 5;
    let (call, command) = (format!("toolu_{turn:012}"), format!("cargo test --test case_{turn} -- --nocapture"));
    let reply = format!("Case {turn} fails because the parser reads `\"null\"` as absent.");
    match index % 5 {
        0 => (
            "user",
            json!({"text": format!("Why does case {turn} fail on my machine?"), "sourceId": format!("m{turn}")}),
        ),
        1 => (
            "tool",
            json!({"toolName": "Bash", "toolInput": command, "toolUseId": call, "fullInput": {"command": command}}),
        ),
        2 => (
            "toolResult",
            json!({"toolUseId": call, "content": "test parses_null ... FAILED\n".repeat(6), "isError": true}),
        ),
        3 => ("assistant", json!({"text": reply})),
        _ => {
            ("assistant", json!({"text": "I have changed it to keep the value — all the tests pass now.\n".repeat(3)}))
        }
    }
}

fn input(session: &str, index: usize) -> String {
    let (record, opts) = record(index);
    json!({"sessionId": session, "record": record, "opts": opts}).to_string()
}

fn appends(session: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| input(session, index)).collect()
}

pub fn run() {
    let (dir, cx) = (TempDir::new().unwrap(), Context::default());
    let store = cx.open("history_open", json!({"dir": dir.path()}));
    let mut append = method_fn(store, "history_append");
    let mut append_all = |inputs: &[String]| inputs.iter().for_each(|input| append(input.as_bytes()));
    for (session, lines) in [("short", 5), ("sample", APPENDS), ("long", LINES)] {
        append_all(&appends(session, lines));
    }
    // So that writing those back does not slow what is measured.
    store.call("history_flush", "").bytes();
    heading("History");

    let per_append = |ms: f64| ms * 1e3 / APPENDS as f64;
    let node = per_append(node_ms("history-append.mjs", &dir.path().join("sample.jsonl")));
    for (measure, session) in
        [("One append", "3f2a-b1"), ("One append, with an id that may share its file name", "web:1")]
    {
        let inputs = appends(session, APPENDS);
        let ours = per_append(median_ms(|| append_all(&inputs)));
        report(measure, "µs", ours, ("Node's awaited `appendFile`", node), Target::Faster(10.0));
    }

    let in_turn: Vec<_> = (0..APPENDS).map(|index| input(&format!("turn-{}", index % 100), index)).collect();
    let ours = per_append(median_ms(|| append_all(&in_turn)));
    report(
        "One append, to each of 100 sessions in turn",
        "µs",
        ours,
        ("Node's, to one file", node),
        Target::Faster(10.0),
    );

    let (long, mut get) = (dir.path().join("long.jsonl"), method_fn(store, "history_get"));
    let measure = format!("`history_get`, {LINES} lines, {} MB", fs::metadata(&long).unwrap().len() / 1_000_000);
    let ours = median_ms(|| get(br#"{"sessionId":"long"}"#));
    let node = ("Node reading, parsing and serialising", node_ms("history-get.mjs", &long));
    report(&measure, "ms", ours, node, Target::Faster(3.0));

    let mut first_user_text = method_fn(store, "history_first_user_text");
    let [short, long] = ["short", "long"].map(|session| {
        let input = json!({"sessionId": session}).to_string();
        median_ms(|| (0..TITLES).for_each(|_| first_user_text(input.as_bytes()))) * 1e3 / TITLES as f64
    });
    let measure = format!("`history_first_user_text`, {LINES} lines");
    report(&measure, "µs", long, ("the same on 5 lines", short), Target::Within(1.5));
}
