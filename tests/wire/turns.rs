//! Turns that the host begins and ends, and several workers on one conversation.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sidelog_abi::INVALID_ARGUMENT;
use sidelog_testkit::{Context, assert_sound_seed, pure};

use crate::files::saving;
use crate::support::Said::{Call, Result, Text, User};
use crate::support::*;

impl Tap<'_> {
    fn begin(self) {
        self.log.call("wire_begin", "").json();
    }

    fn end(self, how: Value) {
        self.log.call("wire_end", how).json();
    }

    fn is_refused_as_busy(self) -> bool {
        self.log.call("wire_begin", "").failure(INVALID_ARGUMENT).reason.unwrap() == "conversation-busy"
    }

    fn fail(self, history: &[Said<'_>], status: u64) {
        let head = json!({"exchange": self.request("Help.", history), "status": status, "end": true});
        self.bytes(head, br#"{"error":{"message":"Busy."}}"#);
    }

    fn events(self) -> Vec<Value> {
        self.log.call("log_events", "").json().as_array().unwrap().clone()
    }

    /// The kind of each turn's ending.
    fn endings(self) -> Vec<Value> {
        let ends = self.events().into_iter().filter(|event| event["type"] == "turn/end");
        ends.map(|end| end["data"]["reason"]["kind"].clone()).collect()
    }

    fn refresh(self) -> Self {
        self.log.call("log_refresh", "").json();
        self
    }
}

fn worker<'a>(cx: &'a Context, path: &Path) -> Tap<'a> {
    Tap { log: cx.open("log_open", json!({"format": "wire", "path": path, "create": "on-write"})), provider: "openai" }
}

#[test]
fn a_retry_in_a_turn_ends_nothing_and_takes_no_event_back() {
    for provider in PROVIDERS {
        let cx = Context::default();
        let (tap, history) = (Tap::new(&cx, provider), [User("Go.")]);
        tap.begin();
        tap.fail(&history, 429);
        let whole = stream(provider, Text("Broken off here"));
        let half = &whole.as_bytes()[..whole.find("here").unwrap()];
        let exchange = tap.request("Help.", &history);
        tap.bytes(json!({"exchange": exchange}), half);
        tap.bytes(json!({"exchange": exchange, "end": true}), b"");
        let before = tap.events();
        tap.exchange("Help.", &history, Text("Done."));
        assert_eq!(tap.endings().len(), 0, "{provider}");
        tap.end(json!({}));
        assert!(tap.events().starts_with(&before), "{provider}");
        assert_eq!(tap.endings(), ["completed"], "{provider}");
        let messages = tap.log.call("log_messages", "").text();
        assert!(messages.contains("Done.") && !messages.contains("Broken"), "{messages}");
    }
}

#[test]
fn a_turn_ends_as_its_last_reply_or_its_host_says() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai");
    tap.begin();
    tap.fail(&[User("One.")], 500);
    tap.end(json!({}));
    tap.begin();
    tap.exchange("Help.", &[User("One."), User("Two.")], Text("2"));
    tap.end(json!({"outcome": "error", "error": "KeyError"}));
    tap.begin();
    tap.end(json!({"outcome": "interrupted"}));
    assert_eq!(tap.endings(), ["error", "error", "interrupted"]);
    let log = tap.log.call("log_events", "").text();
    assert!(log.contains("Busy.") && log.contains("KeyError"));
    tap.log.call("wire_end", json!({"outcome": "fine"})).failure(INVALID_ARGUMENT);
}

#[test]
fn a_prompt_after_a_failed_or_empty_turn_starts_a_new_one() {
    let cx = Context::default();
    let (tap, history) = (Tap::new(&cx, "openai"), [User("One."), User("Two."), User("Three.")]);
    tap.fail(&history[..1], 400);
    tap.exchange("Help.", &history[..2], Text(""));
    tap.exchange("Help.", &history, Text("3"));
    assert_eq!(tap.endings(), ["error", "completed", "completed"]);
    assert_eq!(tap.shown().iter().filter(|it| it.starts_with("user")).count(), 3);
}

#[test]
fn nothing_in_a_turn_is_ambiguous_and_a_sub_agent_is_still_left_out() {
    let cx = Context::default();
    let (tap, history) = (Tap::new(&cx, "anthropic"), [User("Go."), Call("a"), Result("a")]);
    tap.exchange("Help.", &[User("ALICE")], Text("Hi."));
    assert_eq!(tap.request("Help.", &[User("BOB")]), None);
    tap.begin();
    tap.exchange("Help.", &history[..1], Call("a"));
    assert_eq!(tap.request("Search.", &[User("Find it.")]), None);
    tap.exchange("Help.", &history, Text("Found."));
    tap.exchange("Write.", &[User("Write it up.")], Text("Written."));
    tap.end(json!({}));
    assert_eq!(tap.endings().len(), 2);
    assert!(tap.shown().ends_with(&["chunk Written.".into(), "turn-end".into()]));
}

