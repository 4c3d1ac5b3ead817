//! Benchmarks of replay.

use serde_json::{Value, json};
use sidelog_testkit::Context;
use sidelog_testkit::bench::{Target, heading, median_ms, method_fn, report};

use crate::session::{self, Happening, PROMPT, against_node, scaling};

const CHUNK: &[u8] = br#"{"t":"chunk","text":"ten bytes "}"#;
const CALLS: usize = 10_000;

pub fn run() {
    heading("Replay");
    against_node("coalesce", "coalesce.mjs", |session| stamped(session.into_iter().map(event)));
    let chunk = || json!({ "t": "chunk", "text": "ten bytes " });
    scaling("coalesce", "chunks in one run", 50_000, |count| stamped((0..count).map(|_| chunk())));

    let ([emit, since], [small_emit, small_since]) = (full_bus(1_000_000), full_bus(100));
    let flat = Target::Within(1.25);
    report("`bus_emit`, full at capacity 1000000", "ns", emit, ("at capacity 100", small_emit), flat);
    report("`bus_since` of 10 events, capacity 1000000", "ns", since, ("at capacity 100", small_since), flat);
    report("A delivery, 1000 subscribers", "ns", delivery(1000), ("10 subscribers", delivery(10)), Target::None);
}

fn event(happening: Happening) -> Value {
    let id = |step| format!("call_{step:08}");
    let args = |step| json!({ "path": "src/parser.rs", "from": step }).to_string();
    match happening {
        Happening::Prompt => json!({ "t": "user", "text": PROMPT }),
        Happening::Reasoning { step, text } => json!({ "t": "thinking", "text": text, "chars": step }),
        Happening::Reply { text, .. } => json!({ "t": "chunk", "text": text }),
        Happening::Ask { step } => {
            json!({ "t": "ask", "askId": id(step), "tool": "read", "args": args(step), "waiting": 0 })
        }
        Happening::Allow { step } => json!({ "t": "ask-done", "askId": id(step), "allowed": true }),
        Happening::Call { step } => {
            json!({ "t": "tool", "callId": id(step), "name": "read", "detail": "src/parser.rs", "args": args(step) })
        }
        Happening::Result { step } => json!({
            "t": "tool-done", "callId": id(step), "name": "read", "ok": true, "ms": 12,
            "detail": session::tool_output(),
        }),
        Happening::TurnEnd => json!({ "t": "turn-end", "ms": 9400, "completed": true }),
    }
}

fn stamped(events: impl Iterator<Item = Value>) -> String {
    session::input(events.zip(1_u64..).map(|(mut event, seq)| {
        (event["at"], event["seq"]) = ((1_772_359_200_000 + seq * 20).into(), seq.into());
        event
    }))
}

fn ns_per_call(calls: usize, mut call: impl FnMut()) -> f64 {
    median_ms(|| (0..calls).for_each(|_| call())) * 1e6 / calls as f64
}

/// The cost of `emit` and of `since` on a bus that is full.
fn full_bus(capacity: usize) -> [f64; 2] {
    let cx = Context::default();
    let bus = cx.open("bus_open", json!({ "capacity": capacity }));
    let (mut emit, mut since) = (method_fn(bus, "bus_emit"), method_fn(bus, "bus_since"));
    (0..capacity).for_each(|_| emit(CHUNK));
    let emit_ns = ns_per_call(CALLS, || emit(CHUNK));
    let after = json!({ "after": bus.call("bus_info", "").json()["lastSeq"].as_u64().unwrap() - 10 }).to_string();
    [emit_ns, ns_per_call(CALLS, || since(after.as_bytes()))]
}

/// The cost of `emit`, for each subscriber.
fn delivery(subscribers: usize) -> f64 {
    let cx = Context::default();
    let bus = cx.open("bus_open", "");
    for _ in 0..subscribers {
        let subscription = bus.call("bus_subscribe", "").json()["subscription"].as_u64().unwrap();
        cx.handle(subscription).call("bus_start", "").bytes();
    }
    let mut emit = method_fn(bus, "bus_emit");
    ns_per_call(CALLS * 10 / subscribers, || emit(CHUNK)) / subscribers as f64
}
