//! What a log makes of one conversation's traffic.

use serde_json::{Value, json};
use sidelog_abi::{INVALID_ARGUMENT, UNSUPPORTED};
use sidelog_testkit::{Context, pure};

use crate::support::Said::{Call, Result, Text, User};
use crate::support::*;

fn text_of(messages: &[Value]) -> String {
    json!(messages).to_string()
}

#[test]
fn a_tool_loop_is_told_once_and_nothing_is_taken_back() {
    for provider in PROVIDERS {
        let cx = Context::default();
        let tap = Tap::new(&cx, provider);
        let history =
            [User("Build."), Call("a"), Result("a"), Call("b"), Result("b"), Text("It builds."), User("Thanks.")];
        let mut events = json!(0);
        for (sent, reply) in [(1, Call("a")), (3, Call("b")), (5, Text("It builds.")), (7, Text("Welcome."))] {
            let exchange = tap.request("Help.", &history[..sent]);
            assert!(tap.log.call("log_info", "").json()["events"].as_u64() >= events.as_u64());
            let growth = tap.bytes(json!({"exchange": exchange, "end": true}), stream(provider, reply).as_bytes());
            assert!(growth["kept"].as_u64() >= events.as_u64(), "{provider}");
            events = growth["events"].clone();
        }
        let expected = [
            "user Build.",
            "tool",
            "tool-done",
            "tool",
            "tool-done",
            "chunk It builds.",
            "turn-end",
            "user Thanks.",
            "chunk Welcome.",
            "turn-end",
        ];
        assert_eq!(tap.shown(), expected, "{provider}");
        assert_eq!(tap.log.call("log_info", "").json()["warnings"], json!([]));
    }
}

#[test]
fn at_every_byte_of_a_reply_the_side_request_starts_with_the_parent_and_survives_a_swap() {
    for provider in PROVIDERS {
        let (mut cx, parent) = (Context::default(), request(provider, "Help.", &[User("Go.")]));
        let (id, sent) = (Tap::new(&cx, provider).log.id, parent[list(provider)].as_array().unwrap());
        let exchange = Tap { log: cx.handle(id), provider }.send(&parent);
        for (nth, byte) in stream(provider, Text("Très 😀 bien.")).bytes().enumerate() {
            if nth % 7 == 0 {
                cx = cx.swapped_into(Context::default());
            }
            let tap = Tap { log: cx.handle(id), provider };
            tap.bytes(json!({"exchange": exchange}), &[byte]);
            let side = tap.try_ask().json();
            assert!(side["request"][list(provider)].as_array().unwrap().starts_with(sent));
            assert_eq!(
                pure("check_request", json!({"provider": provider, "request": side["request"]})).json()["problems"],
                json!([])
            );
        }
        let tap = Tap { log: cx.handle(id), provider };
        let while_open = tap.ask();
        tap.bytes(json!({"exchange": exchange, "end": true}), b"");
        assert_eq!(
            [&while_open, &tap.ask()].map(|side| text_of(side).matches("Très 😀 bien.").count()),
            [1, 1],
            "{provider}"
        );
        assert_eq!(tap.shown(), ["user Go.", "chunk Très 😀 bien.", "turn-end"]);
    }
}

#[test]
fn a_call_is_running_until_its_result_is_reported() {
    for provider in PROVIDERS {
        let cx = Context::default();
        let tap = Tap::new(&cx, provider);
        tap.exchange("Help.", &[User("Go.")], Call("a"));
        assert!(text_of(&tap.ask()).contains("still running"), "{provider}");
        tap.log.call("wire_result", json!({"callId": "other", "content": "?"})).failure(INVALID_ARGUMENT);
        tap.log
            .call("wire_result", json!({"callId": if provider == "gemini" { "run" } else { "a" }, "content": "EARLY"}))
            .json();
        let side = text_of(&tap.ask());
        assert!(side.contains("EARLY") && !side.contains("still running"), "{side}");
        tap.exchange("Help.", &[User("Go."), Call("a"), Result("a")], Text("Done."));
        assert_eq!(tap.shown(), ["user Go.", "tool", "tool-done", "chunk Done.", "turn-end"]);
    }
}

