//! The one way to ask.

use serde_json::json;
use sidelog_abi::INVALID_ARGUMENT;
use sidelog_testkit::{AGENTS, Context};

use crate::support::*;

#[test]
fn a_first_request_is_the_logs_side_request_and_a_follow_up_starts_with_it() {
    for (format, provider) in AGENTS.into_iter().flat_map(|format| PROVIDERS.map(|provider| (format, provider))) {
        let (cx, agent) = (Context::default(), Agent::new(format));
        let [parent, thread] = agent.thread(&cx);
        let first = converse(thread, to(provider, "Why?"), "Because.");
        assert_eq!(first.json(), parent.call("log_side_request", to(provider, "Why?")).json()["request"]);

        let second = converse(thread, json!({ "question": "And then?" }), "Nothing.");
        second.assert_starts_with(&first);
        second.assert_has_in_order(&["PARENT-REPLY", "boundary", "Why?", "Because.", "And then?"]);
        for member in ["provider", "model", "path", "headers", "server", "atMaker"] {
            assert_eq!(second.head[member], first.head[member], "{member} of {format} to {provider}");
        }
        assert_eq!(shown(thread), ["Why?", "Because.", "And then?", "Nothing."]);
        let info = thread.call("log_info", "").json();
        assert_eq!(
            json!([info["ownFrom"], info["boundaryDelivered"], info["openTurn"], info["warnings"]]),
            json!([1, true, null, []])
        );
        assert_eq!(info["thread"]["title"], "Side: Why?");
    }
}

#[test]
fn a_request_says_where_it_goes() {
    let (cx, agent) = (Context::default(), Agent::new("pi"));
    let [_, thread] = agent.thread(&cx);
    let place = |provider, model| {
        let head =
            ask(thread, json!({ "question": "?", "provider": provider, "base": { "model": model }, "dryRun": true }))
                .head;
        json!([
            head["makerUrl"],
            head["path"],
            head["keyHeader"],
            head["keyPrefix"],
            head["headers"]["anthropic-version"]
        ])
    };
    assert_eq!(
        place("openai", "m"),
        json!(["https://api.openai.com/v1", "/chat/completions", "authorization", "Bearer ", null])
    );
    assert_eq!(place("openai-responses", "m")[1], "/responses");
    assert_eq!(
        place("anthropic", "m"),
        json!(["https://api.anthropic.com", "/v1/messages", "x-api-key", "", "2023-06-01"])
    );
    assert_eq!(place("gemini", "models/m")[1], "/v1beta/models/m:streamGenerateContent?alt=sse");
    assert_eq!(place("gemini", "../files?x=")[1], json!(null));
    assert!(!agent.dir().exists() && shown(thread).is_empty(), "a dry run leaves nothing");
}

#[test]
fn a_hosts_tool_is_run_and_any_other_is_answered_as_not_run() {
    for provider in PROVIDERS {
        let (cx, agent) = (Context::default(), Agent::new("claude-code"));
        let [_, thread] = agent.thread(&cx);
        let mut input = to(provider, "What is in a?");
        input["tools"] = json!(["read"]);
        let first = ask(thread, input);
        let calls = reply(thread, &first, "Let me look.", &["erase", "read"])["calls"].clone();
        assert_eq!(json!([calls[0]["name"], calls[0]["arguments"], calls[1]]), json!(["read", { "path": "a" }, null]));
        thread.call("thread_next", json!({ "exchange": first.head["exchange"] })).failure(INVALID_ARGUMENT);

        let second = next(thread, &first, &["APPLES"]);
        second.assert_starts_with(&first);
        second.assert_has_in_order(&["Let me look.", "was not run", "APPLES"]);
        assert_eq!(second.body.matches("Let me look.").count(), 1);
        assert_eq!(reply(thread, &second, "Apples.", &[])["text"], "\n\nApples.");
        assert_eq!(next(thread, &second, &[]).head["reason"], json!(null));
        assert_eq!(shown(thread), ["What is in a?", "Let me look.", "erase", "read", "Apples."]);
        converse(thread, json!({ "question": "Sure?" }), "Yes.").assert_starts_with(&second);
    }
}

