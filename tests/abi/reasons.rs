//! The word that an error has for its cause.

use serde_json::json;
use sidelog_abi::{BAD_INPUT, INVALID_ARGUMENT, IO, TOO_LARGE, UNSUPPORTED};
use sidelog_testkit::{Context, file_of, pure};

#[test]
fn each_cause_has_its_word_and_the_header_lists_it() {
    let cx = Context::default();
    let open = |input| cx.try_open("log_open", input).1;
    let ask = |question| {
        cx.open("log_open", "").call("log_side_request", json!({"provider": "openai", "question": question}))
    };
    let (prose, later) = (file_of("Dear diary\n"), file_of("{\"type\":\"session\",\"version\":99}\n"));
    let anthropic = json!({"model": "m", "system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}]});
    let side = |provider, request, budget| {
        pure("side_request", json!({"provider": provider, "request": request, "question": "Why?", "budget": budget}))
    };
    let langchain = json!({"messages": [{"type": "human", "content": "Hi", "additional_kwargs": {}}]});
    let held = json!({"model": "m", "conversation": "conv_1", "input": "Hi"});
    let wire = cx.open("log_open", json!({"format": "wire"}));
    let thread = || cx.open("thread_open", json!({"parent": cx.open("log_open", "").id}));
    let (orphan, asked_twice) = (thread(), thread());
    cx.handle(orphan.id - 1).call("close", "").bytes();
    ["Why?", "How?"].iter().for_each(|it| drop(asked_twice.call("thread_record", json!({"question": it})).json()));
    wire.call("wire_begin", "").json();
    let cases = [
        (wire.call("wire_begin", ""), INVALID_ARGUMENT, "conversation-busy"),
        (orphan.call("thread_ask", json!({"question": "Why?"})), INVALID_ARGUMENT, "no-parent"),
        (asked_twice.call("thread_read", json!({"exchange": 1})), INVALID_ARGUMENT, "superseded"),
        (open(json!({"path": "/nonexistent/log"})), IO, "not-found"),
        (open(json!({"path": prose.to_str()})), BAD_INPUT, "unknown-format"),
        (open(json!({"format": "diary"})), UNSUPPORTED, "unknown-format"),
        (open(json!({"path": later.to_str()})), UNSUPPORTED, "newer-version"),
        (Context::default().import(b"sidelog state\n\xff\0\0\0"), UNSUPPORTED, "newer-version"),
        (ask(" "), INVALID_ARGUMENT, "blank-question"),
        (ask("Why?"), INVALID_ARGUMENT, "no-model"),
        (
            cx.open("log_open", "").call("log_side_request", json!({"question": "Why?"})),
            INVALID_ARGUMENT,
            "no-provider",
        ),
        (pure("check_request", json!({"provider": "openai", "request": anthropic})), BAD_INPUT, "wrong-provider"),
        (side("openai", &langchain, None), BAD_INPUT, "framework-input"),
        (side("openai-responses", &held, None), UNSUPPORTED, "server-held-history"),
        (side("anthropic", &anthropic, Some(1)), TOO_LARGE, "over-budget"),
        (wire.call("log_side_request", json!({"question": "Why?"})), INVALID_ARGUMENT, "no-request"),
    ];
    for (reply, status, reason) in cases {
        assert_eq!(reply.failure(status).reason.as_deref(), Some(reason));
        assert!(include_str!("../../include/sidelog.h").contains(&format!("\n *   {reason} ")), "{reason}");
    }
}

#[test]
fn an_error_without_a_reason_has_no_such_member() {
    let reply = pure("side_label", "");
    assert_eq!(reply.out.bytes(), br#"{"code":1,"message":"`question` is missing; it must be a string"}"#);
}
