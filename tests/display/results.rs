//! What a result tells a consumer beyond the changed block.

use serde_json::{Value, json};
use sidelog_abi::TOO_LARGE;
use sidelog_testkit::{Context, pure};

use crate::{batch, message, raw_message};

fn closed_hi() -> Value {
    json!({
        "kind": "text", "id": "text:0", "role": "assistant", "text": "Hi", "startOffset": 0, "endOffset": 0,
        "complete": true,
    })
}

#[test]
fn whatever_closes_a_text_block_reports_it() {
    let cx = Context::default();
    let after_hi = |method, input: Value| {
        let projection = cx.open("display_open", "");
        projection.call("display_apply", message(0, "Hi")).bytes();
        projection.call(method, input).json()
    };
    let turn = after_hi("display_apply", json!({ "kind": "turn", "offset": 1 }));
    assert_eq!(turn, json!({ "appended": false, "closed": closed_hi() }));
    assert_eq!(after_hi("display_note_gap", json!({}))["closed"], closed_hi());
    let call = json!({ "kind": "tool-call", "name": "ls", "offset": 1 });
    let other_speaker = json!({ "kind": "message", "role": "user", "text": "", "offset": 1 });
    for event in [call, other_speaker] {
        assert_eq!(after_hi("display_apply", event)["closed"], closed_hi());
    }
    let step = after_hi("display_apply", json!({ "kind": "step", "offset": 1 }));
    assert_eq!(step, json!({ "appended": false }));
}

#[test]
fn every_gap_in_a_row_is_anchored() {
    let cx = Context::default();
    let projection = cx.open("display_open", "");
    for _ in 0..3 {
        projection.call("display_note_gap", "").bytes();
    }
    let gap = |ordinal| json!({ "kind": "gap", "id": format!("gap:{ordinal}"), "beforeOffset": 7 });
    let result = projection.call("display_apply", message(7, "a")).json();
    assert_eq!((&result["anchored"], &result["alsoAnchored"]), (&gap(2), &json!([gap(0), gap(1)])));

    projection.call("display_note_gap", "").bytes();
    assert_eq!(projection.call("display_apply", message(9, "b")).json().get("alsoAnchored"), None);
}

#[test]
fn lean_leaves_out_the_text_only_where_there_is_a_delta() {
    let events = batch(&[
        raw_message(0, "a", ""),
        raw_message(1, "b", ""),
        raw_message(2, "xy", r#","mode":"snapshot""#),
        raw_message(3, "", r#","final":true"#),
    ]);
    let cx = Context::default();
    let texts_and_deltas = |lean: bool| -> Value {
        let results = cx.open("display_open", json!({ "lean": lean })).call("display_apply_all", &events).json();
        results.as_array().unwrap().iter().map(|result| json!([result["changed"]["text"], result["delta"]])).collect()
    };
    assert_eq!(texts_and_deltas(false), json!([["a", null], ["ab", "b"], ["xy", null], ["xy", ""]]));
    assert_eq!(texts_and_deltas(true), json!([["a", null], [null, "b"], ["xy", null], [null, ""]]));
}

#[test]
fn a_half_character_waits_through_a_swap_and_is_replaced_if_the_block_ends() {
    let cx = Context::default();
    let projection = cx.open("display_open", r#"{"lean":true}"#);
    assert_eq!(projection.call("display_apply", raw_message(0, r"a\ud83d", "")).json()["changed"]["text"], "a");

    let swapped = cx.swapped_into(Context::default());
    let delta = |event| swapped.handle(projection.id).call("display_apply", event).json()["delta"].take();
    assert_eq!(delta(raw_message(1, "", "")), "");
    assert_eq!(delta(raw_message(2, r"\uDE00\\ud83d\ud83d", "")), r"😀\ud83d");
    assert_eq!(delta(raw_message(3, "", r#","final":true"#)), "\u{FFFD}");
}

#[test]
fn ids_pair_by_their_text_however_it_is_escaped() {
    let events = batch(&[
        r#"{"kind":"tool-call","name":"a","callId":"é","offset":0}"#,
        r#"{"kind":"tool-call","name":"b","callId":"\ud83d","args":{"\udc00":null},"offset":1}"#,
        r#"{"kind":"tool-result","ok":true,"callId":"\ud83e","offset":2}"#,
        r#"{"kind":"tool-r\u0065sult","ok":false,"callId":"\u00e9","offset":3}"#,
        &raw_message(4, "x", r#","messageId":"é""#),
        &raw_message(5, "y", r#","messageId":"\u00e9""#),
    ]);
    let blocks = pure("derive_display", events).json();
    assert_eq!(blocks[0]["tool"]["result"], json!({ "ok": false, "offset": 3 }));
    assert_eq!(blocks[1]["tool"], json!({ "name": "b", "callId": "�", "args": { "�": null }, "offset": 1 }));
    assert_eq!(blocks[2]["text"], "xy");
}

#[test]
fn arguments_are_carried_as_written() {
    let args = format!(r#"{{"z":12345678901234567890123,"a":1.50,"deep":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    let events = batch(&[format!(r#"{{"kind":"tool-call","name":"a","args":{args},"offset":0}}"#)]);
    for fold in ["derive_display", "derive_view"] {
        assert!(pure(fold, &events).text().contains(&args));
    }
}

#[test]
fn a_batch_whose_results_would_outgrow_the_limit_is_refused_with_two_ways_out() {
    let events = batch(&(0..1000).map(|offset| message(offset, "ten bytes ")).collect::<Vec<_>>());
    let cx = Context::new(r#"{"maxBytes":1000000}"#, |_, _| {});
    let (full, lean) = (cx.open("display_open", ""), cx.open("display_open", r#"{"lean":true}"#));
    assert!(full.call("display_apply_all", &events).failure(TOO_LARGE).message.contains("`results: false`"));
    assert_eq!(full.call("display_blocks", "").json(), json!([]));

    assert_eq!(full.call("display_apply_all", events.replacen('{', r#"{"results":false,"#, 1)).json(), Value::Null);
    assert_eq!(lean.call("display_apply_all", &events).json().as_array().unwrap().len(), 1000);
    for projection in [full, lean] {
        assert_eq!(projection.call("display_blocks", "").json()[0]["text"], "ten bytes ".repeat(1000));
    }
}
