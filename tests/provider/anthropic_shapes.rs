//! Requests and streams of current Anthropic models, which older rules would have damaged.

use super::*;

fn request(messages: Value) -> Value {
    with(request_of("anthropic", messages), json!({"thinking": {"type": "adaptive"}}))
}

/// Neither a repair nor a side request changes `request`, even without evidence that it was accepted.
#[track_caller]
fn assert_left_alone(request: Value) {
    assert_eq!(repaired("anthropic", request.clone(), ""), request);
    let asked = side("anthropic", &request, json!({}));
    assert!(items("anthropic", &asked["request"]).starts_with(items("anthropic", &request)), "{asked}");
    assert_eq!(asked["request"]["thinking"], request["thinking"]);
}

fn system(content: Value) -> Value {
    json!({"role": "system", "content": content})
}

fn thought(signature: &str) -> Value {
    assistant([thinking(signature), text("So.")])
}

fn server_call(id: &str) -> Value {
    json!({"type": "server_tool_use", "id": id, "name": "code_execution", "input": {"code": "run()"}})
}

#[test]
fn system_messages_stay_in_mid_conversation() {
    let change = |kind| system(json!([{"type": kind, "tool": {"type": "tool_reference", "name": "run"}}]));
    let effort = with(system(json!([])), json!({"output_config": {"effort": "high"}}));
    let reminder = with(system(json!([text("The date changed.")])), json!({"clear_at": "next_user_message"}));
    for message in
        [system(json!("Use metric units.")), change("tool_removal"), change("tool_addition"), effort, reminder]
    {
        assert_left_alone(request(json!([user("a"), message, thought("s"), user("b")])));
    }
    let effort = with(system(json!([])), json!({"output_config": {"effort": "max"}}));
    assert_left_alone(request(json!([user("a"), thought("s"), effort, user("b")])));
}

/// The API takes a system message with text only before the assistant's or at the very end.
#[test]
fn parent_that_ends_with_a_system_message_gets_an_assistant_message_next() {
    let parent = request(json!([user("a"), system(json!([text("A reminder.")]))]));
    let stream = recording("anthropic", "reasoning-and-calls");
    for cut in 0..=stream.len() {
        let asked = side("anthropic", &parent, json!({"partial": stream[..cut]}));
        assert!(asked["kept"] == 2 && asked["request"]["messages"][2]["role"] == "assistant", "{asked}");
    }
}

#[test]
fn compaction_may_open_the_conversation_or_come_before_thinking() {
    let summary = json!({"type": "compaction", "content": "So far.", "signature": "c"});
    assert_left_alone(request(json!([assistant([summary.clone()]), user("a"), thought("s"), user("b")])));
    let said = assistant([summary, thinking("s"), tool_use("x")]);
    assert_left_alone(request(json!([user("a"), said, user([tool_result("x", "ok")])])));
}

#[test]
fn thinking_need_not_open_its_message_and_text_may_follow_a_call() {
    for blocks in [json!([text("First."), thinking("s"), tool_use("x")]), json!([tool_use("x"), text("Wait.")])] {
        assert_left_alone(request(json!([user("a"), assistant(blocks), user([tool_result("x", "ok")])])));
    }
}

#[test]
fn running_result_may_be_followed_by_more() {
    let result = |id, status| with(tool_result(id, "news"), json!({"status": status}));
    let messages = json!([
        user("a"),
        assistant([tool_use("job")]),
        user([result("job", "running")]),
        thought("1"),
        user([result("job", "running")]),
        assistant([tool_use("wait")]),
        user([result("job", "failed"), result("wait", "completed")]),
        thought("2"),
        user("b"),
    ]);
    assert_left_alone(request(messages));
}

#[test]
fn tools_of_the_server_and_calls_from_its_code_stay() {
    let from_code = with(tool_use("x"), json!({"caller": {"type": "code_execution_20260120", "tool_id": "s"}}));
    let remote = [
        json!({"type": "mcp_tool_use", "id": "r", "name": "find", "server_name": "docs", "input": {}}),
        json!({"type": "mcp_tool_result", "tool_use_id": "r", "content": []}),
    ];
    let said = assistant([&remote[..], &[server_call("s"), from_code]].concat());
    let pending = json!([user("a"), said, user([tool_result("x", "ok")])]);
    assert_eq!(repaired("anthropic", request(pending.clone()), ""), request(pending.clone()));

    let finished = assistant([json!({"type": "code_execution_tool_result", "tool_use_id": "s", "content": {}})]);
    assert_left_alone(request([pending.as_array().unwrap(), &[finished, user("b")][..]].concat().into()));
}

