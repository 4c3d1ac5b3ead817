//! Malformed events and calls.

use serde_json::json;
use sidelog_abi::{BAD_INPUT, INVALID_ARGUMENT};
use sidelog_testkit::{Context, pure};

use crate::{batch, message};

const REQUEST: &str = r#""kind":"permission","phase":"request","callId":"c","offset":9"#;
const RESOLUTION: &str = r#""kind":"permission","phase":"resolution","callId":"c","offset":9"#;

fn malformed() -> Vec<(String, &'static str)> {
    let message = |more| format!(r#"{{"kind":"message","role":"user","text":"","offset":9,{more}}}"#);
    let options = |options| format!(r#"{{{REQUEST},"policy":"yolo","options":{options}}}"#);
    vec![
        ("[]".into(), "`event` must be an object"),
        (r#"{"offset":9}"#.into(), "`kind` is missing"),
        (r#"{"kind":"future"}"#.into(), "`offset` is missing"),
        (message(r#""offset":1.5"#), "`offset`"),
        (message(r#""offset":9007199254740992"#), "`offset`"),
        (message(r#""text":null"#), "`text` must be a string, not null"),
        (message(r#""role":"bot""#), r#"`role` must be one of "assistant", "user", "system", "tool", not "bot""#),
        (message(r#""messageId":1"#), "`messageId`"),
        (message(r#""mode":"all""#), "`mode`"),
        (message(r#""start":1"#), "`start`"),
        (message(r#""final":"true""#), "`final`"),
        (r#"{"kind":"tool-call","offset":9}"#.into(), "`name`"),
        (r#"{"kind":"tool-call","name":"","callId":1,"offset":9}"#.into(), "`callId`"),
        (r#"{"kind":"tool-result","offset":9}"#.into(), "`ok`"),
        (r#"{"kind":"tool-result","ok":true,"content":[],"offset":9}"#.into(), "`content`"),
        (r#"{"kind":"permission","callId":"c","offset":9}"#.into(), "`phase`"),
        (format!("{{{REQUEST}}}"), "`policy`"),
        (options("[]"), "`options` is empty"),
        (options(r#"[{"optionId":"a","name":"A","kind":"maybe"}]"#), "options[0]: `kind`"),
        (format!(r#"{{{RESOLUTION},"optionId":"a"}}"#), "`allowed`"),
        (format!(r#"{{{RESOLUTION},"optionId":"a","allowed":true,"by":"me"}}"#), "`by`"),
        (r#"{"kind":"turn","index":1e999,"offset":9}"#.into(), "`index`"),
        (r#"{"kind":"step","label":1,"offset":9}"#.into(), "`label`"),
        (r#"{"kind":"lifecycle","offset":9}"#.into(), "`phase`"),
        (r#"{"kind":"stream-chunk","offset":9}"#.into(), "`chunk`"),
    ]
}

#[test]
fn a_malformed_event_names_its_field_and_changes_nothing() {
    let cx = Context::default();
    let projection = cx.open("display_open", "");
    projection.call("display_apply", message(0, "Hi")).bytes();
    let before = cx.export();
    for (event, named) in malformed() {
        let alone = projection.call("display_apply", &event).failure(BAD_INPUT).message;
        assert!(alone.contains(named), "{event}: {alone}");
        let events = batch(&[message(1, "!").to_string(), event]);
        let in_batch = projection.call("display_apply_all", &events);
        for reply in [in_batch, pure("derive_display", &events), pure("derive_view", &events)] {
            assert_eq!(reply.failure(BAD_INPUT).message, format!("events[1]: {alone}"));
        }
        assert!(cx.export().bytes() == before.bytes(), "{events} changed the state");
    }
}

#[test]
fn null_stands_for_an_optional_field_left_out() {
    let nulls = json!({
        "kind": "message", "role": "assistant", "text": "a", "offset": 0,
        "messageId": null, "mode": null, "start": null, "final": null,
    });
    assert_eq!(
        pure("derive_display", batch(&[nulls])).json(),
        pure("derive_display", batch(&[message(0, "a")])).json()
    );
}

#[test]
fn a_wrong_argument_is_told_apart_from_bad_data() {
    let cx = Context::default();
    cx.try_open("display_open", r#"{"lean":1}"#).1.failure(INVALID_ARGUMENT);
    cx.open("display_open", "").call("display_apply_all", r#"{"events":[],"results":0}"#).failure(INVALID_ARGUMENT);
    let calls = [("derive_display", "{}"), ("parse_chunk", r#"{"chunk":""}"#), ("encode_event", r#"{"event":1}"#)];
    for (function, input) in calls {
        pure(function, input).failure(INVALID_ARGUMENT);
    }
    pure("derive_view", r#"{"events":["#).failure(BAD_INPUT);
    pure("encode_event", r#"{"event":{"kind":"message"}}"#).failure(BAD_INPUT);
}
