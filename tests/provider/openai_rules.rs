//! Each OpenAI rule, broken and repaired.

use super::*;

#[track_caller]
fn repair(messages: Value, expected: &str) -> Value {
    let request = body(messages);
    assert_eq!(problems("openai", &request), expected);
    assert!(checker::judge("openai", &request).is_err(), "the checker misses {expected}");
    repaired("openai", request, expected)["messages"].take()
}

#[test]
fn unanswered_call_gets_a_result_with_an_unknown_outcome() {
    let messages = repair(json!([user("a"), calling(&["x", "y"]), tool("y", "ok"), user("b")]), "O1@1");
    assert_eq!(messages[3], tool("x", "No result was recorded for this call. Its outcome is unknown."));
    assert_eq!(messages[4], user("b"));
}

#[test]
fn message_between_a_call_and_its_result_moves_after_the_results() {
    let messages = repair(json!([calling(&["x"]), user("wait"), tool("x", "ok")]), "O1@2");
    assert_eq!(messages, json!([calling(&["x"]), tool("x", "ok"), user("wait")]));
}

#[test]
fn result_without_a_call_becomes_user_text() {
    let messages = repair(json!([tool("x", "ok")]), "O2@0");
    assert_eq!(messages, json!([user([text("Result of an earlier tool call (x):"), text("ok")])]));
}

#[test]
fn only_the_first_result_of_a_call_is_kept() {
    let messages = repair(json!([calling(&["x"]), tool("x", "1"), tool("x", "2")]), "O3@2");
    assert_eq!(messages, json!([calling(&["x"]), tool("x", "1")]));
}

#[test]
fn calls_that_share_an_id_each_keep_their_result() {
    let messages = repair(json!([calling(&["x", "x"]), tool("x", "1"), tool("x", "2")]), "O3@0");
    assert_eq!(messages[2], tool(messages[0]["tool_calls"][1]["id"].as_str().unwrap(), "2"));
}

#[test]
fn ids_may_repeat_from_one_response_to_the_next() {
    let step = [calling(&["call_0"]), tool("call_0", "ok")];
    assert_eq!(problems("openai", &body([step.clone(), step].concat())), "");
}

#[test]
fn empty_calls_and_empty_assistant_messages_go() {
    let no_calls = json!({"role": "assistant", "content": "hi", "tool_calls": []});
    let messages = repair(json!([no_calls, assistant(Value::Null), calling(&[])]), "O4@0 O5@1 O4@2 O5@2");
    assert_eq!(messages, json!([assistant("hi")]));
}

#[test]
fn long_ids_with_the_same_start_stay_distinct() {
    let [a, b] = ["a", "b"].map(|end| "x".repeat(50) + end);
    let messages = repair(json!([calling(&[&a, &b]), tool(&b, "B"), tool(&a, "A")]), "O6@0 O6@0");
    assert_eq!(messages[2], tool(messages[0]["tool_calls"][0]["id"].as_str().unwrap(), "A"));
}

#[test]
fn names_and_arguments_are_made_acceptable() {
    let mut said = calling(&["x", "y", "z"]);
    said["tool_calls"][0]["function"] = json!({"name": "fs.read", "arguments": null});
    said["tool_calls"][1]["function"] = json!({"name": "", "arguments": {"a": 1}});
    said["tool_calls"][2] = json!({"id": "z"});
    let messages = repair(json!([said, tool("x", "1"), tool("y", "2")]), "O7@0 C4@0 O8@0 O7@0 O8@0");
    assert_eq!(messages[0]["tool_calls"][0]["function"], json!({"name": "fs_read", "arguments": "{}"}));
    assert_eq!(messages[0]["tool_calls"][1]["function"], json!({"name": "tool", "arguments": r#"{"a":1}"#}));
}

#[test]
fn images_in_results_follow_the_whole_run() {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}});
    let messages =
        repair(json!([calling(&["x", "y"]), tool("x", [text("see"), image.clone()]), tool("y", "2")]), "O9@1");
    assert_eq!(messages.as_array().unwrap()[1..], [tool("x", [text("see")]), tool("y", "2"), user([image])]);
}

#[test]
fn fields_of_a_log_go_and_unknown_ones_stay() {
    let messages = repair(json!([{"role": "user", "content": "a", "source": {"kind": "user"}, "new": 1}]), "C3@0");
    assert_eq!(messages, json!([{"role": "user", "content": "a", "new": 1}]));
}

#[test]
fn audio_files_refusals_and_every_kind_of_call_are_left_alone() {
    let patch =
        json!({"id": "p", "type": "custom", "custom": {"name": "apply patch", "input": ""}, "extra_content": {}});
    let request = body([
        json!({"role": "developer", "content": "Be brief."}),
        user([json!({"type": "input_audio", "input_audio": {}}), json!({"type": "file", "file": {"file_id": "f"}})]),
        json!({"role": "assistant", "audio": {"id": "audio_7"}}),
        assistant([json!({"type": "refusal", "refusal": "No."})]),
        json!({"role": "assistant", "tool_calls": [patch]}),
        tool("p", ""),
        json!({"role": "assistant", "content": null, "function_call": {"name": "run", "arguments": "{}"}}),
        json!({"role": "function", "name": "run", "content": "ok"}),
    ]);
    assert_eq!(repaired("openai", request.clone(), ""), request);
}
