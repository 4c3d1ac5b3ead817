//! Views of a log, through the exported C functions.

mod blocks;
mod corpus;
mod events;
mod following;
mod replies;
mod sse;
mod tools;

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, pure};

const VIEWS: [&str; 3] = ["transcript", "web", "history"];
const ALL_VIEWS: [&str; 5] = ["transcript", "web", "history", "ag-ui", "ai-sdk"];

/// An event's type and data.
type Event = (&'static str, Value);

/// The offset of the first item of the event `seq`.
const fn at(seq: u64) -> u64 {
    seq << 24
}

/// The lines of a log of `events`, which are ten milliseconds apart.
fn lines(events: &[Event]) -> Vec<String> {
    let line = |(seq, (kind, data)): (usize, &Event)| json!({"type": kind, "seq": seq, "time": seq * 10, "data": data});
    events.iter().enumerate().map(|event| format!("{}\n", line(event))).collect()
}

fn open<'a>(cx: &'a Context, lines: &[String]) -> Handle<'a> {
    let log = cx.open("log_open", "");
    log.call("log_append", lines.concat()).bytes();
    log
}

fn items_of(log: Handle<'_>, input: Value) -> Vec<Value> {
    serde_json::from_value(log.call("log_view", input).json()["items"].take()).unwrap()
}

fn view(events: &[Event], view: &str) -> Vec<Value> {
    items_of(open(&Context::default(), &lines(events)), json!({"as": view}))
}

fn blocks(transcript: &[Value]) -> Vec<Value> {
    serde_json::from_value(pure("derive_display", json!({"events": transcript})).json()).unwrap()
}

fn turn(turn: u32) -> Event {
    ("turn/start", json!({"turn": turn}))
}

fn end(kind: &str) -> Event {
    ("turn/end", json!({"reason": {"kind": kind}}))
}

fn step(step: u32) -> Event {
    ("step/start", json!({"turn": 1, "step": step}))
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn delta(voice: &str, text: &str) -> Value {
    json!({"type": format!("{voice}-delta"), "index": 0, "text": text})
}

fn chunk(chunk: Value) -> Event {
    ("assistant/chunk", json!({"turn": 1, "step": 1, "chunk": chunk}))
}

fn message(content: Value) -> Event {
    ("assistant/message", json!({"turn": 1, "step": 1, "message": {"content": content}}))
}

/// An event of `kind` that embeds `texts` as deltas, and has them as its message.
fn streamed(kind: &'static str, texts: &[&str]) -> Event {
    let stream =
        json!([{"type": "text-chunks", "time0": 500, "index": 0, "dt": vec![1; texts.len() - 1], "texts": texts}]);
    (kind, json!({"turn": 1, "step": 1, "stream": stream, "message": {"content": [text(&texts.concat())]}}))
}

fn call(id: &str, arguments: &str) -> Event {
    ("tool/call", json!({"callId": id, "name": "bash", "arguments": arguments}))
}

fn result(id: &str, output: &str) -> Event {
    ("tool/result", json!({"message": {"source": {"callId": id}, "content": [text(output)]}}))
}

fn ask(id: &str, call: &str) -> Event {
    ("approval/asked", json!({"id": id, "toolName": "bash", "callId": call}))
}

fn decide(id: &str, outcome: &str) -> Event {
    ("approval/decided", json!({"id": id, "outcome": outcome}))
}

/// A client that keeps up with one view of a log.
struct Follower {
    view: &'static str,
    items: Vec<Value>,
    next: u64,
}

impl Follower {
    fn new(view: &'static str) -> Self {
        Self { view, items: Vec::new(), next: 0 }
    }

    fn poll(&mut self, log: Handle<'_>, live: &[Value]) {
        let reply = log.call("log_view", json!({"as": self.view, "from": self.next, "live": live})).text();
        // A `Value` cannot hold the halves of the emoji that the ACP recording streams in two deltas.
        let reply = reply.replace(r#"\ud83d""#, r#"<""#).replace(r#""\udc40"#, r#"">"#);
        let mut reply: Value = serde_json::from_str(&reply).unwrap();
        self.items.append(reply["items"].as_array_mut().unwrap());
        self.next = reply["next"].as_u64().unwrap();
    }
}
