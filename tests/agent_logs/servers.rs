//! Which server a log says that its agent used.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::{AgentLog, Context, file_of};

use crate::support::ask;

fn server(format: &str, lines: &[Value], options: Value) -> (Value, bool) {
    let mut asked = ask(format, lines, options);
    (asked["server"].take(), asked["atMaker"].as_bool().unwrap())
}

fn route(provider: &str) -> Value {
    json!({"type": "api-request-route", "provider": provider, "credential": "key", "sessionId": "s"})
}

fn claude(routes: &[&str]) -> Vec<Value> {
    let prompt = json!({"type": "user", "uuid": "u", "parentUuid": null, "message": {"content": "Private."}});
    [prompt].into_iter().chain(routes.iter().map(|provider| route(provider))).collect()
}

fn applied(provider: &str) -> Value {
    let settings = json!({"type": "thread_settings_applied", "thread_settings": {"model_provider_id": provider}});
    json!({"timestamp": "2026-03-01T10:00:00.000Z", "type": "event_msg", "payload": settings})
}

fn codex(provider: Option<&str>) -> Vec<Value> {
    vec![
        json!({"type": "session_meta", "payload": {"id": "s", "model_provider": provider}}),
        json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": "Private."}}),
    ]
}

fn pi(provider: &str, api: &str) -> Vec<Value> {
    let reply = json!({"role": "assistant", "content": "Noted.", "provider": provider, "api": api, "model": "m"});
    vec![
        json!({"type": "message", "id": "1", "parentId": null, "message": {"role": "user", "content": "Private."}}),
        json!({"type": "message", "id": "2", "parentId": "1", "message": reply}),
    ]
}

fn any_model() -> Value {
    json!({"base": {"model": "m"}})
}

#[test]
fn only_the_server_that_was_used_last_counts_as_the_makers() {
    let changed = json!({"type": "model_change", "id": "3", "parentId": "2", "provider": "ollama", "modelId": "m"});
    for (format, lines, name, at_maker) in [
        ("claude-code", claude(&["customEndpoint", "anthropic"]), Some("anthropic"), true),
        ("claude-code", claude(&["anthropic", "bedrock"]), Some("bedrock"), false),
        ("claude-code", claude(&[]), None, false),
        ("codex", codex(Some("openai")), Some("openai"), true),
        ("codex", codex(Some("azure")), Some("azure"), false),
        ("codex", [codex(Some("openai")), vec![applied("ollama")]].concat(), Some("ollama"), false),
        ("codex", codex(None), None, false),
        ("pi", pi("anthropic", "anthropic-messages"), Some("anthropic"), true),
        ("pi", pi("openai", "openai-responses"), Some("openai"), true),
        ("pi", pi("google", "google-generative-ai"), Some("google"), true),
        ("pi", pi("google-vertex", "google-vertex"), Some("google-vertex"), false),
        ("pi", pi("ollama", "openai-completions"), Some("ollama"), false),
        ("pi", pi("openai", "anthropic-messages"), Some("openai"), false),
        ("pi", [pi("openai", "openai-completions"), vec![changed]].concat(), Some("ollama"), false),
    ] {
        assert_eq!(server(format, &lines, any_model()), (json!(name), at_maker), "{lines:?}");
    }
}

#[test]
fn what_went_to_one_maker_has_not_been_to_another() {
    let to =
        |provider| server("codex", &codex(Some("openai")), json!({"provider": provider, "base": {"model": "m"}})).1;
    assert_eq!(["openai", "openai-responses", "anthropic", "gemini"].map(to), [true, true, false, false]);
}

#[test]
fn settings_that_give_the_makers_name_another_url_are_believed_over_the_log() {
    let (codex, pi) = (codex(Some("openai")), pi("anthropic", "anthropic-messages"));
    for (format, lines, file, text, at_maker) in [
        ("codex", &codex, ".codex/config.toml", "openai_base_url = \"http://gateway\"\n", false),
        ("codex", &codex, ".codex/config.toml", "# openai_base_url = \"http://gateway\"\nmodel = \"m\"\n", true),
        ("pi", &pi, ".pi/agent/models.json", r#"{"providers":{"anthropic":{"baseUrl":"http://gateway"}}}"#, false),
        (
            "pi",
            &pi,
            ".pi/agent/models.json",
            r#"{"providers":{"anthropic":{"baseUrl":"http://gateway"}}} // ours"#,
            false,
        ),
        ("pi", &pi, ".pi/agent/models.json", r#"{"providers":{"ollama":{"baseUrl":"http://localhost"}}}"#, true),
    ] {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        let options = json!({"base": {"model": "m"}, "env": {"HOME": home.path()}});
        assert_eq!(server(format, lines, options).1, at_maker, "{text}");
    }
}

#[test]
fn a_server_that_was_named_before_the_last_compaction_is_found_from_the_context() {
    for (format, first, last) in
        [("claude-code", route("anthropic"), route("vertex")), ("codex", applied("openai"), applied("vertex"))]
    {
        let (mut log, mut text) = (AgentLog::new(format), String::new());
        for named in [first, last] {
            log.prompt("Go on.", None);
            log.respond("Done.", &[]);
            text += &format!("{}{named}\n", log.take());
        }
        log.prompt("Go on.", None);
        log.compact("The summary.", false);
        log.prompt("Go on.", None);
        log.respond("Done.", &[]);
        let (cx, file) = (Context::default(), file_of(text + &log.take()));
        let log = cx.open("log_open", json!({"path": file.to_str(), "from": "context"}));
        assert!(log.call("log_info", "").json()["skippedBytes"].is_u64());
        assert_eq!(log.call("log_side_request", json!({"question": "Why?"})).json()["server"], "vertex", "{format}");
    }
}
