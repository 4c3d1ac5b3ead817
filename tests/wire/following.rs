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
        tap.exchange("Help.", &[User("SUMMARY"), Text("Hello."), User("More.")], Text("Go on."));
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
fn a_history_that_shares_nothing_never_takes_the_conversations_place() {
    let plain = |provider, instructions, prompt| {
        let mut body = request(provider, instructions, &[User(prompt)]);
        body.as_object_mut().unwrap().remove("tools");
        body
    };
    for instructions in ["Help.", "Help Bob."] {
        each_provider(|tap| {
            tap.exchange("Help.", &[User("ALICE")], Text("Hello."));
            let sent =
                json!({"provider": tap.provider, "request": request(tap.provider, instructions, &[User("BOB")])});
            let recorded = tap.log.call("wire_request", sent).json();
            assert_eq!([&recorded["exchange"], &recorded["stopped"]], [&json!(null), &json!(true)]);
            assert_refuses(tap);
            assert_eq!(tap.shown(), ["user ALICE", "chunk Hello.", "turn-end"]);
        });
        // Tools that the first person's agent lacks do not make the first a guardrail.
        each_provider(|tap| {
            let exchange = tap.send(&plain(tap.provider, "Help.", "ALICE"));
            tap.bytes(json!({"exchange": exchange, "end": true}), stream(tap.provider, Text("Hello.")).as_bytes());
            tap.request(instructions, &[User("BOB")]);
            assert_refuses(tap);
        });
    }
}

#[test]
fn a_word_that_two_people_both_said_does_not_make_them_one() {
    each_provider(|tap| {
        tap.exchange("Help.", &[User("ALICE"), Text("Shall I?"), User("yes")], Text("Done."));
        let history =
            [User("BOB"), Text("Sure?"), User("yes"), Text("Really?"), User("yes"), Text("Gone."), User("Oh.")];
        tap.request("Help.", &history);
        assert_refuses(tap);
    });
}

#[test]
fn two_pictures_with_no_caption_are_two_prompts() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai");
    for (url, is_followed) in [("ALICE.png", true), ("ALICE.png", true), ("BOB.png", false)] {
        let content = json!([{"type": "image_url", "image_url": {"url": format!("https://example.com/{url}")}}]);
        let exchange = tap.send(&json!({"model": "m", "messages": [{"role": "user", "content": content}]}));
        assert_eq!(exchange.is_some(), is_followed);
        tap.bytes(json!({"exchange": 1, "end": true}), stream("openai", Text("A cat.")).as_bytes());
        tap.bytes(json!({"exchange": 2, "end": true}), stream("openai", Text("A cat.")).as_bytes());
    }
    assert_refuses(tap);
}

