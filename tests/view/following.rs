//! Viewing a log in pieces, with live chunks, and while its past changes.

use std::fs;

use proptest::prelude::*;
use sidelog_testkit::seeded;

use super::*;

fn live(texts: &[&str]) -> Vec<Value> {
    let chunk = |(index, text): (usize, &&str)| {
        let chunk = delta("text", text);
        json!({"attemptId": "a", "turn": 1, "step": 1, "index": index, "time": 500 + index, "chunk": chunk})
    };
    texts.iter().enumerate().map(chunk).collect()
}

#[test]
fn live_deltas_keep_their_offsets_when_they_settle() {
    let texts = ["One", " two", " three"];
    let lines = lines(&[turn(1), step(1), streamed("assistant/message", &texts), end("completed")]);
    for name in ALL_VIEWS {
        let (cx, mut follower) = (Context::default(), Follower::new(name));
        let log = open(&cx, &lines[..2]);
        follower.poll(log, &live(&texts[..1]));
        follower.poll(log, &live(&texts[..2]));
        let last = follower.items.last().and_then(|item| item["text"].as_str().or(item["event"]["delta"].as_str()));
        assert_eq!(last, (name != "history").then_some(" two"));
        for line in &lines[2..] {
            log.call("log_append", line).bytes();
            follower.poll(log, &live(&texts));
        }
        assert_eq!(follower.items, items_of(log, json!({"as": name})), "{name}");
    }
}

#[test]
fn live_chunks_count_only_as_the_whole_of_a_request_that_the_log_lacks() {
    let added = |events: &[Event], live: &[Value]| {
        let cx = Context::default();
        items_of(open(&cx, &lines(events)), json!({"as": "web", "live": live})).len() - view(events, "web").len()
    };
    let (live, attempt) = (live(&["a", "b"]), streamed("assistant/attempt", &["a", "b"]));
    assert_eq!(added(&[step(1)], &live), 2);
    assert_eq!(added(&[step(1)], &live[1..]), 0, "its start is missing");
    assert_eq!(added(&[], &live), 0, "no step has begun");
    assert_eq!(added(&[step(2)], &live), 0, "another step is open");
    assert_eq!(added(&[step(1), ("step/end", json!({}))], &live), 0, "the step is over");
    assert_eq!(added(&[step(1), message(json!([]))], &live), 0, "the step has its message");
    assert_eq!(added(&[step(1), attempt.clone()], &live), 0, "they are the attempt's");
    assert_eq!(added(&[step(1), attempt, ("llm/retry", json!({}))], &live), 2);
}

#[test]
fn next_stays_at_from_when_there_is_nothing_new() {
    let cx = Context::default();
    let reply = open(&cx, &lines(&[turn(1)])).call("log_view", json!({"as": "transcript", "from": (1u64 << 53) - 1}));
    assert_eq!(reply.text(), r#"{"items":[],"next":9007199254740991}"#);
}

#[test]
fn a_file_that_was_replaced_is_viewed_as_it_now_is() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("session.jsonl");
    fs::write(&path, lines(&[turn(1), call("old", "{}")]).concat()).unwrap();
    let (log, mut follower) = (cx.open("log_open", json!({"path": path})), Follower::new("web"));
    follower.poll(log, &[]);
    fs::write(&path, lines(&[turn(1), call("newer", "{}"), end("completed")]).concat()).unwrap();
    assert_eq!(log.call("log_refresh", "").json()["kept"], 0);
    follower.poll(log, &[]);
    assert_eq!(follower.items[1]["callId"], "newer");
}

/// Events in any order, sound or not.
pub fn any_event() -> impl Strategy<Value = Event> {
    proptest::sample::select(vec![
        turn(1),
        end("completed"),
        end("aborted"),
        step(1),
        ("step/end", json!({})),
        ("user/message", json!({"content": [text("Hi")]})),
        ("llm/retry", json!({})),
        chunk(delta("text", "a")),
        chunk(delta("reasoning", "r")),
        message(json!([text("ab")])),
        streamed("assistant/message", &["a", "b"]),
        streamed("assistant/attempt", &["x", "y"]),
        call("c", "{}"),
        result("c", "ok"),
        ask("a", "c"),
        decide("a", "rejected"),
    ])
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn items_do_not_depend_on_earlier_calls_or_swaps(
        script in proptest::collection::vec((any_event(), 0..8u8), 0..70),
    ) {
        let (events, actions): (Vec<_>, Vec<_>) = script.into_iter().unzip();
        let mut cx = Context::default();
        let (id, mut followers) = (open(&cx, &[]).id, ALL_VIEWS.map(Follower::new));
        for (line, action) in lines(&events).iter().zip(actions) {
            cx.handle(id).call("log_append", line).bytes();
            match action {
                0 => cx = cx.swapped_into(Context::default()),
                1..5 => followers.iter_mut().for_each(|follower| follower.poll(cx.handle(id), &[])),
                _ => {}
            }
        }
        for mut follower in followers {
            follower.poll(cx.handle(id), &[]);
            let whole = view(&events, follower.view);
            prop_assert_eq!(&follower.items, &whole);
            for (index, item) in whole.iter().enumerate() {
                let rest = items_of(cx.handle(id), json!({"as": follower.view, "from": item["offset"]}));
                prop_assert_eq!(&rest[..], &whole[index..]);
            }
        }
    }
}

#[test]
fn a_view_says_when_live_chunks_lack_their_start() {
    let cx = Context::default();
    let (log, live) = (open(&cx, &lines(&[step(1)])), live(&["a", "b", "c"]));
    let missed = |live: &[Value]| log.call("log_view", json!({"as": "web", "live": live})).json()["missed"].clone();
    assert_eq!([missed(&live), missed(&live[2..])], [json!(null), json!(2)]);
}
