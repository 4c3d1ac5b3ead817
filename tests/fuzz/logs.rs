//! Logs with values at the ends of their ranges, and small ones that could cost a great deal.

use serde_json::{Value, json};
use sidelog_abi::TOO_LARGE;
use sidelog_testkit::Context;

/// A log of `first` and 200 lines from `later` is far below the limit, but must be refused for what it would become.
fn assert_refused(first: Value, later: impl Fn(usize) -> Value) {
    let cx = Context::new(json!({"maxBytes": 100_000}), |_, _| {});
    let lines: String = [first].into_iter().chain((0..200).map(later)).map(|line| format!("{line}\n")).collect();
    let failure = cx.open("log_open", "").call("log_append", lines).failure(TOO_LARGE);
    assert!(failure.message.contains("early shapes expand past the limit"), "{}", failure.message);
}

#[test]
fn a_long_session_id_is_not_copied_into_early_messages_without_limit() {
    let header = json!({"type": "session", "version": 0, "id": "x".repeat(10_000)});
    assert_refused(header, |seq| json!({"type": "user/message", "seq": seq, "data": {"content": [], "source": {}}}));
}

#[test]
fn a_long_message_id_is_not_copied_into_early_replacements_without_limit() {
    let result = json!({"type": "tool/result", "seq": 0, "data": {"message": {"id": "x".repeat(10_000)}}});
    let (data, op) = (json!({"callId": "c", "content": []}), json!({"op": "replace", "start": 0, "end": 0}));
    assert_refused(result, |nth| json!({"type": "tool/result", "seq": nth + 1, "data": data, "surfaceOp": op}));
}

#[test]
fn a_time_that_is_past_the_year_9999_in_utc_is_read() {
    let line = json!({"type": "session_meta", "timestamp": "9999-12-31T23:59:59-01:00", "payload": {}});
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "codex"}));
    log.call("log_append", format!("{line}\n")).bytes();
    assert_eq!(log.call("log_info", "").json()["header"]["createdAt"], 253_402_304_399_000_i64);
}

#[test]
fn what_later_acp_lines_read_again_has_a_bounded_length() {
    let update = |update| json!({"method": "session/update", "params": {"sessionId": "s", "update": update}});
    let lines = [
        json!({"method": "session/new", "params": {"cwd": "/x".repeat(10_000)}}),
        update(json!({"sessionUpdate": "tool_call", "toolCallId": "a", "kind": "read", "rawInput": {"path": "p"}})),
        update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "a", "name": "n".repeat(10_000)})),
    ];
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "acp"}));
    log.call("log_append", lines.map(|line| format!("{line}\n")).concat()).bytes();

    let header = &log.call("log_info", "").json()["header"];
    assert_eq!((&header["id"], header.get("cwd")), (&json!("s"), None));
    let call = json!({"type": "tool-call", "id": "a", "name": "n".repeat(200), "arguments": r#"{"path":"p"}"#});
    assert_eq!(log.call("log_messages", "").json()[0]["content"], json!([call]));
}
