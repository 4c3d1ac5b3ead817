//! Side requests at every cut of every stream: the project's own, and the corpus's.

use std::fs;

use sidelog_testkit::corpus;

use super::*;

/// How the opaque values of the recordings begin: Base64 for "retain" and for "forget".
const RETAIN: &str = "cmV0YWlu";
const FORGET: &str = "Zm9yZ2V0";

/// Checks `test` at each cut of the provider's recordings.
fn at_every_cut(test: impl Fn(&str, &[Value])) {
    for provider in PROVIDERS {
        for path in files_in(&recordings(provider), &[".jsonl"]) {
            println!("{}", path.display());
            let chunks = payloads(&path);
            (0..=chunks.len()).for_each(|cut| test(provider, &chunks[..cut]));
        }
    }
}

fn parent(provider: &str) -> Value {
    let [call, result] = step(provider, "earlier01", "ok");
    request_of(provider, [prompt(provider, "Fix the build."), call, result])
}

fn assert_asked_and_followed_up(provider: &str, parent: &Value, partial: &[Value]) {
    let (mut request, mut partial) = (parent.clone(), json!(partial));
    for follow_up in [false, true] {
        let more = json!({"partial": partial, "followUp": follow_up});
        let result = side(provider, &request, more);
        let (before, after) = (items(provider, &request), items(provider, &result["request"]));
        assert!(after.starts_with(before), "{result}");
        assert_eq!([&result["kept"], &result["skipped"]], [before.len(), 0], "{result}");
        assert_eq!(after.last(), Some(&prompt(provider, "q")));
        assert_eq!(words(&result["request"]).matches(BOUNDARY).count(), 1);
        assert_eq!(result["request"]["thinking"], parent["thinking"]);
        request = result["request"].clone();
        partial = with_other_ids(partial);
    }
}

/// The same stream as a second reply, for which a server would make up new ids.
fn with_other_ids(stream: Value) -> Value {
    let renamed = |(key, value): (String, Value)| match value {
        Value::String(id) if !id.is_empty() && (key == "id" || key.ends_with("_id")) => (key, format!("{id}2").into()),
        other => (key, with_other_ids(other)),
    };
    match stream {
        Value::Array(items) => items.into_iter().map(with_other_ids).collect(),
        Value::Object(members) => members.into_iter().map(renamed).collect(),
        other => other,
    }
}

#[test]
fn request_is_valid_and_starts_with_the_parent() {
    at_every_cut(|provider, partial| assert_asked_and_followed_up(provider, &parent(provider), partial));
}

#[test]
fn request_is_valid_under_every_profile() {
    at_every_cut(|provider, partial| {
        for profile in ["template", "mistral", "deepseek", "kimi", "bedrock", "portable"] {
            let parent = request_of(provider, [prompt(provider, "Fix the build.")]);
            let result = try_side(provider, &parent, json!({"partial": partial, "profile": profile})).json();
            checker::assert_valid_as(provider, profile, &result["request"]);
            assert_eq!(items(provider, &result["request"])[0..1], *items(provider, &parent), "{profile}: {result}");
        }
    });
}

/// The text, reasoning or refusal that a payload adds.
fn piece_of(chunk: &Value) -> Option<&str> {
    let in_chat =
        ["content", "reasoning_content", "reasoning", "refusal"].map(|key| &chunk["choices"][0]["delta"][key]);
    let is_prose = chunk["type"].as_str().is_some_and(|it| it.ends_with("text.delta") || it.ends_with("refusal.delta"));
    let elsewhere = [
        &chunk["delta"]["text"],
        &chunk["delta"]["thinking"],
        if is_prose { &chunk["delta"] } else { &Value::Null },
        &chunk["candidates"][0]["content"]["parts"][0]["text"],
    ];
    in_chat.into_iter().chain(elsewhere).find_map(Value::as_str)
}

#[test]
fn model_sees_the_latest_words_or_reasoning_once() {
    at_every_cut(|provider, partial| {
        let Some(piece) = partial.last().and_then(piece_of) else { return };
        let asked = side(provider, &parent(provider), json!({"partial": partial}));
        let added = words(&items(provider, &asked["request"])[3..].into());
        assert!(added.contains(piece.trim()), "{piece:?} is not in {asked}");
        assert!(added.matches("tests fail").count() <= 1 && added.matches("Reading").count() <= 1, "{asked}");
    });
}

