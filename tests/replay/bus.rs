//! Stamping, resuming and malformed events.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use sidelog_abi::{BAD_INPUT, INVALID_ARGUMENT, TOO_LARGE};
use sidelog_testkit::{Context, pure};

use crate::{NO_EPOCH, chunk, emit_chunks};

#[test]
fn an_event_without_a_time_gets_the_clock() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let cx = Context::default();
    let bus = cx.open("bus_open", NO_EPOCH);
    for (event, seq) in
        [r#"{"t":"ping"}"#, r#"{"at":null,"t":"ping"}"#, r#"{"seq":"x","t":"ping"}"#].into_iter().zip(1..)
    {
        let (before, stamped) = (now(), bus.call("bus_emit", event).json());
        let at = stamped["at"].as_u64().unwrap();
        assert!((before..=now()).contains(&at));
        assert_eq!(stamped, json!({ "t": "ping", "at": at, "seq": seq }));
    }
}

#[test]
fn an_unknown_event_is_carried_as_written() {
    let cx = Context::default();
    let stamped = cx
        .open("bus_open", NO_EPOCH)
        .call("bus_emit", "{ \"z\":1.50,\n \"t\":\"new\", \"a\":\"\\ud83d\", \"at\":0 }\n");
    assert_eq!(stamped.text(), r#"{"z":1.50,"t":"new","a":"\ud83d","at":0,"seq":1}"#);
}

#[test]
fn resume_reports_what_was_missed_and_a_number_from_an_earlier_bus() {
    let cx = Context::default();
    let bus = cx.open("bus_open", r#"{"lastSeq":0,"capacity":3}"#);
    let empty = json!({ "events": [], "firstSeq": 1, "lastSeq": 0, "missed": 0, "stale": false });
    assert_eq!(bus.call("bus_resume", "").json(), empty);

    emit_chunks(bus, &["a", "b", "c", "d", "e"]);
    let cases = [(-4, "cde", 2, false), (1, "cde", 1, false), (2, "cde", 0, false), (4, "e", 0, false)];
    for (after, text, missed, stale) in cases.into_iter().chain([(6, "cde", 2, true), (i64::MAX, "cde", 2, true)]) {
        let events = json!([{ "t": "chunk", "text": text, "at": 1, "seq": 5 }]);
        let expected = json!({ "events": events, "firstSeq": 3, "lastSeq": 5, "missed": missed, "stale": stale });
        assert_eq!(bus.call("bus_resume", json!({ "after": after })).json(), expected, "after {after}");
    }
    assert_eq!(bus.call("bus_resume", r#"{"after":5}"#).json()["events"], json!([]));
}

#[test]
fn a_string_after_is_read_as_last_event_id() {
    let cx = Context::default();
    let bus = cx.open("bus_open", NO_EPOCH);
    emit_chunks(bus, &["a", "b", "c"]);
    let count = |after: Value| bus.call("bus_since", json!({ "after": after })).json().as_array().unwrap().len();
    for header in ["2", " \t002 "] {
        assert_eq!(count(header.into()), 1, "{header:?}");
    }
    for header in ["", "+2", "-2", "2.0", "2\n", "1 2", "٢", "9007199254740992", "99999999999999999999999"] {
        assert_eq!(count(header.into()), 3, "{header:?}");
    }
    assert_eq!(count("9007199254740991".into()), 0);
    for wrong in [json!(1.5), json!(true)] {
        assert!(bus.call("bus_since", json!({ "after": wrong })).failure(INVALID_ARGUMENT).message.contains("`after`"));
    }
}

#[test]
fn numbering_goes_on_from_last_seq_until_the_integers_run_out() {
    let cx = Context::default();
    let bus = cx.open("bus_open", r#"{"lastSeq":9007199254740990,"capacity":9007199254740991}"#);
    assert_eq!(bus.call("bus_resume", r#"{"after":9007199254740988}"#).json()["missed"], 2);
    assert_eq!(bus.call("bus_emit", chunk("a")).json()["seq"], 9_007_199_254_740_991_u64);
    bus.call("bus_emit", chunk("b")).failure(TOO_LARGE);
    assert_eq!(bus.call("bus_info", "").json()["length"], 1);
}

#[test]
fn limits_are_integers_from_one() {
    let cx = Context::default();
    for key in ["capacity", "maxQueued", "maxQueuedBytes"] {
        for wrong in [json!(0), json!(-1), json!(1.5), json!("1")] {
            assert!(cx.try_open("bus_open", json!({ key: wrong })).1.failure(INVALID_ARGUMENT).message.contains(key));
        }
    }
}

#[test]
fn a_malformed_event_names_its_field_and_changes_nothing() {
    let cx = Context::default();
    let bus = cx.open("bus_open", NO_EPOCH);
    let before = cx.export();
    for (event, field) in [
        ("[]", "`event`"),
        ("{}", "`t`"),
        (r#"{"t":1}"#, "`t`"),
        (r#"{"t":"ping","at":"now"}"#, "`at`"),
        (r#"{"t":"ch\u0075nk"}"#, "`text`"),
        (r#"{"t":"thinking","text":""}"#, "`chars`"),
        (r#"{"t":"thinking","text":null,"chars":0}"#, "`text`"),
        (r#"{"t":"tool-args","path":"","content":""}"#, "`name`"),
        (r#"{"t":"tool-args","name":"","path":1,"content":""}"#, "`path`"),
        (r#"{"t":"tool-args","name":"","path":""}"#, "`content`"),
    ] {
        let alone = bus.call("bus_emit", event).failure(BAD_INPUT).message;
        assert!(alone.starts_with(field), "{event}: {alone}");
        for function in ["coalesce", "sse_frames"] {
            let in_list = pure(function, format!(r#"{{"events":[{{"t":"ping","seq":1}},{event}]}}"#));
            assert_eq!(in_list.failure(BAD_INPUT).message, format!("events[1]: {alone}"));
        }
    }
    assert!(cx.export().bytes() == before.bytes());
}

#[test]
fn events_that_no_bus_has_numbered_coalesce_too() {
    let numbered = json!({ "t": "chunk", "text": "b", "seq": 7 });
    let merged = |events: [&Value; 2]| pure("coalesce", json!({ "events": events })).json();
    assert_eq!(merged([&chunk("a"), &chunk("b")]), json!([chunk("ab")]));
    assert_eq!(merged([&chunk("a"), &numbered]), json!([{ "t": "chunk", "text": "ab", "at": 1, "seq": 7 }]));
    assert_eq!(merged([&numbered, &chunk("a")]), json!([{ "t": "chunk", "text": "ba" }]));
}
