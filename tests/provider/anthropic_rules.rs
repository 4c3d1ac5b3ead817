//! Each Anthropic rule, broken and repaired.

use super::*;

#[track_caller]
fn repair(messages: Value, expected: &str) -> Value {
    let request = body(messages);
    assert_eq!(problems("anthropic", &request), expected);
    assert!(checker::judge("anthropic", &request).is_err(), "the checker misses {expected}");
    repaired("anthropic", request, expected)["messages"].take()
}

/// The content of the response `blocks` after its repair.
#[track_caller]
fn repair_response(blocks: Value, expected: &str) -> Value {
    let calls = blocks.as_array().unwrap().iter().filter(|block| block["type"] == "tool_use");
    let reply: Vec<_> = calls.map(|call| tool_result(call["id"].as_str().unwrap(), "ok")).chain([text("b")]).collect();
    repair(json!([user("a"), assistant(blocks), user(reply)]), expected)[1]["content"].take()
}

const UNKNOWN: &str = "No result was recorded for this call. Its outcome is unknown.";

#[test]
fn placeholder_joins_the_results_that_arrived() {
    let said = assistant([tool_use("x"), tool_use("y")]);
    let messages = repair(json!([user("a"), said, user([tool_result("y", "ok"), text("b")])]), "A1@1");
    assert_eq!(messages[2], user([tool_result("y", "ok"), tool_result("x", UNKNOWN), text("b")]));
}

#[test]
fn placeholder_leaves_the_next_prompt_alone() {
    let messages = repair(json!([user("a"), assistant([tool_use("x")]), user("b")]), "A1@1");
    assert_eq!(messages.as_array().unwrap()[2..], [user([tool_result("x", UNKNOWN)]), user("b")]);
}

#[test]
fn results_move_before_text() {
    let messages =
        repair(json!([user("a"), assistant([tool_use("x")]), user([text("b"), tool_result("x", "ok")])]), "A2@2");
    assert_eq!(messages[2], user([tool_result("x", "ok"), text("b")]));
}

#[test]
fn neighbours_with_one_role_count_as_one_message() {
    let said = [thinking("s"), tool_use("x"), tool_use("y")].map(|block| assistant([block]));
    let replies = ["x", "y"].map(|id| user([tool_result(id, "ok")]));
    assert_eq!(problems("anthropic", &body([&[user("a")], &said[..], &replies].concat())), "");
}

#[test]
fn result_without_a_call_becomes_text() {
    let messages = repair(json!([user([tool_result("x", "ok")])]), "A3@0");
    assert_eq!(messages, json!([user([text("Result of an earlier tool call (x):"), text("ok")])]));
}

#[test]
fn blocks_inside_a_result_without_a_call_never_become_calls_results_or_thinking() {
    for inner in [tool_use("y"), tool_result("y", "ok"), thinking("s")] {
        let result = json!({"type": "tool_result", "tool_use_id": "x", "content": [inner]});
        let note = format!("[{} left out]", inner["type"].as_str().unwrap());
        let messages = repair(json!([user([result])]), "A3@0");
        assert_eq!(messages, json!([user([text("Result of an earlier tool call (x):"), text(&note)])]));
    }
}

#[test]
fn later_call_with_the_same_id_is_renamed_with_its_result() {
    let step = |result| [assistant([tool_use("x")]), user([tool_result("x", result)])];
    let messages = repair([&[user("a")], &step("1")[..], &step("2")].concat().into(), "A4@3");
    assert_eq!(messages.as_array().unwrap()[1..3], step("1"));
    assert_eq!(messages[4], user([tool_result(messages[3]["content"][0]["id"].as_str().unwrap(), "2")]));
}

#[test]
fn ids_that_clean_to_the_same_text_stay_distinct() {
    let blocks = repair_response(json!([tool_use("a.b"), tool_use("a:b")]), "A5@1 A5@1");
    assert!(blocks[0]["id"].as_str().unwrap().starts_with("a_b_"));
}

