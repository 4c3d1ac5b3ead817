//! Corners of reading that the vectors leave open.

use serde_json::{Value, json};

use crate::store::Store;

fn collapsed(texts: &[&str]) -> Vec<String> {
    let line = |text| format!("{{\"type\":\"assistant\",\"text\":\"{text}\"}}\n");
    Store::holding(texts.iter().map(line).collect::<String>()).texts("s")
}

#[test]
fn replies_collapse_however_they_are_escaped() {
    assert_eq!(collapsed(&[r"caf\u00e9", "café au", r"c\u0061f", r"café\u0020au lait", "café au"]), ["café au lait"]);
    assert_eq!(collapsed(&[r"a\\", r"a\n"]), ["a\\", "a\n"]);
}

#[test]
fn a_partial_reply_may_end_inside_a_character() {
    assert_eq!(collapsed(&[r"a\ud83d", "a😀b", r"a\ud83d"]), ["a😀b"]);
    assert_eq!(collapsed(&[r"a\ud83e", "a😀b"]), ["a\u{FFFD}", "a😀b"]);
}

#[test]
fn ids_that_are_not_strings_compare_as_in_javascript() {
    let ids = ["1", "1.0", "\"1\"", r#""\u0031""#, "0", "-0.0", "false", "true", "true", "[]", "[]"];
    let store = Store::holding(ids.map(|id| format!("{{\"type\":\"user\",\"sourceId\":{id}}}\n")).concat());
    assert_eq!(store.on("get", "s").json()["committedSourceIds"], json!([1, "1", true, [], []]));
}

#[test]
fn a_carried_value_may_nest_without_limit() {
    let (store, deep) = (Store::new(), "[".repeat(100_000) + &"]".repeat(100_000));
    let opts = format!(r#"{{"toolName":"T","fullInput":{deep}}}"#);
    store.call("append", format!(r#"{{"sessionId":"s","record":"tool","opts":{opts}}}"#)).bytes();
    assert!(store.on("get", "s").text().contains(&deep));
}

#[test]
fn results_find_their_calls_among_thousands_that_are_open() {
    let line = |kind, id: usize| format!("{{\"type\":\"{kind}\",\"toolUseId\":\"{id}\",\"text\":\"{id}\"}}\n");
    let calls = (0..5000).map(|id| line("tool", id));
    let store =
        Store::holding(calls.chain((0..5000).rev().map(|id| line("debug-tool-result", id))).collect::<String>());
    let history = store.on("get", "s").json();
    let results = history["events"].as_array().unwrap().iter().map(|event| &event["debug"]["toolResult"]["content"]);
    assert!(results.cloned().eq((0..5000).map(|id| Value::from(id.to_string()))));
}
