//! Each rule of OpenAI Responses, broken and repaired.

use super::*;

const PROVIDER: &str = "openai-responses";

/// The repair of `request`, which the library and the checker must both find to break `rule`.
#[track_caller]
fn repair(request: Value, rule: &str) -> Vec<Value> {
    assert_eq!(checker::judge(PROVIDER, &request), Err(rule));
    let listed = problems(PROVIDER, &request);
    assert!(listed.contains(&format!("{rule}@")), "{listed}");
    items(PROVIDER, &repaired(PROVIDER, request, &listed)).into()
}

fn request(input: Value) -> Value {
    request_of(PROVIDER, input)
}

fn reasoning(id: &str) -> Value {
    json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": "sealed"})
}

fn message(id: &str) -> Value {
    let content = json!([{"type": "output_text", "text": "So.", "annotations": []}]);
    json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "content": content})
}

#[test]
fn valid_oddities_are_left_alone() {
    let ([call, output], [other_call, other_output]) = (step(PROVIDER, "x", "1"), step(PROVIDER, "y", "2"));
    let custom = json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "ls"});
    let notified = json!({"type": "custom_tool_call_output", "call_id": "c", "output": "more"});
    for input in [
        json!("Just words."),
        json!([call, other_call, user("Hurry."), other_output, output]),
        json!([custom, notified, notified]),
        json!([{"type": "function_call_output", "name": "run", "output": "no call id"}]),
        json!([{"type": "item_reference", "id": "msg_0"}, {"type": "compaction", "encrypted_content": "e"}, user("a")]),
        json!([
            user("a"),
            reasoning("rs_1"),
            reasoning("rs_2"),
            with(message("msg_1"), json!({"phase": "commentary"}))
        ]),
    ] {
        assert_eq!(repaired(PROVIDER, request(input.clone()), ""), request(input));
    }
}

#[test]
fn input_that_is_a_string_becomes_the_first_message() {
    let asked = side(PROVIDER, &request(json!("Just words.")), json!({"accepted": true}));
    assert_eq!(items(PROVIDER, &asked["request"]), [user("Just words."), user(BOUNDARY), user("q")]);
}

#[test]
fn every_kind_of_call_gets_an_answer_of_its_kind_or_goes() {
    let calls = reply_items(PROVIDER, &recording(PROVIDER, "client-tools"));
    assert_eq!(calls.len(), 7);
    for call in calls.into_iter().chain([step(PROVIDER, "x", "")[0].clone()]) {
        let input = repair(request(json!([user("a"), call, user("b")])), "R1");
        assert!(input.contains(&call) || call["type"] == "computer_call", "{input:?}");
    }
}

#[test]
fn output_without_a_call_keeps_its_words() {
    let [_, output] = step(PROVIDER, "x", "forty-two");
    assert!(words(&repair(request(json!([user("a"), output])), "R2").into()).contains("forty-two"));
}

