//! Logs of awkward shapes. Each takes a scale, 1 or 10.

use serde_json::{Value, json};
use sidelog_testkit::Shape;

use crate::logs;

type Make = fn(usize) -> String;

pub const ALL: [(&str, Make); 7] = [
    ("4,000 settled events", |scale| logs::text((Shape::Settled, 4_000 * scale))),
    ("20,000 chunky events", |scale| logs::text((Shape::Chunky, 20_000 * scale))),
    ("One message of 2 MB", huge_message),
    ("5,000 open calls and approvals", open_calls),
    ("5,000 compactions", compactions),
    ("5,000 steps in one turn, each with a retry and a queued message", long_turn),
    ("A packed row of 20,000 deltas, cited by a range", packed_row),
];

/// A log that has opened its first step.
struct Log {
    text: String,
    events: usize,
}

impl Log {
    fn new() -> Self {
        let mut log = Self { text: String::new(), events: 0 };
        log.add("turn/start", json!({"turn": 1}));
        log.add("step/start", json!({"turn": 1, "step": 1}));
        log.ask("Go.", json!("append"));
        log
    }

    fn add(&mut self, kind: &str, data: Value) {
        self.add_with(kind, data, json!({}));
    }

    fn add_with(&mut self, kind: &str, data: Value, mut event: Value) {
        (event["type"], event["seq"], event["time"], event["data"]) = (kind.into(), self.events.into(), 0.into(), data);
        self.text += &format!("{event}\n");
        self.events += 1;
    }

    fn ask(&mut self, text: &str, op: Value) {
        let content = json!([{"type": "text", "text": text}]);
        let message =
            json!({"id": format!("m{}", self.events), "role": "user", "source": {"kind": "user"}, "content": content});
        self.add_with("user/message", message, json!({"surfaceOp": op}));
    }

    fn reply(&mut self, step: usize, content: Value, envelope: Value) {
        let data = json!({"turn": 1, "step": step, "message": {"role": "assistant", "content": content}});
        self.add_with("assistant/message", data, envelope);
    }
}

fn huge_message(scale: usize) -> String {
    let (mut log, text) = (Log::new(), "a \"line\" of text\n".repeat(60_000 * scale));
    log.ask(&text, json!("append"));
    log.reply(1, json!([{"type": "text", "text": text}]), json!({}));
    log.text
}

fn open_calls(scale: usize) -> String {
    let (mut log, ids) = (Log::new(), (0..5_000 * scale).map(|nth| format!("call_{nth}")));
    log.reply(
        1,
        ids.clone().map(|id| json!({"type": "tool-call", "id": id, "name": "sh", "arguments": "{}"})).collect(),
        json!({}),
    );
    for id in ids {
        log.add("tool/call", json!({"turn": 1, "step": 1, "callId": id, "name": "sh", "arguments": "{}"}));
        log.add("approval/asked", json!({"id": id, "callId": id, "toolName": "sh"}));
    }
    log.text
}

/// Each replaces the first message of a list that keeps growing.
fn compactions(scale: usize) -> String {
    let (mut log, mut first) = (Log::new(), 2);
    for _ in 0..5_000 * scale {
        log.ask("More.", json!("append"));
        log.ask("A summary.", json!({"op": "replace", "start": first, "end": first}));
        first = log.events - 1;
    }
    log.text
}

fn long_turn(scale: usize) -> String {
    let mut log = Log::new();
    for step in 1..=5_000 * scale {
        log.add("assistant/chunk", json!({"turn": 1, "step": step, "chunk": {"type": "text-delta", "text": "Hm"}}));
        log.add("llm/retry", json!({"turn": 1, "step": step, "failure": {"message": "overloaded"}}));
        log.reply(step, json!([{"type": "text", "text": "Still working."}]), json!({}));
        log.add("agent/inbox/spliced", json!({"target": "next-turn", "start": 0, "inserted": [{}]}));
        log.add("step/end", json!({"turn": 1, "step": step}));
        log.add("step/start", json!({"turn": 1, "step": step + 1}));
    }
    log.text
}

fn packed_row(scale: usize) -> String {
    let (mut log, deltas) = (Log::new(), 20_000 * scale);
    let data = json!({"turn": 1, "step": 1, "index": 0, "dt": vec![0; deltas - 1], "texts": vec!["a"; deltas]});
    log.text += &format!("{}\n", json!({"type": "text-chunks", "seq0": log.events, "time0": 0, "data": data}));
    log.events += deltas;
    log.reply(
        1,
        json!([{"type": "text", "text": "a".repeat(deltas)}]),
        json!({"sourceEventSeqs": [[3, log.events - 1]]}),
    );
    log.text
}
