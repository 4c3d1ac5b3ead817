use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, seeded};

use crate::support::*;

const FORMAT: &str = "codex";

pub fn line(kind: &str, payload: Value) -> Value {
    json!({ "timestamp": "2026-01-02T03:04:05Z", "type": kind, "payload": payload })
}

pub fn message(role: &str, text: &str) -> Value {
    line(
        "response_item",
        json!({ "type": "message", "role": role, "content": [{ "type": "input_text", "text": text }] }),
    )
}

pub fn call(id: &str) -> Value {
    line("response_item", json!({ "type": "function_call", "call_id": id, "name": "sh", "arguments": "{ }" }))
}

pub fn output(id: &str, output: &str) -> Value {
    line("response_item", json!({ "type": "function_call_output", "call_id": id, "output": output }))
}

pub fn event(kind: &str) -> Value {
    line("event_msg", json!({ "type": kind }))
}

pub fn rollback(turns: u64) -> Value {
    line("event_msg", json!({ "type": "thread_rolled_back", "num_turns": turns }))
}

fn tokens(output: u64) -> Value {
    let usage = json!({ "input_tokens": 10, "cached_input_tokens": 4, "output_tokens": output });
    line(
        "event_msg",
        json!({ "type": "token_count", "info": { "total_token_usage": usage, "last_token_usage": usage } }),
    )
}

fn compacted(summary: &str) -> Value {
    line("compacted", json!({ "message": summary }))
}

pub fn task(prompt: &str) -> Vec<Value> {
    vec![event("task_started"), message("user", prompt), message("assistant", "done"), event("task_complete")]
}

pub fn read<'a>(cx: &'a Context, lines: &[Value]) -> Handle<'a> {
    check_growth(FORMAT, lines.chunks(1).map(jsonl));
    open(cx, FORMAT, &jsonl(lines))
}

