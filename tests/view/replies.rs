//! Replies that stream, fail and settle.

use super::*;

/// The id, text and completeness of each block that has any text.
fn shown(events: &[Event]) -> Value {
    let blocks = blocks(&view(events, "transcript")).into_iter().filter(|block| block["text"] != "");
    blocks.map(|block| json!([block["messageId"], block["text"], block["complete"]])).collect()
}

fn web(events: &[Event]) -> Value {
    view(events, "web").iter().map(|event| json!([event["t"], event["text"]])).collect()
}

fn reasoning(text: &str) -> Value {
    json!({"type": "reasoning", "text": text})
}

#[test]
fn a_message_adds_only_what_its_deltas_left_out() {
    let events =
        [step(1), chunk(delta("text", "Hel")), chunk(delta("text", "")), message(json!([text("Hell"), text("o")]))];
    assert_eq!(web(&events), json!([["chunk", "Hel"], ["chunk", "lo"]]));
    assert_eq!(shown(&events), json!([["reply:1:1", "Hello", true]]));
    assert_eq!(shown(&events[..3]), json!([["reply:1:1", "Hel", false]]));
}

#[test]
fn a_message_that_contradicts_its_deltas_replaces_them_and_keeps_the_reasoning() {
    let settled = message(json!([reasoning("Hm"), text("Yes")]));
    let events = [step(1), chunk(delta("reasoning", "Hm")), chunk(delta("text", "No")), settled];
    assert_eq!(web(&events), json!([["thinking", "Hm"], ["chunk", "No"], ["reply-reset", null], ["chunk", "Yes"]]));
    assert_eq!(shown(&events), json!([["reasoning:1:1", "Hm", true], ["reply:1:1", "Yes", true]]));
}

#[test]
fn a_failed_request_is_taken_back_once_however_it_is_logged() {
    let finish = chunk(json!({"type": "finish", "reason": {"kind": "error"}}));
    let retry = ("llm/retry", json!({"failure": {"message": "Timed out"}}));
    let events = [step(1), chunk(delta("text", "Hal")), finish, retry, message(json!([text("Whole")]))];
    assert_eq!(
        web(&events),
        json!([["chunk", "Hal"], ["reply-reset", null], ["notice", "Timed out"], ["chunk", "Whole"]])
    );
    assert_eq!(shown(&events), json!([["notice:3", "Timed out", true], ["reply:1:1", "Whole", true]]));

    let events = [step(1), streamed("assistant/attempt", &["Ha", "l"]), streamed("assistant/message", &["Whole"])];
    assert_eq!(shown(&events), json!([["reply:1:1", "Whole", true]]));
}

#[test]
fn the_end_of_a_step_closes_a_reply_that_never_settled() {
    let events = [step(1), chunk(delta("text", "Cut")), ("step/end", json!({}))];
    assert_eq!(shown(&events), json!([["reply:1:1", "Cut", true]]));
    assert!(view(&events, "history").is_empty());
}

#[test]
fn reasoning_is_counted_in_utf16_units_for_each_request() {
    let think = |text| chunk(delta("reasoning", text));
    let chars: Value =
        view(&[think("é😀"), think("x"), step(2), think("y")], "web").iter().map(|e| e["chars"].clone()).collect();
    assert_eq!(chars, json!([3, 4, 1]));
}

#[test]
fn a_character_cut_between_a_delta_and_its_message_shows_whole() {
    let mut lines = lines(&[step(1), chunk(delta("text", "aHALF")), message(json!([text("a😀b")]))]);
    lines[1] = lines[1].replace("HALF", r"\ud83d");
    let reply = open(&Context::default(), &lines).call("log_view", json!({"as": "transcript"})).text();
    let blocks = pure("derive_display", reply.replacen("items", "events", 1)).json();
    assert_eq!((blocks.as_array().unwrap().len(), &blocks[0]["text"]), (1, &json!("a😀b")));
}

#[test]
fn embedded_deltas_follow_the_item_before_them_and_keep_their_times() {
    let web = view(&[call("c", ""), step(1), streamed("assistant/message", &["a", "b"])], "web");
    let placed: Value = web[1..].iter().map(|event| json!([event["offset"], event["at"]])).collect();
    assert_eq!(placed, json!([[1, 500], [2, 501]]));
}
