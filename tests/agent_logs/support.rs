//! Asking and forking a log that is given as lines.

use serde_json::{Value, json};
use sidelog_testkit::{Context, Reply};

pub const RUNNING: &str = "This call is still running in the parent session. Its result is not known yet.";

pub fn call(format: &str, lines: &[Value], method: &str, input: Value) -> Reply {
    let cx = Context::default();
    let log = cx.open("log_open", json!({ "format": format }));
    log.call("log_append", lines.iter().map(|line| format!("{line}\n")).collect::<String>()).bytes();
    log.call(method, input)
}

pub fn try_ask(format: &str, lines: &[Value], mut options: Value) -> Reply {
    options["question"] = "Why?".into();
    call(format, lines, "log_side_request", options)
}

pub fn ask(format: &str, lines: &[Value], options: Value) -> Value {
    try_ask(format, lines, options).json()
}

pub fn fork(format: &str, lines: &[Value], options: Value) -> Vec<Value> {
    call(format, lines, "log_child", options).text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The messages or items of a side request that are the parent's own, unchanged.
pub fn kept(asked: &Value) -> &[Value] {
    &listed(asked)[..asked["kept"].as_u64().unwrap() as usize]
}

pub fn listed(asked: &Value) -> &[Value] {
    let request = &asked["request"];
    request.get("input").unwrap_or(&request["messages"]).as_array().unwrap()
}

/// The value of `at` that ends a log just after its `nth` reply, counted from 0.
pub fn after_reply(format: &str, lines: &[Value], nth: usize) -> u64 {
    let events = call(format, lines, "log_events", json!({})).json();
    let pieces = events.as_array().unwrap().iter().filter(|event| event["type"] == "assistant/message");
    let pieces: Vec<_> = pieces.collect();
    let mut replies = pieces.chunk_by(|a, b| a["data"]["message"]["id"] == b["data"]["message"]["id"]);
    replies.nth(nth).unwrap().last().unwrap()["seq"].as_u64().unwrap() + 1
}

#[track_caller]
pub fn assert_in_order(value: &impl ToString, phrases: &[&str]) {
    let text = value.to_string();
    let mut rest = text.as_str();
    for phrase in phrases {
        rest = rest.split_once(phrase).unwrap_or_else(|| panic!("{phrase:?} is missing or out of order in {text}")).1;
    }
}

pub fn has(value: &Value, phrase: &str) -> bool {
    value.to_string().contains(phrase)
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
