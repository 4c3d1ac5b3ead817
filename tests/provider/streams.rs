//! Accumulating streams.

use super::*;

#[test]
fn custom_and_old_style_calls_are_accumulated() {
    let custom = |input| json!({"id": "a", "type": "custom", "custom": {"name": "patch", "input": input}});
    let old = |arguments| json!({"name": "run", "arguments": arguments});
    let piece = |text| openai_chunk(json!({"tool_calls": [custom(text)], "function_call": old(text)}));
    let message = &accumulate("openai", &[piece("{"), piece("}"), openai_finish("stop")])["message"];
    assert_eq!([&message["tool_calls"][0], &message["function_call"]], [&custom("{}"), &old("{}")]);
}

#[test]
fn other_choices_are_ignored() {
    let second = json!({"choices": [{"index": 1, "delta": {"content": "no"}, "finish_reason": "stop"}]});
    let chunks = [json!({"choices": []}), openai_chunk(json!({"content": "a"})), second, json!("[DONE]")];
    assert_eq!(
        accumulate("openai", &chunks),
        json!({"message": assistant("a"), "complete": false, "usage": null, "stopReason": null, "skipped": 0})
    );
}

#[test]
fn character_cut_between_deltas_is_joined_or_held_back() {
    let content = |deltas: &[&str]| {
        let chunks: Vec<_> =
            deltas.iter().map(|text| format!(r#"{{"choices":[{{"delta":{{"content":"{text}"}}}}]}}"#)).collect();
        let input = format!(r#"{{"provider":"openai","chunks":[{}]}}"#, chunks.join(","));
        pure("accumulate_stream", input).json()["message"]["content"].take()
    };
    assert_eq!(content(&[r"a\ud83d", r"\ude00"]), "a😀");
    assert_eq!(content(&[r"a\ud83d"]), "a");
    assert_eq!(content(&[r"a\ud83d", "b"]), "a\u{FFFD}b");
}

#[test]
fn anthropic_blocks_appear_once_a_request_could_hold_them() {
    let json_delta = |text| json!({"type": "input_json_delta", "partial_json": text});
    let chunks = anthropic_stream(&[
        (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            &[
                json!({"type": "thinking_delta", "thinking": "hmm"}),
                json!({"type": "signature_delta", "signature": "s"}),
            ],
        ),
        (
            text(""),
            &[json!({"type": "citations_delta", "citation": {"n": 1}}), json!({"type": "text_delta", "text": "a"})],
        ),
        (tool_use("x"), &[json_delta(r#"{"n":"#), json_delta("1}")]),
    ]);
    let said = json!({"type": "text", "text": "a", "citations": [{"n": 1}]});
    let call = json!({"type": "tool_use", "id": "x", "name": "run", "input": {"n": 1}});
    for cut in 0..=chunks.len() {
        let expected = match cut {
            0..8 => Value::Null,
            8..13 => assistant([thinking("s"), said.clone()]),
            _ => assistant([thinking("s"), said.clone(), call.clone()]),
        };
        let so_far = accumulate("anthropic", &chunks[..cut]);
        assert_eq!([&so_far["message"], &so_far["complete"]], [&expected, &json!(cut == chunks.len())]);
    }
}

#[test]
fn second_message_replaces_the_first() {
    let chunks =
        [anthropic_stream(&[(text("first"), &[]), (text("more"), &[])]), anthropic_stream(&[(text("second"), &[])])];
    assert_eq!(accumulate("anthropic", &chunks.concat())["message"], assistant([text("second")]));
}

#[test]
fn spoken_answer_goes_back_as_the_id_of_its_audio() {
    let spoken = accumulate("openai", &recording("openai", "audio"));
    assert_eq!([&spoken["message"]["audio"], &spoken["complete"]], [&json!({"id": "audio_7"}), &json!(true)]);
}

#[test]
fn usage_and_the_reason_for_stopping_are_the_providers_own() {
    for (provider, reason, counts) in [
        ("openai", "length", json!({"prompt_tokens": 21, "completion_tokens": 9})),
        ("anthropic", "max_tokens", json!({"input_tokens": 10, "cache_read_input_tokens": 12, "output_tokens": 9})),
        ("openai-responses", "max_output_tokens", json!({"input_tokens": 21, "output_tokens": 9})),
        ("gemini", "MAX_TOKENS", json!({"promptTokenCount": 21, "candidatesTokenCount": 9})),
    ] {
        let whole =
            accumulate(provider, &recording(provider, if provider == "gemini" { "cut-text" } else { "cut-call" }));
        assert_eq!(whole["stopReason"], reason);
        assert_eq!(with(whole["usage"].clone(), counts), whole["usage"]);
    }
}

#[test]
fn payloads_that_are_not_understood_are_counted_but_keep_alives_are_not() {
    for (provider, keep_alive) in [
        ("openai", json!({"object": "", "choices": [], "prompt_filter_results": []})),
        ("anthropic", json!({"type": "ping"})),
        ("openai-responses", json!({"type": "keepalive"})),
        ("gemini", json!({"usageMetadata": {"promptTokenCount": 21}})),
    ] {
        let mut chunks = recording(provider, "text");
        let clean = accumulate(provider, &chunks);
        chunks.splice(1..1, [keep_alive, json!({"type": "hologram"}), json!({"news": 1})]);
        assert_eq!(accumulate(provider, &chunks), with(clean, json!({"skipped": 2})), "{provider}");
        let parent = request_of(provider, [prompt(provider, "a")]);
        assert_eq!(side(provider, &parent, json!({"partial": chunks}))["skipped"], 2);
    }
}
