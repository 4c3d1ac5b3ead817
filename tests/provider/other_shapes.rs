//! Input that is not a provider's raw request or stream: read if an official SDK makes it, and otherwise refused.

use sidelog_abi::BAD_INPUT;

use super::*;

fn whole_response(provider: &str) -> Value {
    let stream = recording(provider, "reasoning-and-calls");
    let Value::Object(mut reply) = accumulate(provider, &stream) else { panic!() };
    let [message, usage, reason] = ["message", "usage", "stopReason"].map(|key| reply.remove(key).unwrap());
    match provider {
        "openai" => {
            let choice = json!({"index": 0, "message": message, "finish_reason": reason});
            json!({"object": "chat.completion", "choices": [choice], "usage": usage})
        }
        "anthropic" => with(message, json!({"type": "message", "id": "msg_1", "stop_reason": reason, "usage": usage})),
        "openai-responses" => stream.last().unwrap()["response"].clone(),
        _ => json!({"candidates": [{"content": message, "finishReason": reason}], "usageMetadata": usage}),
    }
}

#[test]
fn whole_response_reads_as_its_stream_does() {
    for provider in PROVIDERS {
        let (stream, parent) =
            (recording(provider, "reasoning-and-calls"), request_of(provider, [prompt(provider, "a")]));
        for whole in [whole_response(provider), json!([whole_response(provider)])] {
            let read = pure("accumulate_stream", json!({"provider": provider, "chunks": whole})).json();
            assert_eq!(read, accumulate(provider, &stream));
            let [from_whole, from_stream] =
                [whole, json!(stream)].map(|it| side(provider, &parent, json!({"partial": it})));
            assert_eq!(from_whole["request"], from_stream["request"]);
        }
    }
}

#[test]
fn events_of_the_stream_helpers_read_as_the_raw_ones_do() {
    let chat = |chunk: &Value| {
        let delta = json!({"type": "content.delta", "delta": chunk["choices"][0]["delta"]["content"], "snapshot": ""});
        vec![json!({"type": "chunk", "chunk": chunk, "snapshot": {}}), delta]
    };
    let messages = |event: &Value| {
        let repeat = event["delta"].get("text").map(|text| json!({"type": "text", "text": text, "snapshot": text}));
        [event.clone()].into_iter().chain(repeat).collect()
    };
    for (provider, wrap) in [("openai", &chat as &dyn Fn(&Value) -> Vec<Value>), ("anthropic", &messages)] {
        let raw = recording(provider, "reasoning-and-calls");
        assert_eq!(accumulate(provider, &raw.iter().flat_map(wrap).collect::<Vec<_>>()), accumulate(provider, &raw));
    }
}

#[test]
fn gemini_stream_may_be_in_snake_case_with_nulls() {
    let call =
        json!({"name": "run", "id": null, "args": {"keep_me": null}, "partial_args": null, "will_continue": null});
    let parts = json!([
        {"text": "So.", "thought": null, "function_call": null, "thought_signature": null},
        {"text": null, "function_call": call, "thought_signature": "c2ln"},
    ]);
    let candidate = json!({"content": {"role": "model", "parts": parts}, "finish_reason": "STOP", "index": null});
    let chunk = json!({"candidates": [candidate], "usage_metadata": {"prompt_token_count": 3}, "parsed": null});
    let asked = side("gemini", &request_of("gemini", [prompt("gemini", "a")]), json!({"partial": [chunk]}));
    let request = asked["request"].to_string();
    assert!(["So.", "c2ln", r#"{"keep_me":null}"#, RUNNING].iter().all(|it| request.contains(it)), "{request}");
}

#[track_caller]
fn assert_refused(calls: &[&str], input: Value, looks_like: &str) {
    for call in calls {
        let failure = pure(call, with(input.clone(), json!({"question": "q"}))).failure(BAD_INPUT);
        assert!(failure.message.contains(looks_like) && failure.reason.is_some(), "{input}: {}", failure.message);
    }
}

const WITH_REQUESTS: [&str; 3] = ["check_request", "repair_request", "side_request"];

#[track_caller]
fn assert_stream_refused(provider: &str, stream: Value, looks_like: &str) {
    let request = request_of(provider, [prompt(provider, "a")]);
    let input = json!({"provider": provider, "request": request, "partial": stream, "chunks": stream});
    assert_refused(&["accumulate_stream", "side_request"], input, looks_like);
}

#[test]
fn request_or_stream_of_another_provider_is_named() {
    for named in PROVIDERS {
        for actual in PROVIDERS.into_iter().filter(|actual| *actual != named) {
            let [call, result] = step(actual, "x", "ok");
            let request = request_of(actual, [prompt(actual, "a"), call, result]);
            assert_refused(&WITH_REQUESTS, json!({"provider": named, "request": request}), actual);
            assert_stream_refused(named, recording(actual, "text").into(), actual);
            assert_stream_refused(named, json!([whole_response(actual)]), actual);
        }
    }
}

#[test]
fn messages_of_another_provider_under_the_right_member_are_named() {
    for named in PROVIDERS {
        for actual in PROVIDERS.into_iter().filter(|actual| *actual != named) {
            let request = request_of(named, step(actual, "x", "ok"));
            assert_refused(&WITH_REQUESTS, json!({"provider": named, "request": request}), actual);
        }
    }
}

#[test]
fn messages_of_a_framework_are_named() {
    let call = json!({"type": "tool-call", "toolCallId": "x", "toolName": "run", "input": {}});
    for (message, framework) in [
        (json!({"id": "1", "role": "user", "parts": [text("Hello")]}), "AI SDK"),
        (assistant([call]), "AI SDK"),
        (json!({"type": "human", "content": "Hello", "additional_kwargs": {}, "response_metadata": {}}), "LangChain"),
        (json!({"lc": 1, "type": "constructor", "id": ["HumanMessage"], "kwargs": {"content": "Hello"}}), "LangChain"),
        (json!({"type": "ai", "data": {"content": "Hello", "additional_kwargs": {}}}), "LangChain"),
    ] {
        for provider in PROVIDERS {
            let request = request_of(provider, [message.clone()]);
            assert_refused(&WITH_REQUESTS, json!({"provider": provider, "request": request}), framework);
        }
    }
}

#[test]
fn events_of_a_framework_are_named() {
    for (event, framework) in [
        (json!({"type": "text-delta", "id": "1", "delta": "Hel"}), "AI SDK"),
        (json!({"type": "tool-input-start", "toolCallId": "x", "toolName": "run"}), "AI SDK"),
        (json!({"type": "AIMessageChunk", "content": "Hel", "additional_kwargs": {}}), "LangChain"),
        (json!({"lc": 1, "type": "constructor", "id": ["AIMessageChunk"], "kwargs": {"content": "Hel"}}), "LangChain"),
        (json!({"event": "on_chat_model_stream", "data": {"chunk": {}}}), "LangChain"),
    ] {
        PROVIDERS.into_iter().for_each(|provider| assert_stream_refused(provider, json!([event]), framework));
    }
}

#[test]
fn lines_that_were_not_parsed_are_refused() {
    for provider in PROVIDERS {
        let failure =
            pure("accumulate_stream", json!({"provider": provider, "chunks": ["data: {}"]})).failure(BAD_INPUT);
        assert!(failure.message.starts_with("stream payload 0: it is a string"), "{}", failure.message);
    }
}
