//! Provider requests and streams, through the exported C functions.

mod anthropic_rules;
mod checker;
mod every_cut;
mod inputs;
mod logs;
mod openai_rules;
mod properties;
mod side;
mod streams;

use serde_json::{Value, json};
use sidelog_testkit::pure;

const PROVIDERS: [&str; 2] = ["openai", "anthropic"];
const RUNNING: &str = "This call is still running in the parent session. Its result is not known yet.";

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// An OpenAI message that makes calls.
fn calling(ids: &[&str]) -> Value {
    let call = |id| json!({"id": id, "type": "function", "function": {"name": "run", "arguments": "{}"}});
    json!({"role": "assistant", "content": null, "tool_calls": ids.iter().map(call).collect::<Vec<_>>()})
}

fn tool(id: &str, content: impl Into<Value>) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content.into()})
}

fn tool_use(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "run", "input": {}})
}

fn tool_result(id: &str, content: impl Into<Value>) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": content.into()})
}

fn thinking(signature: &str) -> Value {
    json!({"type": "thinking", "thinking": "hmm", "signature": signature})
}

fn body(messages: impl Into<Value>) -> Value {
    json!({"model": "m", "max_tokens": 100, "messages": messages.into()})
}

/// Each problem or repair as `rule@index`, with spaces between.
fn found(findings: &Value) -> String {
    let name = |finding: &Value| format!("{}@{}", finding["rule"].as_str().unwrap(), finding["index"]);
    findings.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ")
}

fn problems(provider: &str, request: &Value) -> String {
    found(&pure("check_request", json!({"provider": provider, "request": request})).json()["problems"])
}

/// The repaired request, after checking that it is valid and that the `expected` repairs made it so.
#[track_caller]
fn repaired(provider: &str, request: Value, expected: &str) -> Value {
    let mut result = pure("repair_request", json!({"provider": provider, "request": request})).json();
    assert_eq!(found(&result["repairs"]), expected);
    checker::assert_valid(provider, &result["request"]);
    assert_eq!(problems(provider, &result["request"]), "");
    result["request"].take()
}

fn openai_chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

fn openai_finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

/// The whole stream of a message with these blocks, each with its deltas.
fn anthropic_stream(blocks: &[(Value, &[Value])]) -> Vec<Value> {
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