#[test]
fn a_call_that_the_next_turn_answers_gets_its_result() {
    let cx = Context::default();
    let (tap, history) = (Tap::new(&cx, "openai"), [User("Go."), Call("a"), Result("a")]);
    tap.begin();
    tap.exchange("Help.", &history[..1], Call("a"));
    tap.end(json!({}));
    assert!(tap.ask()[3]["content"].as_str().unwrap().contains("without sending a result"));
    tap.begin();
    tap.exchange("Help.", &history, Text("Done."));
    tap.end(json!({}));
    assert_eq!(tap.endings(), ["completed", "completed"]);
    let log = tap.log.call("log_events", "").text();
    assert!(log.contains(r#""ok""#) && !log.contains("without sending a result"));
}

#[test]
fn structured_output_ends_a_turn_without_a_scope() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai");
    let output = |text: String| text.replace(r#""name":"run""#, r#""name":"final_result""#);
    let head = json!({"exchange": tap.request("Help.", &[User("Go.")]), "end": true});
    tap.bytes(head, output(stream("openai", Call("a"))).as_bytes());
    assert_eq!(tap.endings(), ["completed"]);
    let (before, next) =
        (tap.events(), request("openai", "Help.", &[User("Go."), Call("a"), Result("a"), User("More.")]));
    tap.send(&output(next.to_string()).parse().unwrap()).unwrap();
    assert!(tap.events().starts_with(&before));
}

#[test]
fn a_hand_off_that_filters_the_history_is_followed() {
    for provider in PROVIDERS {
        let cx = Context::default();
        let (tap, mut history) = (Tap::new(&cx, provider), Vec::new());
        for (prompt, call, answer) in [("One.", "a", "1"), ("Two.", "b", "2"), ("Three.", "c", "3")] {
            history.push(User(prompt));
            tap.exchange("Triage.", &history, Call(call));
            let before = tap.events();
            tap.exchange("Specialist.", &history, Text(answer));
            assert!(tap.events().starts_with(&before), "{provider}");
            history.push(Text(answer));
        }
        assert_eq!(tap.endings(), ["completed"; 3], "{provider}");
    }
}

#[test]
fn our_own_side_request_is_not_the_parents() {
    for (provider, in_scope) in PROVIDERS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let cx = Context::default();
        let tap = Tap::new(&cx, provider);
        in_scope.then(|| tap.begin());
        tap.exchange("Help.", &[User("Go.")], Call("a"));
        for boundary in [None, Some("Side conversation boundary, in my words.")] {
            let side = tap.log.call("log_side_request", json!({"question": "Why?", "boundaryPrompt": boundary})).json();
            assert_eq!(tap.send(&side["request"]), None, "{provider}");
        }
        assert_eq!(tap.shown(), ["user Go.", "tool"]);
    }
}

#[test]
fn another_worker_leaves_a_live_turn_alone_and_ends_a_dead_one() {
    for in_scope in [false, true] {
        let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
        let path = folder.path().join("store/chat.jsonl");
        let (first, early) = (worker(&cx, &path), worker(&cx, &path));
        early.refresh().end(json!({}));
        assert!(!folder.path().join("store").exists());
        in_scope.then(|| first.begin());
        first.exchange("Help.", &[User("Go.")], Call("a"));
        let stored = fs::read(&path).unwrap();
        let late = saving(&cx, "openai", &path);
        late.end(json!({"outcome": "interrupted"}));
        assert!(late.is_refused_as_busy() && early.is_refused_as_busy());
        assert_eq!(early.refresh().shown(), ["user Go.", "tool"]);
        assert_eq!(early.log.call("log_info", "").json()["busy"], true);
        assert_eq!(fs::read(&path).unwrap(), stored);

        first.log.call("close", "").bytes();
        assert_eq!(early.refresh().endings(), ["interrupted"]);
        late.begin();
        assert!(late.is_refused_as_busy());
        assert_eq!(early.request("Help.", &[User("Go."), Call("a"), Result("a")]), None);
        late.end(json!({}));
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1, "the lock's file is gone");
    }
}

