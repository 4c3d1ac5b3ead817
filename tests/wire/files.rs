//! A wire log on disk.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Barrier;
use std::{fs, thread};

use serde_json::json;
use sidelog_abi::{BAD_INPUT, IO, UNSUPPORTED};
use sidelog_testkit::{Context, file_of};

use crate::support::Said::{Call, Result, Text, User};
use crate::support::*;

pub fn saving<'a>(cx: &'a Context, provider: &'static str, path: &Path) -> Tap<'a> {
    Tap { log: cx.open("log_open", json!({"format": "wire", "path": path, "create": true})), provider }
}

#[test]
fn a_file_holds_each_thing_once_and_no_url() {
    for provider in PROVIDERS {
        let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
        let path = folder.path().join("chat.jsonl");
        let (tap, instructions) = (saving(&cx, provider, &path), "Be of help. ".repeat(9) + "RULES");
        let prompts: Vec<_> = (0..20).map(|nth| format!("PROMPT{nth}.")).collect();
        let mut history = Vec::new();
        for prompt in &prompts {
            history.push(User(prompt));
            // A window slides over the history.
            let exchange = tap.request(&instructions, &history[history.len().saturating_sub(9)..]);
            tap.bytes(json!({"exchange": exchange}), stream(provider, Text("Yes.")).as_bytes());
            tap.bytes(json!({"exchange": exchange, "end": true}), b"");
            history.push(Text("Yes."));
        }
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!(
            ["RULES", "PROMPT", "Runs a command", "ECHO"].map(|it| text.matches(it).count()),
            [1, 20, 1, 0],
            "{provider}"
        );
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o777, 0o600);
        assert_eq!(Tap { log: cx.open("log_open", json!({"path": path})), provider }.shown(), tap.shown());
        assert_eq!(tap.shown().len(), 60);
    }
}

#[test]
fn pictures_and_the_system_prompts_of_agents_that_take_turns_are_stored_once() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("chat.jsonl");
    let (tap, mut messages) = (saving(&cx, "anthropic", &path), Vec::new());
    for nth in 0..6 {
        let source =
            json!({"type": "base64", "media_type": "image/png", "data": "A".repeat(400) + &format!("PNG{nth}")});
        let picture = json!({"type": "image", "source": source, "cache_control": {"type": "ephemeral"}});
        messages.push(json!({"role": "user", "content": [picture]}));
        let mut sent = request("anthropic", &("Say \"no\\\". ".repeat(40) + ["RULES-A", "RULES-B"][nth % 2]), &[]);
        sent["messages"] = json!(messages);
        let head = json!({"exchange": tap.send(&sent).unwrap(), "end": true});
        tap.bytes(head, stream("anthropic", Text(&nth.to_string())).as_bytes());
        let reopened = Tap { log: cx.open("log_open", json!({"path": path})), ..tap };
        assert_eq!(reopened.try_ask().json()["request"]["system"], sent["system"]);
        assert!(reopened.ask().starts_with(&messages));
        messages[2 * nth]["content"][0].as_object_mut().unwrap().remove("cache_control");
        messages.push(message("anthropic", Text(&nth.to_string())));
    }
    let text = fs::read_to_string(&path).unwrap();
    assert_eq!(["RULES", "PNG"].map(|it| text.matches(it).count()), [2, 6]);

    messages.push(message("anthropic", User("\u{0}1.0")));
    let mut sent = request("anthropic", &("Say \"no\\\". ".repeat(40) + "RULES-A"), &[]);
    sent["messages"] = json!(messages);
    tap.send(&sent).unwrap();
    assert!(tap.try_ask().text().contains(r#""\u00001.0""#), "a user's text is not taken for a reference");
}

#[test]
fn a_file_that_a_crash_has_cut_anywhere_reopens_and_carries_on() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("chat.jsonl");
    let (tap, history) = (saving(&cx, "anthropic", &path), [User("Go."), Call("a"), Result("a"), User("Again.")]);
    tap.exchange("Help.", &history[..1], Call("a"));
    tap.bytes(
        json!({"exchange": tap.request("Help.", &history[..3])}),
        &stream("anthropic", Text("Half of it")).as_bytes()[..400],
    );
    let whole = fs::read(&path).unwrap();
    for cut in 0..=whole.len() {
        fs::write(&path, &whole[..cut]).unwrap();
        saving(&cx, "anthropic", &path).exchange("Help.", &history, Text("Done."));
        let reopened = Tap { log: cx.open("log_open", json!({"path": path})), provider: "anthropic" };
        assert!(reopened.ask().starts_with(&history.map(|said| message("anthropic", said))), "at {cut}");
        assert!(
            reopened.shown().ends_with(&["user Again.".into(), "chunk Done.".into(), "turn-end".into()]),
            "at {cut}"
        );
    }
}

