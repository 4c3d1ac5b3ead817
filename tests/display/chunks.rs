//! Storing events as chunks and reading them back.

use serde_json::json;
use sidelog_testkit::pure;

use crate::{batch, raw_message};

fn stored_and_read(offset: usize, event: &str) -> String {
    let chunk = pure("encode_event", format!(r#"{{"event":{event}}}"#)).text();
    pure("parse_chunk", format!(r#"{{"offset":{offset},"chunk":{chunk}}}"#)).text()
}

#[test]
fn an_envelope_is_compact_with_its_marker_first_and_no_offset() {
    let event = r#"{"event":{ "offset":3, "kind":"tool-call", "callId":null, "name":"a", "args":[1,
        2], "nwfTranscriptEvent":2, "extra":true }}"#;
    let envelope = r#"{"nwfTranscriptEvent":1,"kind":"tool-call","name":"a","args":[1,2],"extra":true}"#;
    assert_eq!(pure("encode_event", event).json(), envelope);
}

#[test]
fn terminal_output_and_unknown_kinds_are_stored_as_they_are() {
    let encoded = |event| pure("encode_event", json!({ "event": event })).json();
    assert_eq!(encoded(json!({ "kind": "stream-chunk", "chunk": "\u{1b}[0m\r\n" })), "\u{1b}[0m\r\n");
    assert_eq!(encoded(json!({ "kind": "future", "x": 1 })), r#"{"nwfTranscriptEvent":1,"kind":"future","x":1}"#);
}

#[test]
fn halves_survive_being_stored() {
    let events =
        [stored_and_read(0, &raw_message(0, r"\ud83d", "")), stored_and_read(1, &raw_message(1, r"\ude00", ""))];
    assert_eq!(pure("derive_display", batch(&events)).json()[0]["text"], "😀");
}

#[test]
fn a_half_that_the_envelope_did_not_escape_is_kept_unless_it_breaks_the_json() {
    let parsed = |text: &str| {
        let envelope = format!(r#"{{\"nwfTranscriptEvent\":1,\"kind\":\"message\",\"text\":\"{text}\"}}"#);
        pure("parse_chunk", format!(r#"{{"offset":0,"chunk":"{envelope}"}}"#)).text()
    };
    assert_eq!(parsed(r"�é\ud83d"), r#"{"kind":"message","offset":0,"role":"assistant","text":"�é\ud83d"}"#);
    assert!(parsed(r"\\\ud83d").starts_with(r#"{"kind":"stream-chunk""#));
}
