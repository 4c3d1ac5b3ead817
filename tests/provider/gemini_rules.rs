//! Each rule of Gemini, broken and repaired, and its streams.

use super::*;

/// The repair of `contents`, in which the checker must find `rule` broken.
#[track_caller]
fn repair(contents: Value, rule: &str) -> Vec<Value> {
    let request = request_of("gemini", contents);
    assert_eq!(checker::judge("gemini", &request), Err(rule));
    let listed = problems("gemini", &request);
    assert!(listed.contains(&format!("{rule}@")), "{listed}");
    items("gemini", &repaired("gemini", request, &listed)).into()
}

fn from_user(parts: Value) -> Value {
    json!({"role": "user", "parts": parts})
}

fn from_model(parts: Value) -> Value {
    json!({"role": "model", "parts": parts})
}

fn says(words: &str) -> Value {
    prompt("gemini", words)
}

fn call(name: &str) -> Value {
    json!({"functionCall": {"name": name, "args": {}}})
}

fn response(name: &str, output: &str) -> Value {
    json!({"functionResponse": {"name": name, "response": {"output": output}}})
}

#[test]
fn valid_oddities_are_left_alone() {
    let snake_call = json!({"function_call": {"name": "a"}, "thought_signature": "s"});
    let snake_response = json!({"function_response": {"name": "a", "response": {}}});
    for contents in [
        json!([{"parts": [{"text": "No role."}]}, says("Twice the user.")]),
        json!([says("a"), from_model(json!([snake_call])), from_user(json!([snake_response])), says("b")]),
        json!([says("a"), from_model(json!([{"text": "So."}, {"text": "", "thoughtSignature": "s"}])), says("b")]),
    ] {
        let request = request_of("gemini", contents);
        assert_eq!(repaired("gemini", request.clone(), ""), request);
    }
}

#[test]
fn each_call_gets_a_response_in_one_content_and_in_order() {
    let calls = from_model(json!([call("a"), call("b"), call("b")]));
    let contents = repair(json!([says("go"), calls, from_user(json!([response("b", "1")]))]), "G1");
    assert_eq!(contents[2]["parts"][1], response("b", "1"));

    let apart = ["a", "b", "b"].map(|name| from_user(json!([response(name, "ok")])));
    let scattered = request_of("gemini", [&[says("go"), calls][..], &apart].concat());
    let contents = items("gemini", &repaired("gemini", scattered, "G2@2")).to_vec();
    assert_eq!(contents[2..], [from_user(json!([response("a", "ok"), response("b", "ok"), response("b", "ok")]))]);
}

#[test]
fn responses_take_the_order_of_their_calls() {
    let swapped = from_user(json!([response("b", "2"), response("a", "1")]));
    let contents = repair(json!([says("go"), from_model(json!([call("a"), call("b")])), swapped]), "G2");
    assert_eq!(contents[2], from_user(json!([response("a", "1"), response("b", "2")])));
}

#[test]
fn calls_follow_a_user_content() {
    let [call, result] = step("gemini", "x", "ok");
    repair(json!([call, result]), "G3");
    assert!(
        words(&repair(json!([says("go"), answer("gemini", "Looking."), call, result]), "G3").into())
            .contains("Looking.")
    );
}

#[test]
fn response_without_a_call_keeps_its_words() {
    assert!(words(&repair(json!([from_user(json!([response("a", "forty-two")]))]), "G4").into()).contains("forty-two"));
}

#[test]
fn text_after_responses_gets_a_content_of_its_own() {
    let mixed = from_user(json!([response("a", "ok"), {"text": "Hurry."}]));
    let contents = repair(json!([says("go"), from_model(json!([call("a")])), mixed]), "G5");
    assert_eq!(contents[2..], [from_user(json!([response("a", "ok")])), says("Hurry.")]);
}

#[test]
fn user_has_the_last_word() {
    assert_eq!(repair(json!([says("go"), answer("gemini", "So.")]), "G6").len(), 3);
}

#[test]
fn empty_parts_and_contents_go() {
    let contents = json!([from_user(json!([{"text": ""}, {}, {"text": "a"}])), from_model(json!([])), says("b")]);
    assert_eq!(repair(contents, "G10"), [says("a"), says("b")]);
}

#[test]
fn chunks_become_one_content_and_a_signature_stays_on_its_part() {
    let read = |path| json!({"functionCall": {"name": "read", "args": {"path": path}}});
    let parts = json!([
        {"text": "The lockfile may be stale.", "thought": true},
        {"text": "Reading both."},
        with(read("Cargo.lock"), json!({"thoughtSignature": "cmV0YWluMDAx"})),
        read("src/café.rs"),
        {"functionCall": {"id": "c", "name": "list", "args": {}}},
    ]);
    assert_eq!(reply_items("gemini", &recording("gemini", "reasoning-and-calls")), [from_model(parts)]);
    let parts = json!([{"text": "Two tests fail 🙁\nin `parser`. "}, {"text": "", "thoughtSignature": "cmV0YWluMDAx"}]);
    assert_eq!(reply_items("gemini", &recording("gemini", "text")), [from_model(parts)]);
}

#[test]
fn arguments_that_arrive_by_path_are_put_together() {
    let args = json!({"text": "First draft.", "at": {"lines": [3, 4.5]}, "force": true, "mode": null});
    let part = json!({"functionCall": {"name": "write", "args": args}, "thoughtSignature": "cmV0YWluMDAx"});
    assert_eq!(reply_items("gemini", &recording("gemini", "streamed-arguments")), [from_model(json!([part]))]);
}

#[test]
fn blocked_prompt_ends_the_stream() {
    let blocked = accumulate("gemini", &[json!({"promptFeedback": {"blockReason": "SAFETY"}})]);
    assert_eq!(
        blocked,
        json!({"message": null, "complete": true, "usage": null, "stopReason": "SAFETY", "skipped": 0})
    );
}

#[test]
fn results_that_arrived_answer_calls_without_ids_in_order() {
    let parent = request_of("gemini", [says("go"), from_user(json!([response("read", "first")]))]);
    let asked = side("gemini", &parent, json!({"partial": recording("gemini", "reasoning-and-calls")}));
    let responses = &asked["request"]["contents"][2]["parts"];
    assert!(responses[0] == response("read", "first") && words(&responses[1]).contains(RUNNING), "{asked}");
}

#[test]
fn a_call_that_the_model_makes_again_is_a_new_step() {
    let saying =
        |text| json!({"role": "model", "parts": [{"text": text}, {"functionCall": {"name": "test", "args": {}}}]});
    let result =
        json!({"role": "user", "parts": [{"functionResponse": {"name": "test", "response": {"output": "late"}}}]});
    let parent = json!({"contents": [prompt("gemini", "Test it."), saying("Running."), result]});
    for (text, replies) in [("Running.", 1), ("Once more.", 2)] {
        let partial = json!([{"candidates": [{"content": saying(text), "finishReason": "STOP"}]}]);
        let asked = side("gemini", &parent, json!({"partial": partial}));
        assert_eq!(asked["request"].to_string().matches("functionCall").count(), replies, "{asked}");
    }
}
