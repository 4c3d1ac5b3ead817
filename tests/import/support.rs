//! Reading a log in a test, and the rules that any reader's events must keep.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, Reply, corpus};

pub fn jsonl(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// `line`, with `fields` added or replaced.
pub fn with(mut line: Value, fields: Value) -> Value {
    line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    line
}

pub fn open<'a>(cx: &'a Context, format: &str, text: &str) -> Handle<'a> {
    let log = cx.open("log_open", json!({ "format": format }));
    log.call("log_append", text).bytes();
    log
}

pub fn values(reply: &Reply) -> Vec<Value> {
    // A value cannot hold the half of an emoji that a chunk may end in.
    serde_json::from_str(&reply.text().replace("\\ud83d", "?").replace("\\udc40", "?")).unwrap()
}

pub fn list(log: Handle<'_>, method: &str) -> Vec<Value> {
    values(&log.call(method, ""))
}

pub fn data_of(log: Handle<'_>, kind: &str) -> Vec<Value> {
    list(log, "log_events").iter().filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
}

pub fn endings(log: Handle<'_>) -> Vec<Value> {
    data_of(log, "turn/end").iter().map(|data| data["reason"]["kind"].clone()).collect()
}

pub fn usages(log: Handle<'_>) -> Vec<Value> {
    data_of(log, "assistant/message").iter().filter_map(|data| data.get("usage").cloned()).collect()
}

pub fn warnings(log: Handle<'_>) -> Value {
    log.call("log_info", "").json()["warnings"].take()
}

/// All that a host can learn of a log.
pub fn everything(log: Handle<'_>) -> String {
    log.call("log_info", "").text() + &log.call("log_events", "").text().replace("{\"type\":\"", "\n")
}

/// What the model sees, a line a message: its source, then its blocks.
pub fn conversation(log: Handle<'_>) -> Vec<String> {
    fn blocks(content: &Value) -> String {
        let block = |block: &Value| {
            let field = |key: &str| block[key].as_str().unwrap();
            match field("type") {
                "text" => field("text").to_owned(),
                "reasoning" => format!("({})", field("text")),
                "tool-call" => format!("{}={}{}", field("id"), field("name"), field("arguments")),
                "tool-result" => {
                    let sign = if block["isError"] == true { "!" } else { ">" };
                    format!("{}{sign}{}", field("toolCallId"), blocks(&block["content"]))
                }
                other => format!("<{other}>"),
            }
        };
        content.as_array().unwrap().iter().map(block).collect::<Vec<_>>().join(" | ")
    }
    let line =
        |message: &Value| format!("{}: {}", message["source"]["kind"].as_str().unwrap(), blocks(&message["content"]));
    list(log, "log_messages").iter().map(line).collect()
}

pub const NO_RESULT: &str = "The log has no result for this call, so its outcome is unknown.";

/// The name and text of each recording of `format`.
pub fn recordings(format: &str) -> Vec<(String, String)> {
    let paths =
        corpus(format).into_iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|file| file.unwrap().path());
    let logs = paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    logs.map(|path| {
        (
            path.file_stem().unwrap().to_str().unwrap().into(),
            fs::read_to_string(path).unwrap().trim_end().to_owned() + "\n",
        )
    })
    .collect()
}

/// Checks what DeepSeek Harness asks of a seed, and that every call is answered before anything else is said.
pub fn check_seed<'a>(seed: impl IntoIterator<Item = &'a Value>) {
    let (mut turn, mut step, mut in_turn, mut in_step) = (0, 0, false, false);
    let (mut announced, mut started) = (BTreeSet::new(), BTreeSet::new());
    let seed: Vec<_> = seed.into_iter().collect();
    check_surface(&seed);
    for (seq, event) in seed.into_iter().enumerate() {
        let (kind, data) = (event["type"].as_str().unwrap(), &event["data"]);
        assert!(event["seq"] == seq && event["time"].is_i64(), "{event}");
        let is_message = matches!(kind, "user/message" | "assistant/message" | "tool/result");
        assert_eq!(is_message, event.get("surfaceOp").is_some(), "{event}");
        let is_valid = match kind {
            "turn/start" => {
                (turn, step) = (turn + 1, 0);
                !std::mem::replace(&mut in_turn, true) && data["turn"] == turn
            }
            "turn/end" => std::mem::take(&mut in_turn) && !in_step && data["turn"] == turn,
            "step/start" => {
                step += 1;
                in_turn && !std::mem::replace(&mut in_step, true) && data["step"] == step
            }
            "step/end" => std::mem::take(&mut in_step) && announced.is_empty() && data["step"] == step,
            "assistant/message" | "tool/result" if event["surfaceOp"] != "append" => true,
            "user/message" => announced.is_empty(),
            "assistant/message" => {
                let mut calls =
                    data["message"]["content"].as_array().unwrap().iter().filter(|block| block["type"] == "tool-call");
                calls.all(|call| announced.insert(call["id"].as_str()) && call["arguments"].is_string())
            }
            "tool/call" => {
                started.insert(data["callId"].as_str());
                announced.contains(&data["callId"].as_str())
            }
            "tool/result" => {
                let id = data["message"]["source"]["callId"].as_str();
                announced.remove(&id) && started.remove(&id)
            }
            _ => in_turn,
        };
        assert!(is_valid, "{event}");
        if kind.starts_with("assistant/") || kind.starts_with("tool/") {
            assert!(in_step && data["turn"] == turn && data["step"] == step, "{event}");
        }
    }
    assert!(!in_turn, "the seed ends inside a turn");
}

