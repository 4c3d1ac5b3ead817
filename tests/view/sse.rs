//! Views as server-sent events. The protocols' own clients judge them in the Node package's tests.

use proptest::prelude::*;
use sidelog_abi::INVALID_ARGUMENT;
use sidelog_testkit::seeded;

use super::*;
use crate::following::any_event;

fn sse(log: Handle<'_>, input: Value) -> Value {
    log.call("log_sse", input).json()
}

/// Each frame's text, or else its type.
fn told(sent: &Value) -> Vec<String> {
    let data = sent["frames"].as_str().unwrap().lines().filter_map(|line| line.strip_prefix("data: "));
    let word = |data: &str| {
        let event: Value = serde_json::from_str(data).unwrap_or_default();
        ["delta", "text", "type", "t"].iter().find_map(|key| event[key].as_str()).unwrap_or(data).to_owned()
    };
    data.map(word).collect()
}

fn say(words: &str) -> Event {
    chunk(delta("text", words))
}

#[test]
fn a_stream_is_the_latest_turn_unless_an_id_says_otherwise() {
    let cx = Context::default();
    let log = open(&cx, &lines(&[turn(1), say("One"), end("completed"), turn(2), say("T"), say("wo")]));
    let latest = sse(log, json!({"as": "ai-sdk"}));
    assert_eq!(told(&latest), ["start", "text-start", "Two"]);
    let first = sse(log, json!({"as": "ai-sdk", "after": "0"}));
    assert_eq!(told(&first), ["start", "text-start", "One", "text-end", "finish", "[DONE]"]);
    assert_eq!([&first["ended"], &latest["ended"]], [true, false]);
    assert_eq!(sse(log, json!({"as": "ai-sdk", "after": first["next"]})), latest);
    assert_eq!(told(&sse(log, json!({"as": "web"}))), ["One", "turn-end", "Two"]);
}

#[test]
fn only_a_new_connection_is_sent_the_starts_again() {
    let (cx, lines) = (
        Context::default(),
        lines(&[turn(1), call("done", ""), result("done", ""), call("open", ""), say("a"), say("b")]),
    );
    let log = open(&cx, &lines[..5]);
    let next = sse(log, json!({"as": "ai-sdk"}))["next"].take();
    let quiet = sse(log, json!({"as": "ai-sdk", "from": next, "keepAlive": true}));
    assert_eq!([&quiet["frames"], &quiet["next"]], [&json!(": keep-alive\n\n"), &next]);
    log.call("log_append", &lines[5]).bytes();
    assert_eq!(told(&sse(log, json!({"as": "ai-sdk", "from": next}))), ["b"]);
    let resumed = sse(log, json!({"as": "ai-sdk", "after": next}));
    assert_eq!(told(&resumed), ["start", "tool-input-available", "text-start", "b"]);
    assert_eq!(resumed["frames"].as_str().unwrap().lines().filter(|line| line.starts_with("id: ")).count(), 1);
}

#[test]
fn withdrawn_text_goes_only_to_those_who_were_there() {
    let events = [turn(1), say("Wrong"), ("llm/retry", json!({})), say("Right")];
    let cx = Context::default();
    let late = sse(open(&cx, &lines(&events)), json!({"as": "ag-ui"}));
    assert_eq!(told(&late), ["RUN_STARTED", "CUSTOM", "TEXT_MESSAGE_START", "Right"]);
    let next = sse(open(&cx, &lines(&events[..2])), json!({"as": "ag-ui"}))["next"].take();
    let rest = sse(open(&cx, &lines(&events)), json!({"as": "ag-ui", "from": next}));
    assert_eq!(told(&rest)[..2], ["TEXT_MESSAGE_END", "ACTIVITY_SNAPSHOT"]);
}

#[test]
fn an_id_from_before_a_rewind_is_stale() {
    let cx = Context::default();
    let (before, after) =
        (open(&cx, &lines(&[turn(1), say("Old")])), open(&cx, &lines(&[turn(1), say("New"), say("!")])));
    let id = |name| sse(before, json!({"as": name}))["next"].take();
    for stale in [id("ai-sdk"), json!("junk"), json!("18446744073709551615-0")] {
        let joined = sse(after, json!({"as": "ai-sdk", "after": stale}));
        assert_eq!(joined["stale"], true);
        assert_eq!(told(&joined), ["start", "text-start", "New!"]);
    }
    let following = sse(after, json!({"as": "ai-sdk", "from": id("ai-sdk")}));
    assert_eq!((told(&following), &following["ended"]), (vec!["error".into(), "[DONE]".into()], &json!(true)));
    assert!(
        sse(after, json!({"as": "web", "after": id("web")}))["frames"].as_str().unwrap().starts_with("event: gap\n")
    );
}

#[test]
fn live_deltas_are_sent_once() {
    let (cx, lines) = (Context::default(), lines(&[turn(1), step(1), streamed("assistant/message", &["a", "b"])]));
    let log = open(&cx, &lines[..2]);
    let live = [json!({"attemptId": "a", "turn": 1, "step": 1, "index": 0, "time": 500, "chunk": delta("text", "a")})];
    let first = sse(log, json!({"as": "ai-sdk", "live": live}));
    assert_eq!(told(&first), ["start", "start-step", "text-start", "a"]);
    log.call("log_append", &lines[2]).bytes();
    assert_eq!(told(&sse(log, json!({"as": "ai-sdk", "from": first["next"]}))), ["b", "text-end"]);
}

#[test]
fn a_view_that_is_not_for_browsers_is_refused() {
    let refusal = open(&Context::default(), &[]).call("log_sse", json!({"as": "history"})).failure(INVALID_ARGUMENT);
    assert_eq!(refusal.message, r#"`as` must be one of "web", "ag-ui", "ai-sdk", not "history""#);
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn frames_do_not_depend_on_what_other_clients_asked(
        script in proptest::collection::vec((any_event(), any::<prop::sample::Index>(), 0..3u8), 0..50),
        name in proptest::sample::select(vec!["web", "ag-ui", "ai-sdk"]),
    ) {
        let lines = lines(&script.iter().map(|(event, ..)| event.clone()).collect::<Vec<_>>());
        let cx = Context::default();
        let (shared, mut ids) = (open(&cx, &[]), vec![json!("0")]);
        for (at, (_, id, client)) in script.iter().enumerate() {
            shared.call("log_append", &lines[at]).bytes();
            let input = match client {
                0 => json!({"as": name}),
                1 => json!({"as": name, "after": id.get(&ids)}),
                _ => json!({"as": name, "from": ids.last()}),
            };
            let sent = sse(shared, input.clone());
            prop_assert_eq!(&sent, &sse(open(&cx, &lines[..=at]), input));
            prop_assert_eq!(&sent["stale"], false);
            ids.push(sent["next"].clone());
        }
    }
}
