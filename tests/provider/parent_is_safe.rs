//! A side request never writes to the parent's history, and never spends what can be used once.

use sidelog_abi::UNSUPPORTED;

use super::*;

#[track_caller]
fn assert_refused(provider: &str, request: &Value, more: Value, member: &str) {
    let failure = try_side(provider, request, more).failure(UNSUPPORTED);
    assert!(
        failure.message.contains(member) && failure.reason.as_deref() == Some("server-held-history"),
        "{}",
        failure.message
    );
}

#[test]
fn thread_that_continues_is_valid_but_cannot_be_forked() {
    let thread = json!({"thread": {"type": "continue", "previous_message_id": "msg_9"}});
    let request = with(body([user([tool_result("held", "ok")])]), thread);
    assert_eq!(repaired("anthropic", request.clone(), ""), request);
    for more in [json!({}), json!({"accepted": true}), json!({"partial": recording("anthropic", "text")})] {
        assert_refused("anthropic", &request, more, "thread");
    }
}

#[test]
fn conversation_on_the_server_is_valid_but_cannot_be_forked() {
    for conversation in [json!("conv_1"), json!({"id": "conv_1"})] {
        let [_, output] = step("openai-responses", "held", "ok");
        let request = with(request_of("openai-responses", [output]), json!({"conversation": conversation}));
        assert_eq!(repaired("openai-responses", request.clone(), ""), request);
        assert_refused("openai-responses", &request, json!({"accepted": true}), "conversation");
    }
}

#[test]
fn members_for_one_use_go_and_are_listed() {
    for (provider, name, value) in [
        ("anthropic", "thread", json!({"type": "create"})),
        ("anthropic", "compaction", json!({"type": "summarize"})),
        ("anthropic", "fallback_credit_token", json!("credit")),
        ("anthropic", "resumption", json!({"type": "enabled", "token": "t"})),
        ("gemini", "continuationToken", json!("dG9rZW4=")),
    ] {
        let parent = with(request_of(provider, [prompt(provider, "a")]), json!({name: value}));
        assert_eq!(repaired(provider, parent.clone(), ""), parent);
        let asked = side(provider, &parent, json!({"accepted": true}));
        assert!(asked["request"].get(name).is_none() && lists(&asked, name), "{asked}");
    }
}

#[test]
fn members_that_are_null_hold_nothing() {
    for (provider, name) in [("anthropic", "thread"), ("openai-responses", "conversation")] {
        let parent = with(request_of(provider, [user("a")]), json!({name: null}));
        assert_eq!(side(provider, &parent, json!({}))["kept"], 1);
    }
}

#[test]
fn stored_response_is_forked_from_the_parents_own_starting_point() {
    let provider = "openai-responses";
    let [_, output] = step(provider, "held", "ok");
    let parent =
        with(request_of(provider, [output]), json!({"previous_response_id": "resp_0", "instructions": "Be brief."}));
    assert_eq!(repaired(provider, parent.clone(), ""), parent);
    let stream = recording(provider, "reasoning-and-calls");
    for cut in 0..=stream.len() {
        let asked = side(provider, &parent, json!({"partial": stream[..cut]}));
        assert_eq!(asked["kept"], 1);
        assert_eq!(
            [&asked["request"]["previous_response_id"], &asked["request"]["instructions"]],
            ["resp_0", "Be brief."]
        );
    }
}

#[test]
fn request_to_compact_is_not_repeated() {
    let parent = request_of("openai-responses", [user("a"), json!({"type": "compaction_trigger"})]);
    let asked = side("openai-responses", &parent, json!({"accepted": true}));
    assert!(asked["kept"] == 1 && lists(&asked, "compaction_trigger"), "{asked}");
}

#[test]
fn nothing_is_approved_on_the_users_behalf() {
    let partial = recording("openai-responses", "client-tools");
    let asked = side("openai-responses", &request_of("openai-responses", [user("a")]), json!({"partial": partial}));
    assert!(items("openai-responses", &asked["request"]).iter().all(|item| item["approve"] != true), "{asked}");
}
