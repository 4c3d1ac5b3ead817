use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, seeded};

use crate::support::*;

const FORMAT: &str = "pi";
const TIME: &str = "2026-01-02T03:04:05.000Z";

fn header(id: &str) -> Value {
    json!({ "type": "session", "version": 3, "id": id, "timestamp": TIME, "cwd": "/app" })
}

fn message(message: Value) -> Value {
    json!({ "type": "message", "message": message })
}

fn user(text: &str) -> Value {
    message(json!({ "role": "user", "content": text }))
}

fn reply(content: Value, stop_reason: &str) -> Value {
    let usage = json!({ "input": 5, "output": 2, "cacheRead": 7, "cacheWrite": 0 });
    message(json!({
        "role": "assistant", "content": content, "stopReason": stop_reason, "usage": usage,
        "provider": "p", "model": "m", "api": "anthropic-messages",
    }))
}

fn answer(text: &str) -> Value {
    reply(json!([{ "type": "text", "text": text }]), "stop")
}

fn call(id: &str) -> Value {
    json!({ "type": "toolCall", "id": id, "name": "bash", "arguments": {} })
}

fn result(id: &str, fields: Value) -> Value {
    let content = json!([{ "type": "text", "text": "out" }]);
    message(with(json!({ "role": "toolResult", "toolCallId": id, "content": content }), fields))
}

/// A session whose entries have the ids "1", "2" and so on. One that names no parent follows the one before it.
fn session(entries: &[Value]) -> Vec<Value> {
    let linked = entries.iter().zip(0..).map(|(entry, before)| {
        let parent = (before > 0).then(|| before.to_string());
        with(json!({ "id": (before + 1).to_string(), "parentId": parent, "timestamp": TIME }), entry.clone())
    });
    [header("s")].into_iter().chain(linked).collect()
}

fn read<'a>(cx: &'a Context, entries: &[Value]) -> Handle<'a> {
    check_growth(FORMAT, session(entries).chunks(1).map(jsonl));
    open(cx, FORMAT, &jsonl(&session(entries)))
}

fn sample_entries() -> Vec<Value> {
    let tools = ["bash", "edit"].map(|name| json!({ "name": name, "parameters": { "type": "object" } }));
    let thinking = json!({ "type": "thinking", "thinking": "hm", "thinkingSignature": "sig" });
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "AAAA" });
    vec![
        json!({ "type": "model_change", "provider": "p", "modelId": "m" }),
        message(
            json!({ "role": "system", "content": "", "sections": { "a": "One.", "b": "Two." }, "toolsAdded": tools }),
        ),
        message(json!({ "role": "user", "content": [{ "type": "text", "text": "héllo 👀" }, image] })),
        reply(json!([thinking, call("c1"), call("c2")]), "toolUse"),
        result("c1", json!({ "isError": true })),
        result("c2", json!({ "details": { "patch": "--- a\n+++ a\n" } })),
        user("also"),
        answer("done"),
        message(
            json!({ "role": "system", "sections": { "a": null, "c": "Three." }, "toolsRemoved": [{ "name": "edit" }] }),
        ),
        user("again"),
        answer("yes"),
    ]
}

pub fn sample() -> String {
    jsonl(&session(&sample_entries()))
}