#[test]
fn a_trim_or_a_summary_that_keeps_anything_is_followed() {
    let kept: [&[Said<'_>]; 5] = [
        &[User("b"), Text("Two."), User("NEXT")],
        &[User("SUMMARY"), Text("Two."), User("NEXT")],
        &[User("SUMMARY"), Text("Got it."), User("b"), Text("Two."), User("NEXT")],
        &[User("SUMMARY"), Text("Got it."), User("b"), User("NEXT")],
        &[User("a"), User("SUMMARY"), User("NEXT")],
    ];
    for history in kept {
        each_provider(|tap| {
            tap.exchange("Help.", &[User("a")], Text("One."));
            tap.exchange("Help.", &[User("a"), Text("One."), User("b")], Text("Two."));
            tap.exchange("Help.", history, Text("Three."));
            assert_follows(tap, "NEXT");
        });
    }
}

#[test]
fn the_agent_takes_over_from_a_title_that_was_made_first_of_its_prompt() {
    each_provider(|tap| {
        let mut title = request(tap.provider, "Write a title.", &[User("A title for: ALICE asks")]);
        title.as_object_mut().unwrap().remove("tools");
        tap.bytes(json!({"exchange": tap.send(&title), "end": true}), stream(tap.provider, Text("TITLE")).as_bytes());
        tap.exchange("Help.", &[User("ALICE asks")], Text("Hello."));
        assert!(!tap.try_ask().text().contains("TITLE"));
        assert_follows(tap, "ALICE");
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
        tap.request("Help.", &[User("ALICE")]);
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

#[test]
fn the_same_prompt_under_other_instructions_is_no_retry() {
    each_provider(|tap| {
        tap.request("Help Alice.", &[User("My balance?")]);
        assert!(tap.request("Help Alice.", &[User("My balance?")]).is_some());
        tap.request("Help BOB.", &[User("My balance?")]);
        assert_refuses(tap);
    });
}

#[test]
fn the_same_caption_on_another_image_is_no_retry() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai");
    for url in ["https://example.com/ALICE.png", "https://example.com/BOB.png"] {
        let content = json!([{"type": "text", "text": "Read it."}, {"type": "image_url", "image_url": {"url": url}}]);
        tap.send(&json!({"model": "m", "messages": [{"role": "user", "content": content}]}));
    }
    assert_refuses(tap);
}

#[test]
fn a_history_with_the_same_opening_is_followed_only_if_it_has_the_open_reply() {
    for (kept, is_same) in
        [("Hello Alice", true), ("Hello", true), ("Hello Alice [stopped]", true), ("Hello BOB", false)]
    {
        each_provider(|tap| {
            let exchange = tap.request("Help.", &[User("hi")]);
            let whole = stream(tap.provider, Text("Hello Alice"));
            let (all_but_the_end, _) = whole.rsplit_once("event:").unwrap();
            tap.bytes(json!({"exchange": exchange}), all_but_the_end.as_bytes());
            tap.request("Help.", &[User("hi"), Text(kept), User("MORE")]);
            if is_same { assert_follows(tap, "MORE") } else { assert_refuses(tap) }
        });
    }
}

#[test]
fn a_call_with_no_id_and_no_arguments_names_no_conversation() {
    for (next, is_same) in [("ALICE", true), ("BOB", false)] {
        let cx = Context::default();
        let tap = Tap::new(&cx, "gemini");
        let call = json!({"role": "model", "parts": [{"functionCall": {"name": "run", "args": {}}}]});
        let reply = json!({"candidates": [{"content": call, "finishReason": "STOP"}]});
        tap.bytes(
            json!({"exchange": tap.request("Help.", &[User("ALICE")]), "end": true}),
            reply.to_string().as_bytes(),
        );
        let mut body = request("gemini", "Help.", &[User(next), Call("a"), Result("a")]);
        body["contents"][1] = call;
        assert_eq!(tap.send(&body).is_some(), is_same);
    }
}

#[test]
fn chains_at_the_server_that_take_turns_are_refused() {
    let cx = Context::default();
    let tap = Tap::new(&cx, "openai-responses");
    tap.exchange("Help Carol.", &[User("CAROL")], Text("carol"));
    tap.request("Help Alice.", &[User("ALICE")]);
    let mut body = request(tap.provider, "Help Carol.", &[User("BOB")]);
    body["previous_response_id"] = json!("reply-carol");
    tap.send(&body);
    assert_refuses(tap);
}

#[test]
fn a_sub_agent_may_be_given_the_same_task_twice() {
    each_provider(|tap| {
        let mut history = vec![User("ALICE")];
        for (call, own) in [("a", "s"), ("b", "t")] {
            tap.exchange("Help.", &history, Call(call));
            tap.request("Test.", &[User("Run the tests.")]);
            tap.request("Test.", &[User("Run the tests."), Call(own), Result(own)]);
            assert_follows(tap, "ALICE");
            history.extend([Call(call), Result(call)]);
        }
    });
}

#[test]
fn an_edit_after_a_regenerated_reply_is_followed() {
    each_provider(|tap| {
        for first in ["One.", "Uno."] {
            tap.exchange("Help.", &[User("a")], Text(first));
            tap.exchange("Help.", &[User("a"), Text(first), User("b")], Text("Two."));
        }
        for last in ["c", "EDITED"] {
            tap.exchange("Help.", &[User("a"), Text("Uno."), User("b"), Text("Two."), User(last)], Text("Three."));
        }
        assert_follows(tap, "EDITED");
    });
}

fn prompts(tap: Tap<'_>) -> String {
    let messages = tap.log.call("log_messages", "").text();
    ["FIRST", "SECOND", "THIRD", "EDITED", "TYPED"]
        .into_iter()
        .filter(|it| messages.contains(it))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn an_edit_rewinds_even_if_every_reply_is_the_same() {
    each_provider(|tap| {
        let history = [User("FIRST"), Text("Done."), User("SECOND"), Text("Done."), User("THIRD")];
        [1, 3, 5].into_iter().for_each(|len| tap.exchange("Help.", &history[..len], Text("Done.")));
        tap.exchange("Help.", &[User("FIRST"), Text("Done."), User("EDITED")], Text("Done."));
        assert_eq!(prompts(tap), "FIRST EDITED");
    });
}

#[test]
fn a_message_that_the_host_puts_before_the_last_reply_is_told() {
    each_provider(|tap| {
        tap.exchange("Help.", &[User("FIRST")], Text("One."));
        tap.exchange("Help.", &[User("FIRST"), User("TYPED"), Text("One."), User("SECOND")], Text("Two."));
        assert_eq!(prompts(tap), "FIRST SECOND TYPED");
        assert_eq!(tap.shown().iter().filter(|line| *line == "chunk One.").count(), 1);
    });
}