fn sample_lines() -> Vec<Value> {
    let tool = json!({ "name": "look", "description": "Looks", "inputSchema": { "type": "object" } });
    let meta =
        json!({ "id": "s", "cwd": "/app", "base_instructions": { "text": "Be brief." }, "dynamic_tools": [tool] });
    let reasoning =
        json!({ "type": "reasoning", "summary": [{ "text": "a" }, { "text": "b" }], "encrypted_content": "x" });
    vec![
        line("session_meta", meta),
        line("session_meta", json!({ "id": "parent" })),
        event("task_started"),
        message("developer", "rules"),
        message("user", "<environment_context>x</environment_context>"),
        line("turn_context", json!({ "model": "m" })),
        message("user", "héllo 👀"),
        line("event_msg", json!({ "type": "user_message", "message": "héllo 👀" })),
        line("response_item", reasoning),
        call("c1"),
        call("c2"),
        tokens(1),
        output("c2", r#"{"metadata":{"exit_code":2}}"#),
        message("user", "also"),
        output("c1", "ok"),
        tokens(1),
        message("assistant", "done"),
        tokens(2),
        event("task_complete"),
    ]
}

pub fn sample() -> String {
    jsonl(&[sample_lines(), task("oops"), vec![compacted("summary"), rollback(1)]].concat())
}

#[test]
fn a_task_is_one_turn_and_its_items_are_read_once() {
    let cx = Context::default();
    let log = read(&cx, &sample_lines());
    let expected = [
        "plugin: rules",
        "plugin: <environment_context>x</environment_context>",
        "user: héllo 👀",
        "model: (a\n\nb) | c1=sh{ } | c2=sh{ }",
        r#"tool: c2!{"metadata":{"exit_code":2}}"#,
        "tool: c1>ok",
        "user: also",
        "model: done",
    ];
    assert_eq!(conversation(log), expected);
    assert_eq!(endings(log), ["completed"]);
    assert_eq!(
        usages(log),
        [1, 2].map(|output| json!({ "inputTokens": 6, "outputTokens": output, "cacheReadTokens": 4 }))
    );
}

#[test]
fn the_first_description_gives_the_header_and_the_request() {
    let cx = Context::default();
    let log = read(&cx, &sample_lines());
    assert_eq!(log.call("log_info", "").json()["header"]["id"], "s");
    let tools = json!([{ "name": "look", "description": "Looks", "parameters": { "type": "object" } }]);
    let header = json!({ "config": { "provider": "openai", "model": "m" }, "system": "Be brief.", "tools": tools });
    assert_eq!(data_of(log, "request/header"), [json!({ "header": header, "reason": "initial" })]);
}

#[test]
fn recordings_keep_every_prompt_call_and_abort() {
    for (name, text) in recordings(FORMAT) {
        let cx = Context::default();
        let log = open(&cx, FORMAT, &text);
        let aborts = endings(log).iter().filter(|kind| *kind == "aborted").count();
        let counts = [data_of(log, "turn/start").len(), data_of(log, "tool/call").len(), aborts];
        match &*name {
            "interrupted-0.40" => assert_eq!(counts, [13, 123, 4]),
            "two-turns-0.40" => assert_eq!(counts, [2, 16, 0]),
            _ => continue,
        }
        assert!(!everything(log).contains(NO_RESULT));
        assert_eq!(warnings(log), json!([]));
    }
}

#[test]
fn items_after_an_abort_belong_to_the_aborted_turn() {
    let cx = Context::default();
    let log = read(
        &cx,
        &[message("user", "go"), event("turn_aborted"), call("c"), output("c", "late"), message("user", "next")],
    );
    assert_eq!(conversation(log), ["user: go", "model: c=sh{ }", "tool: c>late", "user: next"]);
    assert_eq!(endings(log), ["aborted"]);
}

#[test]
fn a_rollback_keeps_the_turns_before_it() {
    let cx = Context::default();
    let first = list(read(&cx, &task("one")), "log_events").len();
    let log = read(&cx, &[task("one"), task("two"), vec![compacted("summary")], task("three")].concat());
    assert_eq!(log.call("log_append", jsonl(&[rollback(2)])).json(), json!({ "events": first, "kept": first }));
    assert_eq!(conversation(log), ["user: one", "model: done"]);
    assert_eq!(log.call("log_append", jsonl(&[rollback(9)])).json(), json!({ "events": 0, "kept": 0 }));
}

#[test]
fn compaction_leaves_the_prompts_and_the_summary_or_else_its_own_history() {
    let cx = Context::default();
    let mut lines = [task("one"), vec![compacted("first")], task("two"), vec![compacted("second")]].concat();
    assert_eq!(conversation(read(&cx, &lines)), ["plugin: one", "plugin: two", "plugin: second"]);
    let history = ["kept", "third"].map(|text| message("user", text)["payload"].take());
    lines.push(line("compacted", json!({ "message": "", "replacement_history": history })));
    assert_eq!(conversation(read(&cx, &lines)), ["plugin: kept", "plugin: third"]);
}

#[test]
fn the_earliest_files_have_bare_items() {
    let header = json!({ "id": "s", "timestamp": "2025-05-01T00:00:00Z", "instructions": null });
    let items = [message("user", "go"), message("assistant", "done")].map(|mut line| line["payload"].take());
    let cx = Context::default();
    let log = read(&cx, &[&[header, json!({ "record_type": "state" })], &items[..]].concat());
    assert_eq!(conversation(log), ["user: go", "model: done"]);
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn history_in_another_file_and_a_stray_output_are_reported() {
    let meta = line("session_meta", json!({ "id": "s", "history_base": { "thread_id": "t" } }));
    let expected = [
        "line 1: the history before this file is in the rollout of thread `t`, and is left out",
        "line 2: skipped: no call `c` is open",
    ];
    assert_eq!(warnings(read(&Context::default(), &[meta, output("c", "ok")])), json!(expected));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn lines_in_any_order_read_the_same_in_any_batches(
        lines in prop::collection::vec(prop::sample::select([
            sample_lines(),
            vec![event("turn_aborted"), rollback(1), compacted("summary"), line("turn_context", json!({ "model": "n" }))],
        ].concat()), 1..24),
        batch in 1..4usize,
    ) {
        let timed = |(mut line, second): (Value, u8)| {
            line["timestamp"] = json!(format!("2026-01-01T00:00:{second:02}Z"));
            line
        };
        check_growth(FORMAT, lines.into_iter().zip(0..).map(timed).collect::<Vec<_>>().chunks(batch).map(jsonl));
    }
}