#[test]
fn model_is_told_of_a_call_that_is_still_being_written() {
    for provider in PROVIDERS {
        let name = if provider == "gemini" { "streamed-arguments" } else { "cut-call" };
        let partial = recording_until(provider, name, "First dra");
        let asked = side(provider, &parent(provider), json!({"partial": partial}));
        let boundary = items(provider, &asked["request"]).iter().map(words).find(|it| it.contains(BOUNDARY)).unwrap();
        assert!(boundary.contains("write") && boundary.contains("First dra"), "{asked}");
    }
}

#[test]
fn signatures_and_encrypted_content_survive_whole_or_not_at_all() {
    at_every_cut(|provider, partial| {
        let request = side(provider, &parent(provider), json!({"partial": partial}))["request"].to_string();
        assert!(!request.contains(FORGET), "{request}");
        if accumulate(provider, partial)["complete"] == true && !json!(partial).to_string().contains("pause_turn") {
            for opaque in json!(partial).to_string().split('"').filter(|text| text.starts_with(RETAIN)) {
                assert_eq!(request.matches(opaque).count(), 1, "{opaque} in {request}");
            }
        }
    });
}

#[test]
fn reply_that_the_host_has_added_is_not_added_again() {
    for provider in PROVIDERS {
        for name in ["text", "reasoning-and-calls"] {
            let partial = recording(provider, name);
            let stored = request_of(provider, [vec![prompt(provider, "a")], reply_items(provider, &partial)].concat());
            let [both, stored_alone] =
                [json!({"partial": partial}), json!({})].map(|more| side(provider, &stored, more));
            assert_eq!(both["request"], stored_alone["request"], "{provider} {name}");
        }
    }
}

#[test]
fn only_the_end_of_a_stream_makes_it_complete() {
    for provider in PROVIDERS {
        for path in files_in(&recordings(provider), &[".jsonl"]) {
            let chunks = payloads(&path);
            let whole = accumulate(provider, &chunks);
            assert!(whole["complete"] == true && whole["stopReason"].is_string(), "{path:?}: {whole}");
            assert_eq!(accumulate(provider, &chunks[..chunks.len() - 2])["complete"], false, "{path:?}");
        }
    }
}

#[test]
fn streams_of_the_corpus() {
    for provider in WITH_MESSAGES {
        let Some(folder) = corpus(provider) else { return };
        for path in files_in(&folder, &[".sse", ".chunks.jsonl"]) {
            println!("{}", path.display());
            let (chunks, mut parent) = (payloads(&path), body([user("a")]));
            if path.ends_with("server-tool.chunks.jsonl") {
                parent["tools"] = json!([{"name": "get_temp_data", "input_schema": {"type": "object"}}]);
            }
            if path.file_name().unwrap().to_str().unwrap().starts_with("thinking-tool.1") {
                parent["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
            }
            (0..=chunks.len()).for_each(|cut| assert_asked_and_followed_up(provider, &parent, &chunks[..cut]));
            let whole = accumulate(provider, &chunks);
            assert!(whole["complete"] == true && whole["message"].is_object(), "{path:?}");
        }
    }
}

#[test]
fn accumulated_reply_lacks_only_its_results() {
    at_every_cut(|provider, partial| {
        let conversation = [vec![prompt(provider, "a")], reply_items(provider, partial), vec![prompt(provider, "b")]];
        let problems = problems(provider, &request_of(provider, conversation.concat()));
        let awaits_a_result =
            |problem: &str| ["O1@", "A1@", "A16@", "R1@", "G1@"].iter().any(|it| problem.starts_with(it));
        assert!(problems.split_whitespace().all(awaits_a_result), "{problems} in {conversation:?}");
    });
}

#[test]
fn requests_that_the_api_accepted_have_no_problem() {
    let Some(folder) = corpus("anthropic") else { return };
    for path in files_in(&folder, &[".request.json"]) {
        let request = fs::read_to_string(path).unwrap().parse().unwrap();
        checker::assert_valid("anthropic", &request);
        assert_eq!(problems("anthropic", &request), "");
    }
}
