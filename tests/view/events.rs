//! What each event becomes in each view.

use sidelog_abi::{INVALID_ARGUMENT, TOO_LARGE};

use super::*;

fn one_turn() -> Vec<Event> {
    let usage = json!({"inputTokens": 1, "cacheReadTokens": 20, "cacheWriteTokens": 300, "outputTokens": 4000});
    vec![
        turn(1),
        step(1),
        ("user/message", json!({"id": "u1", "source": {"kind": "user"}, "content": [text("Go"), {"type": "image"}]})),
        ("user/message", json!({"id": "u2", "source": {"kind": "plugin"}, "content": [text("Rules")]})),
        ("assistant/message", json!({"turn": 1, "step": 1, "message": {"content": [text("On it")]}, "usage": usage})),
        call("c1", "{\"command\":\n \"ls\"}"),
        ask("a1", "c1"),
        decide("a1", "allowed-once"),
        result("c1", "a.txt"),
        ("todo/write", json!({"todos": [{"content": "Look", "status": "completed"}]})),
        ("session/title", json!({"title": "Unlisted"})),
        end("max-tokens"),
    ]
}

#[test]
fn a_turn_as_transcript_events() {
    let whole = |seq, role, prefix, text| {
        json!({"kind": "message", "offset": at(seq), "role": role, "messageId": format!("{prefix}:{seq}"), "text": text,
            "start": true, "final": true})
    };
    let options = json!([
        {"optionId": "allowed-once", "name": "Allow", "kind": "allow-once"},
        {"optionId": "rejected", "name": "Reject", "kind": "reject-once"},
    ]);
    let mut prompt = whole(2, "user", "user", "Go");
    prompt["images"] = json!(1);
    let expected = [
        json!({"kind": "turn", "offset": 0, "index": 0}),
        json!({"kind": "step", "offset": at(1)}),
        prompt,
        whole(3, "system", "context", "Rules"),
        json!({"kind": "message", "offset": at(4), "role": "assistant", "messageId": "reply:1:1", "text": "On it"}),
        json!({"kind": "message", "offset": at(4) + 1, "role": "assistant", "messageId": "reply:1:1", "text": "",
            "final": true}),
        json!({"kind": "tool-call", "offset": at(5), "name": "bash", "callId": "c1", "args": {"command": "ls"},
            "headline": "ls"}),
        json!({"kind": "permission", "offset": at(6), "phase": "request", "callId": "a1", "policy": "escalate",
            "options": options, "toolName": "bash"}),
        json!({"kind": "permission", "offset": at(7), "phase": "resolution", "callId": "a1", "optionId": "allowed-once",
            "allowed": true}),
        json!({"kind": "tool-result", "offset": at(8), "ok": true, "callId": "c1", "content": "a.txt"}),
        whole(11, "system", "notice", "max-tokens"),
    ];
    assert_eq!(view(&one_turn(), "transcript"), expected);
}

#[test]
fn a_turn_as_web_events() {
    let args = "{\"command\":\n \"ls\"}";
    let expected = [
        json!({"t": "user", "offset": at(2), "at": 20, "text": "Go", "images": 1}),
        json!({"t": "chunk", "offset": at(4), "at": 40, "text": "On it"}),
        json!({"t": "tokens", "offset": at(4) + 1, "at": 40, "prompt": 321, "completion": 4000, "total": 4321,
            "cost": 0}),
        json!({"t": "tool", "offset": at(5), "at": 50, "callId": "c1", "name": "bash", "detail": "ls", "args": args,
            "headline": "ls"}),
        json!({"t": "ask", "offset": at(6), "at": 60, "askId": "a1", "tool": "bash", "args": args, "waiting": 0}),
        json!({"t": "ask-done", "offset": at(7), "at": 70, "askId": "a1", "allowed": true}),
        json!({"t": "tool-done", "offset": at(8), "at": 80, "callId": "c1", "name": "bash", "detail": "ls",
            "args": args, "ok": true, "ms": 30, "headline": "ls", "output": "a.txt"}),
        json!({"t": "plan", "offset": at(9), "at": 90, "steps": [{"text": "Look", "state": "completed"}]}),
        json!({"t": "notice", "offset": at(11), "at": 110, "level": "warn", "text": "max-tokens"}),
        json!({"t": "turn-end", "offset": at(11) + 1, "at": 110, "ms": 110, "completed": false}),
    ];
    assert_eq!(view(&one_turn(), "web"), expected);
}

