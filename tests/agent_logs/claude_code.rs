//! Claude Code's last request.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sidelog_abi::INVALID_ARGUMENT;

use crate::support::{RUNNING, after_reply, ask, assert_in_order, has, kept, listed, text, try_ask};

const FORMAT: &str = "claude-code";

fn hash(message: &Value) -> String {
    let mut message = message.clone();
    if let Some(words) = message["content"].as_str() {
        message["content"] = json!([text(words)]);
    }
    message.sort_all_objects();
    format!("{:x}", Sha256::digest(message.to_string()))
}

fn message(role: &str, content: Value) -> Value {
    json!({"role": role, "content": content})
}

fn user(uuid: &str, parent: Option<&str>, content: Value) -> Value {
    json!({"type": "user", "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": message("user", content)})
}

fn reply(uuid: &str, parent: &str, request: &str, block: Value) -> Value {
    let message = json!({"id": format!("msg-{request}"), "role": "assistant", "model": "claude-x", "content": [block],
                         "stop_reason": "tool_use",
                         "usage": {"input_tokens": 7, "cache_read_input_tokens": 9000, "output_tokens": 1}});
    json!({"type": "assistant", "uuid": uuid, "parentUuid": parent, "sessionId": "s", "requestRef": request,
           "message": message})
}

fn blob(message: &Value) -> Value {
    json!({"type": "api-request-blob", "hash": hash(message), "message": message})
}

/// Its cache marks are on the system prompt and on the last message.
fn request(id: &str, base: Option<(&str, usize)>, tail: &[Value]) -> Value {
    let keep = base.map_or(0, |(_, keep)| keep);
    let paths = [json!(["system", 0]), json!(["messages", keep + tail.len() - 1, "content", 0])];
    json!({
        "type": "api-request", "id": id, "shapeHash": "shape", "base": base.map(|(id, _)| id), "keep": keep,
        "tail": tail.iter().map(hash).collect::<Vec<_>>(),
        "params": {"model": "claude-x", "betas": ["one", "two"], "max_tokens": 9, "thinking": {"type": "adaptive"}},
        "cacheControl": paths.map(|path| json!({"path": path, "value": {"type": "ephemeral"}})),
    })
}

fn bash(id: &str, command: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"timeout": 1.5, "command": command}})
}

fn result(id: &str, output: &str) -> Value {
    json!({"tool_use_id": id, "type": "tool_result", "content": output})
}

fn thinking() -> Value {
    json!({"type": "thinking", "thinking": "Secret plan.", "signature": "sig"})
}

fn marked(mut message: Value) -> Value {
    message["content"][0]["cache_control"] = json!({"type": "ephemeral"});
    message
}

/// The messages of the second request. Only the first two have blobs.
fn sent() -> [Value; 4] {
    [
        message("user", json!([text("Rules of the project."), text("Fix it.")])),
        json!({"role": "system", "content": "The date.", "output_config": {"effort": "low"}}),
        message("assistant", json!([thinking(), bash("t1", "ls é")])),
        message("user", json!([result("t1", "total.py")])),
    ]
}

/// The second response has three calls. The first has ended between its blocks, and the third on a branch of its own.
pub fn mid_tool() -> Vec<Value> {
    let sent = sent();
    let tools = json!([{"name": "Bash", "description": "Runs it.", "input_schema": {"type": "object"}}]);
    vec![
        user("u1", None, "Fix it.".into()),
        json!({"type": "api-request-shape", "shapeHash": "shape", "shape": {"system": [text("Be exact.")], "tools": tools}}),
        blob(&sent[0]),
        blob(&sent[1]),
        request("r1", None, &sent[..2]),
        reply("a1", "u1", "r1", thinking()),
        reply("a2", "a1", "r1", bash("t1", "ls é")),
        user("u2", Some("a2"), sent[3]["content"].clone()),
        request("r2", Some(("r1", 2)), &sent[2..]),
        reply("a3", "u2", "r2", bash("t2", "lint")),
        user("u3", Some("a3"), json!([result("t2", "clean")])),
        reply("a4", "u3", "r2", bash("t3", "slow tests")),
        reply("a5", "a4", "r2", bash("t4", "quick tests")),
        user("u4", Some("a5"), json!([result("t4", "passed")])),
    ]
}

