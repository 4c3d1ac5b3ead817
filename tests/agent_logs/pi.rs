//! pi's last request.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::file_of;

use crate::support::{RUNNING, ask, assert_in_order, call, has, kept, text};

const FORMAT: &str = "pi";

fn message(message: Value) -> Value {
    json!({"type": "message", "message": message})
}

fn user(words: &str) -> Value {
    message(json!({"role": "user", "content": [text(words)]}))
}

fn reply(api: &str, content: Value) -> Value {
    message(json!({"role": "assistant", "content": content, "api": api, "provider": "mine", "model": "m",
                   "stopReason": "toolUse", "thinkingLevel": "low"}))
}

fn bash(id: &str) -> Value {
    json!({"type": "toolCall", "id": id, "name": "bash", "arguments": {"command": "ls"}})
}

fn system(rules: &str) -> Value {
    let tool = json!({"name": "bash", "description": "Runs it.", "parameters": {"type": "object", "title": "Bash"}});
    json!({"role": "system", "content": "", "sections": {"a": "Be exact.", "b": rules}, "toolsAdded": [tool]})
}

/// Each entry's id is its index, and it follows the one before unless it names its parent.
fn session(entries: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let linked = entries.into_iter().enumerate().map(|(index, mut entry)| {
        entry["timestamp"] = "2026-03-01T10:00:00.000Z".into();
        entry["id"] = index.to_string().into();
        if entry.get("parentId").is_none() {
            entry["parentId"] = json!(index.checked_sub(1).map(|parent| parent.to_string()));
        }
        entry
    });
    [json!({"type": "session", "version": 3, "id": "s", "cwd": "/gone"})].into_iter().chain(linked).collect()
}

/// `first_call` is the id of the call that has its result.
fn entries(api: &str, signature: &str, first_call: &str) -> Vec<Value> {
    let thinking = json!({"type": "thinking", "thinking": "Secret plan.", "thinkingSignature": signature});
    vec![
        message(system("Old rules.")),
        user("Fix it."),
        reply(api, json!([thinking, bash(first_call)])),
        message(
            json!({"role": "toolResult", "toolCallId": first_call, "content": [text("total.py")], "isError": false}),
        ),
        message(json!({"role": "system", "sections": {"b": "New rules."}})),
        reply(api, json!([bash("c2")])),
    ]
}

fn to_anthropic() -> Vec<Value> {
    entries("anthropic-messages", "sig", "c1")
}

pub fn mid_tool() -> Vec<Value> {
    session(to_anthropic())
}

#[test]
fn a_request_to_messages_is_spelled_as_pi_does() {
    let asked = ask(FORMAT, &mid_tool(), json!({}));
    let (request, mark) = (&asked["request"], json!({"type": "ephemeral"}));
    assert_eq!(request["system"], json!([{"type": "text", "text": "Be exact.\n\nNew rules.", "cache_control": mark}]));
    let schema = json!({"type": "object", "properties": {}, "required": []});
    let tool = json!({"name": "bash", "description": "Runs it.", "eager_input_streaming": true, "input_schema": schema,
                      "cache_control": mark});
    assert_eq!((&request["tools"], &request["thinking"]["budget_tokens"]), (&json!([tool]), &json!(2048)));

    let thinking = json!({"type": "thinking", "thinking": "Secret plan.", "signature": "sig"});
    let call = json!({"type": "tool_use", "id": "c1", "name": "bash", "input": {"command": "ls"}});
    let result = json!({"type": "tool_result", "tool_use_id": "c1", "content": "total.py", "is_error": false,
                        "cache_control": mark});
    let expected =
        [("user", json!([text("Fix it.")])), ("assistant", json!([thinking, call])), ("user", json!([result]))];
    assert_eq!(kept(&asked), expected.map(|(role, content)| json!({"role": role, "content": content})));
    assert_in_order(request, &["c2", RUNNING, "Why?"]);
}

#[test]
fn a_request_to_chat_completions_is_spelled_as_pi_does() {
    let asked = ask(FORMAT, &session(entries("openai-completions", "reasoning_content", "c1")), json!({}));
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": "bash", "arguments": r#"{"command":"ls"}"#}});
    let expected = [
        json!({"role": "system", "content": "Be exact.\n\nNew rules."}),
        json!({"role": "user", "content": [text("Fix it.")]}),
        json!({"role": "assistant", "content": null, "reasoning_content": "Secret plan.", "tool_calls": [call]}),
        json!({"role": "tool", "content": "total.py", "tool_call_id": "c1"}),
    ];
    assert_eq!((kept(&asked), &asked["provider"]), (&expected[..], &json!("openai")));
}

#[test]
fn a_request_to_responses_is_spelled_as_pi_does() {
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let asked = ask(FORMAT, &session(entries("openai-responses", &reasoning.to_string(), "c1|fc_1")), json!({}));
    let expected = [
        json!({"role": "developer", "content": "Be exact.\n\nNew rules."}),
        json!({"role": "user", "content": [{"type": "input_text", "text": "Fix it."}]}),
        reasoning,
        json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "bash", "status": "completed",
               "arguments": r#"{"command":"ls"}"#}),
        json!({"type": "function_call_output", "call_id": "c1", "output": "total.py"}),
    ];
    assert_eq!((kept(&asked), &asked["request"]["prompt_cache_key"]), (&expected[..], &json!("s")));
}