#[test]
fn a_retry_replaces_an_attempt_that_failed_or_broke() {
    for provider in PROVIDERS {
        let cx = Context::default();
        let tap = Tap::new(&cx, provider);
        let exchange = tap.request("Help.", &[User("Go.")]);
        tap.bytes(json!({"exchange": exchange, "status": 429, "end": true}), br#"{"error":{"message":"Slow down."}}"#);
        assert_eq!(tap.shown(), ["user Go.", "error Slow down.", "turn-end"]);

        let (exchange, doomed) = (tap.request("Help.", &[User("Go.")]), stream(provider, Text("Doomed words")));
        tap.bytes(json!({"exchange": exchange, "end": true}), &doomed.as_bytes()[..doomed.find(r#":"words"#).unwrap()]);
        assert_eq!(tap.shown(), ["user Go.", "chunk Doomed ", "notice interrupted", "turn-end"]);
        assert!(text_of(&tap.ask()).contains("Doomed"));

        tap.exchange("Help.", &[User("Go.")], Text("Done."));
        assert_eq!(tap.shown(), ["user Go.", "chunk Done.", "turn-end"], "{provider}");
    }
}

#[test]
fn an_edited_prompt_rewinds_and_a_trimmed_history_does_not() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai");
    tap.exchange("Help.", &[User("One?")], Text("1"));
    tap.exchange("Help.", &[User("One?"), Text("1"), User("Tow?")], Text("What?"));
    tap.exchange("Help.", &[User("One?"), Text("1"), User("Two?")], Text("2"));
    tap.exchange("Help.", &[User("Two?"), Text("2"), User("Three?")], Text("3"));
    let turn = |prompt, reply| [format!("user {prompt}"), format!("chunk {reply}"), "turn-end".into()];
    assert_eq!(tap.shown(), [turn("One?", 1), turn("Two?", 2), turn("Three?", 3)].concat());
    assert!(!text_of(&tap.ask()).contains("One?"));
}

#[test]
fn a_reply_that_is_one_value_or_an_array_of_them_is_read_too() {
    let cx = Context::default();
    let whole =
        json!({"choices": [{"message": {"role": "assistant", "content": "Hi there."}, "finish_reason": "length"}]});
    let chunk =
        |text, reason| json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]});
    for (provider, body) in
        [("openai", whole), ("gemini", json!([chunk("Hi ", None), chunk("there.", Some("MAX_TOKENS"))]))]
    {
        let tap = Tap::new(&cx, provider);
        let exchange = tap.request("Help.", &[User("Go.")]);
        format!("{body:#}")
            .as_bytes()
            .chunks(5)
            .for_each(|piece| drop(tap.bytes(json!({"exchange": exchange}), piece)));
        tap.bytes(json!({"exchange": exchange, "end": true}), b"");
        assert_eq!(tap.shown(), ["user Go.", "chunk Hi there.", "notice max-tokens", "turn-end"], "{provider}");
    }
}

#[test]
fn a_thread_is_written_out_even_on_a_retry_and_refused_if_its_start_was_not_seen() {
    let cx = Context::default();
    let thread = json!({"type": "continue", "previous_message_id": "reply-a"});
    let next = json!({"model": "m", "max_tokens": 9, "stream": true, "thread": thread, "messages": [message("anthropic", Result("a"))]});
    let tap = Tap::new(&cx, "anthropic");
    tap.exchange("Help.", &[User("Go.")], Call("a"));
    for _ in 0..2 {
        tap.send(&next).unwrap();
        let mut side = tap.try_ask().json()["request"].take();
        side["messages"].as_array_mut().unwrap().truncate(3);
        assert_eq!(side, request("anthropic", "Help.", &[User("Go."), Call("a"), Result("a")]));
    }

    let late = Tap::new(&cx, "anthropic");
    late.send(&next).unwrap();
    assert_eq!(late.try_ask().failure(UNSUPPORTED).reason.unwrap(), "server-held-history");
}

#[test]
fn a_previous_response_stays_for_its_own_provider_and_is_written_out_for_another() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai-responses");
    tap.exchange("Help.", &[User("FIRST")], Call("a"));
    let mut next = request(tap.provider, "Help.", &[Result("a")]);
    next["previous_response_id"] = "reply-a".into();
    tap.bytes(json!({"exchange": tap.send(&next), "end": true}), stream(tap.provider, Text("Done.")).as_bytes());
    assert_eq!(tap.shown(), ["user FIRST", "tool", "tool-done", "chunk Done.", "turn-end"]);
    assert_eq!(tap.try_ask().json()["request"]["previous_response_id"], "reply-a");
    assert!(
        tap.log.call("log_side_request", json!({"provider": "openai", "question": "Well?"})).text().contains("FIRST")
    );
}