#[test]
fn a_side_request_starts_with_the_last_one_that_was_sent() {
    let asked = ask(FORMAT, &mid_tool(), json!({}));
    let [first, second, third, last] = sent();
    assert_eq!(kept(&asked), [first, second, third, marked(last)]);

    let request = &asked["request"];
    assert_eq!(
        request["system"],
        json!([{"type": "text", "text": "Be exact.", "cache_control": {"type": "ephemeral"}}])
    );
    assert_eq!((&request["tools"][0]["name"], &request["thinking"]), (&json!("Bash"), &json!({"type": "adaptive"})));
    assert_eq!((request.get("betas"), request.get("stream")), (None, None));
    assert_eq!(asked["headers"], json!({"anthropic-beta": "one,two"}));
    assert_eq!(
        [&asked["provider"], &asked["model"], &asked["missing"]],
        [&json!("anthropic"), &json!("claude-x"), &json!([])]
    );
    assert!(asked["tokens"].as_u64().unwrap() > 9007);
}

#[test]
fn the_response_is_joined_and_its_results_are_collected_from_every_branch() {
    let mut lines = mid_tool();
    let asked = ask(FORMAT, &lines, json!({}));
    let calls = [bash("t2", "lint"), bash("t3", "slow tests"), bash("t4", "quick tests")];
    assert_eq!(listed(&asked)[4], message("assistant", json!(calls)));
    assert_in_order(&asked["request"], &["clean", "passed", RUNNING, "Side conversation boundary", "Why?"]);

    lines.push(user("u5", Some("a4"), json!([result("t3", "failed")])));
    let results = [result("t2", "clean"), result("t4", "passed"), result("t3", "failed")];
    assert_eq!(listed(&ask(FORMAT, &lines, json!({})))[5], message("user", json!(results)));
}

#[test]
fn at_gives_the_request_of_that_moment() {
    let asked = ask(FORMAT, &mid_tool(), json!({"at": after_reply(FORMAT, &mid_tool(), 0)}));
    let system = json!({"role": "system", "content": [text("The date.")], "output_config": {"effort": "low"}});
    assert_eq!(kept(&asked), [sent()[0].clone(), marked(system)]);
    assert_in_order(&asked["request"], &["ls é", RUNNING]);
    assert!(!has(&asked, "total.py"));
}

#[test]
fn a_response_of_thinking_alone_still_stands_between_a_system_message_and_the_user() {
    let asked = ask(FORMAT, &mid_tool()[..6], json!({}));
    let roles: Vec<_> = listed(&asked).iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["user", "system", "assistant", "user", "user"]);
}

#[test]
fn after_a_rewind_it_is_the_request_of_the_live_branch() {
    let mut lines = mid_tool();
    lines.push(user("u9", Some("u2"), "Try another way.".into()));
    let asked = ask(FORMAT, &lines, json!({}));
    assert_eq!(kept(&asked).len(), 2);
    assert_in_order(&asked["request"], &["ls é", "total.py", "Try another way."]);
    assert!(!has(&asked, "slow tests"));
}

