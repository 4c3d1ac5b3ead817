//! What a side request keeps of the parent's settings, and how an answer is said to have ended.

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::support::Said::{Text, User};
use crate::support::*;

fn asked(provider: &'static str, members: Value, options: Value) -> Value {
    let cx = Context::default();
    let (tap, mut body) = (Tap::new(&cx, provider), request(provider, "Help.", &[User("Private.")]));
    body.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    tap.bytes(json!({"exchange": tap.send(&body), "end": true}), stream(provider, Text("Noted.")).as_bytes());
    let mut input = json!({"question": "Why?"});
    input.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    tap.log.call("log_side_request", input).json()["request"].take()
}

#[test]
fn base_changes_only_what_it_names() {
    let members = json!({"store": false, "safety_identifier": "user-7", "temperature": 0});
    for provider in PROVIDERS {
        let mut expected = asked(provider, members.clone(), json!({}));
        expected.get_mut("model").into_iter().for_each(|model| *model = json!("small"));
        assert_eq!(asked(provider, members.clone(), json!({"base": {"model": "small"}})), expected);
    }
}

#[test]
fn no_provider_is_left_to_store_what_the_parents_did_not() {
    for (from, store, to, expected) in [
        ("openai-responses", Some(false), "openai", Some(false)),
        ("openai-responses", Some(false), "gemini", Some(false)),
        ("openai-responses", Some(false), "anthropic", None),
        ("gemini", Some(false), "openai-responses", Some(false)),
        ("openai", None, "openai-responses", Some(false)),
        ("anthropic", None, "openai-responses", Some(false)),
        ("anthropic", None, "openai", None),
        ("openai", Some(true), "openai-responses", None),
    ] {
        let request = asked(from, json!({"store": store}), json!({"provider": to, "base": {"model": "m"}}));
        assert_eq!(request["store"].as_bool(), expected, "{from} with {store:?}, to {to}");
    }
}

fn whole_reply(provider: &str, reason: &str) -> Value {
    let part = json!({"type": "output_text", "text": "Two"});
    match provider {
        "openai" => json!({"choices": [{"index": 0, "message": {"content": "Two"}, "finish_reason": reason}]}),
        "anthropic" => json!({"type": "message", "content": [{"type": "text", "text": "Two"}], "stop_reason": reason}),
        "gemini" => json!({"candidates": [{"content": {"parts": [{"text": "Two"}]}, "finishReason": reason}]}),
        _ => json!({"object": "response", "status": "incomplete", "incomplete_details": {"reason": reason},
                    "output": [{"type": "message", "role": "assistant", "content": [part]}]}),
    }
}

#[test]
fn only_a_reason_that_is_known_to_mean_finished_completes_a_reply() {
    for (provider, reason, outcome) in [
        ("openai", "stop", "completed"),
        ("openai", "eos", "completed"),
        ("openai", "length", "max-tokens"),
        ("openai", "insufficient_system_resource", "cut-off"),
        ("anthropic", "stop_sequence", "completed"),
        ("anthropic", "pause_turn", "paused"),
        ("anthropic", "server_timeout", "cut-off"),
        ("anthropic", "schema_enforcement_failed", "cut-off"),
        ("openai-responses", "max_output_tokens", "max-tokens"),
        ("openai-responses", "max_messages", "cut-off"),
        ("gemini", "STOP", "completed"),
        ("gemini", "CONTINUATION", "max-tokens"),
        ("gemini", "SAFETY", "blocked"),
        ("gemini", "MALFORMED_RESPONSE", "cut-off"),
    ] {
        let cx = Context::default();
        let tap = Tap::new(&cx, provider);
        let head = json!({"exchange": tap.request("Help.", &[User("Go.")]), "end": true});
        let ended = tap.bytes(head, whole_reply(provider, reason).to_string().as_bytes());
        let own_word = matches!(outcome, "paused" | "cut-off").then_some(reason);
        assert_eq!([&ended["outcome"], &ended["stopReason"]], [&json!(outcome), &json!(own_word)], "{reason}");
        let shown = tap.shown();
        assert_eq!(shown[1], "chunk Two");
        assert_eq!(shown[2..] == ["turn-end"], outcome == "completed", "{reason}: {shown:?}");
    }
}

/// A Responses request that declares its tool in an `additional_tools` item, as Codex's do.
fn with_tools_as_item(history: &[Said<'_>]) -> Value {
    let mut body = request("openai-responses", "Help.", history);
    let tools = body.as_object_mut().unwrap().remove("tools");
    let item = json!({"type": "additional_tools", "role": "developer", "tools": tools});
    body["input"].as_array_mut().unwrap().insert(0, item);
    body
}

fn complete(tap: Tap<'_>, body: &Value, reply: &str) {
    let exchange = tap.send(body).expect("the request continues the conversation");
    tap.bytes(json!({"exchange": exchange, "end": true}), stream(tap.provider, Text(reply)).as_bytes());
}

#[test]
fn tools_declared_in_an_item_reach_the_events() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai-responses");
    complete(tap, &with_tools_as_item(&[User("Go.")]), "Gone.");
    let events = tap.log.call("log_events", json!({})).json().to_string();
    assert!(events.contains("Runs a command in a shell"), "{events}");
}

#[test]
fn tools_declared_in_an_item_reach_another_provider_once_even_when_the_server_holds_them() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai-responses");
    let names = || {
        let asked = tap.log.call("log_side_request", json!({"question": "Why?", "provider": "openai"})).json();
        let tools = asked["request"]["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].clone()).collect::<Vec<_>>()
    };
    complete(tap, &with_tools_as_item(&[User("Go.")]), "Gone.");
    assert_eq!(names(), ["run"]);

    let next = json!({"model": "m", "stream": true, "previous_response_id": "reply-Gone.", "input": "Again."});
    complete(tap, &next, "Done.");
    assert_eq!(names(), ["run"]);

    let mut repeating = with_tools_as_item(&[User("Once more.")]);
    repeating["previous_response_id"] = json!("reply-Done.");
    complete(tap, &repeating, "Over.");
    assert_eq!(names(), ["run"]);
}

#[test]
fn tools_declared_in_an_item_set_an_agent_apart_from_a_request_for_a_title() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai-responses");
    complete(tap, &with_tools_as_item(&[User("Go.")]), "Gone.");
    let title = json!({"model": "m", "stream": true, "instructions": "Write a title.", "input": "A user said: go."});
    assert_eq!(tap.send(&title), None);
    assert!(tap.send(&with_tools_as_item(&[User("Go."), Text("Gone."), User("Again.")])).is_some());
}