#[test]
fn a_turn_keeps_its_lock_through_a_swap() {
    let (old, other, folder) = (Context::default(), Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("chat.jsonl");
    let id = worker(&old, &path).log.id;
    let old = old.swapped_into(Context::default());
    Tap { log: old.handle(id), provider: "openai" }.begin();
    let new = old.swapped_into(Context::default());
    drop(old);
    assert!(worker(&other, &path).is_refused_as_busy());
    let tap = Tap { log: new.handle(id), provider: "openai" };
    tap.exchange("Help.", &[User("Go.")], Text("Done."));
    tap.end(json!({}));
    assert_eq!(worker(&other, &path).endings(), ["completed"]);
}

#[test]
fn lines_carry_a_conversation_to_a_log_on_another_machine() {
    let cx = Context::default();
    let (here, there, mut sent) = (Tap::new(&cx, "gemini"), Tap::new(&cx, "gemini"), 0);
    let mut carry = || {
        let text = here.log.call("log_lines", json!({"from": sent})).text();
        let (head, lines) = text.split_once('\n').unwrap();
        sent = head.parse::<Value>().unwrap()["lines"].as_u64().unwrap();
        there.log.call_bytes("log_append", lines.as_bytes()).json();
    };
    here.begin();
    carry();
    here.exchange("Help.", &[User("Go.")], Call("a"));
    carry();
    assert_eq!((there.events(), there.ask()), (here.events(), here.ask()));
    there.end(json!({}));
    assert_eq!(there.endings().len(), 0);
    there.end(json!({"outcome": "interrupted"}));
    assert_eq!(there.endings(), ["interrupted"]);
    cx.open("log_open", "").call("log_lines", "").failure(INVALID_ARGUMENT);
}

#[test]
fn every_id_has_a_place_of_its_own_inside_the_store() {
    let (folder, long) = (tempfile::tempdir().unwrap(), format!("{:?}", "x".repeat(999)));
    let ids = [
        r#""chat-1""#,
        r#""Chat-1""#,
        r#""../chat-1""#,
        r#""""#,
        r#""nul""#,
        r#""\u0000""#,
        r#""\ud800""#,
        r#""\ufffd""#,
        &long,
    ];
    let names = ids.map(|id| {
        let place = pure("conversation_place", format!(r#"{{"id":{id},"dir":{}}}"#, json!(folder.path()))).json();
        let path = Path::new(place["path"].as_str().unwrap());
        assert_eq!(path.parent(), Some(folder.path()));
        fs::File::create_new(path).unwrap();
        path.file_name().unwrap().to_str().unwrap().to_owned()
    });
    assert_eq!(names[..2], ["chat-1.jsonl", "chat-1~c78d880189c1bb0e016a774987077543.jsonl"]);
    assert_eq!(pure("conversation_place", json!({"id": "chat-1"})).json()["lease"], "sidelog:{chat-1}:lease");
}

/// Hosts retry, hand off, run graphs and drop history in ways that nobody has listed.
#[test]
fn whatever_a_turn_holds_it_is_one_turn_whose_events_only_grow() {
    let names = Vec::from_iter((0..40).map(|nth| format!("n{nth} and more")));
    for seed in 0..300 {
        let (cx, mut state) = (Context::default(), seed);
        let mut below = |limit: usize| {
            state = u64::wrapping_mul(state, 6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % limit
        };
        let (tap, mut history, mut names) = (Tap::new(&cx, PROVIDERS[seed as usize % 4]), Vec::new(), names.iter());
        for _ in 0..3 {
            tap.begin();
            history.push(User(names.next().unwrap()));
            let mut before: Option<Vec<Value>> = None;
            for _ in 0..1 + below(5) {
                let sent = match below(8) {
                    0 => vec![User(names.next().unwrap())],
                    1 => history.iter().copied().filter(|said| matches!(said, User(_) | Text(_))).collect(),
                    2 => history[..1 + below(history.len())].to_vec(),
                    _ => history.clone(),
                };
                let exchange = tap.request(["Help.", "Help.", "Other."][below(3)], &sent);
                let name = names.next().unwrap();
                let reply = if below(2) == 0 { Call(name) } else { Text(name) };
                let whole = stream(tap.provider, reply);
                let cut = if below(4) == 0 { below(whole.len()) } else { whole.len() };
                if let Some(exchange) = exchange {
                    tap.bytes(json!({"exchange": exchange}), &whole.as_bytes()[..cut]);
                    tap.bytes(json!({"exchange": exchange, "end": below(5) > 0}), b"");
                    let (events, ends) =
                        (tap.events(), |events: &[Value]| events.iter().filter(|it| it["type"] == "turn/end").count());
                    assert!(
                        before.as_ref().is_none_or(|it| events.starts_with(it) && ends(it) == ends(&events)),
                        "seed {seed}"
                    );
                    assert_eq!(tap.try_ask().status, 0, "seed {seed}");
                    before = Some(events);
                }
                if cut == whole.len() && below(5) > 0 {
                    history.extend([reply].into_iter().chain(matches!(reply, Call(_)).then_some(Result(name))));
                }
            }
            tap.end(json!({"outcome": (["completed", "error", "interrupted"][below(3)])}));
            assert_sound_seed(&tap.events(), &format!("seed {seed}"));
            let messages = tap
                .log
                .call("log_side_request", json!({"question": "Why?", "provider": "anthropic", "base": {"model": "m"}}));
            assert_eq!(messages.status, 0, "seed {seed}: {}", messages.either());
        }
    }
}
