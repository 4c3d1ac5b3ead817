//! Which request continues the conversation.

use serde_json::json;
use sidelog_abi::BAD_INPUT;
use sidelog_testkit::Context;

use crate::support::Said::{Call, Result, Text, User};
use crate::support::*;

fn each_provider(test: impl Fn(Tap<'_>)) {
    PROVIDERS.into_iter().for_each(|provider| test(Tap::new(&Context::default(), provider)));
}

#[track_caller]
fn assert_follows(tap: Tap<'_>, prompt: &str) {
    assert!(json!(tap.ask()).to_string().contains(prompt), "{}", tap.provider);
}

#[track_caller]
fn assert_refuses(tap: Tap<'_>) {
    assert_eq!(tap.try_ask().failure(BAD_INPUT).reason.unwrap(), "ambiguous-conversation");
    assert!(!tap.log.call("log_events", "").text().contains("BOB"));
}

#[test]
fn a_title_is_left_out_even_if_it_quotes_the_conversation() {
    each_provider(|tap| {
        tap.exchange("Help.", &[User("ALICE")], Text("Hello."));
        let mut title = request(tap.provider, "Write a title.", &[User("ALICE"), Text("Hello."), User("Title?")]);
        title.as_object_mut().unwrap().remove("tools");
        assert_eq!(tap.send(&title), None);
        assert_eq!(tap.shown(), ["user ALICE", "chunk Hello.", "turn-end"]);
    });
}

#[test]
fn the_agent_takes_over_from_a_guardrail_that_started_first() {
    each_provider(|tap| {
        let mut guardrail = request(tap.provider, "Is it safe?", &[User("Check this.")]);
        guardrail.as_object_mut().unwrap().remove("tools");
        let early = tap.send(&guardrail);
        tap.exchange("Help.", &[User("ALICE")], Text("Hello."));
        tap.bytes(json!({"exchange": early, "end": true}), stream(tap.provider, Text("SAFE")).as_bytes());
        assert_follows(tap, "ALICE");
        assert!(!tap.log.call("log_events", "").text().contains("SAFE"));
    });
}

#[test]
fn a_sub_agent_is_left_out_for_as_long_as_the_parent_waits_for_it() {
    each_provider(|tap| {
        tap.exchange("Help.", &[User("ALICE")], Call("a"));
        assert_eq!(tap.request("Search.", &[User("Find it.")]), None);
        assert_eq!(tap.request("Search.", &[User("Find it."), Call("s"), Result("s")]), None);
        assert_follows(tap, "ALICE");
        tap.exchange("Help.", &[User("ALICE"), Call("a"), Result("a")], Call("b"));
        assert_eq!(tap.request("Search.", &[User("Find it.")]), None);
        assert_follows(tap, "ALICE");
    });
}

#[test]
fn a_call_may_start_a_sub_agent_before_its_reply_has_ended() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "anthropic");
    let (exchange, reply) = (tap.request("Help.", &[User("ALICE")]), stream(tap.provider, Call("a")));
    let (early, last_event) = reply.split_at(reply.rfind("event:").unwrap());
    tap.bytes(json!({"exchange": exchange}), early.as_bytes());
    assert_eq!(tap.request("Search.", &[User("Find it.")]), None);
    tap.bytes(json!({"exchange": exchange, "end": true}), last_event.as_bytes());
    assert_follows(tap, "ALICE");
    assert_eq!(tap.shown(), ["user ALICE", "tool"]);
}

#[test]
fn a_reply_is_over_at_its_last_event_even_if_the_host_reads_no_further() {
    let unended = |tap: Tap<'_>, reply| {
        let exchange = tap.request("Help.", &[User("ALICE")]);
        tap.bytes(json!({"exchange": exchange}), stream(tap.provider, reply).as_bytes());
    };
    each_provider(|tap| {
        unended(tap, Text("Hello."));
        tap.exchange("Help.", &[User("SUMMARY")], Text("Go on."));
        assert_follows(tap, "SUMMARY");
    });

    let cx = Context::default();
    let tap = Tap::new(&cx, "openai-responses");
    unended(tap, Call("a"));
    let mut next = request(tap.provider, "Help.", &[Result("a")]);
    next["previous_response_id"] = json!("reply-a");
    assert_eq!(tap.send(&next), Some(2));
}

#[test]
fn a_handoff_and_a_summary_are_followed_by_the_call_that_they_name() {
    each_provider(|tap| {
        tap.exchange("Triage.", &[User("ALICE")], Call("a"));
        tap.exchange("Billing.", &[User("ALICE"), Call("a"), Result("a")], Call("b"));
        tap.exchange("Billing.", &[User("SUMMARY"), Call("b"), Result("b")], Text("Paid."));
        assert_follows(tap, "SUMMARY");
        assert_eq!(tap.shown(), ["user ALICE", "tool", "tool-done", "tool", "tool-done", "chunk Paid.", "turn-end"]);
    });
}

#[test]
fn a_new_conversation_replaces_one_that_is_over() {
    each_provider(|tap| {
        tap.exchange("Help.", &[User("OLD")], Text("Hello."));
        tap.exchange("Help.", &[User("NEW")], Text("Hello."));
        tap.exchange("Help.", &[User("NEW"), Text("Hello."), User("More.")], Text("Yes."));
        assert_follows(tap, "NEW");
        assert!(!tap.try_ask().text().contains("OLD") && !tap.log.call("log_messages", "").text().contains("OLD"));
        assert_eq!(tap.shown().iter().filter(|line| line.starts_with("user")).count(), 3);
    });
}

#[test]
fn a_second_run_of_the_agent_while_the_first_is_busy_is_refused_for_good() {
    for instructions in ["Help.", ""] {
        each_provider(|tap| {
            tap.exchange(instructions, &[User("ALICE")], Call("a"));
            assert_eq!(tap.request(instructions, &[User("BOB")]), None);
            assert_eq!(tap.request(instructions, &[User("ALICE"), Call("a"), Result("a")]), None);
            assert_refuses(tap);
        });
    }
}

#[test]
fn two_replies_at_once_are_refused_whatever_their_instructions() {
    each_provider(|tap| {
        tap.request("Help Alice.", &[User("ALICE")]);
        tap.request("Help Bob.", &[User("BOB")]);
        assert_refuses(tap);
    });
}

#[test]
fn conversations_that_take_turns_are_refused_even_if_the_model_says_the_same_in_both() {
    each_provider(|tap| {
        tap.exchange("Help.", &[User("CAROL")], Text("Hello."));
        tap.exchange("Help.", &[User("ALICE")], Text("Hello."));
        tap.request("Help.", &[User("CAROL"), Text("Hello."), User("BOB")]);
        assert_refuses(tap);
    });
}

#[test]
fn a_sub_agent_that_outlives_its_call_was_another_conversation() {
    each_provider(|tap| {
        tap.exchange("Help Alice.", &[User("ALICE")], Call("a"));
        tap.request("Help Bob.", &[User("BOB")]);
        tap.exchange("Help Alice.", &[User("ALICE"), Call("a"), Result("a")], Call("b"));
        tap.request("Help Bob.", &[User("BOB"), Call("x"), Result("x")]);
        assert_refuses(tap);
    });
}
