//! Accumulating streams, with the variations of compatible servers.

use sidelog_abi::BAD_INPUT;

use super::*;

fn accumulate(provider: &str, chunks: &[Value]) -> Value {
    pure("accumulate_stream", json!({"provider": provider, "chunks": chunks})).json()
}

/// The id and arguments of each call that `fragments` make, if the stream ends for `reason`.
fn calls(fragments: Value, reason: Option<&str>) -> Value {
    let chunks = fragments.as_array().unwrap().iter().map(|fragment| openai_chunk(json!({"tool_calls": [fragment]})));
    let answer = accumulate("openai", &chunks.chain(reason.map(openai_finish)).collect::<Vec<_>>());
    let calls = answer["message"]["tool_calls"].as_array().into_iter().flatten();
    calls.map(|call| json!([call["id"], call["function"]["arguments"]])).collect()
}

fn fragment(index: Option<u8>, id: Option<&str>, arguments: &str) -> Value {
    json!({"index": index, "id": id, "function": {"name": id.map(|_| "run"), "arguments": arguments}})
}

#[test]
fn calls_are_told_apart_however_a_server_numbers_them() {
    for [a, b] in [[Some(0), Some(1)], [Some(1), Some(2)], [Some(0), Some(0)], [None, None]] {
        for later_id in [None, Some("")] {
            let fragments = json!([
                fragment(a, Some("a"), "{"),
                fragment(a, later_id, "}"),
                fragment(b, Some("b"), r#"{"n""#),
                fragment(b, later_id, ":1}"),
            ]);
            assert_eq!(calls(fragments, Some("stop")), json!([["a", "{}"], ["b", r#"{"n":1}"#]]));
        }
    }
}

#[test]
fn calls_may_interleave_and_repeat_their_id() {
    let [a, b] = [Some(0), Some(1)];
    let fragments = json!([
        fragment(b, Some("b"), "{"),
        fragment(a, Some("a"), "{"),
        fragment(b, Some("b"), " }"),
        fragment(a, None, "}")
    ]);
    assert_eq!(calls(fragments, Some("tool_calls")), json!([["a", "{}"], ["b", "{ }"]]));
}

#[test]
fn call_is_left_out_only_if_its_arguments_were_cut_off() {
    let fragments = json!([fragment(Some(0), Some("a"), "{}"), fragment(Some(1), Some("b"), "")]);
    assert_eq!(calls(fragments.clone(), None), json!([["a", "{}"]]));
    assert_eq!(calls(fragments.clone(), Some("length")), json!([["a", "{}"]]));
    assert_eq!(calls(fragments, Some("tool_calls")), json!([["a", "{}"], ["b", "{}"]]));
}

#[test]
fn call_without_an_id_gets_one() {
    assert_eq!(calls(json!([fragment(Some(0), Some(""), "{}")]), Some("stop")), json!([["call_0", "{}"]]));
}

#[test]
fn reasoning_sent_twice_is_kept_once_in_its_own_field() {
    let delta = json!({"reasoning_content": "", "reasoning": "hm", "reasoning_text": "hm"});
    let chunks = [openai_chunk(delta.clone()), openai_chunk(delta), openai_chunk(json!({"content": "a"}))];
    let expected = json!({"role": "assistant", "content": "a", "reasoning": "hmhm"});
    assert_eq!(accumulate("openai", &chunks), json!({"message": expected, "complete": false}));
}

#[test]
fn parts_of_content_are_routed_and_signatures_are_kept() {
    let call = json!({
        "id": "a", "type": "function", "function": {"name": "run", "arguments": "{}"},
        "extra_content": {"google": {"thought_signature": "s"}},
    });
    let details = json!([{"type": "reasoning.encrypted", "data": "d"}]);
    let content = json!([{"type": "thinking", "thinking": [text("hm")]}, text("a")]);
    let chunks = [openai_chunk(json!({"content": content, "reasoning_details": details, "tool_calls": [call]}))];
    let expected = json!({
        "role": "assistant", "content": "a", "reasoning_content": "hm", "reasoning_details": details, "tool_calls": [call],
    });
    assert_eq!(accumulate("openai", &chunks)["message"], expected);
}

#[test]
fn custom_and_old_style_calls_are_accumulated() {
    let custom = |input| json!({"id": "a", "type": "custom", "custom": {"name": "patch", "input": input}});
    let old = |arguments| json!({"name": "run", "arguments": arguments});
    let piece = |text| openai_chunk(json!({"tool_calls": [custom(text)], "function_call": old(text)}));
    let message = &accumulate("openai", &[piece("{"), piece("}"), openai_finish("stop")])["message"];
    assert_eq!([&message["tool_calls"][0], &message["function_call"]], [&custom("{}"), &old("{}")]);
}

#[test]
fn other_choices_and_unknown_payloads_are_ignored() {
    let second = json!({"choices": [{"index": 1, "delta": {"content": "no"}, "finish_reason": "stop"}]});
    let chunks =
        [json!({"choices": []}), openai_chunk(json!({"content": "a"})), second, json!({"error": {}}), json!("[DONE]")];
    assert_eq!(accumulate("openai", &chunks), json!({"message": assistant("a"), "complete": false}));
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
        assert_eq!(
            accumulate("anthropic", &chunks[..cut]),
            json!({"message": expected, "complete": cut == chunks.len()})
        );
    }
}

#[test]
fn second_message_replaces_the_first() {
    let chunks =
        [anthropic_stream(&[(text("first"), &[]), (text("more"), &[])]), anthropic_stream(&[(text("second"), &[])])];
    assert_eq!(accumulate("anthropic", &chunks.concat())["message"], assistant([text("second")]));
}

#[test]
fn stream_of_the_other_provider_or_of_strings_is_refused() {
    for (provider, chunks, expected) in [
        ("openai", anthropic_stream(&[]), "this is an anthropic stream, not an openai one"),
        ("anthropic", vec![openai_finish("stop")], "this is an openai stream, not an anthropic one"),
        ("openai", vec![json!("data: {}")], "stream payload 0 is a string"),
    ] {
        let message =
            pure("accumulate_stream", json!({"provider": provider, "chunks": chunks})).failure(BAD_INPUT).message;
        assert!(message.starts_with(expected), "{message}");
    }
}
