//! Side requests from a large parent, and repairs of awkward ones.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::bench::{Target, heading, median_ms, node_ms, pure_fn, report};

const PROVIDERS: [&str; 4] = ["openai", "anthropic", "openai-responses", "gemini"];
const PARENT_BYTES: usize = 10_000_000;

pub fn run() {
    heading("Provider requests");
    let folder = tempfile::tempdir().unwrap();
    let mut side_request = pure_fn("side_request");
    for provider in PROVIDERS {
        let parent = request(provider, session(provider)).to_string();
        let file = folder.path().join(provider);
        fs::write(&file, &parent).unwrap();
        let node = ("Node's parse and stringify", node_ms("round-trip.mjs", &file));
        for (state, accepted) in [("answered", true), ("unanswered", false)] {
            let options = format!(r#""provider":"{provider}","accepted":{accepted},"question":"What is left?""#);
            let input = format!(r#"{{{options},"request":{parent}}}"#);
            let ours = median_ms(|| side_request(input.as_bytes()));
            report(&format!("Side request, {state} 10 MB parent, {provider}"), "ms", ours, node, Target::Faster(5.0));
        }
    }

    let mut repair_request = pure_fn("repair_request");
    for provider in PROVIDERS {
        let [few, many] = [10_000, 100_000].map(|count| {
            let messages = [vec![prompt(provider, "Go.")], calling(provider, 0..count)].concat();
            let input = json!({"provider": provider, "request": request(provider, messages)}).to_string();
            median_ms(|| repair_request(input.as_bytes())) * 1e3 / count as f64
        });
        let measure = format!("Repair of 100,000 open calls, per call, {provider}");
        report(&measure, "µs", many, ("with 10,000", few), Target::None);
    }
}

fn request(provider: &str, conversation: Vec<Value>) -> Value {
    match provider {
        "openai-responses" => json!({"model": "m", "input": conversation}),
        "gemini" => json!({"contents": conversation}),
        _ => json!({"model": "m", "max_tokens": 4096, "messages": conversation}),
    }
}

/// A coding agent's session, stopped while a call runs. Most results are a line or a few; one in ten is a whole file.
fn session(provider: &str) -> Vec<Value> {
    let line = "    let name = format!(\"{}: {}\", entry.key(), entry.value()); // naïve, but it will do\n";
    let (mut messages, mut bytes) = (Vec::new(), 0);
    for step in 0.. {
        if step % 20 == 0 {
            messages.push(prompt(provider, "Now find out why the tests of the parser fail, and fix it."));
        }
        for said in calling(provider, step..step + 1) {
            bytes += said.to_string().len();
            messages.push(said);
        }
        if bytes >= PARENT_BYTES {
            break;
        }
        let output = line.repeat(if step % 10 == 0 { 150 } else { 1 + step % 10 });
        let result = result(provider, &call_id(step), &output);
        bytes += result.to_string().len();
        messages.push(result);
    }
    messages
}

fn prompt(provider: &str, text: &str) -> Value {
    match provider {
        "gemini" => json!({"role": "user", "parts": [{"text": text}]}),
        _ => json!({"role": "user", "content": text}),
    }
}

/// A reply with a sentence and `calls`. It is one message, except in Responses, where each is an item.
fn calling(provider: &str, calls: impl Iterator<Item = usize>) -> Vec<Value> {
    let text = "The failure comes from the tokenizer, so I will read that next.";
    let calls = calls.map(|nth| call(provider, nth));
    let after = |first: Value, calls| [first].into_iter().chain(calls).collect::<Vec<_>>();
    match provider {
        "openai" => vec![json!({"role": "assistant", "content": text, "tool_calls": calls.collect::<Value>()})],
        "anthropic" => {
            vec![json!({"role": "assistant", "content": after(json!({"type": "text", "text": text}), calls)})]
        }
        "openai-responses" => after(json!({"role": "assistant", "content": text}), calls),
        _ => vec![json!({"role": "model", "parts": after(json!({"text": text}), calls)})],
    }
}

fn call(provider: &str, nth: usize) -> Value {
    let (id, input) = (call_id(nth), json!({"path": format!("src/parser/part_{nth}.rs"), "limit": 200}));
    match provider {
        "openai" => json!({"id": id, "type": "function", "function": {"name": "read", "arguments": input.to_string()}}),
        "anthropic" => json!({"type": "tool_use", "id": id, "name": "read", "input": input}),
        "openai-responses" => {
            json!({"type": "function_call", "call_id": id, "name": "read", "arguments": input.to_string()})
        }
        _ => json!({"functionCall": {"id": id, "name": "read", "args": input}}),
    }
}

fn result(provider: &str, id: &str, output: &str) -> Value {
    match provider {
        "openai" => json!({"role": "tool", "tool_call_id": id, "content": output}),
        "anthropic" => {
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]})
        }
        "openai-responses" => json!({"type": "function_call_output", "call_id": id, "output": output}),
        _ => {
            let response = json!({"id": id, "name": "read", "response": {"output": output}});
            json!({"role": "user", "parts": [{"functionResponse": response}]})
        }
    }
}

fn call_id(nth: usize) -> String {
    format!("call_{:024x}", (nth as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}
