//! Exported state that has been changed, and given a checksum to match.

use serde_json::json;
use sidelog_abi::{BAD_INPUT, TOO_LARGE};
use sidelog_testkit::Context;

/// The state of `cx` with `new` in place of the last `old`, both as CBOR.
fn tampered(cx: &Context, old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut state = cx.export().bytes().to_vec();
    state.truncate(state.len() - 4);
    let at = memchr::memmem::rfind(&state, old).expect("the state does not hold that");
    state.splice(at..at + old.len(), new.iter().copied());
    state.extend(crc32fast::hash(&state).to_le_bytes());
    state
}

fn cbor(value: impl serde::Serialize) -> Vec<u8> {
    minicbor_serde::to_vec(value).unwrap()
}

/// A new context with the state of `cx`, in which the member `key` that was 0 is `value`.
fn with_counter(cx: &Context, key: &str, value: u64) -> Context {
    let imported = Context::default();
    imported.import(&tampered(cx, &[cbor(key), cbor(0)].concat(), &[cbor(key), cbor(value)].concat())).bytes();
    imported
}

#[track_caller]
fn assert_refused(cx: &Context, old: &str, new: &str) {
    Context::default().import(&tampered(cx, &cbor(old), &cbor(old))).bytes();
    Context::default().import(&tampered(cx, &cbor(old), &cbor(new))).failure(BAD_INPUT);
}

#[test]
fn an_event_on_a_bus_must_be_a_web_event() {
    for is_queued in [false, true] {
        let cx = Context::default();
        let bus = cx.open("bus_open", "");
        if is_queued {
            bus.call("bus_subscribe", "").bytes();
        }
        let event = bus.call("bus_emit", json!({"t": "chunk", "text": "a"})).text();
        for other in ["", "1", r#"{"t":[]}"#, r#"{"t":"chunk"}"#] {
            assert_refused(&cx, &event, other);
        }
    }
}

#[test]
fn the_text_of_a_block_must_stay_inside_its_quotes() {
    let cx = Context::default();
    let message = json!({"kind": "message", "role": "user", "text": "hello", "offset": 0});
    cx.open("display_open", "").call("display_apply", message).bytes();
    for text in ["\"", "\\", "\n", r#"","id":""#] {
        assert_refused(&cx, "hello", text);
    }
}

#[test]
fn a_record_must_have_members() {
    let cx = Context::default();
    cx.open("display_open", "").call("display_apply", json!({"kind": "tool-call", "name": "f", "offset": 0})).bytes();
    for opening in ["", "1", "{}", "[1]"] {
        assert_refused(&cx, r#"{"name":"f","offset":0}"#, opening);
    }
}

#[test]
fn a_stored_value_must_be_on_one_line() {
    let (cx, header) = (Context::default(), r#"{"type":"session","cwd":[1]}"#);
    cx.open("log_open", "").call("log_append", format!("{header}\n")).bytes();
    assert_refused(&cx, header, &header.replace('1', "\n"));
}

#[test]
fn an_unfinished_line_must_be_one_line() {
    let cx = Context::default();
    cx.open("log_open", json!({"format": "codex"})).call("log_append", "half a line").bytes();
    Context::default().import(&tampered(&cx, b"half a line", b"half-a-line")).bytes();
    Context::default().import(&tampered(&cx, b"half a line", b"half\na line")).failure(BAD_INPUT);
}

#[test]
fn the_count_of_gaps_does_not_overflow() {
    let cx = Context::default();
    let display = cx.open("display_open", "").id;
    let cx = with_counter(&cx, "gaps", u64::MAX);
    let id_of_gap = || cx.handle(display).call("display_note_gap", "").json()["changed"]["id"].clone();
    assert_eq!([id_of_gap(), id_of_gap()], [0, 1].map(|_| json!(format!("gap:{}", u64::MAX))));
}

#[test]
fn ids_end_below_two_to_the_53() {
    let cx = with_counter(&Context::default(), "last_id", (1 << 53) - 2);
    let bus = cx.open("bus_open", "");
    bus.call("bus_subscribe", "").failure(TOO_LARGE);
    cx.try_open("bus_open", "").1.failure(TOO_LARGE);
    cx.swapped_into(Context::default());
}

#[test]
fn an_unknown_member_may_nest_to_any_depth() {
    const ARRAY_OF_ONE: u8 = 0x81;
    const MAP: u8 = 0xA0;
    let nested = [vec![MAP + 4], cbor("later"), vec![ARRAY_OF_ONE; 1_000_000], cbor(0), cbor("last_id")].concat();
    let state = tampered(&Context::default(), &[vec![MAP + 3], cbor("last_id")].concat(), &nested);
    assert_eq!(Context::default().import(&state).text(), "null");
}
