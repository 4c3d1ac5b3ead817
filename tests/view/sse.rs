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

fn events_in(sent: &Value) -> Vec<Value> {
    let data = sent["frames"].as_str().unwrap().lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter_map(|data| serde_json::from_str(data).ok()).collect()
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
fn an_id_is_stale_if_anything_before_it_has_changed() {
    let cx = Context::default();
    let log = |words, output| open(&cx, &lines(&[turn(1), say(words), call("a", ""), result("a", output), say("!")]));
    for name in ["web", "ag-ui", "ai-sdk"] {
        let input = json!({"as": name, "after": sse(log("Yes", "1"), json!({"as": name}))["next"]});
        let stale =
            [log("Yes", "1"), log("No", "1"), log("Yes", "2")].map(|log| sse(log, input.clone())["stale"].take());
        assert_eq!(stale, [false, true, true], "{name}");
    }
}

#[test]
fn an_id_outlives_a_swap() {
    let cx = Context::default();
    let log = cx.open("log_open", json!({"path": sidelog_testkit::root().join("examples/sample.jsonl")}));
    let (id, sent) = (log.id, sse(log, json!({"as": "web"})));
    let cx = cx.swapped_into(Context::default());
    assert_eq!(sse(cx.handle(id), json!({"as": "web"})), sent);
}

#[test]
fn a_client_learns_that_a_background_command_has_failed() {
    let started = |job| result(job, &format!("started background job {job}"));
    let failed = |job| {
        let notice = format!("background job {job} finished [status: completed, exit code: 1]");
        ("user/message", json!({"content": [text(&notice)], "source": {"kind": "plugin"}}))
    };
    let job = |name| [call(name, ""), started(name)];
    let first = [&[turn(1)][..], &job("a"), &[end("completed"), turn(2)], &job("b"), &job("c"), &job("d")].concat();
    let lines = lines(&[&first[..], &["a", "c", "b", "d"].map(failed), &[say("Oh")]].concat());
    let cx = Context::default();
    let (log, later) = (open(&cx, &lines[..first.len()]), &lines[first.len()..]);
    let [web, mut next] = ["web", "ai-sdk"].map(|name| sse(log, json!({"as": name}))["next"].take());
    let mut errors_after = |lines: &[String]| {
        log.call("log_append", lines.concat()).bytes();
        let mut sent = sse(log, json!({"as": "ai-sdk", "from": next}));
        assert_eq!([&sent["stale"], &sent["ended"]], [false, false]);
        next = sent["next"].take();
        let errors = events_in(&sent).into_iter().filter(|event| event["type"] == "tool-output-error");
        errors.map(|mut event| event["toolCallId"].take()).collect::<Vec<_>>()
    };
    assert_eq!(errors_after(&later[..1]), [""; 0], "that call is in another message");
    assert_eq!(errors_after(&later[1..2]), ["c"]);
    assert_eq!(errors_after(&later[2..4]), ["b", "c", "d"]);
    assert_eq!(errors_after(&later[4..]), [""; 0]);
    assert_eq!(sse(log, json!({"as": "web", "from": web}))["stale"], true);
}

#[test]
fn a_backlog_comes_in_pieces_to_clients_at_any_place() {
    let output = |n: usize| "x".repeat(if n == 70 { 50_000 } else { 9_000 });
    let calls = (0..200).flat_map(|n| [call(&format!("c{n}"), ""), result(&format!("c{n}"), &output(n))]);
    let events: Vec<_> = [turn(1), call("open", "")].into_iter().chain(calls).chain([end("completed")]).collect();
    let cx = Context::default();
    for name in ["web", "ag-ui", "ai-sdk"] {
        let whole = sse(open(&cx, &lines(&events)), json!({"as": name}));
        assert_eq!(whole.get("more"), None);
        // Each client joins forty pieces after the one before, which is more than a window keeps.
        let (log, mut clients) = (open(&cx, &lines(&events)), vec![(String::new(), Some(json!(""))); 3]);
        for round in 0..200 {
            for (frames, from) in clients.iter_mut().take(1 + round / 40).filter(|(_, from)| from.is_some()) {
                let sent = sse(log, json!({"as": name, "from": from, "maxBytes": 30_000}));
                let piece = sent["frames"].as_str().unwrap();
                assert!(piece.len() < 31_000 || events_in(&sent).len() == 1);
                *frames += piece;
                *from = (sent["more"] == true).then(|| sent["next"].clone());
            }
        }
        assert!(clients.iter().all(|(frames, from)| *frames == whole["frames"] && from.is_none()), "{name}");
    }
}

#[test]
fn calls_that_reuse_an_id_are_told_apart_as_far_back_as_the_client_looks() {
    let answered = |id| [call(id, ""), result(id, "")];
    let first = [&[turn(1)][..], &answered("a"), &answered("a"), &answered("a_2"), &[end("completed")]].concat();
    let lines = lines(&[&first[..], &[turn(2), end("completed"), turn(3), call("a", ""), ask("q", "a")]].concat());
    let ids = |input| {
        let events = events_in(&sse(open(&Context::default(), &lines), input));
        let id = |event: &Value| {
            [event, &event["data"], &event["value"]].iter().find_map(|it| it.get("toolCallId")).cloned()
        };
        let mut ids: Vec<_> = events.iter().filter_map(id).collect();
        ids.dedup();
        ids
    };
    for (name, last) in [("ai-sdk", "a"), ("ag-ui", "a_3")] {
        assert_eq!(ids(json!({"as": name, "after": "0"})), ["a", "a_2", "a_2_2"]);
        assert_eq!(ids(json!({"as": name})), [last]);
    }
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

/// Records a request with the prompts `said`, and the reply to it.
fn exchange(log: Handle<'_>, said: &[&str], head: Value, body: Value) {
    let role = |at: usize| ["user", "assistant"][at % 2];
    let messages: Vec<_> = said.iter().enumerate().map(|(at, it)| json!({"role": role(at), "content": it})).collect();
    let request = json!({"path": "/v1/chat/completions", "request": {"model": "m", "messages": messages}});
    let mut line = head;
    (line["exchange"], line["end"]) = (log.call("wire_request", request).json()["exchange"].take(), json!(true));
    log.call("wire_reply", format!("{line}\n{body}")).bytes();
}

fn answer(log: Handle<'_>, said: &[&str], words: &str) {
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": words}, "finish_reason": "stop"});
    exchange(log, said, json!({"status": 200}), json!({"choices": [choice]}));
}

#[test]
fn calls_that_share_an_id_in_one_reply_each_get_their_result() {
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "wire"}));
    let calls =
        ["a", "b"].map(|name| json!({"id": "c", "type": "function", "function": {"name": name, "arguments": "{}"}}));
    let choice = json!({"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"});
    exchange(log, &["1?"], json!({"status": 200}), json!({"choices": [choice]}));
    for output in ["A", "B"] {
        log.call("wire_result", json!({"callId": "c", "content": output})).bytes();
    }
    let done = events_in(&sse(log, json!({"as": "web"}))).into_iter().filter(|event| event["t"] == "tool-done");
    let done: Vec<_> = done.map(|event| json!([event["name"], event["output"]])).collect();
    assert_eq!(done, [json!(["a", "A"]), json!(["b", "B"])]);
}