#[test]
fn input_becomes_an_object() {
    for (input, expected) in [
        (json!(r#"{"a":1}"#), json!({"a": 1})),
        (json!("ls"), json!({"input": "ls"})),
        (json!([1]), json!({"input": [1]})),
        (json!(null), json!({})),
    ] {
        let call = json!({"type": "tool_use", "id": "x", "name": "run", "input": input});
        assert_eq!(repair_response(json!([call]), "A6@1")[0]["input"], expected);
    }
}

#[test]
fn blank_text_and_empty_messages_go() {
    let messages = json!([user([text("\u{200B}\n"), text("a")]), assistant(" "), assistant(json!([])), user("b")]);
    assert_eq!(repair(messages, "A8@0 A8@1 A9@2"), json!([user([text("a")]), user("b")]));
}

#[test]
fn error_result_has_text_and_nothing_else() {
    for (content, expected) in
        [(json!(""), json!("(no output)")), (json!([{"type": "image"}]), json!([text("[image left out]")]))]
    {
        let result = json!({"type": "tool_result", "tool_use_id": "x", "is_error": true, "content": content});
        let messages = repair(json!([user("a"), assistant([tool_use("x")]), user([result])]), "A10@2");
        assert_eq!(messages[2]["content"][0]["content"], expected);
    }
}

#[test]
fn signed_thinking_is_dropped_rather_than_mended() {
    let request =
        body([user("a"), assistant([thinking("s"), text("b")]), user("c")]).to_string().replace("hmm", r"\ud83d");
    let result = pure("repair_request", format!(r#"{{"provider":"anthropic","request":{request}}}"#)).json();
    assert_eq!(found(&result["repairs"]), "A11@1");
    assert_eq!(result["request"]["messages"][1], assistant([text("b")]));
}

#[test]
fn unsigned_thinking_goes_and_signed_empty_thinking_stays() {
    let empty = json!({"type": "thinking", "thinking": "", "signature": "s"});
    assert_eq!(repair_response(json!([empty, thinking(""), text("t")]), "A12@1"), json!([empty, text("t")]));
}

#[test]
fn thinking_after_a_repair_goes_and_thinking_before_it_stays() {
    let said = |signature| assistant([thinking(signature), text("t")]);
    let request = body([user("a"), said("1"), user([text(""), text("b")]), said("2"), user("c")]);
    assert_eq!(problems("anthropic", &request), "A8@2");
    let messages = &repaired("anthropic", request, "A8@2 A13@3")["messages"];
    assert_eq!([&messages[1], &messages[3]], [&said("1"), &assistant([text("t")])]);
}

#[test]
fn tool_loop_without_thinking_turns_thinking_off() {
    let mut request = body([user("a"), assistant([tool_use("x")]), user([tool_result("x", "ok")])]);
    let without = request.clone();
    request["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
    assert_eq!(checker::judge("anthropic", &request), Err("A14"));
    assert_eq!(repaired("anthropic", request, "A14@1"), without);
}

#[test]
fn thinking_does_not_end_a_response() {
    assert_eq!(
        repair_response(json!([thinking("1"), text("t"), thinking("2")]), "A15@1"),
        json!([thinking("1"), text("t")])
    );
    assert_eq!(repair(json!([user("a"), assistant([thinking("1")])]), "A15@1"), json!([user("a")]));
}

#[test]
fn server_call_needs_its_result_unless_the_turn_is_paused() {
    let call = |id| json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}});
    let result = |id| json!({"type": "web_search_tool_result", "tool_use_id": id, "content": []});
    assert_eq!(
        repair_response(json!([call("1"), result("1"), result("2"), call("3")]), "A16@1"),
        json!([call("1"), result("1")])
    );
    assert_eq!(problems("anthropic", &body([user("a"), assistant([call("1")])])), "");
}

#[test]
fn prefill_is_trimmed() {
    let messages = repair(json!([user("a"), assistant("It is ")]), "A18@1");
    assert_eq!(messages, json!([user("a"), assistant("It is")]));
}

#[test]
fn only_the_first_four_cache_marks_stay() {
    let marked = json!({"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}});
    let mut request = body(vec![user([marked.clone()]); 4]);
    request["system"] = json!([marked]);
    assert_eq!(repaired("anthropic", request, "A20@3")["messages"][3], user([text("a")]));
}