#[test]
fn a_model_that_goes_on_calling_is_made_to_answer_and_may_call_again_later() {
    let (cx, agent) = (Context::default(), Agent::new("claude-code"));
    let parent = cx.open("log_open", json!({ "path": agent.path }));
    let base = json!({ "model": "m", "tools": [{ "type": "function", "function": { "name": "read" } }] });
    for (tools, expected) in [(json!([]), vec![false, false, true]), (json!(["read"]), vec![false, false, false, true])]
    {
        let thread = cx.open("thread_open", json!({ "parent": parent.id }));
        let mut post =
            ask(thread, json!({ "question": "?", "provider": "openai", "base": base, "tools": tools, "maxSteps": 3 }));
        let mut forced = Vec::new();
        while post.head["done"] != true {
            forced.push(post.json()["tool_choice"] == "none");
            let calls = reply(thread, &post, "", &["read"])["calls"].as_array().unwrap().len();
            post = next(thread, &post, &vec!["a"; calls]);
        }
        assert_eq!((forced, &post.head["reason"]), (expected, &json!("no-text")));
        assert_eq!(ask(thread, json!({ "question": "Again?" })).json()["tool_choice"], json!(null));
    }
}

#[test]
fn a_refused_shape_is_tried_once_as_portable_from_the_moment_of_the_question() {
    let (cx, mut agent) = (Context::default(), Agent::new("codex"));
    let [parent, thread] = agent.thread(&cx);
    let mut portable = to("openai", "Why?");
    portable["profile"] = json!("portable");
    let expected = parent.call("log_side_request", &portable).json()["request"].clone();
    let refuse = |post: &Post, status| {
        assert_eq!(
            read(thread, post, status, br#"{"error":{"message":"Roles must alternate"}}"#, true).json()["text"],
            ""
        );
        next(thread, post, &[])
    };

    let first = ask(thread, to("openai", "Why?"));
    agent.work("LATER");
    parent.call("log_refresh", "").json();
    let retry = refuse(&first, 500);
    assert_eq!(retry.json(), expected);
    let failed = json!({ "done": true, "reason": "server-error", "message": "Roles must alternate", "outcome": "error", "status": 400 });
    assert_eq!(refuse(&retry, 400).head, failed);
    assert_eq!(refuse(&ask(thread, to("openai", "Why?")), 429).head["status"], 429);

    let retry = refuse(&ask(thread, to("openai", "Why?")), 422);
    reply(thread, &retry, "Because.", &[]);
    let later = ask(reopened(&cx, &agent.dir(), &about(thread)["id"]), json!({ "question": "And?" }));
    later.assert_starts_with(&retry);
    assert_eq!((later.body.matches("Why?").count(), &later.head["profile"]), (1, &json!("portable")));
}

#[test]
fn a_retry_and_its_follow_ups_keep_to_the_settings_that_the_question_saw() {
    let (cx, mut agent) = (Context::default(), Agent::new("pi"));
    agent.log.prompt("Look.", Some("UElDVFVSRQ=="));
    agent.write();
    std::fs::write(agent.home.path().join("settings.json"), r#"{"images":{"blockImages":true}}"#).unwrap();
    let [_, thread] = agent.thread(&cx);
    let mut input = to("anthropic", "Why?");
    input["dryRun"] = json!(true);
    assert!(ask(thread, input.clone()).body.contains("UElDVFVSRQ"));

    (input["dryRun"], input["env"]) = (json!(false), json!({ "PI_CODING_AGENT_DIR": agent.home.path() }));
    let first = ask(thread, input);
    read(thread, &first, 400, b"No", true).json();
    let retry = next(thread, &first, &[]);
    reply(thread, &retry, "Because.", &[]);
    let caught_up = ask(thread, json!({ "question": "And?", "catchUp": true }));
    assert_eq!([first, retry, caught_up].map(|post| post.body.contains("UElDVFVSRQ")), [false; 3]);
}

#[test]
fn an_answer_that_is_not_whole_says_why_and_keeps_its_words() {
    let (cx, agent) = (Context::default(), Agent::new("pi"));
    for (stream, reason) in [
        (chunk("Half", Some("length")), "cut-off"),
        (chunk("Half", Some("odd")), "cut-off"),
        (chunk("Half", Some("content_filter")), "blocked"),
        (chunk("Half", None), "interrupted"),
    ] {
        let [_, thread] = agent.thread(&cx);
        let post = ask(thread, to("openai", "Why?"));
        assert_eq!(read(thread, &post, 200, stream.as_bytes(), true).json()["text"], "Half");
        assert_eq!(next(thread, &post, &[]).head["reason"], reason);
        ask(thread, json!({ "question": "Go on." })).assert_has_in_order(&["Why?", "Half", "Go on."]);
    }
}

#[test]
fn a_cancelled_or_overtaken_question_keeps_its_words_and_takes_no_more() {
    let (cx, agent) = (Context::default(), Agent::new("pi"));
    let [_, thread] = agent.thread(&cx);
    let first = ask(thread, to("openai", "One?"));
    for piece in ["O", "ne"] {
        read(thread, &first, 200, chunk(piece, None).as_bytes(), false).json();
    }
    let cancel =
        |post: &Post| thread.call("thread_next", json!({ "exchange": post.head["exchange"], "cancel": true })).json();
    assert_eq!(cancel(&first)["reason"], "interrupted");

    let second = ask(thread, json!({ "question": "Two?" }));
    read(thread, &second, 200, chunk("Two", None).as_bytes(), false).json();
    let third = ask(thread, json!({ "question": "Three?" }));
    third.assert_has_in_order(&["One?", "One", "Two?", "Two", "Three?"]);
    let late = read(thread, &second, 200, chunk("More", None).as_bytes(), false).failure(INVALID_ARGUMENT);
    assert_eq!(late.reason.as_deref(), Some("superseded"));
    cancel(&second);
    assert_eq!(reply(thread, &third, "Three", &[])["text"], "Three");
    assert_eq!(cancel(&third)["reason"], json!(null));
    assert_eq!(shown(thread), ["One?", "One", "interrupted", "Two?", "Two", "interrupted", "Three?", "Three"]);
}

#[test]
fn a_swap_at_any_byte_of_an_answer_changes_nothing() {
    let (mut cx, agent) = (Context::default(), Agent::new("pi"));
    let parent = cx.open("log_open", json!({ "format": "pi" }));
    parent.call_bytes("log_append", &std::fs::read(&agent.path).unwrap()).json();
    let (parent, id) = (parent.id, cx.open("thread_open", json!({ "parent": parent.id })).id);
    cx = cx.swapped_into(Context::default());
    let first = ask(cx.handle(id), to("openai", "Why?"));
    cx.handle(parent).call("close", "").json();

    let halves = [r"\ud83d", r"\ude00"].map(|half| chunk("HALF", None).replace("HALF", half)).concat();
    let mut text = String::new();
    for byte in (chunk("Grüß ", None) + &halves + &chunk("!", Some("stop"))).bytes() {
        text += read(cx.handle(id), &first, 200, &[byte], false).json()["text"].as_str().unwrap();
        cx = cx.swapped_into(Context::default());
    }
    text += read(cx.handle(id), &first, 200, b"", true).json()["text"].as_str().unwrap();
    cx = cx.swapped_into(Context::default());
    assert_eq!((&*text, shown(cx.handle(id))), ("Grüß 😀!", vec!["Why?".into(), text.clone()]));
    ask(cx.handle(id), json!({ "question": "And?" })).assert_starts_with(&first);
}

#[test]
fn a_side_request_in_a_wire_log_starts_its_own_events_at_the_boundary() {
    let (cx, agent) = (Context::default(), Agent::new("pi"));
    let post = ask(agent.thread(&cx)[1], to("openai", "SIDE-QUESTION"));
    let wire = cx.open("log_open", json!({ "format": "wire" }));
    wire.call("wire_request", json!({ "provider": "openai", "request": post.json() })).json();
    let own = wire.call("log_events", json!({ "from": wire.call("log_info", "").json()["ownFrom"] })).text();
    assert!(own.contains("SIDE-QUESTION") && !own.contains("PARENT-REPLY"), "{own}");
}
