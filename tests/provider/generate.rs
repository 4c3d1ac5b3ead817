//! Messages of each provider, in any order and with every kind of fault.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// Few ids, so that calls and results meet and collide.
const IDS: [&str; 5] = ["a", "b", "a.b", "", "call_0123456789012345678901234567890123456789"];
/// This stands for half of a surrogate pair, which a `Value` cannot hold.
pub const HALF: &str = "<half>";
const TEXTS: [&str; 6] = ["hi", "ok", "so ", "", " ", HALF];

fn openai_message() -> impl Strategy<Value = Value> {
    let part =
        prop_oneof![select(&TEXTS).prop_map(text), Just(json!({"type": "image_url", "image_url": {"url": "u"}}))];
    let content =
        prop_oneof![3 => select(&TEXTS).prop_map(Value::from), 1 => vec(part, 0..3).prop_map(Value::from)].boxed();
    let arguments = select(vec![json!("{}"), json!("{}"), json!(""), json!({"a": 1}), Value::Null]);
    let call = (select(&IDS), select(&["run", "run", "a.b", ""]), arguments)
        .prop_map(|(id, name, arguments)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}));
    prop_oneof![
        (select(&["user", "system", "assistant"]), content.clone())
            .prop_map(|(role, it)| json!({"role": role, "content": it})),
        (content.clone(), vec(call, 0..3))
            .prop_map(|(it, calls)| json!({"role": "assistant", "content": it, "tool_calls": calls})),
        (select(&IDS), content).prop_map(|(id, it)| tool(id, it)),
    ]
}

fn anthropic_message() -> impl Strategy<Value = Value> {
    let words = select(&TEXTS).prop_map(text).boxed();
    let inner = prop_oneof![words.clone(), Just(json!({"type": "image", "source": {}}))];
    let result = (select(&IDS), vec(inner, 0..3), any::<bool>())
        .prop_map(|(id, content, failed)| json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed}));
    let rare = select(vec![
        json!({"type": "server_tool_use", "id": "s", "name": "search", "input": {}}),
        json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": []}),
        json!({"type": "redacted_thinking", "data": "d"}),
        json!({"type": "thinking", "thinking": HALF, "signature": "s"}),
        json!({"type": "tool_use", "id": "c", "name": "run", "input": "ls"}),
        json!({"type": "text", "text": "marked", "cache_control": {"type": "ephemeral"}}),
    ]);
    let said =
        prop_oneof![words.clone(), select(&IDS).prop_map(tool_use), select(&["s", "s", ""]).prop_map(thinking), rare]
            .boxed();
    let reply = prop_oneof![words, result].boxed();
    let roles = select(&["user", "assistant", "system"]);
    prop_oneof![
        4 => vec(said.clone(), 0..5).prop_map(assistant),
        4 => vec(reply.clone(), 0..3).prop_map(user),
        1 => (roles.clone(), vec(prop_oneof![said, reply], 0..4)).prop_map(|(role, it)| json!({"role": role, "content": it})),
        2 => (roles, select(&TEXTS)).prop_map(|(role, it)| json!({"role": role, "content": it})),
    ]
}

fn responses_item() -> impl Strategy<Value = Value> {
    let call_id = select(vec!["a".to_string(), "b".into(), "x".repeat(70)]).boxed();
    let id = select(vec![json!({}), json!({}), json!({"id": "i1"}), json!({"id": "i2"}), json!({"id": "i|3"})]).boxed();
    let reasoning = select(vec![json!({}), json!({"summary": []}), json!({"summary": [], "encrypted_content": "e"})]);
    let kind = select(&["function_call", "custom_tool_call"]).boxed();
    prop_oneof![
        (select(&["user", "developer"]), select(&TEXTS)).prop_map(|(role, it)| json!({"role": role, "content": it})),
        (id.clone(), select(&TEXTS))
            .prop_map(|(id, it)| with(json!({"type": "message", "role": "assistant", "content": it}), id)),
        (select(&["rs_1", "rs_2", "rs_3"]), reasoning)
            .prop_map(|(id, more)| with(json!({"type": "reasoning", "id": id}), more)),
        (kind.clone(), call_id.clone(), id).prop_map(|(kind, call_id, id)| {
            with(json!({"type": kind, "call_id": format!("{kind}{call_id}"), "name": "run", "arguments": "{}"}), id)
        }),
        (kind, call_id, select(&TEXTS)).prop_map(|(kind, call_id, it)| {
            json!({"type": format!("{kind}_output"), "call_id": format!("{kind}{call_id}"), "output": it})
        }),
    ]
}

fn gemini_content() -> impl Strategy<Value = Value> {
    let words = select(&TEXTS).prop_map(|it| json!({"text": it})).boxed();
    let identity =
        select(vec![json!({"name": "run"}), json!({"name": "read"}), json!({"name": "run", "id": "a"})]).boxed();
    let call = identity.clone().prop_map(|it| json!({"functionCall": it}));
    let response = (identity, select(vec![json!({"output": "ok"}), json!("ok")]))
        .prop_map(|(it, response)| json!({"functionResponse": with(it, json!({"response": response}))}));
    prop_oneof![
        vec(prop_oneof![words.clone(), call], 0..3).prop_map(|parts| json!({"role": "model", "parts": parts})),
        vec(prop_oneof![words, response], 0..3).prop_map(|parts| json!({"role": "user", "parts": parts})),
    ]
}

/// A provider, and two lists of messages for it.
pub fn conversations() -> impl Strategy<Value = (&'static str, Vec<Value>, Vec<Value>)> {
    prop_oneof![
        1 => (Just("openai"), vec(openai_message(), 0..7), vec(openai_message(), 0..5)),
        2 => (Just("anthropic"), vec(anthropic_message(), 0..7), vec(anthropic_message(), 0..5)),
        1 => (Just("openai-responses"), vec(responses_item(), 0..7), vec(responses_item(), 0..5)),
        1 => (Just("gemini"), vec(gemini_content(), 0..7), vec(gemini_content(), 0..5)),
    ]
}
