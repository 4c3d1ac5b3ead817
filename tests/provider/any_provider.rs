//! One conversation in the words of each provider, for tests that hold for all four.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sidelog_testkit::root;

use crate::support::*;

/// The member that holds the conversation.
pub fn list_key(provider: &str) -> &'static str {
    match provider {
        "openai-responses" => "input",
        "gemini" => "contents",
        _ => "messages",
    }
}

pub fn items<'a>(provider: &str, request: &'a Value) -> &'a [Value] {
    request[list_key(provider)].as_array().unwrap()
}

/// A request that declares the tool `run`.
pub fn request_of(provider: &str, items: impl Into<Value>) -> Value {
    let function = json!({"name": "run", "parameters": {"type": "object"}});
    let mut request = match provider {
        "openai" => json!({"model": "m", "tools": [{"type": "function", "function": function}]}),
        "openai-responses" => json!({"model": "m", "tools": [with(function, json!({"type": "function"}))]}),
        "gemini" => json!({"tools": [{"functionDeclarations": [function]}]}),
        _ => json!({"model": "m", "max_tokens": 2000, "tools": [{"name": "run", "input_schema": {"type": "object"}}]}),
    };
    request[list_key(provider)] = items.into();
    request
}

pub fn prompt(provider: &str, words: &str) -> Value {
    if provider == "gemini" { json!({"role": "user", "parts": [{"text": words}]}) } else { user(words) }
}

pub fn answer(provider: &str, words: &str) -> Value {
    if provider == "gemini" { json!({"role": "model", "parts": [{"text": words}]}) } else { assistant(words) }
}

/// A call of `run`, and its result.
pub fn step(provider: &str, id: &str, output: &str) -> [Value; 2] {
    match provider {
        "openai" => [calling(&[id]), tool(id, output)],
        "anthropic" => [assistant([tool_use(id)]), user([tool_result(id, output)])],
        "openai-responses" => [
            json!({"type": "function_call", "call_id": id, "name": "run", "arguments": "{}"}),
            json!({"type": "function_call_output", "call_id": id, "output": output}),
        ],
        _ => [
            json!({"role": "model", "parts": [{"functionCall": {"id": id, "name": "run", "args": {}}}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"id": id, "name": "run", "response": {"output": output}}}]}),
        ],
    }
}

/// The messages or items that `accumulate_stream` makes of `chunks`.
pub fn reply_items(provider: &str, chunks: &[Value]) -> Vec<Value> {
    match accumulate(provider, chunks)["message"].take() {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        message => vec![message],
    }
}

/// The files of `folder` whose names have one of `endings`.
pub fn files_in(folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| endings.iter().any(|end| path.to_str().unwrap().ends_with(end))).collect();
    assert!(!paths.is_empty());
    paths
}

/// The payloads in a file of server-sent events or of JSON lines.
pub fn payloads(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().filter_map(|line| line.trim_start_matches("data:").parse().ok()).collect()
}

pub fn recordings(provider: &str) -> PathBuf {
    root().join("tests/provider/recordings").join(provider)
}

pub fn recording(provider: &str, name: &str) -> Vec<Value> {
    payloads(&recordings(provider).join(format!("{name}.jsonl")))
}

/// A recording up to the first payload that holds `last`.
pub fn recording_until(provider: &str, name: &str, last: &str) -> Vec<Value> {
    let mut chunks = recording(provider, name);
    chunks.truncate(chunks.iter().position(|chunk| words(chunk).contains(last)).unwrap() + 1);
    chunks
}
