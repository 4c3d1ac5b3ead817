//! Each reader's time for a log of 10 MB and for one ten times as large, read at once and appended line by line.

use serde_json::{Value, json};
use sidelog_testkit::Context;
use sidelog_testkit::bench::{Target, heading, median, method_fn, report, time_ms};

use crate::session::{PROMPT, tool_output};

const SMALL: usize = 10_000_000;
/// Ten times the size may take this many times as long. The margin is for caches and for the depth of ordered maps.
const LINEAR: f64 = 13.0;
const REPLY: &str = "The parser keeps the `\\r` that Windows adds — so \"done\" never matches. I will trim it.";
const TIME: &str = "2026-01-02T03:04:05.678Z";

/// The lines of a step, which has a reply and two parallel calls, and the prompt before it if it opens a turn.
type Step = fn(usize, bool) -> Vec<Value>;

/// The formats that no agent's log in the test kit has.
pub const OTHERS: [(&str, Step); 3] = [("acp", acp), ("gemini-cli", gemini_cli), ("wire", wire)];

pub fn run() {
    heading("Readers, at 100 MB against 10 MB");
    for (format, step) in [("claude-code", claude_code as Step), ("codex", codex), ("acp", acp)] {
        let [small, large] = [SMALL, 10 * SMALL].map(|size| log(step, size, 5));
        compare(format, "at once", &small, &large, |text| vec![text]);
        compare(format, "line by line", &small, &large, lines);
        let [small, large] = [SMALL, 10 * SMALL].map(|size| log(step, size, usize::MAX));
        compare(format, "one turn, line by line", &small, &large, lines);
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn compare(format: &str, how: &str, small: &str, large: &str, cut: fn(&str) -> Vec<&str>) {
    let [small, large] = [small, large].map(|text| {
        let pieces = cut(text);
        median((0..3).map(|_| read_ms(format, &pieces)).collect())
    });
    report(&format!("`{format}`, {how}"), "ms", large, ("10 MB", small), Target::Within(LINEAR));
}

fn read_ms(format: &str, pieces: &[&str]) -> f64 {
    let cx = Context::default();
    let log = cx.open("log_open", json!({ "format": format }));
    let mut append = method_fn(log, "log_append");
    let ms = time_ms(|| pieces.iter().for_each(|piece| append(piece.as_bytes())));
    assert_eq!(log.call("log_info", "").json()["warnings"], json!([]));
    ms
}

pub fn log(step: Step, size: usize, steps_per_turn: usize) -> String {
    let mut text = String::new();
    for nth in 0.. {
        if text.len() >= size {
            break;
        }
        text.extend(step(nth, nth % steps_per_turn == 0).iter().map(|line| format!("{line}\n")));
    }
    text
}

fn call_ids(step: usize) -> [String; 2] {
    ["a", "b"].map(|name| format!("call_{step:020}{name}"))
}

fn input() -> Value {
    json!({ "path": "src/parser.rs" })
}

/// Each result hangs from its own call, and each prompt is taken back once.
fn claude_code(step: usize, opens_turn: bool) -> Vec<Value> {
    let uuid =
        |step: usize, nth: usize| format!("{:08x}-0000-4000-8000-{nth:012}", (step as u32).wrapping_mul(0x9E37_79B9));
    let line = |kind, nth, parent: Option<String>, message| {
        json!({
            "type": kind, "uuid": uuid(step, nth), "parentUuid": parent, "isSidechain": false, "cwd": "/project",
            "sessionId": uuid(0, 0), "version": "2.1.0", "timestamp": TIME, "message": message,
        })
    };
    let reply = |block| {
        let usage = json!({ "input_tokens": 5, "output_tokens": 90, "cache_read_input_tokens": 12_000 });
        json!({ "id": format!("msg_{step}"), "model": "model", "content": [block], "stop_reason": null, "usage": usage })
    };
    let call = |id| reply(json!({ "type": "tool_use", "id": id, "name": "Read", "input": input() }));
    let result = |id| json!({ "content": [{ "type": "tool_result", "tool_use_id": id, "content": tool_output() }] });

    let ([a, b], before) = (call_ids(step), step.checked_sub(1).map(|before| uuid(before, 6)));
    let prompts = [0, 1].map(|nth| line("user", nth, before.clone(), json!({ "content": PROMPT })));
    let own = |nth| Some(uuid(step, nth));
    let rest = [
        line("assistant", 2, if opens_turn { own(1) } else { before }, reply(json!({ "type": "text", "text": REPLY }))),
        line("assistant", 3, own(2), call(&a)),
        line("assistant", 4, own(3), call(&b)),
        line("user", 5, own(3), result(&a)),
        line("user", 6, own(4), result(&b)),
    ];
    prompts.into_iter().filter(|_| opens_turn).chain(rest).collect()
}

/// Each prompt is rolled back once.
fn codex(step: usize, opens_turn: bool) -> Vec<Value> {
    let line = |kind, payload| json!({ "timestamp": TIME, "type": kind, "payload": payload });
    let item = |payload| line("response_item", payload);
    let message = |role, text| {
        item(json!({ "type": "message", "role": role, "content": [{ "type": "input_text", "text": text }] }))
    };
    let rollback = line("event_msg", json!({ "type": "thread_rolled_back", "num_turns": 1 }));
    let prompts = [message("user", PROMPT), rollback, message("user", PROMPT)];
    let replies =
        [line("event_msg", json!({ "type": "agent_message", "message": REPLY })), message("assistant", REPLY)];
    let calls = call_ids(step).map(|id| {
        item(json!({ "type": "function_call", "call_id": id, "name": "read", "arguments": input().to_string() }))
    });
    let outputs = call_ids(step)
        .map(|id| item(json!({ "type": "function_call_output", "call_id": id, "output": tool_output() })));
    prompts.into_iter().filter(|_| opens_turn).chain(replies).chain(calls).chain(outputs).collect()
}

fn acp(step: usize, opens_turn: bool) -> Vec<Value> {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let update = |update| json!({ "jsonrpc": "2.0", "method": "session/update", "params": { "sessionId": "s", "update": update } });
    let params = json!({ "sessionId": "s", "prompt": [text(PROMPT)] });
    let prompt =
        opens_turn.then(|| json!({ "jsonrpc": "2.0", "id": step, "method": "session/prompt", "params": params }));
    let chunks =
        REPLY.split_inclusive(' ').map(|word| json!({ "sessionUpdate": "agent_message_chunk", "content": text(word) }));
    let calls = call_ids(step)
        .map(|id| json!({ "sessionUpdate": "tool_call", "toolCallId": id, "title": "Read", "kind": "read", "rawInput": input() }));
    let content = json!([{ "type": "content", "content": text(&tool_output()) }]);
    let results = call_ids(step)
        .map(|id| json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": "completed", "content": content }));
    prompt.into_iter().chain(chunks.chain(calls).chain(results).map(update)).collect()
}

/// A message is written again once its calls have ended, and their results follow as the user's.
fn gemini_cli(step: usize, opens_turn: bool) -> Vec<Value> {
    let message = |nth: usize, kind, content| json!({ "id": format!("{step:08x}-0000-4000-8000-{nth:012}"), "timestamp": TIME, "type": kind, "content": content });
    let header = json!({ "sessionId": "s", "projectHash": "p", "startTime": TIME });
    let answer =
        |id| json!({ "functionResponse": { "id": id, "name": "read_file", "response": { "output": tool_output() } } });
    let mut reply = message(1, "gemini", json!(REPLY));
    (reply["model"], reply["tokens"]) = (json!("model"), json!({ "input": 12_005, "output": 90, "cached": 12_000 }));
    let mut ended = reply.clone();
    ended["toolCalls"] = json!(call_ids(step).map(|id| {
        json!({ "id": id, "name": "read_file", "args": input(), "result": [answer(id)], "status": "success", "timestamp": TIME })
    }));
    let opening = (step == 0)
        .then_some(header)
        .into_iter()
        .chain(opens_turn.then(|| message(0, "user", json!([{ "text": PROMPT }]))));
    opening.chain([reply, ended, message(2, "user", json!(call_ids(step).map(answer)))]).collect()
}

/// Each request names the messages of the one before, and adds the last reply and its results. Replies are not streamed.
fn wire(step: usize, opens_turn: bool) -> Vec<Value> {
    let reply = |step| {
        let function = json!({ "name": "read", "arguments": input().to_string() });
        let calls = call_ids(step).map(|id| json!({ "id": id, "type": "function", "function": function }));
        json!({ "role": "assistant", "content": REPLY, "tool_calls": calls })
    };
    // A conversation is trimmed to its last few hundred messages, as its model's context requires.
    let had = if step == 0 { 0 } else { 1 + 3 * ((step - 1) % 100) + usize::from(step > 100) * 3 };
    let kept = if step.is_multiple_of(100) { 1 } else { had };
    let mut messages = vec![if step == 0 { json!({ "role": "user", "content": PROMPT }) } else { json!([0, kept]) }];
    if let Some(before) = step.checked_sub(1) {
        messages.push(reply(before));
        messages
            .extend(call_ids(before).map(|id| json!({ "role": "tool", "tool_call_id": id, "content": tool_output() })));
    }
    let body = json!({ "model": "model", "messages": null });
    let request = json!({ "type": "request", "time": 1, "exchange": step + 1, "provider": "openai", "body": body, "messages": messages });
    let end = json!({ "type": "end", "time": 1, "outcome": "completed", "messages": [reply(step)], "inputTokens": 12_005, "outputTokens": 90 });
    (step == 0 && opens_turn)
        .then(|| json!({ "type": "wire", "version": 1 }))
        .into_iter()
        .chain([request, end])
        .collect()
}