#[test]
fn call_from_code_that_still_runs_never_loses_its_caller() {
    let from_code = with(tool_use("x"), json!({"caller": {"type": "code_execution_20260120", "tool_id": "s"}}));
    let said = assistant([server_call("s"), from_code]);
    for messages in [json!([user("a"), said]), json!([user("a"), said, user([tool_result("x", "ok")])])] {
        side("anthropic", &with(request(messages), json!({"container": "c"})), json!({}));
    }
}

#[test]
fn placeholder_names_the_toolset_of_its_call() {
    let call = with(tool_use("x"), json!({"toolset_name": "browser"}));
    let asked = side("anthropic", &request(json!([user("a"), assistant([call])])), json!({}));
    assert_eq!(asked["request"]["messages"][2]["content"][0]["toolset_name"], "browser");
}

#[test]
fn thinking_is_not_turned_off_while_an_edit_clears_it() {
    let other = json!({"type": "clear_tool_uses_20250919"});
    let mut broken = request(json!([user("a"), assistant([tool_use("x")]), user([tool_result("x", "ok")])]));
    broken["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
    broken["context_management"] = json!({"edits": [{"type": "clear_thinking_20251015"}, other]});
    let mended = pure("repair_request", json!({"provider": "anthropic", "request": broken})).json();
    checker::assert_valid("anthropic", &mended["request"]);
    assert_eq!(mended["request"]["context_management"]["edits"], json!([other]));

    broken["thinking"] = json!({"type": "adaptive"});
    side("anthropic", &broken, json!({"base": {"thinking": null}}));
}

#[test]
fn reference_to_a_tool_that_is_not_declared_is_a_problem() {
    let conversations = |name| {
        let reference = json!([{"type": "tool_reference", "tool_name": name}]);
        let found = json!({"type": "tool_search_tool_search_result", "tool_references": reference});
        let searched =
            [server_call("s"), json!({"type": "tool_search_tool_result", "tool_use_id": "s", "content": found})];
        [
            json!([user("a"), assistant(searched), user("b")]),
            json!([user("a"), assistant([tool_use("x")]), user([tool_result("x", reference)])]),
        ]
        .map(request)
    };
    conversations("run").into_iter().for_each(assert_left_alone);
    for broken in conversations("withdrawn") {
        assert!(checker::judge("anthropic", &broken).is_err() && !problems("anthropic", &broken).is_empty());
        let mended = pure("repair_request", json!({"provider": "anthropic", "request": broken})).json();
        checker::assert_valid("anthropic", &mended["request"]);
    }
}

#[test]
fn streamed_reference_to_a_tool_that_is_not_declared_is_removed() {
    let reference = json!([{"type": "tool_reference", "tool_name": "withdrawn"}]);
    let found = json!({"type": "tool_search_tool_search_result", "tool_references": reference});
    let result = json!({"type": "tool_search_tool_result", "tool_use_id": "s", "content": found});
    let partial = anthropic_stream(&[(server_call("s"), &[]), (result, &[]), (text("Found it."), &[])]);
    assert!(lists(&side("anthropic", &request(json!([user("a")])), json!({"partial": partial})), "withdrawn"));
}

fn content(chunks: &[Value]) -> Value {
    accumulate("anthropic", chunks)["message"]["content"].take()
}

#[test]
fn block_that_stopped_incomplete_is_no_call() {
    let mut chunks = anthropic_stream(&[(text("So."), &[]), (tool_use("x"), &[])]);
    chunks[4]["incomplete"] = true.into();
    assert_eq!(content(&chunks), json!([text("So.")]));
}

#[test]
fn white_space_between_cited_passages_is_kept() {
    let cited = |words| with(text(words), json!({"citations": [{"type": "char_location"}]}));
    for gap in [" ", "\n\n"] {
        let blocks = content(&anthropic_stream(&[(cited("One."), &[]), (text(gap), &[]), (cited("Two."), &[])]));
        let joined: String = blocks.as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap()).collect();
        assert_eq!(joined, format!("One.{gap}Two."));
        checker::assert_valid("anthropic", &body([user("a"), assistant(blocks), user("b")]));
    }
}

#[test]
fn summary_arrives_in_a_delta() {
    let summary = &content(&recording("anthropic", "compaction"))[0];
    assert_eq!([&summary["content"], &summary["encrypted_content"]], ["The lexer is done.", "cmV0YWluMDAx"]);
}

#[test]
fn thinking_and_calls_of_a_model_that_declined_are_left_out() {
    let blocks = content(&recording("anthropic", "fallback"));
    let kinds: Vec<_> = blocks.as_array().unwrap().iter().map(|block| &block["type"]).collect();
    assert_eq!(kinds, ["text", "fallback", "thinking", "tool_use"]);
}