#[test]
fn only_what_pi_would_send_is_sent() {
    let said = |words| reply("anthropic-messages", json!([text(words)]));
    let mut aborted = said("Cut short.");
    aborted["message"]["stopReason"] = "aborted".into();
    let mut branched = user("Another way.");
    branched["parentId"] = "7".into();
    let more = [
        user("Again."),
        aborted,
        user("Abandoned."),
        branched,
        json!({"type": "context_edit", "targetId": "3", "replacement": {"content": "Trimmed."}}),
        json!({"type": "compaction", "summary": "In short.", "firstKeptEntryId": "2", "systemMessage": system("Last rules.")}),
        said("Done."),
    ];
    let asked = ask(FORMAT, &session(to_anthropic().into_iter().chain(more)), json!({}));
    assert_in_order(&json!(kept(&asked)), &["In short.", "Trimmed.", "No result provided", "Again.", "Another way."]);
    assert_eq!(asked["request"]["system"][0]["text"], "Be exact.\n\nLast rules.");
    for gone in ["Fix it.", "total.py", "Cut short.", "Abandoned."] {
        assert!(!has(&asked, gone), "{gone}");
    }
}

#[test]
fn a_cut_inside_one_line_still_goes_to_the_agents_own_api() {
    // The prompt's line also closes the call that was left open.
    let lines = session(to_anthropic().into_iter().chain([user("Again.")]));
    let events = call(FORMAT, &lines, "log_events", json!({})).json();
    let closing = events.as_array().unwrap().iter().rposition(|event| event["type"] == "tool/result").unwrap();
    let asked = ask(FORMAT, &lines, json!({"at": closing + 1}));
    assert_eq!(asked["provider"], "anthropic");
    assert!(has(&asked["missing"], "between two messages") && !has(&asked, "Again."));
}

#[test]
fn a_model_from_pis_catalogue_is_asked_without_its_thinking_and_says_why() {
    let mut lines = mid_tool();
    lines[6]["message"]["provider"] = "anthropic".into();
    let asked = ask(FORMAT, &lines, json!({}));
    assert!(has(&asked["missing"], "catalogue"));
    assert!(has(&asked["request"], "New rules.") && !has(&asked["request"], "Secret plan."));
}

#[test]
fn messages_that_were_refused_or_changed_since_their_answer_are_repaired() {
    let orphan = message(json!({"role": "toolResult", "toolCallId": "gone", "content": [text("Lost.")]}));
    let is_repeated = |last: Value| {
        let said = reply("anthropic-messages", json!([text("Done.")]));
        let entries = [message(system("Rules.")), user("Fix it."), orphan.clone(), said, last];
        has(&ask(FORMAT, &session(entries), json!({}))["request"], r#""tool_use_id":"gone""#)
    };
    let failure = |error: &str| {
        let mut failed = reply("anthropic-messages", json!([]));
        (failed["message"]["stopReason"], failed["message"]["errorMessage"]) = ("error".into(), error.into());
        failed
    };
    assert!(is_repeated(failure("429 at most 400 requests")));
    assert!(!is_repeated(failure("400 {}")) && !is_repeated(failure("OpenAI API error (422): no call")));
    assert!(!is_repeated(json!({"type": "context_edit", "targetId": "1", "replacement": {"content": "Other."}})));
}

#[test]
fn the_setting_block_images_keeps_them_from_every_provider() {
    let file = file_of("");
    let root = file.with_extension("pi");
    fs::create_dir(&root).unwrap();
    fs::write(root.join("settings.json"), r#"{"images": {"blockImages": true}}"#).unwrap();
    let image = json!({"type": "image", "mimeType": "image/png", "data": "PRIVATE0"});
    // The request of the second is made from the events.
    for api in ["anthropic-messages", "another"] {
        let mut entries = entries(api, "sig", "c1");
        entries[1]["message"]["content"] = json!([image, image, text("See?")]);
        entries[3]["message"]["content"] = json!([image]);
        let lines = session(entries);
        for provider in ["anthropic", "openai", "openai-responses", "gemini"] {
            let mut options = json!({"provider": provider, "base": {"model": "m"}});
            assert!(has(&ask(FORMAT, &lines, options.clone()), "PRIVATE0"));
            options["env"] = json!({"PI_CODING_AGENT_DIR": root});
            let asked = ask(FORMAT, &lines, options);
            assert!(!has(&asked, "PRIVATE0"), "{api} to {provider}");
            if api.starts_with(provider) {
                assert_eq!(kept(&asked)[0]["content"], json!([text("Image reading is disabled."), text("See?")]));
            }
        }
    }
    fs::remove_dir_all(root).unwrap();
}