#[test]
fn a_turn_as_history_records() {
    let record = |seq, record, mut opts: Value| {
        opts["ts"] = format!("1970-01-01T00:00:00.{:03}Z", seq * 10).into();
        json!({"offset": at(seq), "record": record, "opts": opts})
    };
    let mut expected = [
        record(2, "user", json!({"text": "Go", "sourceId": "u1"})),
        record(4, "assistant", json!({"text": "On it", "attachments": []})),
        record(
            5,
            "tool",
            json!({"toolName": "bash", "toolInput": "ls", "toolUseId": "c1", "fullInput": {"command": "ls"}}),
        ),
        record(6, "interactionCreated", json!({"id": "a1", "kind": "ask-user", "payload": {}, "text": "bash"})),
        record(
            7,
            "interactionResolved",
            json!({"id": "a1", "status": "approved", "resolvedVia": "command", "text": ""}),
        ),
        record(8, "toolResult", json!({"toolUseId": "c1", "content": "a.txt", "isError": false})),
        record(11, "assistant", json!({"text": "max-tokens", "noticeLevel": "warning"})),
    ];
    expected[2]["headline"] = "ls".into();
    assert_eq!(view(&one_turn(), "history"), expected);
}

#[test]
fn the_end_of_a_turn_settles_what_is_open_in_the_order_it_came() {
    let failed = ("turn/end", json!({"reason": {"kind": "error", "error": {"message": "No quota"}}}));
    let events = [turn(1), call("z", ""), call("a", ""), ask("y", "z"), ask("b", "gone"), failed];
    let web = view(&events, "web");
    assert_eq!((&web[3]["waiting"], &web[3]["args"]), (&json!(1), &json!("")));
    let told = web[4..].iter().map(|event| json!([event["t"], event["askId"], event["callId"], event["ok"]]));
    let expected = json!([
        ["ask-done", "y", null, null],
        ["ask-done", "b", null, null],
        ["tool-done", null, "z", false],
        ["tool-done", null, "a", false],
        ["error", null, null, null],
        ["turn-end", null, null, null],
    ]);
    assert_eq!(told.collect::<Value>(), expected);
    let history = view(&events, "history");
    assert_eq!(history[4]["opts"]["status"], "cancelled");
    assert_eq!(
        (&history[8]["opts"]["text"], &history[8]["opts"]["noticeLevel"]),
        (&json!("No quota"), &json!("error"))
    );
}

#[test]
fn an_answer_to_nothing_yields_nothing() {
    let events = [call("c", "{}"), result("c", "once"), result("c", "twice"), decide("never-asked", "rejected")];
    for name in VIEWS {
        assert_eq!(view(&events, name).len(), 2, "{name}");
    }
}

#[test]
fn a_summary_is_context_and_a_pruned_result_is_not_told() {
    let summary = ("user/message", json!({"source": {"kind": "user"}, "content": [text("So far")]}));
    let mut lines = lines(&[call("c", "{}"), result("c", "pruned"), summary]);
    for line in &mut lines[1..] {
        line.insert_str(1, r#""surfaceOp":{"op":"replace","start":0,"end":0},"#);
    }
    let items = items_of(open(&Context::default(), &lines), json!({"as": "transcript"}));
    assert_eq!((items.len(), &items[1]["messageId"]), (2, &json!("context:2")));
}

#[test]
fn arguments_that_do_not_parse_stay_a_string() {
    let events = [call("c", r#"{"command":"l"#)];
    assert_eq!(view(&events, "transcript")[0]["args"], r#"{"command":"l"#);
    assert_eq!(view(&events, "web")[0]["detail"], "");
}

#[test]
fn mistyped_data_still_gives_items_that_their_consumers_accept() {
    let odd = json!({"callId": "c", "id": "a", "name": 1, "arguments": {}, "toolName": [], "reason": 2, "outcome": 3,
        "content": 4, "todos": [5], "turn": "6", "usage": {"inputTokens": "7"}, "failure": 8});
    let events: Vec<_> =
        one_turn().into_iter().flat_map(|(kind, _)| [(kind, json!(null)), (kind, odd.clone())]).collect();
    corpus::assert_consumers_accept(open(&Context::default(), &lines(&events)));
}

#[test]
fn a_wrong_argument_is_named() {
    let cx = Context::default();
    let refusal = |input| open(&cx, &[]).call("log_view", input).failure(INVALID_ARGUMENT).message;
    assert_eq!(
        refusal(json!({"as": "html"})),
        r#"`as` must be one of "transcript", "web", "history", "ag-ui", "ai-sdk", "blocks", not "html""#
    );
    assert!(refusal(json!({})).starts_with("`as` is missing"));
    assert!(refusal(json!({"as": "web", "from": -1})).starts_with("`from` must be"));
}

#[test]
fn approvals_cannot_multiply_a_call_past_the_limit() {
    let cx = Context::new(json!({"maxBytes": 10_000}), |_, _| {});
    let mut events = vec![call("c", &"x".repeat(2000))];
    events.extend((0..6).map(|id| ask(&id.to_string(), "c")));
    let log = open(&cx, &lines(&events));
    log.call("log_view", json!({"as": "web"})).failure(TOO_LARGE);
    assert_eq!(items_of(log, json!({"as": "web", "from": at(4)})).len(), 3);
}