#[test]
fn messages_become_turns_and_a_prompt_after_results_steers_its_turn() {
    let cx = Context::default();
    let log = read(&cx, &sample_entries());
    let first = ["user: héllo 👀 | <image>", "model: (hm) | c1=bash{} | c2=bash{}", "tool: c1!out", "tool: c2>out"];
    assert_eq!(conversation(log), [first, ["user: also", "model: done", "user: again", "model: yes"]].concat());
    assert_eq!(endings(log), ["completed", "completed"]);
    assert_eq!(data_of(log, "tool/result")[1]["meta"], json!({ "diff": "--- a\n+++ a\n" }));
    assert_eq!(usages(log).len(), 3);
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn system_messages_patch_the_prompt_and_the_tools_of_their_own_branch() {
    let cx = Context::default();
    let header = |entries: &[Value]| data_of(read(&cx, entries), "request/header").pop().unwrap()["header"].take();
    let config = json!({ "provider": "p", "model": "m", "api": "anthropic-messages" });
    let tools = json!([{ "name": "bash", "parameters": { "type": "object" } }]);
    assert_eq!(header(&sample_entries()), json!({ "config": config, "system": "Two.\n\nThree.", "tools": tools }));
    let branched = [sample_entries(), vec![with(user("other"), json!({ "parentId": "8" })), answer("ok")]].concat();
    assert_eq!(header(&branched)["system"], "One.\n\nTwo.");
}

#[test]
fn a_compaction_keeps_the_entries_from_the_one_that_it_names() {
    let compaction = json!({ "type": "compaction", "summary": "short", "firstKeptEntryId": "3" });
    let entries = [user("one"), answer("1"), user("two"), answer("2"), compaction, user("three")];
    let seen = conversation(read(&Context::default(), &entries));
    assert!(seen[0].starts_with("plugin: ") && seen[0].contains("<summary>\nshort\n</summary>"), "{seen:?}");
    assert_eq!(seen[1..], ["user: two", "model: 2", "user: three"]);
    assert!(takes_back(FORMAT, &jsonl(&session(&entries))).is_empty());
}

#[test]
fn a_summary_of_a_branch_leaves_that_branch() {
    let summary = json!({ "type": "branch_summary", "parentId": "2", "summary": "tried two" });
    let seen = conversation(read(&Context::default(), &[user("one"), answer("1"), user("two"), answer("2"), summary]));
    assert!(seen.len() == 3 && seen[2].contains("tried two"), "{seen:?}");
}

#[test]
fn a_response_that_broke_off_keeps_its_text_and_runs_no_call() {
    let cx = Context::default();
    let log = read(&cx, &[user("go"), reply(json!([{ "type": "text", "text": "Half" }, call("c")]), "aborted")]);
    assert_eq!(
        (conversation(log), endings(log)),
        (vec!["user: go".into(), "model: Half".into()], vec![json!("aborted")])
    );
}

#[test]
fn shell_commands_extensions_and_edits_are_context() {
    let shell = |fields| message(with(json!({ "role": "bashExecution", "command": "ls", "exitCode": 2 }), fields));
    let entries = [
        shell(json!({ "excludeFromContext": true })),
        shell(json!({ "output": "a" })),
        json!({ "type": "custom_message", "content": "old" }),
        user("go"),
        json!({ "type": "context_edit", "targetId": "3", "replacement": { "content": "new" } }),
    ];
    let expected = ["plugin: Ran `ls`\n```\na\n```\n\nCommand exited with code 2", "plugin: new", "user: go"];
    assert_eq!(conversation(read(&Context::default(), &entries)), expected);
}

#[test]
fn an_edit_changes_or_takes_away_a_call_or_its_result() {
    let edit =
        |target: &str, replacement| json!({ "type": "context_edit", "targetId": target, "replacement": replacement });
    let call = json!([{ "type": "toolCall", "id": "c", "name": "bash", "arguments": { "command": "ls" } }]);
    let work = [
        user("go"),
        message(json!({ "role": "assistant", "content": call, "stopReason": "toolUse" })),
        message(json!({ "role": "toolResult", "toolCallId": "c", "content": "a long list" })),
    ];
    let cx = Context::default();
    let seen = |edits: &[Value]| {
        let log = read(&cx, &[&work, edits].concat());
        assert_eq!(warnings(log), json!([]));
        log.call("log_messages", "").json()
    };
    let trimmed = seen(&[edit("3", json!({ "content": "trimmed" }))]).to_string();
    assert!(trimmed.contains("trimmed") && trimmed.contains("bash") && !trimmed.contains("a long list"), "{trimmed}");
    assert_eq!(seen(&[edit("2", Value::Null), edit("3", Value::Null)]).as_array().unwrap().len(), 1);
}

#[test]
fn an_edit_between_a_call_and_its_result_loses_neither() {
    let edit = json!({ "type": "context_edit", "targetId": "1", "replacement": { "content": "edited" } });
    let entries = [user("go"), reply(json!([call("c")]), "toolUse"), edit, result("c", json!({}))];
    assert_eq!(conversation(read(&Context::default(), &entries)), ["plugin: edited", "model: c=bash{}", "tool: c>out"]);
}

#[test]
fn a_message_that_cannot_be_read_is_named() {
    let entries = [user("go"), message(json!({ "role": "user", "parts": ["lost"] }))];
    assert!(warnings(read(&Context::default(), &entries))[0].as_str().unwrap().starts_with("line 3: some or all"));
}

#[test]
fn of_two_sessions_in_a_file_the_last_is_read_and_the_first_is_reported() {
    let mut second = session(&[user("two")]);
    second[0] = header("t");
    let cx = Context::default();
    let log = open(&cx, FORMAT, &jsonl(&[session(&[user("one")]), second].concat()));
    assert_eq!(conversation(log), ["user: two"]);
    assert!(warnings(log)[0].as_str().unwrap().starts_with("line 3: another session starts here"));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn entries_under_any_parents_read_the_same_in_any_batches(
        entries in prop::collection::vec((prop::sample::select([sample_entries(), vec![
            json!({ "type": "compaction", "summary": "s", "firstKeptEntryId": "4" }),
            json!({ "type": "context_edit", "targetId": "2", "replacement": null }),
        ]].concat()), 1..60u8), 1..20),
        batch in 1..4usize,
    ) {
        let moved = |(entry, parent): (Value, u8)| {
            if parent < 12 { with(entry, json!({ "parentId": parent.to_string() })) } else { entry }
        };
        check_growth(FORMAT, session(&entries.into_iter().map(moved).collect::<Vec<_>>()).chunks(batch).map(jsonl));
    }
}
