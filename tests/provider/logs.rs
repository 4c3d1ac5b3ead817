//! Side requests from a log.

use sidelog_abi::{BAD_INPUT, INVALID_ARGUMENT};
use sidelog_testkit::{Context, Reply};

use super::*;

type Event = (&'static str, Value);

fn call(events: &[Event], provider: &str, more: Value) -> Reply {
    let cx = Context::default();
    let log = cx.open("log_open", "");
    for (seq, (kind, data)) in events.iter().enumerate() {
        log.call("log_append", format!("{}\n", json!({"type": kind, "seq": seq, "time": 0, "data": data}))).bytes();
    }
    log.call("log_side_request", with(json!({"provider": provider, "question": "q", "boundaryPrompt": BOUNDARY}), more))
}

/// The request without its boundary and question.
#[track_caller]
fn ask(events: &[Event], provider: &str, more: Value) -> Value {
    let mut request = call(events, provider, more).json()["request"].take();
    checker::assert_valid(provider, &request);
    let messages = request[list_key(provider)].as_array_mut().unwrap();
    assert_eq!(messages.split_off(messages.len() - 2), [prompt(provider, BOUNDARY), prompt(provider, "q")]);
    request
}

fn logged_prompt(content: Value) -> Event {
    ("user/message", json!({"role": "user", "content": content, "source": {"kind": "user"}}))
}

fn response(content: Value) -> Event {
    let message = json!({"role": "assistant", "content": content, "source": {"kind": "model", "model": "logged"}});
    ("assistant/message", json!({"turn": 1, "step": 1, "message": message}))
}

fn logged_call(id: &str) -> Value {
    json!({"type": "tool-call", "id": id, "name": "run", "arguments": "{}"})
}

/// A turn with one call failed and one running.
fn mid_turn() -> Vec<Event> {
    let result = json!({"type": "tool-result", "toolCallId": "x", "content": [text("no")], "isError": true});
    let reasoning = json!({"type": "reasoning", "text": "hmm", "signature": "s"});
    vec![
        ("turn/start", json!({"turn": 1})),
        ("step/start", json!({"turn": 1, "step": 1})),
        logged_prompt(json!([text("a")])),
        response(
            json!([reasoning, {"type": "redacted-reasoning", "data": "d"}, text(" "), logged_call("x"), logged_call("y")]),
        ),
        ("tool/result", json!({"message": {"role": "user", "source": {"callId": "x"}, "content": [result]}})),
    ]
}

fn with_header() -> Vec<Event> {
    let tools = json!([{"name": "run", "description": "Runs", "parameters": {"type": "object", "required": []}}]);
    let header = json!({"config": {"model": "m", "maxTokens": 100}, "system": "be brief", "tools": tools});
    [vec![("request/header", json!({"header": header}))], mid_turn()].concat()
}

#[test]
fn open_turn_is_written_for_openai() {
    let function = json!({"name": "run", "description": "Runs", "parameters": {"type": "object", "required": []}});
    let system = json!({"role": "system", "content": "be brief"});
    let expected = json!({
        "model": "m",
        "tools": [{"type": "function", "function": function}],
        "messages": [system, user("a"), calling(&["x", "y"]), tool("x", "no"), tool("y", RUNNING)],
    });
    assert_eq!(ask(&with_header(), "openai", json!({})), expected);
}

#[test]
fn open_turn_is_written_for_anthropic() {
    let failed = json!({"type": "tool_result", "tool_use_id": "x", "content": [text("no")], "is_error": true});
    let expected = json!({
        "model": "m",
        "max_tokens": 100,
        "system": [text("be brief")],
        "tools": [{"name": "run", "description": "Runs", "input_schema": {"type": "object", "required": []}}],
        "messages": [user([text("a")]), assistant([tool_use("x"), tool_use("y")]), user([failed, tool_result("y", RUNNING)])],
    });
    assert_eq!(ask(&with_header(), "anthropic", json!({})), expected);
}

#[test]
fn call_of_a_turn_that_ended_is_not_running() {
    let events = [mid_turn(), vec![("turn/end", json!({"turn": 1}))]].concat();
    assert!(ask(&events, "openai", json!({}))["messages"][3]["content"].as_str().unwrap().ends_with("is unknown."));
    assert_eq!(ask(&events, "openai", json!({"at": 5}))["messages"][3], tool("y", RUNNING));
}

#[test]
fn live_text_is_the_partial_answer() {
    let live = json!([{"turn": 1, "step": 1, "chunk": {"type": "text-delta", "text": "so far"}}]);
    let request = ask(&with_header(), "openai", json!({"at": 4, "live": live}));
    assert_eq!(request["messages"][2], assistant("so far"));
}

#[test]
fn base_overrides_and_removes_all_but_the_messages() {
    let base = json!({"model": "other", "system": "new", "tools": null, "stream": true, "messages": []});
    let mut request = ask(&with_header(), "anthropic", json!({"base": base}));
    assert_eq!(request["messages"].take().as_array().unwrap().len(), 3);
    assert_eq!(
        request,
        json!({"model": "other", "max_tokens": 4096, "system": "new", "stream": true, "messages": null})
    );
}

#[test]
fn base_for_the_other_provider_is_refused() {
    let message = call(&mid_turn(), "openai", json!({"base": {"system": "s"}})).failure(BAD_INPUT).message;
    assert!(message.starts_with("`base`: this is an anthropic request"), "{message}");
}

#[test]
fn model_comes_from_the_log_or_from_base_and_is_never_invented() {
    for provider in WITH_MESSAGES {
        assert_eq!(ask(&mid_turn(), provider, json!({}))["model"], "logged");
        assert_eq!(ask(&[], provider, json!({"base": {"model": "given"}}))["model"], "given");
        let message = call(&mid_turn(), provider, json!({"at": 3})).failure(INVALID_ARGUMENT).message;
        assert_eq!(message, r#"the log names no model of this provider; supply one in `base`, as {"model": NAME}"#);
    }
}

#[test]
fn model_that_an_import_could_not_name_is_not_sent() {
    let mut unnamed = response(json!([text("a")]));
    unnamed.1["message"]["source"]["model"] = "unknown".into();
    assert!(call(&[unnamed], "openai", json!({})).failure(INVALID_ARGUMENT).message.contains("names no model"));
}

#[test]
fn tools_known_only_from_their_calls_are_declared_but_not_offered() {
    let request = ask(&mid_turn(), "anthropic", json!({}));
    assert_eq!(request["tools"], json!([{"name": "run", "input_schema": {"type": "object"}}]));
    assert_eq!(request["tool_choice"], json!({"type": "none"}));
}

#[test]
fn signed_thinking_goes_back_when_base_turns_thinking_on() {
    let request =
        ask(&mid_turn(), "anthropic", json!({"base": {"thinking": {"type": "enabled", "budget_tokens": 8000}}}));
    let redacted = json!({"type": "redacted_thinking", "data": "d"});
    assert_eq!(request["messages"][1], assistant([thinking("s"), redacted, tool_use("x"), tool_use("y")]));
    assert_eq!(request["max_tokens"], 8000 + 4096);
}

#[test]
fn deepseek_gets_its_reasoning_back() {
    let said = &ask(&mid_turn(), "openai", json!({"base": {"model": "deepseek-v4"}}))["messages"][1];
    assert_eq!([&said["content"], &said["reasoning_content"]], ["", "hmm"]);
}

#[test]
fn images_are_converted_or_noted() {
    let (inline, remote) = ("data:image/png;base64,AA==", "https://example.com/a.png");
    let events = [logged_prompt(json!([
        {"type": "image", "mediaType": "image/png", "data": "AA=="},
        {"type": "image", "url": inline},
        {"type": "image", "url": remote},
        {"type": "image", "attachment": {}},
    ]))];
    let content = |provider| ask(&events, provider, json!({"base": {"model": "m"}}))["messages"][0]["content"].take();
    let [inline, remote_part] = [inline, remote].map(|url| json!({"type": "image_url", "image_url": {"url": url}}));
    assert_eq!(content("openai"), json!([inline, inline, remote_part, text("[image left out]")]));
    let base64 = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}});
    let remote = json!({"type": "image", "source": {"type": "url", "url": remote}});
    assert_eq!(content("anthropic"), json!([base64, base64, remote, text("[image left out]")]));
}

