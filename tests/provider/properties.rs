//! What holds for any request, however broken.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sidelog_testkit::seeded;

use super::*;

/// Few ids, so that calls and results meet and collide.
const IDS: [&str; 5] = ["a", "b", "a.b", "", "call_0123456789012345678901234567890123456789"];
/// This stands for half of a surrogate pair, which a `Value` cannot hold.
const HALF: &str = "<half>";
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

/// A provider, and two lists of messages for it.
fn conversations() -> impl Strategy<Value = (&'static str, Vec<Value>, Vec<Value>)> {
    prop_oneof![
        1 => (Just("openai"), vec(openai_message(), 0..7), vec(openai_message(), 0..5)),
        2 => (Just("anthropic"), vec(anthropic_message(), 0..7), vec(anthropic_message(), 0..5)),
    ]
}

fn call(name: &str, provider: &str, messages: &[Value]) -> sidelog_testkit::Reply {
    let request = json!({"thinking": {"type": "enabled"}, "messages": messages});
    pure(name, json!({"provider": provider, "request": request, "question": "q"}).to_string().replace(HALF, r"\ud83d"))
}

/// `None` if nothing is left of `messages`.
fn repair(provider: &str, messages: &[Value]) -> Option<Value> {
    let reply = call("repair_request", provider, messages);
    if reply.status != sidelog_abi::OK {
        assert!(reply.failure(sidelog_abi::BAD_INPUT).message.starts_with("rule C2"));
        return None;
    }
    Some(reply.json())
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn repair_leaves_no_problem_and_a_second_changes_nothing((provider, messages, _) in conversations()) {
        let Some(once) = repair(provider, &messages) else { return Ok(()) };
        checker::assert_valid(provider, &once["request"]);
        prop_assert_eq!(problems(provider, &once["request"]), "");
        let twice = pure("repair_request", json!({"provider": provider, "request": once["request"]})).text();
        prop_assert_eq!(twice, format!(r#"{{"request":{},"repairs":[]}}"#, once["request"]));
    }

    #[test]
    fn check_and_the_checker_agree_on_what_is_valid((provider, messages, _) in conversations()) {
        let request = json!({"thinking": {"type": "enabled"}, "messages": messages});
        let (problems, verdict) = (problems(provider, &request), checker::judge(provider, &request));
        prop_assert_eq!(problems.is_empty(), verdict.is_ok(), "{:?} and {:?} for {}", problems, verdict, request);
    }

    #[test]
    fn valid_prefix_is_never_altered((provider, first, more) in conversations()) {
        // A turn in which a server tool is pending is not over, so the prefix ends with a prompt.
        let valid = repair(provider, &[first, vec![user("go on")]].concat()).unwrap();
        let prefix = valid["request"]["messages"].as_array().unwrap();
        for name in ["repair_request", "side_request"] {
            let request = &call(name, provider, &[&prefix[..], &more].concat()).json()["request"];
            checker::assert_valid(provider, request);
            prop_assert_eq!(&request["messages"].as_array().unwrap()[..prefix.len()], prefix);
        }
    }
}
