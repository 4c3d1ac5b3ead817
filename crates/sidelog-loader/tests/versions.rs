//! What a swap to a later state format checks, and what it lets a later release change.

mod common;

use std::fs;

use common::*;
use serde_json::{Value, json};
use sidelog_loader::{Plugin, Reason};
use sidelog_testkit::{library_path, root};

/// Swaps to a build of the next state format, whose table has been through `change`. Returns the refusal, if any.
fn refusal(plugin: &Plugin, change: &str) -> Option<String> {
    let error = swap(plugin, shim(&format!("api->state_version++; {change}"))).err()?;
    assert_eq!(error.reason(), Reason::StateLost, "{error}");
    Some(error.to_string().rsplit(": ").next().unwrap().into())
}

fn answering(slot: &str, answer: Value) -> String {
    format!("api->{slot} = answer; fixed = {:?}", answer.to_string())
}

fn log_info(format: &str, events: u64) -> String {
    answering("log_info", json!({"format": format, "events": events}))
}

#[test]
fn a_lost_handle_of_any_kind_is_noticed() {
    let (plugin, folder) = (load(), tempfile::tempdir().unwrap());
    let forgetful = shim("api->state_version++; api->context_import = skip_import");
    let is_noticed = || swap(&plugin, &forgetful).is_err_and(|error| error.reason() == Reason::StateLost);
    assert!(plugin.open_log(()).is_ok_and(|_held| is_noticed()));
    assert!(plugin.open_live(()).is_ok_and(|_held| is_noticed()));
    assert!(plugin.open_display(()).is_ok_and(|_held| is_noticed()));
    assert!(plugin.open_bus(()).is_ok_and(|_held| is_noticed()));
    assert!(plugin.open_history(json!({"dir": folder.path()})).is_ok_and(|_held| is_noticed()));
    swap(&plugin, library_path()).unwrap();
}

#[test]
fn an_answer_may_gain_keys_but_not_lose_or_change_one() {
    let plugin = load();
    let (display, bus) = (plugin.open_display(()).unwrap(), plugin.open_bus(json!({"lastSeq": 0})).unwrap());
    display.apply(json!({"kind": "message", "offset": 0, "role": "user", "text": "Hi"})).unwrap();
    bus.emit(json!({"t": "chunk", "text": "Hi", "at": 1})).unwrap();

    let no_blocks = answering("display_blocks", json!([]));
    assert_eq!(refusal(&plugin, &no_blocks).unwrap(), "`display_blocks` has another answer");
    let since = |event| answering("bus_since", json!([event]));
    for event in [json!({"t": "chunk", "at": 1, "seq": 1}), json!({"t": "chunk", "text": "", "at": 1, "seq": 1})] {
        assert_eq!(refusal(&plugin, &since(event)).unwrap(), "`bus_since` has another answer");
    }
    assert_eq!(refusal(&plugin, &since(json!({"t": "chunk", "text": "Hi", "at": 1, "seq": 1, "new": 1}))), None);
}

#[test]
fn a_dsh_log_keeps_its_format_and_every_event() {
    let plugin = load();
    let _log = sample_log(&plugin);
    assert_eq!(refusal(&plugin, &log_info("dsh", 113)).unwrap(), "it has 113 events, not 114");
    assert_eq!(refusal(&plugin, &log_info("acp", 114)).unwrap(), "its format is acp, not dsh");
    assert_eq!(refusal(&plugin, ""), None);
}

#[test]
fn a_corrected_reader_may_find_fewer_events_but_not_lose_a_whole_conversation() {
    let shrunk = |lines: &str, events| {
        let plugin = load();
        let log = plugin.open_log(json!({"format": "claude-code"})).unwrap();
        assert!(log.append(lines).unwrap().parse::<Value>().unwrap()["events"].as_u64() > Some(events));
        refusal(&plugin, &log_info("claude-code", events))
    };
    let conversation = fs::read_to_string(root().join("tests/abi/v1/claude-code.jsonl")).unwrap();
    assert_eq!(shrunk(&conversation, 1), None);
    assert!(shrunk(&conversation, 0).unwrap().starts_with("it has 0 events"));

    let unanswered =
        json!({"type": "user", "uuid": "u", "parentUuid": null, "message": {"role": "user", "content": "q"}});
    assert_eq!(shrunk(&format!("{unanswered}\n"), 0), None);
}
