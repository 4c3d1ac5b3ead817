//! Qwen Code's sessions: what its model is sent for their lines, and the copies that it resumes.

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::support::*;

const TOOLS: &str = include_str!("../logs/qwen-code.tools.jsonl");
const REWRITTEN: &str = include_str!("../logs/qwen-code.rewritten.jsonl");

/// A log in which each line hangs from the one before it.
fn chain(lines: impl IntoIterator<Item = Value>) -> String {
    let link = |(nth, line): (usize, Value)| {
        let parent = nth.checked_sub(1).map(|before| format!("q{before}"));
        with(line, json!({"uuid": format!("q{nth}"), "parentUuid": parent, "sessionId": "s", "cwd": "/p"}))
    };
    jsonl(&lines.into_iter().enumerate().map(link).collect::<Vec<_>>())
}

fn message(kind: &str, parts: Value) -> Value {
    json!({"type": kind, "message": {"role": if kind == "assistant" { "model" } else { "user" }, "parts": parts}})
}

fn text(kind: &str, text: &str) -> Value {
    message(kind, json!([{"text": text}]))
}

fn call() -> Value {
    message("assistant", json!([{"functionCall": {"id": "c", "name": "run", "args": {}}}]))
}

fn result(status: &str) -> Value {
    let parts = json!([{"functionResponse": {"id": "c", "name": "run", "response": {"output": "Out."}}}]);
    with(message("tool_result", parts), json!({"toolCallResult": {"status": status}}))
}

fn system(subtype: &str, payload: Value) -> Value {
    json!({"type": "system", "subtype": subtype, "systemPayload": payload})
}

fn telemetry(name: &str, members: Value) -> Value {
    let event = json!({"event.name": format!("qwen-code.{name}"), "prompt_id": "s########0"});
    system("ui_telemetry", json!({"uiEvent": with(event, members)}))
}

fn compression(history: &[Value]) -> Value {
    let history: Vec<_> = history.iter().map(|line| &line["message"]).collect();
    system("chat_compression", json!({"compressedHistory": history}))
}

#[test]
fn a_session_has_its_thoughts_calls_results_and_what_was_typed_meanwhile() {
    let cx = Context::default();
    let log = open(&cx, "qwen-code", TOOLS);
    let expected = [
        "user: Fix it. | <image>",
        r#"model: (Edit first.) | On it. | c1=edit{"file_path":"/a.py","old_string":"1","new_string":"2"} | c2=run_shell_command{"command":"make"}"#,
        "tool: c1>Edited.",
        "tool: c2!no rule",
        "user: Be quick.",
        "model: It is fixed.",
        "user: Test it.",
        r#"model: c3=run_shell_command{"command":"make test"}"#,
    ];
    assert_eq!(conversation(log), expected);
    assert_eq!((endings(log), warnings(log)), (vec![json!("completed")], json!([])));
    check_growth("qwen-code", TOOLS.split_inclusive('\n'));
}

#[test]
fn a_summary_and_a_rewind_take_messages_away() {
    let expected = ["plugin: One was asked.", "user: Two.", "model: Second.", "user: Three.", "model: Third."];
    assert_eq!(conversation(open(&Context::default(), "qwen-code", REWRITTEN)), expected);
    check_growth("qwen-code", REWRITTEN.split_inclusive('\n'));
}

#[test]
fn files_that_a_prompt_names_and_notifications_are_not_the_persons_words() {
    let files = json!([{"text": "See @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": "a = 1"}]);
    let notice = with(text("user", "It has ended."), json!({"subtype": "notification", "provenance": "system"}));
    let expected = ["user: See @a", "plugin: \n--- Content from referenced files --- | a = 1", "plugin: It has ended."];
    assert_eq!(
        conversation(open(&Context::default(), "qwen-code", &chain([message("user", files), notice]))),
        expected
    );
}

#[test]
fn a_summary_in_mid_turn_keeps_the_last_call_with_its_result() {
    let summary = compression(&[text("user", "So far."), text("assistant", "Got it."), text("user", "a = 1"), call()]);
    let cx = Context::default();
    let log = open(&cx, "qwen-code", &chain([text("user", "Go."), call(), result("success"), summary]));
    assert_eq!(conversation(log), ["plugin: So far. | a = 1", "model: c=run{}", "tool: c>Out."]);
}

#[test]
fn a_fast_compression_is_not_taken_for_a_summary() {
    let history = [text("user", "Go."), call(), result("success"), text("assistant", "Done.")];
    let lines = chain(history.iter().cloned().chain([compression(&history)]));
    let expected = ["user: Go.", "model: c=run{}", "tool: c>Out.", "model: Done."];
    assert_eq!(conversation(open(&Context::default(), "qwen-code", &lines)), expected);
}

#[test]
fn escape_and_a_refusal_end_a_turn_but_an_error_that_is_retried_does_not() {
    let reply = |words| with(text("assistant", words), json!({"provenance": "assistant_output"}));
    let error = |status: u32| telemetry("api_error", json!({"status_code": status, "error_message": "No."}));
    let answered = telemetry("api_response", json!({"auth_type": "openai"}));
    let turns = [
        vec![error(429), answered, reply("Whole.")],
        vec![reply("Cut sh")],
        vec![call(), result("cancelled")],
        vec![error(400)],
    ];
    let lines = chain(turns.into_iter().flat_map(|turn| [text("user", "Go.")].into_iter().chain(turn)));
    assert_eq!(endings(open(&Context::default(), "qwen-code", &lines)), ["completed", "aborted", "aborted", "error"]);
}
