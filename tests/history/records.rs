//! What an append accepts, and the line that it stores.

use serde_json::{Value, json};
use sidelog_abi::INVALID_ARGUMENT;
use time::UtcDateTime;
use time::format_description::well_known::Rfc3339;

use crate::store::Store;

#[test]
fn values_are_stored_as_given_on_one_line() {
    let store = Store::new();
    let opts = "{\"fullInput\": {\n \"z\": 12345678901234567890,\r\n \"a\": [\"\\ud83d \"] }, \"x\": 1, \"ts\": 7, \"toolName\": \"T\"}";
    store.call("append", format!(r#"{{"sessionId":"s","record":"tool","opts":{opts}}}"#)).bytes();
    let line = r#"{"type":"tool","toolName":"T","toolInput":"","ts":7,"fullInput":{"z":12345678901234567890,"a":["\ud83d "]}}"#;
    assert_eq!(store.read("s.jsonl"), format!("{line}\n"));
    assert!(store.on("get", "s").text().contains(r#"{"toolInput":{"z":12345678901234567890,"a":["� "]}}"#));
}

#[test]
fn the_time_is_the_current_one_unless_given_and_always_for_a_marker() {
    let millis = |time: UtcDateTime| time.unix_timestamp_nanos() / 1_000_000;
    let now = || millis(UtcDateTime::now());
    let (store, before) = (Store::new(), now());
    store.append("s", "user", json!({"text": "a"}));
    store.append("s", "user", json!({"text": "a", "ts": null}));
    store.append("s", "editMarker", json!({"originalText": "a", "originalTs": "t", "ts": "t"}));
    let during = before..=now();
    for line in store.read("s.jsonl").lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let ts = line["ts"].as_str().unwrap();
        assert_eq!(ts.replace(|c: char| c.is_ascii_digit(), "0"), "0000-00-00T00:00:00.000Z");
        assert!(during.contains(&millis(UtcDateTime::parse(ts, &Rfc3339).unwrap())));
    }
}

#[test]
fn a_record_that_would_not_read_back_is_refused() {
    let store = Store::new();
    let refusal = |record, opts| store.try_append("s", record, opts).failure(INVALID_ARGUMENT).message;
    assert_eq!(refusal("user", json!({"content": "a"})), "opts: `text` is missing; it must be a string");
    assert_eq!(refusal("user", json!("a")), "`opts` must be an object, not \"a\"");
    let tool = json!({"toolName": "Bash", "toolInput": {"command": "ls"}});
    assert_eq!(refusal("tool", tool), "opts: `toolInput` must be a string, not an object");
    let result = json!({"toolUseId": "t", "content": "", "isError": 1});
    assert_eq!(refusal("toolResult", result), "opts: `isError` must be true or false, not 1");
    assert!(refusal("User", json!({})).starts_with("`record` must be one of user, userPrompt, assistant, "));
}