#[test]
fn output_without_a_call_is_told_in_words_if_it_is_not_made_of_parts() {
    for (output, said) in [(json!(["q"]), "q"), (json!([[1]]), "[1]"), (json!({"n": 42}), r#"{"n":42}"#)] {
        let output = json!({"type": "function_call_output", "call_id": "x", "output": output});
        let input = json!({"provider": PROVIDER, "request": request(json!([user("a"), output]))});
        let items = pure("repair_request", input).json()["request"]["input"].take();
        assert_eq!(items[1]["content"][1], json!({"type": "input_text", "text": said}));
    }
}

#[test]
fn reasoning_that_nothing_follows_goes() {
    assert_eq!(repair(request(json!([user("a"), reasoning("rs_1"), user("b")])), "R4"), [user("a"), user("b")]);
    assert_eq!(repair(request(json!([user("a"), reasoning("rs_1")])), "R4"), [user("a")]);
}

#[test]
fn reasoning_gets_a_summary() {
    let bare = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"});
    assert_eq!(repair(request(json!([user("a"), bare, message("msg_1")])), "R6")[1], reasoning("rs_1"));
}

#[test]
fn reasoning_that_was_not_stored_goes_and_its_follower_loses_its_id() {
    let unsealed = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let input = repair(with(request(json!([user("a"), unsealed, message("msg_1")])), json!({"store": false})), "R8");
    assert!(input.len() == 2 && input[1].get("id").is_none() && words(&input[1]).contains("So."), "{input:?}");
}

#[test]
fn item_id_occurs_once() {
    let input = repair(request(json!([user("a"), message("msg_1"), user("b"), message("msg_1")])), "R11");
    assert_eq!(input[..3], [user("a"), message("msg_1"), user("b")]);
}

#[test]
fn long_call_ids_stay_paired_and_distinct() {
    let [first, second] = ["a", "b"].map(|end| step(PROVIDER, &("x".repeat(70) + end), end));
    let input = repair(request([first, second].concat().into()), "R12");
    assert!(input.len() == 4 && input[0]["call_id"] != input[2]["call_id"], "{input:?}");
}

#[test]
fn calls_without_an_id_get_one_each_and_keep_their_outputs() {
    for id in [json!(""), json!(7), json!(null)] {
        let call = json!({"type": "function_call", "call_id": id, "name": "read", "arguments": "{}"});
        let output = json!({"type": "function_call_output", "call_id": id, "output": "read it"});
        let input = repair(request(json!([user("a"), call, call, output])), "R12");
        let ids: Vec<_> = input[1..].iter().map(|item| item["call_id"].as_str().unwrap()).collect();
        assert!(ids[0] != ids[1] && ids[..2] == ids[2..], "{input:?}");
        assert_eq!(input[3]["output"], "read it");
    }
}

#[test]
fn item_id_with_other_characters_is_mended() {
    assert!(words(&repair(request(json!([user("a"), message("msg|1")])), "R13")[1]).contains("So."));
}

#[test]
fn unfinished_text_is_a_message_without_an_id() {
    let partial = recording_until(PROVIDER, "reasoning-and-calls", "Reading");
    let asked = side(PROVIDER, &request(json!([user("a")])), json!({"partial": partial}));
    let said = &asked["request"]["input"][1];
    assert!(said["role"] == "assistant" && said.get("id").is_none() && words(said).contains("Reading"), "{asked}");
}

#[test]
fn ending_whose_output_is_not_items_is_skipped_and_what_streamed_stays() {
    let ending = json!({"type": "response.completed", "response": {"status": "completed", "output": [[]]}});
    let partial = json!([{"type": "response.output_item.done", "output_index": 0, "item": message("msg_1")}, ending]);
    let asked = side(PROVIDER, &request(json!([user("a")])), json!({"partial": partial}));
    assert_eq!((&asked["request"]["input"][1], &asked["skipped"]), (&message("msg_1"), &json!(1)));
}

#[test]
fn streamed_item_that_no_request_could_hold_is_refused() {
    let item = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [[""]]});
    let partial = json!([{"type": "response.output_item.done", "output_index": 0, "item": item}]);
    let input =
        json!({"provider": PROVIDER, "request": request(json!([user("a")])), "partial": partial, "question": "Why?"});
    let refusal = pure("side_request", input).failure(sidelog_abi::BAD_INPUT);
    assert_eq!(refusal.message, "the stream's reply: `content[0]` must be an object, not an array");
}

#[test]
fn finished_items_go_back_as_the_server_wrote_them() {
    for name in ["text", "reasoning-and-calls", "server-tools", "refusal", "llama-cpp"] {
        let stream = recording(PROVIDER, name);
        let output = stream.last().unwrap()["response"]["output"].as_array().unwrap();
        for partial in [&stream[..], &stream[..stream.len() - 1]] {
            let asked = side(PROVIDER, &request(json!([user("a")])), json!({"partial": partial}));
            assert!(items(PROVIDER, &asked["request"])[1..].starts_with(output), "{name}: {asked}");
        }
    }
}

#[test]
fn last_event_without_output_keeps_the_items_that_were_done() {
    let mut stream = recording(PROVIDER, "reasoning-and-calls");
    let expected = reply_items(PROVIDER, &stream);
    for output in [json!(null), json!([])] {
        stream.last_mut().unwrap()["response"]["output"] = output;
        assert_eq!(reply_items(PROVIDER, &stream), expected);
    }
}
