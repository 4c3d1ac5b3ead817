//! Side requests from a request body and its stream.

use super::*;

#[track_caller]
fn ask(provider: &str, request: Value, more: Value) -> Value {
    side(provider, &request, more)["request"].take()
}

fn stream_calling(ids: &[&str]) -> Value {
    json!([openai_chunk(calling(ids)), openai_finish("tool_calls")])
}

#[test]
fn results_then_placeholders_then_partial_text_then_boundary_and_question() {
    let parent = [user("a"), calling(&["x", "y"]), tool("x", "ok")];
    let side = ask("openai", body(parent.clone()), json!({"partial": [openai_chunk(json!({"content": "so"}))]}));
    assert_eq!(side, body([&parent[..], &[tool("y", RUNNING), assistant("so"), user(BOUNDARY), user("q")]].concat()));

    let said = assistant([tool_use("x")]);
    let side =
        ask("anthropic", body([user("a"), said.clone()]), json!({"partial": anthropic_stream(&[(text("so"), &[])])}));
    let added = [user([tool_result("x", RUNNING)]), assistant([text("so")]), user(BOUNDARY), user("q")];
    assert_eq!(side, body([&[user("a"), said], &added[..]].concat()));
}

#[test]
fn results_that_arrived_follow_the_stream_they_answer() {
    let parent = [user("a"), calling(&["x"]), tool("x", "old"), tool("y", "new")];
    let side = ask("openai", body(parent.clone()), json!({"partial": stream_calling(&["y", "z"])}));
    let added = [calling(&["y", "z"]), tool("y", "new"), tool("z", RUNNING), user(BOUNDARY), user("q")];
    assert_eq!(side, body([&parent[..3], &added].concat()));
}

#[test]
fn complete_stream_keeps_its_signed_thinking() {
    let blocks = [thinking("s"), tool_use("x"), tool_use("y")];
    let mut parent = body([user("a"), user([tool_result("x", "ok")])]);
    parent["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
    let side =
        ask("anthropic", parent.clone(), json!({"partial": anthropic_stream(&blocks.clone().map(|it| (it, &[][..])))}));
    assert_eq!(side["thinking"], parent["thinking"]);
    assert_eq!(side["messages"][1], assistant(blocks));
    assert_eq!(side["messages"][2], user([tool_result("x", "ok"), tool_result("y", RUNNING)]));
}

#[test]
fn stream_that_is_already_in_the_request_is_not_added_again() {
    let parent = body([user("a"), calling(&["x", "y"]), tool("x", "ok")]);
    assert_eq!(
        ask("openai", parent.clone(), json!({"partial": stream_calling(&["x", "y"])})),
        ask("openai", parent, json!({}))
    );
}

#[test]
fn only_the_last_step_can_be_running() {
    let side = ask("openai", body([calling(&["x"]), user("b"), calling(&["y"])]), json!({}));
    assert!(side["messages"][1]["content"].as_str().unwrap().ends_with("Its outcome is unknown."));
    assert_eq!(side["messages"][4], tool("y", RUNNING));
}

#[test]
fn follow_up_adds_no_boundary_and_runs_no_call() {
    let first = ask("openai", body([user("a")]), json!({}));
    let second = ask("openai", first, json!({"followUp": true, "partial": stream_calling(&["x"]), "question": "r"}));
    let not_run = tool("x", "This call was not run: it was made in a side conversation.");
    assert_eq!(second, body([user("a"), user(BOUNDARY), user("q"), calling(&["x"]), not_run, user("r")]));
}

#[test]
fn tool_choice_goes_only_if_it_forces_a_call() {
    let allowed = |mode| json!({"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": []}});
    for (provider, choice, kept) in [
        ("openai", json!("required"), false),
        ("openai", json!({"type": "function", "function": {"name": "run"}}), false),
        ("openai", allowed("required"), false),
        ("openai", allowed("auto"), true),
        ("openai", json!("none"), true),
        ("anthropic", json!({"type": "any"}), false),
        ("anthropic", json!({"type": "tool", "name": "run"}), false),
        ("anthropic", json!({"type": "auto"}), true),
    ] {
        let side = ask(provider, json!({"messages": [user("a")], "tool_choice": choice}), json!({}));
        assert_eq!(side.get("tool_choice"), kept.then_some(&choice));
    }
}

#[test]
fn cut_call_is_left_out_and_reported() {
    let cut =
        json!({"content": "a", "tool_calls": [{"index": 0, "id": "x", "function": {"name": "run", "arguments": "{"}}]});
    let input =
        json!({"provider": "openai", "request": body([user("a")]), "partial": [openai_chunk(cut)], "question": "q"});
    let result = pure("side_request", input).json();
    assert_eq!(result["request"]["messages"][1], assistant("a"));
    let boundary = pure("constants", "").json()["SIDE_BOUNDARY_PROMPT"].take();
    assert!(words(&result["request"]["messages"][2]).contains(boundary.as_str().unwrap()));
    assert_eq!(
        result["repairs"],
        json!([{"rule": "C4", "index": 1, "message": r#"a call of "run" is cut off; left it out"#}])
    );
}

#[test]
fn refusal_becomes_the_text_of_the_answer() {
    let side = ask("openai", body([user("a")]), json!({"partial": [openai_chunk(json!({"refusal": "no"}))]}));
    assert_eq!(side["messages"][1]["content"], "no");
}

#[test]
fn parent_keeps_its_bytes() {
    let prefix = r#"{"system":[ {"type":"text", "text":"\u00e9"} ],"tools":[{"name":"a", "input_schema":{"max":1.0, "type":"object"}}],"messages":[{ "content": "a", "role": "user" }"#;
    let side =
        pure("side_request", format!(r#"{{"provider":"anthropic","question":"q","request":{prefix}]}}}}"#)).text();
    assert!(side.starts_with(&format!(r#"{{"request":{prefix},"#)), "{side}");
}