#[test]
fn a_page_that_waits_for_a_turn_gets_that_one_however_late_it_calls_again() {
    let cx = Context::default();
    let (log, said) = (cx.open("log_open", json!({"format": "wire"})), ["1?", "One", "2?", "Two", "3?", "Three"]);
    let mut waiting = Vec::new();
    for len in [1, 3, 5] {
        log.call("wire_begin", "{}").bytes();
        let joined = sse(log, json!({"as": "ai-sdk"}));
        assert_eq!([&joined["frames"], &joined["ended"]], [&json!(""), &json!(false)]);
        assert_eq!(sse(log, json!({"as": "ai-sdk", "from": joined["next"]})), joined);
        answer(log, &said[..len], said[len]);
        log.call("wire_end", "{}").bytes();
        waiting.push((joined, said[len]));
    }
    for (joined, words) in waiting {
        let sent = sse(log, json!({"as": "ai-sdk", "from": joined["next"]}));
        assert!(sent["ended"] == true && told(&sent).contains(&words.into()), "{sent}");
    }
}

#[test]
fn a_page_that_waits_for_a_turn_is_not_ended_by_its_rewind() {
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "wire"}));
    answer(log, &["1?"], "One");
    answer(log, &["1?", "One", "2?"], "Two");
    log.call("wire_begin", "{}").bytes();
    let next = sse(log, json!({"as": "ai-sdk"}))["next"].take();
    answer(log, &["1?", "One", "Edited?"], "Again");
    let sent = sse(log, json!({"as": "ai-sdk", "from": next}));
    assert!(sent["stale"] == false && told(&sent).contains(&"Again".into()), "{sent}");
}

#[test]
fn an_error_that_may_be_retried_is_held_back() {
    for (name, error) in [("ai-sdk", "error"), ("ag-ui", "RUN_ERROR"), ("web", "turn-end")] {
        let cx = Context::default();
        let log = cx.open("log_open", json!({"format": "wire"}));
        exchange(log, &["1?"], json!({"status": 429, "retryAfter": "50"}), json!({"error": {"message": "Slow down"}}));
        let held = sse(log, json!({"as": name}));
        assert!(held["waitMs"].as_u64() > Some(0) && !told(&held).contains(&error.into()), "{held}");
        answer(log, &["1?"], "One");
        let sent = sse(log, json!({"as": name, "from": held["next"]}));
        assert!(
            sent["stale"] == false && sent.get("waitMs").is_none() && told(&sent).contains(&"One".into()),
            "{sent}"
        );
    }
}

#[test]
fn an_error_is_sent_once_no_retry_has_come() {
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "wire"}));
    exchange(log, &["1?"], json!({"status": 429, "retryAfterMs": "1"}), json!({"error": {"message": "Slow down"}}));
    let mut sent = sse(log, json!({"as": "ag-ui"}));
    while let Some(ms) = sent["waitMs"].as_u64() {
        std::thread::sleep(std::time::Duration::from_millis(ms));
        sent = sse(log, json!({"as": "ag-ui", "from": sent["next"]}));
    }
    assert!(sent["ended"] == true && told(&sent).contains(&"RUN_ERROR".into()), "{sent}");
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
        max_bytes in proptest::option::of(0..600),
    ) {
        let lines = lines(&script.iter().map(|(event, ..)| event.clone()).collect::<Vec<_>>());
        let cx = Context::default();
        let (shared, mut ids) = (open(&cx, &[]), vec![json!("0")]);
        for (at, (_, id, client)) in script.iter().enumerate() {
            shared.call("log_append", &lines[at]).bytes();
            let mut input = match client {
                0 => json!({"as": name}),
                1 => json!({"as": name, "after": id.get(&ids)}),
                _ => json!({"as": name, "from": ids.last()}),
            };
            input["maxBytes"] = json!(max_bytes);
            let sent = sse(shared, input.clone());
            prop_assert_eq!(&sent, &sse(open(&cx, &lines[..=at]), input));
            prop_assert_eq!(&sent["stale"], false);
            ids.push(sent["next"].clone());
        }
    }
}
