//! The rules that hold for every call. `bad_calls.c` tries NULL pointers and bad bytes on every slot of the table.

use serde_json::json;
use sidelog_abi::{BAD_HANDLE, BAD_INPUT, INVALID_ARGUMENT, TOO_LARGE, UNSUPPORTED};
use sidelog_testkit::{Context, pure};

#[test]
fn input_that_is_not_json_is_refused_with_its_place() {
    let message = pure("side_label", "{\n  \"question\": }").failure(BAD_INPUT).message;
    assert_eq!(message, "not JSON: expected value at line 2 column 15");
}

#[test]
fn a_missing_or_mistyped_argument_is_named() {
    let message = |input| pure("side_label", input).failure(INVALID_ARGUMENT).message;
    assert_eq!(message(""), "`question` is missing; it must be a string");
    assert_eq!(message(r#"{"question": 7, "unknown": 1}"#), "`question` must be a string, not 7");
}

#[test]
fn a_value_that_is_only_carried_may_nest_without_limit() {
    let event = format!(r#"{{"type":"x","seq":0,"time":0,"data":{}{}}}"#, "[".repeat(200_000), "]".repeat(200_000));
    assert!(pure("build_inheritance", format!(r#"{{"events":[{event}]}}"#)).text().contains(&event));
}

#[test]
fn a_context_limits_its_inputs() {
    let cx = Context::new(json!({"maxBytes": 8}), |_, _| {});
    let message = cx.open("log_open", "").call("log_append", "123456789").failure(TOO_LARGE).message;
    assert_eq!(message, "the input has 9 bytes; the limit is 8");
}

#[test]
fn a_closed_or_wrong_handle_is_refused_and_its_id_is_never_reused() {
    let cx = Context::default();
    let live = cx.open("live_open", "");
    assert_eq!(live.call("log_info", "").failure(BAD_HANDLE).message, "handle 1 is a live buffer, not a log");
    assert_eq!([live.call("close", "").text(), live.call("close", "").text()], ["null", "null"]);
    assert_eq!(live.call("live_chunks", "").failure(BAD_HANDLE).message, "handle 1 is not open");
    cx.handle(99).call("close", "").failure(BAD_HANDLE);
    assert_eq!(cx.swapped_into(Context::default()).open("log_open", "").id, 2);
}

#[test]
fn state_is_imported_only_whole_and_into_a_fresh_context() {
    let used = Context::default();
    used.open("log_open", "");
    let state = used.export().bytes().to_vec();
    used.import(&state).failure(INVALID_ARGUMENT);

    let (fresh, version) = (Context::default(), "sidelog state\n".len()..18);
    for at in 0..state.len() {
        fresh.import(&state[..at]).failure(BAD_INPUT);
        let mut flipped = state.clone();
        flipped[at] ^= 0x10;
        fresh.import(&flipped).failure(if version.contains(&at) { UNSUPPORTED } else { BAD_INPUT });
    }
    assert_eq!(used.swapped_into(fresh).handle(1).call("log_events", "").text(), "[]");
}

#[test]
fn every_name_in_the_capabilities_is_accepted() {
    let (capabilities, cx) = (pure("capabilities", "").json(), Context::default());
    let names = |list: &str| capabilities[list].as_array().unwrap().clone();
    assert!(names("providers").contains(&json!("anthropic")) && names("views").contains(&json!("web")));
    assert!(names("formats").contains(&json!("codex")) && capabilities["profiles"].is_array());

    for format in names("formats") {
        assert_eq!(cx.open("log_open", json!({"format": format})).call("log_info", "").json()["format"], format);
    }
    for view in names("views") {
        assert!(cx.open("log_open", "").call("log_view", json!({"as": view})).json()["items"].is_array());
    }
    for provider in names("providers") {
        assert_eq!(pure("accumulate_stream", json!({"provider": provider, "chunks": []})).json()["complete"], false);
    }
}

#[test]
fn lasting_warnings_leave_out_counts_and_a_torn_line() {
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "claude-code"}));
    log.call("log_append", "damaged\n{\"type\":\"novel\"}\n{\"type\":").bytes();
    let warnings = |input| log.call("log_info", input).json()["warnings"].as_array().unwrap().clone();
    let (all, lasting) = (warnings("{}"), warnings(r#"{"lasting":true}"#));
    assert_eq!((all.len(), &lasting[..]), (3, &all[..1]), "{all:?}");
}
