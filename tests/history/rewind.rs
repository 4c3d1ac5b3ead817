//! What a rewind removes, and what others see meanwhile.

use std::{fs, io, thread};

use proptest::prelude::*;
use serde_json::json;
use sidelog_testkit::seeded;

use crate::store::{MARKER, REPLY, Store, user};

#[test]
fn a_tail_is_cut_in_place_with_the_markers_that_adjoin_it() {
    let store = Store::holding([&user("a"), REPLY, MARKER, MARKER, &user("b"), REPLY].concat());
    let opened_before = fs::File::open(store.dir.join("s.jsonl")).unwrap();
    assert_eq!(store.rewind("s", 1).json(), json!({"text": "b", "ts": "t"}));
    assert_eq!(store.read("s.jsonl"), user("a") + REPLY);
    assert_eq!(io::read_to_string(opened_before).unwrap(), user("a") + REPLY);
}

#[test]
fn a_rewrite_keeps_unreadable_lines() {
    let kept: &[u8] = b"torn \xff\r\n\n{\"type\":\"future\"}\n";
    let store = Store::holding([MARKER.as_bytes(), kept, user("a").as_bytes()].concat());
    let path = store.dir.join("s.jsonl");
    store.write("s~.tmp", "left by a killed rewind");
    store.rewind("s", 0).bytes();
    assert_eq!(fs::read(&path).unwrap(), kept);
    assert_eq!(store.files(), ["s.jsonl"]);
}

#[test]
fn the_next_line_takes_over_the_claim_of_a_removed_marker() {
    // The longest id that has a plain file, so that the copy's name must fit too.
    let (store, id) = (Store::new(), ":".repeat(249));
    store.append(&id, "editMarker", json!({"originalText": "old", "originalTs": "t"}));
    store.append(&id, "assistant", json!({"text": "hi", "ts": "t"}));
    store.say(&id, "a");
    store.rewind(&id, 0).bytes();
    let expected = format!("{{\"type\":\"assistant\",\"text\":\"hi\",\"ts\":\"t\",\"sid\":\"{id}\"}}\n");
    assert_eq!(store.read(&("_".repeat(249) + ".jsonl")), expected);
    assert_eq!(store.on("get", &"/".repeat(249)).text(), "null");
}

#[test]
fn a_store_that_has_appended_is_not_in_the_way_of_anothers_rewind_or_clear() {
    let store = Store::holding([MARKER, REPLY].concat());
    let other = Store::at(&store.dir);
    store.say("s", "a");
    other.rewind("s", 0).bytes();
    store.say("s", "b");
    assert_eq!(other.texts("s"), ["reply", "b"]);
    other.on("clear", "s").bytes();
    assert_eq!(store.files(), [""; 0]);
}

#[test]
fn a_reader_never_sees_half_a_rewind() {
    let store = Store::new();
    store.say("s", "first");
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let own = Store::at(&store.dir);
            for round in 0..60 {
                own.append("s", "editMarker", json!({"originalText": "old"}));
                if round % 2 == 0 {
                    own.append("s", "tool", json!({"toolName": "Bash"}));
                }
                own.say("s", &round.to_string().repeat(20_000));
                own.rewind("s", 1).bytes();
            }
        });
        while !writer.is_finished() {
            let history = store.on("get", "s").json();
            let events = history["events"].as_array().unwrap();
            assert_eq!(events[0]["text"], "first");
            assert!(events[1..].iter().all(|event| event["type"] == "tool" || event["edited"].is_object()));
            assert_eq!(store.on("skipped", "s").text(), "[]");
        }
    });
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_rewind_removes_the_turn_and_its_markers_and_nothing_else(
        lines in prop::collection::vec(prop::sample::select(vec![user("a"), MARKER.into(), REPLY.into(), "{\n".into()]), 0..12),
        turn in 0..3_usize,
    ) {
        let store = Store::holding(lines.concat());
        let turns: Vec<_> = (0..lines.len()).filter(|&at| lines[at] == user("a")).collect();
        let previous = turn.checked_sub(1).and_then(|previous| turns.get(previous).copied()).unwrap_or(0);
        let expected = turns.get(turn).map_or(lines.concat(), |&cut| {
            lines[..previous].concat() + &lines[previous..cut].concat().replace(MARKER, "")
        });
        prop_assert_eq!(store.rewind("s", turn).json().is_null(), turn >= turns.len());
        prop_assert_eq!(store.read("s.jsonl"), expected);
    }
}
