//! Benchmarks of display.

use serde_json::{Value, json};
use sidelog_testkit::Context;
use sidelog_testkit::bench::{RUNS, Target, heading, median, method_fn, report, time_ms};

use crate::session::{self, Happening, PROMPT, against_node, scaling};

pub fn run() {
    heading("Display");
    against_node("derive_display", "derive-display.mjs", |session| numbered(session.into_iter().map(event)));
    lean_deltas();
    scaling("derive_display", "deltas of one block", 50_000, |count| numbered((0..count).map(|_| delta())));
    for name in ["derive_display", "derive_view"] {
        scaling(name, "tools and permissions open at once", 5_000, all_open);
    }
}

fn event(happening: Happening) -> Value {
    let id = |step| format!("call_{step:08}");
    match happening {
        Happening::Prompt => json!({ "kind": "message", "role": "user", "text": PROMPT, "start": true, "final": true }),
        Happening::Reasoning { step, text } => {
            json!({ "kind": "message", "role": "system", "text": text, "messageId": format!("reasoning:{step}") })
        }
        Happening::Reply { step, text } => {
            json!({ "kind": "message", "role": "assistant", "text": text, "messageId": format!("reply:{step}") })
        }
        Happening::Ask { step } => json!({
            "kind": "permission", "phase": "request", "callId": id(step), "policy": "escalate", "toolName": "read",
            "options": [
                { "optionId": "yes", "name": "Allow", "kind": "allow-once" },
                { "optionId": "no", "name": "Reject", "kind": "reject-once" },
            ],
        }),
        Happening::Allow { step } => json!({
            "kind": "permission", "phase": "resolution", "callId": id(step), "optionId": "yes", "allowed": true,
        }),
        Happening::Call { step } => json!({
            "kind": "tool-call", "name": "read", "callId": id(step), "args": { "path": "src/parser.rs", "from": step },
        }),
        Happening::Result { step } => {
            json!({ "kind": "tool-result", "ok": true, "callId": id(step), "content": session::tool_output() })
        }
        Happening::TurnEnd => json!({ "kind": "turn" }),
    }
}

fn delta() -> Value {
    json!({ "kind": "message", "role": "assistant", "text": "ten bytes " })
}

fn at(offset: usize, mut event: Value) -> Value {
    event["offset"] = offset.into();
    event
}

fn numbered(events: impl Iterator<Item = Value>) -> String {
    session::input(events.enumerate().map(|(offset, event)| at(offset, event)))
}

/// Every call and request is made before the first is answered.
fn all_open(count: usize) -> String {
    let opened = (0..count / 2).flat_map(|step| [Happening::Call { step }, Happening::Ask { step }]);
    let answered = (0..count / 2).flat_map(|step| [Happening::Result { step }, Happening::Allow { step }]);
    numbered(opened.chain(answered).map(event))
}

fn lean_deltas() {
    const BATCH: usize = 5_000;
    let deltas: Vec<_> = (0..200_000).map(|offset| at(offset, delta()).to_string()).collect();
    let cx = Context::default();
    let one_block = |_| {
        let mut apply = method_fn(cx.open("display_open", r#"{"lean":true}"#), "display_apply");
        let batch_ms = |batch: &[String]| time_ms(|| batch.iter().for_each(|delta| apply(delta.as_bytes())));
        let batches: Vec<_> = deltas.chunks(BATCH).map(batch_ms).collect();
        (batches[0], batches[batches.len() - 1])
    };
    let (first, last): (Vec<_>, Vec<_>) = (0..RUNS).map(one_block).unzip();
    let [first, last] = [first, last].map(|samples| median(samples) * 1e6 / BATCH as f64);
    report("A lean delta at the end of a 2 MB block", "ns", last, ("at its start", first), Target::Within(1.25));
}