#[test]
fn a_request_whose_base_is_damaged_is_not_made_up_from_another() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("chat.jsonl");
    let (tap, history) =
        (saving(&cx, "openai", &path), [User("One."), Text("1"), User("Two."), Text("2"), User("Three.")]);
    [1, 3, 5].into_iter().for_each(|sent| tap.exchange("Help.", &history[..sent], Text(&sent.div_ceil(2).to_string())));
    let damaged = file_of(fs::read_to_string(&path).unwrap().replace("Two.", "\u{1}"));
    let log = cx.open("log_open", json!({"path": damaged.to_str()}));
    assert!(log.call("log_info", "").text().contains("repeats part of a request that is not in the log"));
    assert_ne!(Tap { log, provider: "openai" }.try_ask().status, 0);
}

#[test]
fn nothing_is_recorded_in_a_file_that_was_removed_cut_or_replaced() {
    let changes: [fn(&Path); 3] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| {
            fs::write(path.with_extension("new"), "Notes.\n".repeat(999)).unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        },
    ];
    for change in changes {
        let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
        let path = folder.path().join("chat.jsonl");
        let tap = saving(&cx, "openai", &path);
        tap.exchange("Help.", &[User("One.")], Text("1"));
        change(&path);
        let stored = fs::read(&path).ok();
        let next = request("openai", "Help.", &[User("One."), Text("1"), User("Two.")]);
        tap.log.call("wire_request", json!({"provider": "openai", "request": next})).failure(IO);
        assert_eq!(fs::read(&path).ok(), stored);
    }
}

#[test]
fn a_later_version_and_a_missing_file_are_refused() {
    let (cx, later) = (Context::default(), file_of("{\"type\":\"wire\",\"version\":3}\n"));
    let open = |input| cx.try_open("log_open", input).1;
    assert_eq!(open(json!({"path": later.to_str()})).failure(UNSUPPORTED).reason.unwrap(), "newer-version");
    open(json!({"format": "wire", "path": later.with_extension("none")})).failure(IO);
}

/// The file is never made again: it stands for what users have stored.
#[test]
fn a_file_of_version_1_opens_whole() {
    let (cx, copy) = (Context::default(), file_of(include_str!("v1.jsonl")));
    let tap = Tap { log: cx.open("log_open", json!({"path": copy.to_str()})), provider: "anthropic" };
    assert_eq!(
        tap.shown(),
        ["user Build.", "tool", "tool-done", "chunk It builds.", "turn-end", "user Thanks.", "chunk Très bien"]
    );
    assert_eq!(tap.log.call("log_info", "").json()["warnings"], json!([]));
    let mut side = tap.try_ask().json()["request"].take();
    side["messages"].as_array_mut().unwrap().truncate(5);
    assert_eq!(
        side,
        request("anthropic", "Help.", &[User("Build."), Call("a"), Result("a"), Text("It builds."), User("Thanks.")])
    );
    assert_eq!(tap.request("Search.", &[User("Find it."), Call("s"), Result("s")]), None);
    assert_ne!(tap.try_ask().status, 0, "the sub-agent that the file remembers has outlived its call");
}

/// This file is never made again either.
#[test]
fn a_file_of_version_2_opens_whole() {
    let (cx, copy) = (Context::default(), file_of(include_str!("v2.jsonl")));
    let tap = Tap { log: cx.open("log_open", json!({"path": copy.to_str()})), provider: "anthropic" };
    let shown = [
        "user Build.",
        "tool",
        "tool-done",
        "chunk It builds.",
        "turn-end",
        "user Thanks.",
        "chunk Très bien",
        "turn-end",
    ];
    assert_eq!(tap.shown(), shown);
    assert_eq!(tap.log.call("log_info", "").json()["warnings"], json!([]));
    assert_eq!(tap.try_ask().json()["request"]["system"], "Triage. ".repeat(40));
}

#[test]
fn a_recorder_first_reads_what_another_has_added() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("chat.jsonl");
    let (first, second) = (saving(&cx, "anthropic", &path), saving(&cx, "anthropic", &path));
    let history = [User("ALICE"), Call("a"), Result("a"), Call("b"), Result("b")];
    first.exchange("Help.", &history[..1], Call("a"));
    second.exchange("Help.", &history[..3], Call("b"));
    first.exchange("Help.", &history, Text("Done."));
    assert!(first.ask().starts_with(&history.map(|said| message("anthropic", said))));

    assert_eq!(second.request("Help.", &[User("BOB")]), None);
    assert_eq!(second.try_ask().failure(BAD_INPUT).reason.unwrap(), "ambiguous-conversation");
    assert!(!fs::read_to_string(&path).unwrap().contains("BOB"));
}

#[test]
fn recorders_that_write_at_once_take_turns() {
    const EACH: usize = 40;
    let folder = tempfile::tempdir().unwrap();
    let (path, all_open) = (folder.path().join("chat.jsonl"), Barrier::new(3));
    let numbers: BTreeSet<_> = thread::scope(|scope| {
        let record = || {
            let cx = Context::default();
            let tap = saving(&cx, "openai", &path);
            all_open.wait();
            (0..EACH).map(|_| tap.request("Help.", &[User("The same request.")]).unwrap()).collect::<Vec<_>>()
        };
        [(); 3].map(|()| scope.spawn(record)).into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(numbers.len(), 3 * EACH, "two requests were given one number");
    let cx = Context::default();
    assert_eq!(cx.open("log_open", json!({"path": path})).call("log_info", "").json()["warnings"], json!([]));
}
