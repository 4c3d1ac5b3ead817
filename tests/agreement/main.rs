//! Every output of a log holds the same conversation, and every way of reading it gives the same log.

mod story;

use std::fs::OpenOptions;
use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use sidelog_testkit::{AGENTS, Context, Handle, WRITERS, file_of, seeded};
use story::{Action, During, Story, words_in};

const FORMATS: [&str; 9] =
    ["claude-code", "codex", "pi", "gemini-cli", "opencode", "copilot", "qwen-code", "acp", "wire"];
const PROVIDERS: [&str; 4] = ["openai", "anthropic", "openai-responses", "gemini"];

fn each_plot(cases: u32, check: impl Fn(&[Action], bool)) {
    let action = prop_oneof![
        Just(Action::Turn),
        prop::sample::select(&[During::Nothing, During::Steering, During::Compaction][..]).prop_map(Action::Work),
        Just(Action::Work(During::Steering)),
        any::<bool>().prop_map(Action::Compact),
        (0..3_usize).prop_map(Action::Rewind),
        (0..3_usize).prop_map(Action::EditWork),
        prop::sample::select(&[Action::Edit, Action::SubAgent, Action::Join, Action::ChangeModel][..]),
    ];
    let plots = (prop::collection::vec(action, 1..12), any::<bool>());
    let run = |(actions, is_running): (Vec<_>, bool)| {
        check(&actions, is_running);
        Ok(())
    };
    TestRunner::new(seeded(cases)).run(&plots, run).unwrap();
}

fn told(format: &'static str, actions: &[Action], is_running: bool) -> Story {
    let mut story = Story::new(format);
    actions.iter().for_each(|&action| story.play(action));
    if is_running {
        story.leave_running();
    }
    story
}

fn text_of(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn read<'a>(cx: &'a Context, format: &str, text: &str) -> Handle<'a> {
    let log = cx.open("log_open", json!({ "format": format }));
    log.call("log_append", text).bytes();
    log
}

/// A request to each provider, and last to the agent's own, with its model and its server.
fn requests(log: Handle<'_>) -> Vec<String> {
    let to = |provider| json!({"question": "Why?", "provider": provider, "base": {"model": "other"}});
    let inputs = PROVIDERS.map(to).into_iter().chain([json!({"question": "Why?"})]);
    inputs.map(|input| log.call("log_side_request", input).either()).collect()
}

fn blocks(log: Handle<'_>) -> String {
    log.call("log_view", json!({"as": "blocks"})).text()
}

#[test]
fn what_is_shown_asked_and_forked_is_one_conversation() {
    each_plot(48, |actions, is_running| {
        for format in FORMATS {
            let (story, cx) = (told(format, actions, is_running), Context::default());
            let (log, context) = (read(&cx, format, &text_of(&story.lines)), story.context());
            assert_eq!(words_in(&blocks(log)), story.shown(), "{format}, shown");
            assert_eq!(words_in(&log.call("log_messages", "").text()), context, "{format}, as messages");
            for (provider, request) in PROVIDERS.iter().zip(requests(log)) {
                assert_eq!(words_in(&request), context, "{format}, asked of {provider}");
            }
            for agent in WRITERS {
                let child = read(&cx, agent, &log.call("log_child", json!({"as": agent, "cwd": "/"})).text());
                assert_eq!(words_in(&child.call("log_messages", "").text()), context, "{format}, forked as {agent}");
                assert!(requests(child)[..4].iter().all(|it| words_in(it) == context), "{format}, asked as {agent}");
            }
            // The same events as DeepSeek Harness's own lines.
            let events = log.call("log_events", "").json();
            let as_dsh = read(&cx, "dsh", &text_of(events.as_array().unwrap()));
            // Those lines do not tell a summary from an edited prompt, since DeepSeek Harness makes only summaries.
            let [as_lines, as_read] = [as_dsh, log].map(|log| blocks(log).replace(r#","compaction":true"#, ""));
            assert_eq!(as_lines, as_read, "{format}, shown as dsh");
            assert!(requests(as_dsh)[..4].iter().all(|it| words_in(it) == context), "{format}, asked as dsh");
        }
    });
}

#[test]
fn whole_from_the_context_and_line_by_line_give_the_same() {
    each_plot(32, |actions, is_running| {
        for format in FORMATS {
            let (story, cx) = (told(format, actions, is_running), Context::default());
            let (path, fed) = (file_of(""), read(&cx, format, ""));
            let open = || cx.open("log_open", json!({"path": *path, "format": format, "from": "context"}));
            let (mut file, mut followed) = (OpenOptions::new().append(true).open(&path).unwrap(), open());
            for (nth, line) in story.lines.iter().enumerate() {
                fed.call("log_append", format!("{line}\n")).bytes();
                writeln!(file, "{line}").unwrap();
                // One that is opened on the way has to follow the rewinds and the sessions that come later.
                followed = if nth == story.lines.len() / 2 { open() } else { followed };
                followed.call("log_refresh", "").bytes();
            }
            let whole = read(&cx, format, &text_of(&story.lines));
            assert_eq!(fed.call("log_events", "").text(), whole.call("log_events", "").text(), "{format}");
            let snapshot = |log: Handle<'_>| log.call("log_fork", "").json()["snapshot"].to_string();
            for (how, log) in [("line by line", fed), ("from the context", open()), ("followed", followed)] {
                assert_eq!(requests(log), requests(whole), "{format}, {how}");
                assert_eq!(snapshot(log), snapshot(whole), "{format}, {how}");
            }
        }
    });
}

#[test]
fn the_parts_of_a_large_file_show_what_all_of_it_does() {
    // A tail has at least 16 MB, so this makes the last compaction the place to part the file.
    let padding = " ".repeat(16 << 20) + "\n";
    let parted = std::cell::Cell::new(0);
    each_plot(12, |actions, is_running| {
        for format in AGENTS {
            let (story, cx) = (told(format, actions, is_running), Context::default());
            let path = file_of(text_of(&story.lines) + &padding);
            let part = |until: &Value| cx.open("log_open", json!({"path": *path, "from": "tail", "until": until}));
            let last = part(&Value::Null);
            let skipped = &last.call("log_info", "").json()["skippedBytes"];
            let earlier = if skipped.is_null() { String::new() } else { blocks(part(skipped)) };
            parted.set(parted.get() + usize::from(!skipped.is_null()));
            assert_eq!(words_in(&(earlier + &blocks(last))), story.shown(), "{format}");
        }
    });
    assert!(parted.get() >= 6, "only {} files were read in parts", parted.get());
}
