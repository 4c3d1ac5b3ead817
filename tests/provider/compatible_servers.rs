//! The ways in which servers that claim OpenAI's format stream a call or reasoning.

use super::*;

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
    assert_eq!(accumulate("openai", &chunks)["message"], expected);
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

fn nameless(index: u8, id: Option<&str>, arguments: &str) -> Value {
    json!({"index": index, "id": id, "function": {"arguments": arguments}})
}

#[test]
fn new_id_on_a_nameless_fragment_starts_no_call() {
    let fragments = json!([
        fragment(Some(0), Some("a1"), ""),
        nameless(0, Some("a2"), r#"{"n""#),
        nameless(0, Some("a3"), ":1}"),
        fragment(Some(1), Some("b1"), "{"),
        nameless(1, Some("b2"), "}"),
    ]);
    assert_eq!(calls(fragments, Some("tool_calls")), json!([["a1", r#"{"n":1}"#], ["b1", "{}"]]));
}

#[test]
fn one_call_may_come_under_two_indexes() {
    for rest in [nameless(1, Some("a"), ":1}"), nameless(1, None, ":1}"), fragment(Some(1), Some("a"), ":1}")] {
        let fragments = json!([fragment(Some(0), Some("a"), r#"{"n""#), rest]);
        assert_eq!(calls(fragments, Some("tool_calls")), json!([["a", r#"{"n":1}"#]]));
    }
}

#[test]
fn arguments_may_come_again_whole_or_grow_from_the_start() {
    let whole = r#"{"n":{"n":1}}"#;
    for pieces in [
        &[r#"{"n":"#, r#"{"n":1}"#, "}"][..],
        &[r#"{"n":"#, r#"{"n":"#, "1}}"],
        &[r#"{"n""#, r#":{"n":1}}"#, whole],
        &["{", r#""n":"#, r#"{"n":1}}"#],
        &[r#"{"n":"#, whole],
        &[whole, whole],
        &["{", r#"{"n"#, r#"{"n":{"n""#, whole],
        &["{}", whole],
    ] {
        let rest = pieces.iter().map(|piece| nameless(0, None, piece));
        let fragments = [fragment(Some(0), Some("a"), "")].into_iter().chain(rest).collect();
        assert_eq!(calls(fragments, Some("tool_calls")), json!([["a", whole]]), "{pieces:?}");
    }
}

#[test]
fn details_of_reasoning_are_joined_by_index() {
    let detail = |more| openai_chunk(json!({"reasoning_details": [with(json!({"format": "f"}), more)]}));
    let chunks = [
        detail(json!({"type": "reasoning.text", "index": 0, "text": "One ", "signature": null})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "step."})),
        detail(json!({"type": "reasoning.text", "index": 0, "signature": "s"})),
        detail(json!({"type": "reasoning.summary", "index": 1, "summary": "In "})),
        detail(json!({"type": "reasoning.summary", "index": 1, "summary": "short."})),
        detail(json!({"type": "reasoning.encrypted", "index": 1, "data": "d"})),
        openai_chunk(json!({"content": "a"})),
    ];
    let expected = json!([
        {"type": "reasoning.text", "format": "f", "index": 0, "text": "One step.", "signature": "s"},
        {"type": "reasoning.summary", "format": "f", "index": 1, "summary": "In short."},
        {"type": "reasoning.encrypted", "format": "f", "index": 1, "data": "d"},
    ]);
    assert_eq!(accumulate("openai", &chunks)["message"]["reasoning_details"], expected);
}

#[test]
fn whole_calls_stay_apart_though_neither_index_nor_id_tells_them_apart() {
    let calls = [("read", r#"{"path":"a"}"#), ("read", r#"{"path":"b"}"#), ("delete", r#"{"path":"b"}"#)];
    let functions = calls.map(|(name, arguments)| json!({"name": name, "arguments": arguments}));
    for marks in [json!({}), json!({"index": 0, "id": ""}), json!({"index": 0, "id": "call_0"})] {
        let chunk = |function: &Value| {
            openai_chunk(json!({"tool_calls": [with(marks.clone(), json!({"function": function}))]}))
        };
        let reply = accumulate("openai", &functions.each_ref().map(chunk));
        let found = reply["message"]["tool_calls"].as_array().unwrap().iter().map(|call| &call["function"]);
        assert!(found.eq(&functions), "{marks}: {reply}");
    }
}

#[test]
fn calls_with_one_id_and_two_indexes_stay_two() {
    let [x, y] = [r#"{"n":1}"#, r#"{"n":2}"#];
    let named = |index, arguments| fragment(Some(index), Some("a"), arguments);
    for fragments in [
        json!([named(0, x), named(1, y)]),
        json!([named(0, ""), named(1, ""), nameless(0, None, x), nameless(1, None, y)]),
        json!([named(0, "{"), named(1, "{"), nameless(1, Some("a"), &y[1..]), nameless(0, Some("a"), &x[1..])]),
    ] {
        assert_eq!(calls(fragments, Some("tool_calls")), json!([["a", x], ["a", y]]));
    }
}

#[test]
fn call_that_is_sent_again_under_another_index_counts_once() {
    let whole = r#"{"n":1}"#;
    for pieces in [[whole, whole], ["", whole], [&whole[..3], whole], [whole, ""]] {
        let fragments = json!([fragment(Some(0), Some("a"), pieces[0]), fragment(Some(1), Some("a"), pieces[1])]);
        assert_eq!(calls(fragments, Some("tool_calls")), json!([["a", whole]]), "{pieces:?}");
    }
}