#[test]
fn the_path_tells_the_provider_and_other_endpoints_are_passed_over() {
    let cx = Context::default();
    let paths = [
        ("/openai/deployments/d/chat/completions?api-version=1", json!("openai")),
        ("/v1/messages", json!("anthropic")),
        ("/v1/responses/", json!("openai-responses")),
        ("/v1beta/models/m:streamGenerateContent?alt=sse", json!("gemini")),
        ("/v1/messages/count_tokens", json!(null)),
    ];
    for (path, provider) in paths {
        let tap = Tap::new(&cx, "");
        let body = request(provider.as_str().unwrap_or("anthropic"), "Help.", &[User("Go.")]);
        let result = tap.log.call("wire_request", json!({"path": path, "request": body})).json();
        assert_eq!(result, json!({"exchange": (!provider.is_null()).then_some(1), "provider": provider, "kept": 0}));
    }
    assert_eq!(Tap::new(&cx, "").try_ask().failure(INVALID_ARGUMENT).reason.unwrap(), "no-request");
    cx.open("log_open", "")
        .call("wire_request", json!({"provider": "openai", "request": {}}))
        .failure(INVALID_ARGUMENT);
}

/// The payloads of `stream` as Bedrock frames them. The checksums are not read.
fn aws_frames(events: &str) -> Vec<u8> {
    let digit =
        |bits: u32| char::from(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[bits as usize & 63]);
    let frame = |payload: &str| {
        let padded = format!("{payload:<0$}", payload.len().next_multiple_of(3));
        let groups = padded.as_bytes().chunks(3).map(|it| u32::from_be_bytes([0, it[0], it[1], it[2]]));
        let bytes: String = groups.flat_map(|bits| [18, 12, 6, 0].map(|shift| digit(bits >> shift))).collect();
        let (headers, content) = (b"\x0b:event-type\x07\0\x05chunk", json!({"bytes": bytes}).to_string());
        let lengths = [16 + headers.len() + content.len(), headers.len(), 0].map(|it| (it as u32).to_be_bytes());
        [lengths.as_flattened(), headers, content.as_bytes(), &[0; 4]].concat()
    };
    events.lines().filter_map(|line| line.strip_prefix("data: ")).flat_map(frame).collect()
}

#[test]
fn a_stream_reads_the_same_in_any_framing_wherever_it_is_cut() {
    let events = stream("anthropic", Text("One two"));
    let framings = ["\r\n", "\n", "\r"].map(|end| events.replace("\r\n", end).into_bytes());
    for body in framings.into_iter().chain([aws_frames(&events)]) {
        for cut in 0..body.len() {
            let cx = Context::default();
            let tap = Tap::new(&cx, "anthropic");
            let exchange = tap.request("Help.", &[User("Go.")]);
            tap.bytes(json!({"exchange": exchange}), &body[..cut]);
            tap.bytes(json!({"exchange": exchange}), &body[cut..]);
            assert_eq!(tap.shown(), ["user Go.", "chunk One two"], "at {cut}");
            assert_eq!(tap.bytes(json!({"exchange": exchange, "end": true}), b"")["outcome"], "completed");
        }
    }
}

#[test]
fn messages_are_known_on_bedrock_and_vertex_and_another_api_is_named() {
    let vertex = "/v1/projects/p/locations/l/publishers";
    for (path, version, is_read) in [
        ("/model/anthropic.m/invoke".into(), Some("bedrock-2023-05-31"), true),
        ("/model/anthropic.m/invoke-with-response-stream".into(), Some("bedrock-2023-05-31"), true),
        (format!("{vertex}/anthropic/models/m:streamRawPredict"), None, true),
        ("/model/amazon.nova/invoke".into(), None, false),
        (format!("{vertex}/anthropic/models/count-tokens:rawPredict"), None, false),
        (format!("{vertex}/mistralai/models/m:rawPredict"), None, false),
        ("/api/chat".into(), None, false),
    ] {
        let cx = Context::default();
        let tap = Tap::new(&cx, "anthropic");
        let mut body = json!({"max_tokens": 9, "messages": [message("anthropic", User("Go."))]});
        version.into_iter().for_each(|version| body["anthropic_version"] = json!(version));
        tap.log.call("wire_request", json!({"path": format!("{path}?key=SECRET"), "request": body})).json();
        let answer = tap.try_ask().either();
        assert_eq!(
            [answer.contains("Go."), answer.contains(&path), answer.contains("SECRET")],
            [is_read, !is_read, false]
        );
    }
}