#[test]
fn a_request_that_cannot_be_rebuilt_is_made_from_the_events_and_says_why() {
    let without = |index| {
        let mut lines = mid_tool();
        lines.remove(index);
        lines
    };
    let unrecorded = mid_tool().into_iter().filter(|line| line.get("uuid").is_some()).collect();
    let mut circular = mid_tool();
    circular[8]["base"] = "r2".into();
    let mut compacted = mid_tool();
    compacted.extend([
        json!({"type": "system", "subtype": "compact_boundary", "uuid": "c", "parentUuid": null, "logicalParentUuid": "u4"}),
        json!({"type": "user", "uuid": "u9", "parentUuid": "c", "isCompactSummary": true, "message": {"content": "Fix it."}}),
    ]);
    let cases = [
        (without(1), "system prompt and tools"),
        (without(2), "one of its messages"),
        (without(4), "a request that it builds on"),
        (circular, "a request that it builds on"),
        (unrecorded, "no record"),
        (compacted, "since it compacted"),
    ];
    for (lines, cause) in cases {
        let asked = ask(FORMAT, &lines, json!({}));
        assert!(has(&asked["missing"][0], cause), "{cause}: {}", asked["missing"]);
        assert!(has(&asked["request"], "Fix it.") && !has(&asked["request"], "Secret plan."), "{cause}");
        assert_eq!(asked["headers"], json!({}));
    }
}

#[test]
fn another_provider_gets_all_that_the_model_saw_but_not_its_name() {
    for provider in ["openai", "openai-responses"] {
        let refusal = try_ask(FORMAT, &mid_tool(), json!({"provider": provider})).failure(INVALID_ARGUMENT);
        assert_eq!(refusal.reason.as_deref(), Some("no-model"));
    }
    assert_eq!(ask(FORMAT, &mid_tool(), json!({"provider": "gemini"}))["model"], Value::Null);

    for provider in ["openai", "openai-responses", "gemini"] {
        let asked = ask(FORMAT, &mid_tool(), json!({"provider": provider, "base": {"model": "other"}}));
        for seen in ["Be exact.", "Runs it.", "Rules of the project.", "The date.", "total.py", RUNNING] {
            assert!(has(&asked["request"], seen), "{provider} lacks {seen}");
        }
        assert!(!has(&asked, "claude-x") && !has(&asked, "adaptive"), "{provider}");
        assert_eq!([&asked["model"], &asked["headers"], &asked["missing"]], [&json!("other"), &json!({}), &json!([])]);
    }
}

#[test]
fn naming_another_model_changes_nothing_else() {
    let mut own = ask(FORMAT, &mid_tool(), json!({}));
    let other = ask(FORMAT, &mid_tool(), json!({"base": {"model": "other"}}));
    own["request"]["model"] = json!("other");
    assert_eq!([&other["request"], &other["headers"]], [&own["request"], &own["headers"]]);
}

#[test]
fn a_request_that_follows_a_refused_one_is_repaired() {
    let orphan = message("user", json!([result("gone", "Lost."), text("Again.")]));
    let is_repeated = |mut failure: Value| {
        (failure["uuid"], failure["parentUuid"]) = ("e".into(), "u1".into());
        let mut lines = mid_tool()[..5].to_vec();
        lines.extend([failure, user("u2", Some("e"), "Again.".into()), blob(&orphan)]);
        lines.push(request("r2", None, std::slice::from_ref(&orphan)));
        has(&ask(FORMAT, &lines, json!({}))["request"], r#""tool_use_id":"gone""#)
    };
    let error = |words| json!({"type": "assistant", "isApiErrorMessage": true, "message": {"content": [text(words)]}});
    let fallback = "Switched to Opus 5 because Opus 5.5 returned an error (400 no call)";
    assert!(is_repeated(error("API Error: 529 overloaded")));
    assert!(!is_repeated(error("API Error: 400 no call")));
    assert!(!is_repeated(json!({"type": "system", "subtype": "model_fallback", "content": fallback})));
}

#[test]
fn after_an_explicit_rewind_the_abandoned_request_is_not_the_last() {
    let mut lines = mid_tool();
    lines.push(json!({"type": "last-prompt", "leafUuid": "u2", "explicit": true}));
    let asked = ask(FORMAT, &lines, json!({}));
    assert_eq!((kept(&asked).len(), has(&asked, "total.py"), has(&asked, "lint")), (2, true, false));
}
