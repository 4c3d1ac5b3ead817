//! The shapes of frameworks' traffic: guardrails, hand-offs, structured output and the nodes of a graph.

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::support::Said::{Call, Result, Text, User};
use crate::support::*;

const VERDICT: &str = r#"{"ok": true}"#;

fn tap_of(cx: &Context) -> Tap<'_> {
    Tap::new(cx, "openai")
}

/// A request that has no tools and does not stream.
fn plain(instructions: &str, history: &[Said<'_>]) -> Value {
    json!({"model": "m", "messages": request("openai", instructions, history)["messages"]})
}

/// Sends a `plain` request, and answers it if it is followed.
fn answer(tap: Tap<'_>, instructions: &str, history: &[Said<'_>], reply: &str) {
    if let Some(exchange) = tap.send(&plain(instructions, history)) {
        let whole = json!({"choices": [{"message": message("openai", Text(reply)), "finish_reason": "stop"}]});
        tap.bytes(json!({"exchange": exchange, "end": true}), whole.to_string().as_bytes());
    }
}

/// Runs two turns, each of which has to show its prompt and then "Done" with its number.
fn assert_two_turns(turn: impl Fn(Tap<'_>, &[Said<'_>], &str)) {
    let cx = Context::default();
    let (tap, mut history) = (tap_of(&cx), Vec::new());
    for (prompt, reply) in [("One.", "Done 1."), ("Two.", "Done 2.")] {
        history.push(User(prompt));
        tap.begin();
        turn(tap, &history, reply);
        tap.end(json!({}));
        history.push(Text(reply));
    }
    assert_eq!(tap.shown(), ["user One.", "chunk Done 1.", "turn-end", "user Two.", "chunk Done 2.", "turn-end"]);
}

#[test]
fn the_verdict_of_a_guardrail_that_runs_first_is_not_shown() {
    assert_two_turns(|tap, history, reply| {
        answer(tap, "Guard.", history, VERDICT);
        tap.exchange("Help.", history, Text(reply));
    });
}

#[test]
fn a_router_that_sees_only_the_prompt_does_not_start_the_conversation_over() {
    assert_two_turns(|tap, history, reply| {
        answer(tap, "Route.", &history[history.len() - 1..], VERDICT);
        answer(tap, "Help.", history, reply);
    });
}

#[test]
fn json_is_the_agents_own_reply_if_the_turn_ends_with_it_or_goes_on_from_it() {
    let cx = Context::default();
    let (tap, history) = (tap_of(&cx), [User("One."), Text(VERDICT), User("Two."), Text("{}")]);
    tap.begin();
    answer(tap, "Help.", &history[..1], VERDICT);
    tap.end(json!({}));
    tap.begin();
    answer(tap, "Help.", &history[..3], "{}");
    tap.exchange("Write.", &history, Text(" Written."));
    tap.end(json!({}));
    let first = format!("chunk {VERDICT}");
    assert_eq!(tap.shown(), ["user One.", &first, "turn-end", "user Two.", "chunk {} Written.", "turn-end"]);
}

#[test]
fn a_last_node_without_tools_is_followed_and_a_title_is_not() {
    let cx = Context::default();
    let (tap, history) = (tap_of(&cx), [User("Go."), Text("Done."), User("Give it a title.")]);
    tap.begin();
    tap.exchange("Help.", &history[..1], Text("Done."));
    answer(tap, "Name it.", &history, "TITLE");
    answer(tap, "Guard.", &history[..1], "SAFE");
    answer(tap, "Write.", &history[..2], " Written.");
    assert_eq!(tap.shown(), ["user Go.", "chunk Done. Written."]);
}

#[test]
fn a_late_guardrail_is_no_hand_off() {
    for (tool, is_followed) in [("run", false), ("transfer_to_poet", true)] {
        let cx = Context::default();
        let tap = tap_of(&cx);
        let mut first = request("openai", "Help.", &[User("Go.")]);
        first["stream"] = json!(false);
        let reply = stream("openai", Call("a")).replace("run", tool);
        tap.bytes(json!({"exchange": tap.send(&first), "end": true}), reply.as_bytes());
        assert_eq!(tap.send(&plain("Other.", &[User("Go.")])).is_some(), is_followed, "{tool}");
    }
}

#[test]
fn a_sub_agent_may_be_given_the_prompt_itself() {
    let cx = Context::default();
    let (tap, history) = (tap_of(&cx), [User("One."), Text("1"), User("Two.")]);
    tap.exchange("Help.", &history[..1], Text("1"));
    let reply = stream("openai", Call("a")).replace(r#""arguments":"{}""#, r#""arguments":"{\"input\":\"Two.\"}""#);
    tap.bytes(json!({"exchange": tap.request("Help.", &history), "end": true}), reply.as_bytes());
    assert_eq!(tap.request("Search.", &history[2..]), None);
}

#[test]
fn a_retry_of_a_folded_history_shows_none_of_it() {
    for in_scope in [false, true] {
        let cx = Context::default();
        let (tap, folded) = (tap_of(&cx), [Text(r#"So far: Go. {"call_id": "a"}"#)]);
        in_scope.then(|| tap.begin());
        tap.exchange("Triage.", &[User("Go.")], Call("a"));
        tap.bytes(json!({"exchange": tap.request("Specialist.", &folded), "status": 429, "end": true}), b"{}");
        tap.exchange("Specialist.", &folded, Text("Done."));
        tap.end(json!({}));
        let shown: Vec<_> = tap.shown().into_iter().filter(|it| !it.starts_with("tool")).collect();
        assert_eq!(shown, ["user Go.", "chunk Done.", "turn-end"]);
    }
}

#[test]
fn output_that_is_sent_back_in_its_turn_gets_its_result() {
    let cx = Context::default();
    let tap = tap_of(&cx);
    let history = [User("Go."), Call("a"), Result("a"), Call("b"), Result("b"), User("More.")];
    let output = |text: String| text.replace(r#""name":"run""#, r#""name":"final_result""#);
    let send = |length| tap.send(&output(request("openai", "Help.", &history[..length]).to_string()).parse().unwrap());
    tap.begin();
    for (length, call) in [(1, "a"), (3, "b")] {
        tap.bytes(json!({"exchange": send(length), "end": true}), output(stream("openai", Call(call))).as_bytes());
    }
    tap.end(json!({}));
    let before = tap.events();
    assert_eq!(json!(before).to_string().matches("without sending a result").count(), 1);
    tap.begin();
    send(6).unwrap();
    assert!(tap.events().starts_with(&before));
}
