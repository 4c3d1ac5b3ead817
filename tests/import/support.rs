//! Reading a log in a test, and the rules that any reader's events must keep.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, Reply, corpus};

pub fn jsonl(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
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
            "user/message" => announced.is_empty(),
            "assistant/message" => {
                let mut calls =
                    data["message"]["content"].as_array().unwrap().iter().filter(|block| block["type"] == "tool-call");
                calls.all(|call| announced.insert(call["id"].as_str()) && call["arguments"].is_string())
            }
            "tool/call" => announced.contains(&data["callId"].as_str()) && started.insert(data["callId"].as_str()),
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
