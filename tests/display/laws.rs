//! What holds for every transcript.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::{collection, option};
use serde_json::{Value, json};
use sidelog_testkit::{Context, pure, seeded};

use crate::{batch, raw_message};

fn event() -> impl Strategy<Value = Value> {
    let id = || option::of(select(&["a", "b"][..]));
    let flag = || option::weighted(0.2, any::<bool>());
    let mode = option::weighted(0.2, select(&["delta", "snapshot"][..]));
    let role = select(&["assistant", "assistant", "assistant", "user"][..]);
    let message = (role, "[a\"\n😀]{0,3}", option::weighted(0.2, Just("m")), mode, flag(), flag()).prop_map(
        |(role, text, id, mode, start, last)| {
            json!({
                "kind": "message", "role": role, "text": text, "messageId": id, "mode": mode, "start": start,
                "final": last,
            })
        },
    );
    let other = (id(), 0..8_usize).prop_map(|(id, which)| {
        let options = json!([{ "optionId": "y", "name": "Yes", "kind": "allow-once" }]);
        let named = id.unwrap_or("");
        json!([
            { "kind": "tool-call", "name": "ls", "callId": id, "args": { "n": null } },
            { "kind": "tool-result", "ok": true, "callId": id, "content": "out" },
            { "kind": "permission", "phase": "request", "callId": named, "policy": "yolo", "options": options },
            { "kind": "permission", "phase": "resolution", "callId": named, "optionId": "y", "allowed": true },
            { "kind": "turn", "index": 4 },
            { "kind": "step", "label": id },
            { "kind": "lifecycle", "phase": "exited" },
            { "kind": "stream-chunk", "chunk": named },
        ])[which]
            .take()
    });
    prop_oneof![message, other]
}

fn transcript() -> impl Strategy<Value = Vec<Value>> {
    collection::vec(event(), 1..40).prop_map(|mut events| {
        events.iter_mut().enumerate().for_each(|(index, event)| event["offset"] = (index * 2).into());
        events
    })
}

/// A consumer that knows nothing but results.
fn patch(blocks: &mut Vec<Value>, result: &Value) {
    if result["appended"] == true {
        blocks.push(result["changed"].clone());
    }
    let others = result["alsoAnchored"].as_array().into_iter().flatten();
    for block in ["changed", "closed", "anchored"].iter().filter_map(|key| result.get(key)).chain(others) {
        let stored = blocks.iter_mut().find(|stored| stored["id"] == block["id"]).unwrap();
        let before = std::mem::replace(stored, block.clone());
        if block["kind"] == "text" && block.get("text").is_none() {
            stored["text"] = [&before["text"], &result["delta"]].map(|text| text.as_str().unwrap()).concat().into();
        }
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_consumer_that_patches_from_results_holds_the_blocks(
        events in transcript(),
        gaps in collection::vec(select(&[0, 0, 0, 0, 0, 0, 1, 2][..]), 40),
        lean: bool,
    ) {
        let mut cx = Context::default();
        let (id, mut blocks) = (cx.open("display_open", json!({ "lean": lean })).id, Vec::new());
        for (event, gaps) in events.into_iter().zip(gaps) {
            let gaps = vec![("display_note_gap", json!({})); gaps];
            for (method, input) in gaps.into_iter().chain([("display_apply", event)]) {
                patch(&mut blocks, &cx.handle(id).call(method, input).json());
                cx = cx.swapped_into(Context::default());
                prop_assert_eq!(cx.handle(id).call("display_blocks", "").json(), json!(blocks));
            }
        }
    }

    #[test]
    fn replaying_any_overlap_changes_nothing(events in transcript(), seen: Index, again: Index) {
        let seen = seen.index(events.len()) + 1;
        let again = again.index(seen);
        let cx = Context::default();
        let projection = cx.open("display_open", "");
        projection.call("display_apply_all", batch(&events[..seen])).bytes();
        let results = projection.call("display_apply_all", batch(&events[again..])).json();
        for replayed in 0..seen - again {
            prop_assert_eq!(&results[replayed], &json!({ "appended": false }));
        }
        prop_assert_eq!(projection.call("display_blocks", "").json(), pure("derive_display", batch(&events)).json());
    }

    #[test]
    fn a_batch_gives_the_results_of_its_events(events in transcript(), lean: bool) {
        let cx = Context::default();
        let [single, batched] = [(); 2].map(|()| cx.open("display_open", json!({ "lean": lean })));
        let results: Value = events.iter().map(|event| single.call("display_apply", event).json()).collect();
        prop_assert_eq!(batched.call("display_apply_all", batch(&events)).json(), results);
    }

    #[test]
    fn text_cut_at_any_utf16_unit_joins_back(
        text in r#"[aud8é😀𐀀"\\\n]{1,24}"#,
        cuts in collection::vec(any::<bool>(), 48),
    ) {
        let mut pieces = vec![String::new()];
        for (unit, cut) in text.encode_utf16().zip(cuts) {
            *pieces.last_mut().unwrap() += &match char::from_u32(unit.into()) {
                Some(whole) => whole.escape_debug().to_string(),
                None => format!(r"\u{unit:04x}"),
            };
            pieces.extend(cut.then(String::new));
        }
        let events: Vec<_> = pieces.iter().enumerate().map(|(offset, piece)| raw_message(offset, piece, "")).collect();
        let (cx, mut blocks) = (Context::default(), Vec::new());
        let results = cx.open("display_open", r#"{"lean":true}"#).call("display_apply_all", batch(&events)).json();
        for result in results.as_array().unwrap() {
            patch(&mut blocks, result);
            prop_assert!(text.starts_with(blocks[0]["text"].as_str().unwrap()));
        }
        prop_assert_eq!(&blocks[0]["text"], &text);
    }

    #[test]
    fn an_event_survives_being_stored(events in transcript()) {
        for mut event in events {
            let chunk = pure("encode_event", json!({ "event": event })).json();
            let parsed = pure("parse_chunk", json!({ "offset": event["offset"], "chunk": chunk })).json();
            event.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            prop_assert_eq!(parsed, event);
        }
    }
}
