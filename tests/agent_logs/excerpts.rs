//! Reading a file from a compaction on.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use sidelog_abi::{INVALID_ARGUMENT, TOO_LARGE};
use sidelog_testkit::{AGENTS, AgentLog, Context, Handle, file_of, seeded};

fn open<'a>(cx: &'a Context, path: &Path, from: Option<&str>) -> Handle<'a> {
    cx.open("log_open", json!({"path": path, "from": from}))
}

fn info(log: Handle<'_>) -> Value {
    log.call("log_info", "").json()
}

/// All that a side question can get out of a log.
fn requests(log: Handle<'_>) -> Vec<String> {
    let ask = |options: Value| log.call("log_side_request", options).either();
    let other = |provider| json!({"question": "Why?", "provider": provider, "base": {"model": "other"}});
    [json!({"question": "Why?"}), other("openai"), other("anthropic")].map(ask).into()
}

fn add(path: &Path, text: &str) {
    OpenOptions::new().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn turn(log: &mut AgentLog, words: &str) {
    log.prompt(words, None);
    log.respond("Looking.", &["one", "two"]);
    log.respond(words, &[]);
}

fn compacted(format: &'static str) -> AgentLog {
    let mut log = AgentLog::new(format);
    (0..20).for_each(|nth| turn(&mut log, &format!("Old turn {nth}.")));
    log.compact("The summary.", false);
    turn(&mut log, "New turn.");
    log
}

#[test]
fn at_every_line_the_context_gives_the_requests_of_the_whole_file() {
    let actions = prop::collection::vec((0..8_usize, any::<bool>()), 4..10);
    TestRunner::new(seeded(24))
        .run(&actions, |actions| {
            for format in AGENTS {
                let (mut log, cx) = (AgentLog::new(format), Context::default());
                turn(&mut log, "First.");
                let path = file_of(log.take());
                let followed = open(&cx, &path, Some("context"));
                for (nth, &(action, flag)) in actions.iter().enumerate() {
                    log.set_model(format!("model-{nth}"));
                    match action {
                        0 | 1 => log.compact(&format!("Summary {nth}."), flag),
                        2 => log.rewind(1 + usize::from(flag)),
                        3 | 4 => {
                            log.prompt("A long turn.", None);
                            log.respond(&"Long words. ".repeat(800), &["before"]);
                            log.compact("In the middle.", flag);
                            log.respond("Done.", &[]);
                        }
                        _ => turn(&mut log, &format!("Turn {nth}.")),
                    }
                    for line in log.take().split_inclusive('\n') {
                        add(&path, line);
                        followed.call("log_refresh", "").bytes();
                        let [whole, context] = [None, Some("context")].map(|from| open(&cx, &path, from));
                        prop_assert_eq!(requests(context), requests(whole), "{} after {}", format, line);
                        prop_assert_eq!(&info(context)["warnings"], &info(whole)["warnings"]);
                    }
                }
                prop_assert_eq!(requests(followed), requests(open(&cx, &path, None)));
            }
            Ok(())
        })
        .unwrap();
}

#[test]
fn the_limit_applies_to_what_is_read() {
    for format in AGENTS {
        let text = compacted(format).take();
        let (path, cx) = (file_of(&text), Context::new(json!({"maxBytes": text.len() / 4}), |_, _| ()));
        cx.try_open("log_open", json!({"path": *path})).1.failure(TOO_LARGE);
        let log = open(&cx, &path, Some("context"));
        assert!(info(log)["skippedBytes"].as_u64().unwrap() as usize > text.len() * 3 / 4, "{format}");
        assert_eq!(info(log)["header"]["id"], AgentLog::SESSION);
        assert!(!log.call("log_events", "").text().contains("Old turn"));

        let uncompacted = json!({"path": *path, "from": "context", "until": text.len() / 2});
        assert!(cx.try_open("log_open", uncompacted).1.failure(TOO_LARGE).message.contains("no compaction"));
    }
}

#[test]
fn a_rewind_past_the_compaction_brings_the_earlier_turns_back_even_after_a_swap() {
    for format in AGENTS {
        let mut log = compacted(format);
        let (path, cx) = (file_of(log.take()), Context::default());
        let id = open(&cx, &path, Some("context")).id;
        let cx = cx.swapped_into(Context::default());
        assert!(info(cx.handle(id))["skippedBytes"].is_u64());
        log.rewind(2);
        turn(&mut log, "Once more.");
        add(&path, &log.take());
        assert_eq!(cx.handle(id).call("log_refresh", "").json()["kept"], 0);
        assert_eq!(info(cx.handle(id)), info(open(&cx, &path, None)));
        assert!(requests(cx.handle(id))[1].contains("Old turn 18."), "{format}");
    }
}

#[test]
fn a_fork_of_the_context_opens_with_the_same_conversation() {
    for format in AGENTS {
        let (path, cx) = (file_of(compacted(format).take()), Context::default());
        let [whole, context] = [None, Some("context")].map(|from| {
            let child = open(&cx, &path, from).call("log_child", json!({"as": format, "id": AgentLog::SESSION}));
            let child = open(&cx, &file_of(child.bytes()), None);
            (requests(child), info(child)["warnings"].take())
        });
        assert_eq!(context, whole, "{format}");
    }
}

#[test]
fn a_damaged_line_is_reported_with_where_counting_began() {
    let (path, cx) = (file_of(compacted("codex").take() + "{oops\n"), Context::default());
    let info = info(open(&cx, &path, Some("context")));
    let start = info["skippedBytes"].as_u64().unwrap() as usize;
    let line = fs::read_to_string(&path).unwrap()[start..].lines().count();
    assert!(info["warnings"][0].as_str().unwrap().starts_with(&format!("line {line}:")), "{info}");
    assert!(info["warnings"][1].as_str().unwrap().contains(&format!("from byte {start}")));
}

#[test]
fn from_has_two_values() {
    let failure = Context::default().try_open("log_open", json!({"from": "start"})).1.failure(INVALID_ARGUMENT);
    assert!(failure.message.contains(r#""context" or "tail""#));
}

#[test]
fn a_first_prompt_of_megabytes_does_not_hide_the_compaction() {
    for format in AGENTS {
        let (mut log, cx) = (AgentLog::new(format), Context::default());
        log.prompt("See this.", Some(&"A".repeat(5_000_000)));
        log.respond("Seen.", &[]);
        log.compact("The summary.", false);
        turn(&mut log, "New turn.");
        assert!(
            info(open(&cx, &file_of(log.take()), Some("context")))["skippedBytes"].as_u64() > Some(5_000_000),
            "{format}"
        );
    }
}

#[test]
fn a_fork_of_pi_has_the_thinking_level_from_before_the_context() {
    let (text, cx) = (compacted("pi").take(), Context::default());
    let (header, entries) = text.split_once('\n').unwrap();
    let level = json!({"type": "thinking_level_change", "id": "t", "parentId": null, "thinkingLevel": "high"});
    let path =
        file_of(format!("{header}\n{level}\n{}", entries.replacen(r#""parentId":null"#, r#""parentId":"t""#, 1)));
    let child = open(&cx, &path, Some("context")).call("log_child", json!({"as": "pi"})).text();
    assert!(child.contains(r#""thinkingLevel":"high""#) && !child.contains("Old turn"), "{child}");
}
