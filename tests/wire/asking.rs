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
