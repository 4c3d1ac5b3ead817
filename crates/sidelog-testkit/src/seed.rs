//! What every seed must be, judged without any of the plugin's code.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Panics unless `seed` is contiguous from 0, ends outside any turn, has no unanswered call and an empty inbox.
#[track_caller]
pub fn assert_sound_seed<'a>(seed: impl IntoIterator<Item = &'a Value>, place: &str) {
    let (mut in_turn, mut in_step) = (false, false);
    let (mut calls, mut inbox) = (BTreeSet::new(), BTreeMap::<&str, i64>::new());
    for (seq, event) in seed.into_iter().enumerate() {
        assert_eq!(event["seq"], seq, "{place}: the seed is not contiguous");
        let data = &event["data"];
        match event["type"].as_str().unwrap() {
            "turn/start" | "turn/end" => in_turn = event["type"] == "turn/start",
            "step/start" | "step/end" => in_step = event["type"] == "step/start",
            "assistant/message" => {
                let blocks = data["message"]["content"].as_array().unwrap().iter();
                calls.extend(blocks.filter(|block| block["type"] == "tool-call").map(|block| block["id"].as_str()));
            }
            "tool/call" => drop(calls.insert(data["callId"].as_str())),
            "tool/result" => drop(calls.remove(&data["message"]["source"]["callId"].as_str())),
            "agent/inbox/spliced" => {
                let pending = inbox.entry(data["target"].as_str().unwrap()).or_default();
                *pending -= data["removedCount"].as_i64().unwrap_or(0);
                assert!(*pending >= 0, "{place}: event {seq} removes a message that is not queued");
                *pending += data["inserted"].as_array().unwrap().len() as i64;
            }
            _ => {}
        }
    }
    assert!(!in_turn && !in_step, "{place}: the seed ends inside a turn");
    assert!(calls.is_empty(), "{place}: the seed leaves {calls:?} unanswered");
    assert!(inbox.values().all(|&pending| pending == 0), "{place}: the seed leaves {inbox:?} queued");
}
