//! Files that a crash, a power cut or an editor has been at.

use proptest::prelude::*;
use serde_json::json;
use sidelog_testkit::seeded;

use crate::store::{MARKER, REPLY, Store, user};

#[test]
fn a_line_torn_at_any_byte_does_not_swallow_the_next() {
    let (store, torn) = (Store::new(), user("é😀"));
    for cut in 1..torn.len() - 1 {
        store.write("s.jsonl", [user("a").as_bytes(), &torn.as_bytes()[..cut]].concat());
        store.say("s", "b");
        assert_eq!(store.texts("s"), ["a", "b"]);
        let skipped = store.on("skipped", "s").json();
        assert_eq!((&skipped[0]["line"], &skipped[0]["bytes"], skipped.get(1)), (&json!(2), &json!(cut + 1), None));
    }
}

#[test]
fn a_run_of_nul_bytes_is_reported_and_the_next_append_works() {
    let store = Store::holding(user("a") + &"\0".repeat(4096));
    store.say("s", "b");
    assert_eq!(store.texts("s"), ["a", "b"]);
    assert!(store.on("skipped", "s").json()[0]["reason"].as_str().unwrap().contains("NUL"));
}

#[test]
fn whole_records_beside_nul_bytes_serve_every_call() {
    let bare = |line: &str| line.trim_end().to_owned();
    let claim = "\0\0{\"type\":\"user\",\"text\":\"a\",\"sid\":\"x:y\"}\0\n";
    let (marker, reply, b, c) = (bare(MARKER), bare(REPLY), bare(&user("b")), user("c"));
    let store = Store::new();
    store.write(
        "x_y.jsonl",
        [claim.as_bytes(), b"torn \xff\0", format!("{marker}\0{reply}\0\0{b}\0{c}").as_bytes()].concat(),
    );
    assert_eq!(store.texts("x:y"), ["a", "reply", "b", "c"]);
    assert_eq!([store.on("first_user_text", "x:y").text(), store.on("get", "x/y").text()], ["\"a\"", "null"]);
    let skipped = store.on("skipped", "x:y").json();
    assert_eq!((&skipped[0]["line"], skipped.get(1)), (&json!(2), None));

    assert_eq!([2, 1].map(|turn| store.rewind("x:y", turn).json()["text"].take()), ["c", "b"]);
    store.say("x:y", "d");
    assert_eq!(store.texts("x:y"), ["a", "reply", "d"]);
    assert!(store.on("get", "x:y").json()["events"][2]["edited"].is_null());
}

#[test]
fn a_cut_character_inside_a_whole_line_costs_only_itself() {
    let store = Store::holding(b"{\"type\":\"user\",\"text\":\"a\xf0\x9f\x98b\"}");
    store.say("s", "c");
    assert_eq!(store.texts("s"), ["a\u{FFFD}b", "c"]);
    assert_eq!(store.on("first_user_text", "s").json(), "a\u{FFFD}b");
    assert_eq!(store.on("skipped", "s").text(), "[]");
}

#[test]
fn each_skipped_line_has_its_place_and_reason() {
    let store = Store::holding(format!("\u{FEFF}[]\n \r\n{{\"type\":\"future\"}}\n{{}}\n{REPLY}{{\"type\""));
    let expected = json!([
        {"line": 1, "offset": 0, "bytes": 6, "reason": "not a JSON object"},
        {"line": 3, "offset": 9, "bytes": 18, "reason": "`type` must be a known type of line, not \"future\""},
        {"line": 4, "offset": 27, "bytes": 3, "reason": "`type` is missing; it must be a known type of line"},
        {"line": 6, "offset": 30 + REPLY.len(), "bytes": 7, "reason": "not JSON: EOF while parsing an object at column 7"},
    ]);
    assert_eq!(store.on("skipped", "s").json(), expected);
}

#[test]
fn a_file_with_other_line_ends_or_another_encoding_is_reported_by_its_cause() {
    let lines = user("a").repeat(2);
    let utf16 = format!("\u{FEFF}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [(lines.replace('\n', "\r").into_bytes(), "CR alone"), (utf16, "UTF-16")] {
        assert!(Store::holding(bytes).on("skipped", "s").json()[0]["reason"].as_str().unwrap().contains(cause));
    }
}

#[test]
fn a_file_saved_on_windows_serves_every_call() {
    let saved = "\u{FEFF}{\"type\":\"user\",\"text\":\"a\",\"sourceId\":\"p\",\"sid\":\"x:y\"}\r\n\r\n{\"type\":\"user\",\"text\":\"b\"}";
    let store = Store::new();
    store.write("x_y.jsonl", saved);
    assert_eq!(store.on("first_user_text", "x:y").json(), "a");
    assert_eq!(store.call("has_user_source_id", json!({"sessionId": "x:y", "sourceId": "p"})).json(), true);
    assert_eq!([store.on("skipped", "x:y").text(), store.on("get", "x/y").text()], ["[]", "null"]);
    assert_eq!(store.rewind("x:y", 1).json(), json!({"text": "b"}));
    assert_eq!(store.texts("x:y"), ["a"]);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_line_of_a_damaged_file_is_read_or_reported(damage in prop::collection::vec((any::<usize>(), 1..=u8::MAX), 0..6)) {
        let mut bytes = user("é😀\n").repeat(4).into_bytes();
        for (at, byte) in damage {
            let at = at % bytes.len();
            bytes[at] = byte;
        }
        let store = Store::holding(&bytes);
        store.say("s", "last");
        let (texts, skipped) = (store.texts("s"), store.on("skipped", "s").json());
        let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).count();
        prop_assert_eq!(texts.len() + skipped.as_array().unwrap().len(), lines + 1);
        prop_assert_eq!(texts.last().unwrap(), "last");
    }
}