#[test]
fn leading_system_messages_are_the_system_prompt() {
    let system = |words| ("system/message", json!({"message": {"role": "system", "content": [text(words)]}}));
    let request = ask(
        &[system("first"), logged_prompt(json!([text("a")])), system("later")],
        "anthropic",
        json!({"base": {"model": "m"}}),
    );
    assert_eq!(request["system"], json!([text("first")]));
    assert_eq!(request["messages"], json!([user([text("a"), text("later")])]));
}

#[test]
fn open_turn_is_written_for_responses() {
    let request = ask(&with_header(), "openai-responses", json!({}));
    let ([x, failed], [y, running]) = (step("openai-responses", "x", "no"), step("openai-responses", "y", RUNNING));
    assert_eq!(items("openai-responses", &request)[1..], [x, y, failed, running]);
    assert_eq!([&request["model"], &request["instructions"], &request["tools"][0]["name"]], ["m", "be brief", "run"]);
}

#[test]
fn open_turn_is_written_for_gemini_whose_model_is_not_in_the_body() {
    let request = ask(&with_header(), "gemini", json!({}));
    let responses = &request["contents"][2]["parts"];
    assert!(responses[0]["functionResponse"]["response"]["error"] == "no" && words(&responses[1]).contains(RUNNING));
    assert_eq!(request["systemInstruction"]["parts"], json!([{"text": "be brief"}]));
    assert_eq!(request["tools"][0]["functionDeclarations"][0]["name"], "run");
    assert_eq!(request.get("model"), None);
}

