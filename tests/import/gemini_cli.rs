use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, seeded};

use crate::support::*;

const FORMAT: &str = "gemini-cli";
const SHELL: &str = "run_shell_command";

fn user(id: &str, text: &str) -> Value {
    json!({ "id": id, "type": "user", "content": [{ "text": text }] })
}

fn reply(id: &str, text: &str) -> Value {
    let tokens = json!({ "input": 10, "output": 2, "cached": 4, "thoughts": 1 });
    json!({ "id": id, "type": "gemini", "content": text, "model": "m", "tokens": tokens })
}

fn response(id: &str, name: &str, output: &str) -> Value {
    json!({ "functionResponse": { "id": id, "name": name, "response": { "output": output } } })
}

fn set(key: &str) -> Value {
    json!({ "$set": { key: "s" } })
}

fn read<'a>(cx: &'a Context, lines: &[Value]) -> Handle<'a> {
    check_growth(FORMAT, lines.chunks(1).map(jsonl));
    open(cx, FORMAT, &jsonl(lines))
}

fn sample_lines() -> Vec<Value> {
    let working = with(reply("g1", "Looking."), json!({ "thoughts": [{ "subject": "Plan", "description": "Look." }] }));
    let calls = |calls: [Value; 2]| with(working.clone(), json!({ "toolCalls": calls }));
    let call = |id: &str, name: &str| json!({ "id": id, "name": name, "args": {}, "status": "scheduled" });
    let ended = |id, name, output, display: Value| {
        let result = [response(id, name, output)];
        with(call(id, name), json!({ "status": "success", "result": result, "resultDisplay": display }))
    };
    let diff = json!({ "fileDiff": "Index: a\n====\n--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n" });
    vec![
        json!({ "sessionId": "s", "projectHash": "h", "startTime": "2026-01-02T03:04:05Z" }),
        user("c", "<session_context>x</session_context>"),
        user("u1", "héllo 👀"),
        set("lastUpdated"),
        working.clone(),
        calls([call("a", SHELL), call("b", "replace")]),
        calls([ended("a", SHELL, "Output: no\nExit Code: 3", json!("no")), ended("b", "replace", "ok", diff)]),
        json!({ "id": "r", "type": "user", "content": [response("a", SHELL, "again"), response("b", "replace", "ok")] }),
        reply("g2", "done"),
        set("sessionId"),
        json!({ "$patch": { "updates": [{ "id": "g2", "content": [{ "text": "done" }] }] } }),
        with(user("u2", "Audit it closely."), json!({ "displayContent": [{ "text": "/audit it" }] })),
        reply("g3", "fine"),
    ]
}

pub fn sample() -> String {
    jsonl(&sample_lines())
}

fn compaction() -> Vec<Value> {
    let removed = json!({ "$patch": { "removeIds": ["u1", "g1", "r", "g2", "u2", "g3"] } });
    vec![
        set("sessionId"),
        user("s", "summary"),
        reply("t", "Got it."),
        user("v", "Audit it closely."),
        reply("w", "fine"),
        removed,
    ]
}

#[test]
fn a_message_that_is_written_again_adds_only_what_is_new() {
    let cx = Context::default();
    let log = read(&cx, &sample_lines());
    let expected = [
        "plugin: <session_context>x</session_context>",
        "user: héllo 👀",
        "model: (**Plan** Look.) | Looking. | a=run_shell_command{} | b=replace{}",
        "tool: a!Output: no\nExit Code: 3",
        "tool: b>ok",
        "model: done",
        "user: /audit it",
        "plugin: Audit it closely.",
        "model: fine",
    ];
    assert_eq!(conversation(log), expected);
    let metas: Vec<_> = data_of(log, "tool/result").iter().map(|data| data["meta"].clone()).collect();
    assert_eq!(metas, [json!({ "output": "no" }), json!({ "diff": "--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n" })]);
    assert_eq!(usages(log), vec![json!({ "inputTokens": 6, "outputTokens": 3, "cacheReadTokens": 4 }); 3]);
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn a_command_that_only_prints_an_exit_code_has_not_failed() {
    let call = json!({ "functionCall": { "id": "a", "name": SHELL } });
    let output = "Output: log\nExit Code: 3\nend\nProcess Group PGID: 7";
    let lines = [
        json!({ "id": "g", "type": "gemini", "content": [call] }),
        json!({ "id": "r", "type": "user", "content": [response("a", SHELL, output)] }),
    ];
    assert_eq!(conversation(read(&Context::default(), &lines))[1], format!("tool: a>{output}"));
}

#[test]
fn a_compaction_repeats_no_message_and_takes_none_back() {
    let lines = [sample_lines(), compaction(), vec![user("u3", "next")]].concat();
    let cx = Context::default();
    let log = read(&cx, &lines);
    let expected = ["plugin: summary", "user: /audit it", "plugin: Audit it closely.", "model: fine", "user: next"];
    assert_eq!(conversation(log)[1..], expected);
    assert_eq!(data_of(log, "turn/start").len(), 3);
    assert!(takes_back(FORMAT, &jsonl(&lines)).is_empty());
}

#[test]
fn a_rewind_drops_its_message_and_all_after_it() {
    for (more, id) in [(Vec::new(), "u2"), (compaction(), "v")] {
        let lines = [sample_lines(), more, vec![json!({ "$rewindTo": id }), user("u3", "other")]].concat();
        assert_eq!(conversation(read(&Context::default(), &lines))[5..], ["model: done", "user: other"]);
    }
}

#[test]
fn a_prompt_that_directly_follows_a_resume_is_read() {
    let lines = [set("sessionId"), user("u", "go"), set("lastUpdated")];
    assert_eq!(conversation(read(&Context::default(), &lines)), ["user: go"]);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn lines_in_any_order_read_the_same_in_any_batches(
        lines in prop::collection::vec(
            prop::sample::select([sample_lines(), compaction(), vec![json!({ "$rewindTo": "g1" })]].concat()),
            1..24,
        ),
        batch in 1..4usize,
    ) {
        check_growth(FORMAT, lines.chunks(batch).map(jsonl));
    }
}
