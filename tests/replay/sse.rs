//! The bytes of an event stream.

use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_abi::BAD_INPUT;
use sidelog_testkit::{Context, pure, seeded};

use crate::emit_chunks;

#[test]
fn an_attach_result_becomes_a_gap_frame_and_the_backlog() {
    let cx = Context::default();
    let bus = cx.open("bus_open", r#"{"lastSeq":0,"capacity":2}"#);
    emit_chunks(bus, &["a", "b", "c"]);
    let frames = |header: &str| pure("sse_frames", bus.call("bus_attach", json!({ "after": header })).text()).text();
    let backlog = "id: 3\ndata: {\"at\":1,\"t\":\"chunk\",\"text\":\"bc\",\"seq\":3}\n\n";
    assert_eq!(frames("1"), backlog);
    assert_eq!(frames(""), format!("event: gap\ndata: {{\"missed\":1,\"stale\":false,\"firstSeq\":2}}\n\n{backlog}"));
    assert_eq!(frames("3"), "");
}

#[test]
fn a_stale_client_is_told_even_when_nothing_is_held() {
    let frames = pure("sse_frames", r#"{"stale":true}"#).text();
    assert_eq!(frames, "event: gap\ndata: {\"missed\":0,\"stale\":true,\"firstSeq\":1}\n\n");
}

#[test]
fn an_id_from_another_epoch_is_stale_even_once_the_bus_has_passed_it() {
    let cx = Context::default();
    let bus = cx.open("bus_open", r#"{"epoch":"run-2"}"#);
    emit_chunks(bus, &["a", "b", "c"]);
    let id = bus.id;
    let cx = cx.swapped_into(Context::default());
    let bus = cx.handle(id);
    let resumed = |after: Value| {
        let backlog = bus.call("bus_resume", json!({ "after": after })).json();
        json!([backlog["stale"], backlog["events"][0]["text"]])
    };
    assert_eq!(resumed(json!("run-2:2")), json!([false, "c"]));
    assert_eq!(resumed(json!(2)), json!([false, "c"]));
    assert_eq!(resumed(json!("")), json!([false, "abc"]));
    for earlier in ["run-1:2", "run-22:2", "2"] {
        assert_eq!(resumed(json!(earlier)), json!([true, "abc"]), "{earlier}");
    }
    let live = bus.call("bus_emit", r#"{"t":"ping"}"#).json();
    assert!(pure("sse_frames", json!({ "events": [live] })).text().starts_with("id: run-2:4\n"));
}

#[test]
fn an_epoch_cannot_forge_a_field() {
    let event = json!({"t": "ping", "seq": 1, "busEpoch": "x\nevent: gap"});
    assert!(pure("sse_frames", json!({ "events": [event] })).text().starts_with("id: 1\ndata: "));
}

#[test]
fn a_keep_alive_has_no_id() {
    let frame = pure("sse_frames", r#"{"keepAlive":true,"lastSeq":7}"#).text();
    let at = frame.strip_prefix(r#"data: {"t":"ping","at":"#).unwrap().strip_suffix(",\"seq\":7}\n\n").unwrap();
    assert!(at.parse::<u64>().unwrap() > 1_700_000_000_000);
}

#[test]
fn an_id_is_always_an_integer() {
    for seq in [json!("1\nevent: gap"), json!(-1), json!(1.5), Value::Null] {
        let refused = pure("sse_frames", json!({ "events": [{ "t": "ping", "seq": seq }] })).failure(BAD_INPUT);
        assert!(refused.message.starts_with("events[0]: `seq`"));
    }
    assert!(pure("sse_frames", r#"{"events":[{"t":"ping","seq":1e2}]}"#).text().starts_with("id: 100\n"));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn text_cannot_forge_a_field_or_a_frame(text in "(\r|\n|\0|\u{2028}|\\\\|\"|id: 9|data: x|event: gap){0,12}") {
        let event = json!({ "t": text, text.as_str(): [text], "seq": 1 });
        let pretty = format!("{:#}", json!({ "events": [event] })).replace('\n', "\r\n");
        let frames = pure("sse_frames", pretty).text();
        prop_assert_eq!(frames.split(['\r', '\n']).collect::<Vec<_>>(), ["id: 1", &format!("data: {event}"), "", ""]);
    }
}

#[test]
fn a_default_bus_knows_its_own_ids_from_those_of_the_run_before() {
    let cx = Context::default();
    let run = |texts: &[&str]| {
        let bus = cx.open("bus_open", "");
        emit_chunks(bus, texts);
        let frames = pure("sse_frames", bus.call("bus_resume", "").text()).text();
        (bus, frames.lines().next().unwrap().strip_prefix("id: ").unwrap().to_owned())
    };
    let ((_, before_restart), (bus, own)) = (run(&["a", "b"]), run(&["c", "d", "e"]));
    let resumed = bus.call("bus_resume", json!({ "after": before_restart })).json();
    assert_eq!([&resumed["stale"], &resumed["events"][0]["text"]], [&json!(true), &json!("cde")]);

    let swapped = cx.swapped_into(Context::default());
    let resumed = swapped.handle(bus.id).call("bus_resume", json!({ "after": own })).json();
    assert_eq!([&resumed["stale"], &resumed["events"]], [&json!(false), &json!([])]);
    let relayed = bus.call("bus_emit", r#"{"t":"ping","busEpoch":"other"}"#).text();
    assert!(relayed.matches("busEpoch").count() == 1 && !relayed.contains("other"), "{relayed}");
}