/// DeepSeek Harness joins no pieces. In the messages that it sends, each call's result must still come before any other.
fn check_surface(seed: &[&Value]) {
    let mut surface: Vec<&Value> = Vec::new();
    for &event in seed.iter().filter(|event| event.get("surfaceOp").is_some()) {
        let place = |key| surface.iter().position(|shown| shown["seq"] == event["surfaceOp"][key]).unwrap();
        let places = if event["surfaceOp"] == "append" {
            surface.len()..surface.len()
        } else {
            place("start")..place("end") + 1
        };
        surface.splice(places, [event]);
    }
    let mut open = BTreeSet::new();
    for event in surface {
        let message = event["data"].get("message").unwrap_or(&event["data"]);
        let blocks = message["content"].as_array().unwrap();
        if event["type"] == "tool/result" {
            assert!(open.remove(&message["source"]["callId"].as_str()), "{event}");
        } else if !blocks.is_empty() {
            assert!(open.is_empty(), "{event}");
            open.extend(blocks.iter().filter(|block| block["type"] == "tool-call").map(|call| call["id"].as_str()));
        }
    }
}

/// The number of each line of `text` that takes events back. A host that follows a view by `next` through all the
/// others must have the items of viewing once.
pub fn takes_back(format: &str, text: &str) -> Vec<usize> {
    let cx = Context::default();
    let view = |log: Handle<'_>, from: &Value| {
        let text = log.call("log_view", json!({ "as": "web", "from": from })).text();
        serde_json::from_str::<Value>(&text.replace("\\ud83d", "?").replace("\\udc40", "?")).unwrap()
    };
    let (log, mut lines) = (open(&cx, format, ""), Vec::new());
    let (mut events, mut items, mut next) = (json!(0), Vec::new(), json!(0));
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let mut growth = log.call("log_append", line).json();
        if growth["kept"] != events {
            lines.push(number);
            (items, next) = (Vec::new(), json!(0));
        }
        let mut new = view(log, &next);
        items.append(new["items"].as_array_mut().unwrap());
        (events, next) = (growth["events"].take(), new["next"].take());
    }
    assert_eq!(json!(items), view(open(&cx, format, text), &json!(0))["items"]);
    lines
}

/// Checks the fork of `log`, whose events are `events`, after `at` of them.
pub fn check_fork(log: Handle<'_>, events: &[Value], at: usize) {
    let fork = log.call("log_fork", json!({ "at": at })).json();
    check_seed(events[..fork["keep"].as_u64().unwrap() as usize].iter().chain(fork["append"].as_array().unwrap()));
}

/// Appends `batches` one by one. After each, the log must be that of the text so far read at once, its fork must be
/// valid, and `kept` must be true.
pub fn check_growth(format: &str, batches: impl IntoIterator<Item = impl AsRef<str>>) {
    let cx = Context::default();
    let (log, mut text, mut before) = (open(&cx, format, ""), String::new(), Vec::new());
    for batch in batches {
        text += batch.as_ref();
        let kept = log.call("log_append", batch.as_ref()).json()["kept"].as_u64().unwrap() as usize;
        let (grown, at_once) = (everything(log), everything(open(&Context::default(), format, &text)));
        assert!(grown == at_once, "{text}\ngrown: {grown}\n\nat once: {at_once}");
        let events = list(log, "log_events");
        assert_eq!(events[..kept], before[..kept]);
        assert!(kept == before.len() || log.call("log_fork", json!({ "at": kept })).json()["append"] == json!([]));
        check_fork(log, &events, events.len());
        log.call("log_messages", "").bytes();
        before = events;
    }
}
