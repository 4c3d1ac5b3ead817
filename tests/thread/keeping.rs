//! A thread's file, and its parent after a restart.

use std::fs;

use serde_json::{Value, json};
use sidelog_abi::{INVALID_ARGUMENT, IO, UNSUPPORTED};
use sidelog_testkit::{AGENTS, Context, SAMPLE, WRITERS, file_of, pure, root};

use crate::support::*;

#[test]
fn after_a_restart_a_follow_up_is_what_it_would_have_been_however_far_the_parent_has_gone() {
    for (format, provider) in AGENTS.into_iter().flat_map(|format| PROVIDERS.map(|provider| (format, provider))) {
        let (cx, mut agent) = (Context::default(), Agent::new(format));
        let [parent, thread] = agent.thread(&cx);
        agent.work("LATER");
        parent.call("log_refresh", "").json();
        converse(thread, to(provider, "One?"), "One.");
        converse(thread, json!({ "question": "Two?", "maxTokens": 77 }), "Two.");
        let third = json!({ "question": "Three?", "dryRun": true });
        let expected = ask(thread, third.clone());
        assert!(!expected.body.contains("LATER"));
        agent.log.compact("SUMMARY", false);
        agent.work("MUCH-LATER");

        let fresh = Context::default();
        let again = reopened(&fresh, &agent.dir(), &about(thread)["id"]);
        let found = ask(again, third);
        assert_eq!((found.json(), found.head), (expected.json(), expected.head), "{format} to {provider}");

        let caught_up = converse(again, json!({ "question": "Three?", "catchUp": true }), "Three.");
        caught_up.assert_has_in_order(&["MUCH-LATER", "boundary", "One?", "One.", "Two?", "Two.", "Three?"]);
        assert!(caught_up.body.contains("77") && caught_up.head["provider"] == provider);
        // The first handle learns of that from the file.
        converse(thread, json!({ "question": "Four?" }), "Four.").assert_starts_with(&caught_up);
    }
}

#[test]
fn a_parent_of_events_is_found_again_too() {
    let (cx, home) = (Context::default(), tempfile::tempdir().unwrap());
    let parent = cx.open("log_open", json!({ "path": root().join(SAMPLE) }));
    let thread = cx.open("thread_open", json!({ "parent": parent.id, "dir": home.path(), "at": 12 }));
    let first = converse(thread, to("anthropic", "Why?"), "Because.");
    let mut at = to("anthropic", "Why?");
    at["at"] = json!(12);
    assert_eq!(first.json(), parent.call("log_side_request", at).json()["request"]);
    ask(reopened(&cx, home.path(), &about(thread)["id"]), json!({ "question": "And?" })).assert_starts_with(&first);
}

#[test]
fn with_its_parent_gone_or_rewritten_it_can_be_read() {
    let (cx, agent) = (Context::default(), Agent::new("codex"));
    let [_, thread] = agent.thread(&cx);
    converse(thread, to("openai", "Why?"), "Because.");
    let refusal = || {
        let again = reopened(&cx, &agent.dir(), &about(thread)["id"]);
        let failure = again.call("thread_ask", json!({ "question": "And?" })).failure(INVALID_ARGUMENT);
        assert_eq!(
            (failure.reason.as_deref(), shown(again)),
            (Some("no-parent"), vec!["Why?".into(), "Because.".into()])
        );
        failure.message
    };
    fs::copy(Agent::new("codex").path, &agent.path).unwrap();
    fs::write(&agent.path, fs::read_to_string(&agent.path).unwrap().replace("{\"", "{ \"")).unwrap();
    assert!(refusal().contains("rewritten"));
    fs::remove_file(&agent.path).unwrap();
    assert!(refusal().contains("is gone"));
}