#[test]
fn every_profile_is_met() {
    for provider in PROVIDERS {
        for profile in ["template", "mistral", "deepseek", "kimi", "bedrock", "portable"] {
            for events in [mid_turn(), with_header()] {
                let asked = call(&events, provider, json!({"profile": profile})).json();
                checker::assert_valid_as(provider, profile, &asked["request"]);
            }
        }
    }
}

#[test]
fn budget_and_use_tools_apply_to_a_log() {
    let old = [logged_prompt(json!([text(&"old ".repeat(3000))])), response(json!([text("b")]))];
    let events = [&old[..], &with_header()].concat();
    let asked = call(&events, "openai", json!({"budget": 500, "useTools": false})).json();
    assert!(asked["tokens"].as_u64().unwrap() <= 500 && asked["request"]["tool_choice"] == "none", "{asked}");
}

#[test]
fn reasoning_and_a_call_in_flight_are_described() {
    let reasoning = json!({"type": "reasoning-delta", "index": 0, "text": "Perhaps the lockfile"});
    let writing = json!({"type": "tool-call-delta", "index": 1, "id": "w", "name": "write", "argumentsDelta": "{\"text\":\"Dear"});
    let live = [reasoning, writing].map(|chunk| json!({"turn": 1, "step": 1, "chunk": chunk}));
    for provider in PROVIDERS {
        let request = call(&with_header(), provider, json!({"at": 4, "live": live})).json()["request"].take();
        let boundary = items(provider, &request).iter().map(words).find(|it| it.contains(BOUNDARY)).unwrap();
        assert!(["Perhaps the lockfile", "write", "Dear"].iter().all(|it| boundary.contains(it)), "{boundary}");
    }
}
