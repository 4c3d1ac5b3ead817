//! What snapshots and side requests make of live chunks.

use serde_json::{Value, json};
use sidelog_testkit::{Context, pure};

fn events(more: &[(&str, Value)]) -> Vec<Value> {
    let question =
        json!({"id": "u", "role": "user", "content": [{"type": "text", "text": "Go."}], "source": {"kind": "user"}});
    let opening =
        [("turn/start", json!({"turn": 1})), ("step/start", json!({"turn": 1, "step": 1})), ("user/message", question)];
    let event =
        |(seq, (kind, data)): (usize, &(&str, Value))| json!({"type": kind, "seq": seq, "time": 100, "data": data});
    opening.iter().chain(more).enumerate().map(event).collect()
}

fn text(text: &str) -> Value {
    json!({"type": "text-delta", "index": 0, "text": text})
}

/// The chunks as a buffer with these `options` gives them back.
fn buffered(options: Value, time: u64, chunks: impl IntoIterator<Item = Value>) -> Value {
    let cx = Context::default();
    let buffer = cx.open("live_open", options);
    let push = |frame: Value| buffer.call("live_push", json!({"sessionId": "s", "frame": frame})).text();
    push(json!({"type": "start", "attemptId": "a", "turn": 1, "step": 1}));
    for (index, chunk) in chunks.into_iter().enumerate() {
        push(json!({"type": "chunk", "attemptId": "a", "index": index, "time": time, "chunk": chunk}));
    }
    buffer.call("live_chunks", json!({"sessionId": "s"})).json()
}

/// The snapshot, and the side request as text.
fn told(events: &[Value], live: &Value) -> [String; 2] {
    let cx = Context::default();
    let log = cx.open("log_open", "");
    log.call("log_append", events.iter().map(|event| format!("{event}\n")).collect::<String>()).text();
    let ask = json!({"provider": "openai", "question": "Well?", "base": {"model": "m"}, "live": live});
    [
        pure("open_turn_snapshot", json!({"events": events, "live": live})).text(),
        log.call("log_side_request", ask).text(),
    ]
}

#[test]
fn a_long_reply_keeps_its_start() {
    let live = buffered(json!({}), 100, [text("FIRST")].into_iter().chain(vec![text("."); 5000]));
    assert!(told(&events(&[]), &live).iter().all(|told| told.contains("FIRST.") && !told.contains("not available")));
}

#[test]
fn a_start_that_a_cap_has_dropped_is_said_to_be_missing() {
    let live = buffered(json!({"cap": 1}), 100, [text("FIRST"), text("LAST")]);
    let [snapshot, request] = told(&events(&[]), &live);
    assert!([&snapshot, &request].iter().all(|told| told.contains("start of this reply is not available.] …LAST")));
    assert!(request.contains(r#""rule":"S5""#));
}

#[test]
fn a_failed_attempt_is_told_nowhere_while_a_retry_with_the_same_words_is() {
    let stream = json!([{"type": "text-chunks", "time0": 90, "index": 0, "dt": [], "texts": ["DOOMED words"]}]);
    let attempt = ("assistant/attempt", json!({"turn": 1, "step": 1, "stream": stream}));
    let retry = [attempt.clone(), ("llm/retry", json!({}))];
    let mentions = |more: &[_], time| {
        told(&events(more), &buffered(json!({}), time, [text("DOOMED")])).map(|it| it.matches("DOOMED").count())
    };
    assert_eq!([mentions(&retry[..1], 90), mentions(&retry, 90), mentions(&retry, 110)], [[0; 2], [0; 2], [1; 2]]);

    let failed = [text("DOOMED"), json!({"type": "finish", "reason": {"kind": "error"}})];
    assert!(told(&events(&[]), &buffered(json!({}), 90, failed)).iter().all(|told| !told.contains("DOOMED")));
}

#[test]
fn a_side_request_describes_reasoning_and_a_call_that_is_being_written() {
    let call = json!({"type": "tool-call-delta", "index": 1, "id": "c", "name": "write", "argumentsDelta": "{\"path\":\"a.rs"});
    let live = buffered(json!({}), 100, [json!({"type": "reasoning-delta", "index": 0, "text": "Hmm."}), call]);
    let [_, request] = told(&events(&[]), &live);
    assert!(
        request.contains(r"Reasoning so far:\n\nHmm.")
            && request.contains(r#"`write` (not finished) — arguments so far: `{\"path\":\"a.rs`"#)
    );
}
