//! Building requests and streams, and calling the library with them.

use serde_json::{Value, json};
use sidelog_testkit::{Reply, pure};

use crate::checker;

pub const PROVIDERS: [&str; 4] = ["openai", "anthropic", "openai-responses", "gemini"];
/// The providers whose requests have `messages`.
pub const WITH_MESSAGES: [&str; 2] = ["openai", "anthropic"];
pub const BOUNDARY: &str = "Side conversation boundary.";
pub const RUNNING: &str = "This call is still running in the parent session. Its result is not known yet.";

pub fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

pub fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// An OpenAI message that makes calls.
pub fn calling(ids: &[&str]) -> Value {
    let call = |id| json!({"id": id, "type": "function", "function": {"name": "run", "arguments": "{}"}});
    json!({"role": "assistant", "content": null, "tool_calls": ids.iter().map(call).collect::<Vec<_>>()})
}

pub fn tool(id: &str, content: impl Into<Value>) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content.into()})
}

pub fn tool_use(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "run", "input": {}})
}

pub fn tool_result(id: &str, content: impl Into<Value>) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": content.into()})
}

pub fn thinking(signature: &str) -> Value {
    json!({"type": "thinking", "thinking": "hmm", "signature": signature})
}

pub fn body(messages: impl Into<Value>) -> Value {
    json!({"model": "m", "max_tokens": 100, "messages": messages.into()})
}

/// Each problem or repair as `rule@index`, with spaces between.
pub fn found(findings: &Value) -> String {
    let name = |finding: &Value| format!("{}@{}", finding["rule"].as_str().unwrap(), finding["index"]);
    findings.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ")
}

pub fn problems(provider: &str, request: &Value) -> String {
    found(&pure("check_request", json!({"provider": provider, "request": request})).json()["problems"])
}

/// The repaired request, after checking that it is valid and that the `expected` repairs made it so.
#[track_caller]
pub fn repaired(provider: &str, request: Value, expected: &str) -> Value {
    let mut result = pure("repair_request", json!({"provider": provider, "request": request})).json();
    assert_eq!(found(&result["repairs"]), expected);
    checker::assert_valid(provider, &result["request"]);
    assert_eq!(problems(provider, &result["request"]), "");
    result["request"].take()
}

pub fn openai_chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub fn openai_finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

/// The whole stream of a message with these blocks, each with its deltas.
pub fn anthropic_stream(blocks: &[(Value, &[Value])]) -> Vec<Value> {
    let mut chunks = vec![json!({"type": "message_start", "message": {"role": "assistant", "content": []}})];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        chunks.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        chunks
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        chunks.push(json!({"type": "content_block_stop", "index": index}));
    }
    chunks.push(json!({"type": "message_stop"}));
    chunks
}

/// `object` with the members of `more` as well.
pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// Calls `side_request` for the question "q", with `more` arguments.
pub fn try_side(provider: &str, request: &Value, more: Value) -> Reply {
    let input = json!({"provider": provider, "request": request, "question": "q", "boundaryPrompt": BOUNDARY});
    pure("side_request", with(input, more))
}

/// The result of [`try_side`], after checking that the provider would take its request.
#[track_caller]
pub fn side(provider: &str, request: &Value, more: Value) -> Value {
    let result = try_side(provider, request, more).json();
    checker::assert_valid(provider, &result["request"]);
    result
}

#[track_caller]
pub fn accumulate(provider: &str, chunks: &[Value]) -> Value {
    pure("accumulate_stream", json!({"provider": provider, "chunks": chunks})).json()
}

/// Every string in `value`, in one text.
pub fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect(),
        Value::Object(members) => members.values().map(words).collect(),
        _ => String::new(),
    }
}

/// Whether a repair in `result` mentions `name`.
pub fn lists(result: &Value, name: &str) -> bool {
    result["repairs"].as_array().unwrap().iter().any(|repair| repair["message"].as_str().unwrap().contains(name))
}
