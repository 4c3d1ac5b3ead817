//! Transcript events, the display projection and the grouped view, through the exported C functions.

mod chunks;
mod errors;
mod laws;
mod results;
mod vectors;

use serde_json::{Value, json};

fn message(offset: i64, text: &str) -> Value {
    json!({ "kind": "message", "role": "assistant", "text": text, "offset": offset })
}

/// A message with `escaped` between the quotes of its text and `more` members, which a `Value` could not hold.
fn raw_message(offset: usize, escaped: &str, more: &str) -> String {
    format!(r#"{{"kind":"message","role":"assistant","offset":{offset},"text":"{escaped}"{more}}}"#)
}

fn batch(events: &[impl ToString]) -> String {
    format!(r#"{{"events":[{}]}}"#, events.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
}
