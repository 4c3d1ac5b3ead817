//! The golden cases.

use serde_json::{Value, json};
use sidelog_testkit::{Context, Vector, pure, vectors};

fn run(Vector { op, input, .. }: &Vector) -> Value {
    let function = match op.as_str() {
        "liveBuffer" => return run_live_buffer(&serde_json::from_str(input.get()).unwrap()),
        "inheritance" => "build_inheritance",
        "snapshot" => "open_turn_snapshot",
        "dangling" => "has_dangling_tool_call",
        "liveEvents" => "live_events_of",
        "label" => "side_label",
        "threadRows" => "side_thread_rows",
        "boundaryDelivered" => "boundary_delivered",
        "isContextInjection" => "is_context_injection",
        "ownEvents" => "thread_own_log_events",
        "hasCompletedTurn" => "thread_has_completed_turn",
        "trailingPending" => "thread_trailing_pending",
        "presetId" => "resolve_preset_id",
        other => panic!("unknown op {other}"),
    };
    pure(function, input).json()
}

/// Swaps the context before every step, so the same cases show that a buffer's state survives that.
fn run_live_buffer(input: &Value) -> Value {
    let mut cx = Context::default();
    let (id, mut results) = (cx.open("live_open", input).id, Vec::new());
    for step in input["steps"].as_array().unwrap() {
        cx = cx.swapped_into(Context::default());
        match step.get("chunksFor") {
            Some(session) => results.push(cx.handle(id).call("live_chunks", json!({"sessionId": session})).json()),
            None => assert_eq!(cx.handle(id).call("live_push", step).text(), "null"),
        }
    }
    results.into()
}

#[test]
fn every_golden_case_passes() {
    let cases = vectors("side");
    assert_eq!(cases.len(), 166);
    for case in cases {
        assert_eq!(run(&case), case.expected, "{}", case.name);
    }
}