#[test]
fn a_file_that_is_cut_at_any_line_or_torn_in_one_goes_on_with_every_answer_that_it_has() {
    let (cx, agent) = (Context::default(), Agent::new("pi"));
    let [_, thread] = agent.thread(&cx);
    converse(thread, to("anthropic", "One?"), "First.");
    converse(thread, json!({ "question": "Two?" }), "Second.");
    let whole = fs::read_to_string(about(thread)["path"].as_str().unwrap()).unwrap();
    let ends = whole.match_indices('\n').skip(2).flat_map(|(at, _)| [at - 9, at, at + 1]);
    for kept in ends.map(|end| &whole[..end]) {
        let file = file_of(kept);
        let again = cx.open("log_open", json!({ "path": *file }));
        let replies = kept.lines().filter(|line| line.contains(r#""type":"reply""#) && line.parse::<Value>().is_ok());
        let answers = &["First.", "Second."][..replies.count()];
        converse(again, to("anthropic", "Three?"), "Third.").assert_has_in_order(answers);
        let seen = shown(cx.open("log_open", json!({ "path": *file })));
        assert!(answers.iter().chain(&["Third."]).all(|answer| seen.iter().any(|it| it == answer)), "{seen:?}");
    }
}

#[test]
fn twenty_threads_on_a_parent_of_ten_megabytes_take_under_one() {
    let (cx, mut agent) = (Context::default(), Agent::new("claude-code"));
    agent.log.prompt("Read it all.", None);
    agent.log.respond("Reading.", &[&*"word ".repeat(200_000); 10]);
    agent.write();
    let parent = cx.open("log_open", json!({ "path": agent.path }));
    for _ in 0..20 {
        let thread = cx.open("thread_open", json!({ "parent": parent.id, "dir": agent.dir() }));
        for question in ["One?", "Two?"] {
            assert!(converse(thread, to("anthropic", question), &"An answer. ".repeat(200)).body.len() > 10_000_000);
        }
        thread.call("close", "").json();
    }
    let size: u64 = fs::read_dir(agent.dir()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(size < 1 << 20, "{size}");
}

#[test]
fn threads_are_private_and_are_listed_and_deleted() {
    let (cx, agent, other) = (Context::default(), Agent::new("codex"), Agent::new("pi"));
    let env = json!({ "HOME": agent.home.path() });
    let [first, second] = [&agent, &other].map(|it| {
        let parent = cx.open("log_open", json!({ "path": it.path }));
        let thread = cx.open("thread_open", json!({ "parent": parent.id, "save": true, "env": env }));
        let mut input = to("openai", "Why?");
        input["route"] = json!({ "to": "there" });
        converse(thread, input, "Because.");
        about(thread)
    });
    let folder = agent.home.path().join(".local/state/sidelog/threads");
    #[cfg(unix)]
    for path in [folder.as_path(), first["path"].as_str().unwrap().as_ref()] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);
    }
    fs::write(folder.join("notes.jsonl"), "{}\n").unwrap();
    let listed = pure("thread_list", json!({ "env": env, "parent": agent.path })).json();
    let [only] = &listed["threads"].as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!(
        json!([only["id"], only["title"], only["questions"], only["route"]]),
        json!([first["id"], "Side: Why?", 1, { "to": "there" }])
    );
    assert!(listed["warnings"][0].as_str().unwrap().contains("notes.jsonl"));

    for id in ["", "notes", "../threads/notes"] {
        pure("thread_delete", json!({ "env": env, "id": id })).failure(IO);
    }
    assert_eq!(
        pure("thread_delete", json!({ "env": env, "id": first["id"].as_str().unwrap()[..8] })).json()["id"],
        first["id"]
    );
    let left = pure("thread_list", json!({ "dir": folder })).json();
    assert_eq!(json!([left["threads"][0]["id"], left["threads"][1]]), json!([second["id"], null]));
}

#[test]
fn a_credential_reaches_the_server_but_no_file_and_no_state() {
    let (cx, agent) = (Context::default(), Agent::new("claude-code"));
    let [_, thread] = agent.thread(&cx);
    let base = |token| json!({ "model": "m", "mcp_servers": [{ "type": "url", "name": "n", "url": "u", "authorization_token": token }] });
    for token in ["SECRET-ONE", "SECRET-TWO"] {
        let post =
            converse(thread, json!({ "question": "Why?", "provider": "anthropic", "base": base(token) }), "Because.");
        assert!(post.body.contains(token));
    }
    let post = ask(thread, json!({ "question": "And?" }));
    assert!(post.body.contains("SECRET-TWO"));
    read(thread, &post, 401, b"SECRET-TWO is wrong", false).json();
    assert!(!String::from_utf8_lossy(cx.export().bytes()).contains("SECRET"));
    // The library has not been given this key, which was in a header.
    read(thread, &post, 401, b", and so is HEADER-KEY", false).json();
    assert!(!String::from_utf8_lossy(cx.export().bytes()).contains("HEADER-KEY"));
    read(thread, &post, 401, b"", true).json();
    assert!(!fs::read_to_string(about(thread)["path"].as_str().unwrap()).unwrap().contains("SECRET"));

    let again = ask(reopened(&cx, &agent.dir(), &about(thread)["id"]), json!({ "question": "And?" }));
    again.assert_has_in_order(&["Why?", "Because.", "Why?", "Because.", "And?"]);
    assert!(again.head["missing"].to_string().contains("could not be made again"));
}

#[test]
fn another_providers_credential_in_base_is_not_stored_either() {
    let (cx, agent) = (Context::default(), Agent::new("pi"));
    let [_, thread] = agent.thread(&cx);
    for token in ["SECRET-ONE", "SECRET-TWO"] {
        let base = json!({ "model": "m", "mcp_servers": [{ "authorization_token": token }] });
        converse(thread, json!({ "question": "Why?", "provider": "openai", "base": base }), "Because.");
    }
    assert!(!fs::read_to_string(about(thread)["path"].as_str().unwrap()).unwrap().contains("SECRET"));
    assert!(!String::from_utf8_lossy(cx.export().bytes()).contains("SECRET"));
}

#[test]
fn a_fork_has_the_parents_history_and_then_the_threads_turns() {
    for (format, agent_name) in AGENTS.into_iter().flat_map(|format| WRITERS.map(|name| (format, name))) {
        let (cx, mut agent) = (Context::default(), Agent::new(format));
        let [_, thread] = agent.thread(&cx);
        converse(thread, to("openai", "One?"), "First.");
        ask(thread, json!({ "question": "UNANSWERED" }));
        let exchange = thread.call("thread_record", json!({ "question": "Two?" })).json()["exchange"].clone();
        thread.call("thread_record", json!({ "exchange": exchange, "text": "Sec" })).json();
        thread.call("thread_record", json!({ "exchange": exchange, "text": "ond.", "end": true })).json();
        agent.work("LATER");

        let again = reopened(&cx, &agent.dir(), &about(thread)["id"]);
        let file = file_of(again.call("log_child", json!({ "as": agent_name })).bytes());
        let child = Post {
            head: json!({}),
            body: cx.open("log_open", json!({ "path": *file })).call("log_messages", "").text(),
        };
        for conversation in [child, ask(again, json!({ "question": "Three?" }))] {
            conversation.assert_has_in_order(&[
                "PARENT-PROMPT",
                "PARENT-REPLY",
                "boundary",
                "One?",
                "First.",
                "Two?",
                "Second.",
            ]);
            assert!(!conversation.body.contains("LATER") && !conversation.body.contains("UNANSWERED"));
        }
        again.call("log_child", "").failure(UNSUPPORTED);
        again.call("log_side_request", to("openai", "?")).failure(INVALID_ARGUMENT);
    }
}

/// `v1.jsonl` never changes. Its parent is `v1-parent.jsonl`, and its checksum is of no request that is made today.
#[test]
fn a_thread_of_version_1_opens_whole_and_goes_on_and_a_later_version_is_refused() {
    let (cx, stored) = (Context::default(), include_str!("v1.jsonl"));
    let (home, parent) = (tempfile::tempdir().unwrap(), root().join("tests/thread/v1-parent.jsonl"));
    fs::write(home.path().join("v1.jsonl"), stored).unwrap();
    let parent = cx.open("log_open", json!({ "path": parent }));
    let thread = cx.open("thread_open", json!({ "id": "v1", "dir": home.path(), "parent": parent.id }));
    assert_eq!(shown(thread), ["What is in a?", "Let me look.", "read", "Apples.", "How many?", "Three."]);
    assert_eq!(thread.call("log_info", "").json()["warnings"], json!([]));
    let post = ask(thread, json!({ "question": "Sure?" }));
    post.assert_has_in_order(&[
        "Fill the basket.",
        "boundary",
        "What is in a?",
        "Apples.",
        "How many?",
        "Three.",
        "Sure?",
    ]);

    let later = file_of(stored.replace(r#""version":1"#, r#""version":2"#));
    let refusal = cx.try_open("log_open", json!({ "path": *later })).1.failure(UNSUPPORTED);
    assert_eq!(refusal.reason.as_deref(), Some("newer-version"));
}
