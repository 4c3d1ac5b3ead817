//! `acp/traffic.jsonl` is what the protocol's own SDK sent while running `acp/record.mjs`.

use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, seeded};

use crate::support::*;

const FORMAT: &str = "acp";
pub const TRAFFIC: &str = include_str!("acp/traffic.jsonl");

/// The log of the traffic before the first line that holds `text`.
fn until<'a>(cx: &'a Context, text: &str) -> Handle<'a> {
    open(cx, FORMAT, &TRAFFIC.split_inclusive('\n').take_while(|line| !line.contains(text)).collect::<String>())
}

fn update(session: &str, update: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": "session/update", "params": { "sessionId": session, "update": update } })
}

fn chunk(session: &str, text: &str) -> Value {
    update(session, json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } }))
}

#[test]
fn prompts_chunks_and_calls_become_turns_and_steps() {
    let cx = Context::default();
    let log = until(&cx, "session/load");
    let expected = [
        "user: Fix the typo. | <image> | file:///app/a.txt\n\nteh end",
        r#"model: (Find it first.) | Looking 👀 | read=read{"path":"/app/a.txt"} | grep=grep{"pattern":"teh"}"#,
        r#"tool: grep>{"matches":1}"#,
        "tool: read>teh end",
        "model: edit=edit{}",
        "tool: edit>--- /app/a.txt\n+++ /app/a.txt\n-teh end\n+the end",
        "model: Fixed.",
        "user: Deploy it.",
        "model: push=execute{}",
        "tool: push!Not allowed",
        "model: test=execute{}",
        &format!("tool: test!{NO_RESULT}"),
        "user: Try again.",
    ];
    assert_eq!(conversation(log), expected);
    assert_eq!(endings(log), ["completed", "aborted", "error"]);
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn session_model_plan_titles_diffs_and_permissions_are_kept() {
    let cx = Context::default();
    let log = until(&cx, "session/load");
    let header = log.call("log_info", "").json()["header"].take();
    assert_eq!([&header["id"], &header["cwd"]], ["session-1", "/app"]);
    let configs: Vec<_> = data_of(log, "request/header").iter().map(|data| data["header"]["config"].clone()).collect();
    assert_eq!(configs, ["small", "large"].map(|model| json!({ "provider": "scripted-agent", "model": model })));
    assert_eq!(data_of(log, "todo/write"), [json!({ "todos": [{ "content": "Fix it", "status": "in_progress" }] })]);
    let edit = data_of(log, "tool/result").into_iter().find(|data| data["message"]["source"]["callId"] == "edit");
    assert_eq!(edit.unwrap()["meta"]["diff"], "--- /app/a.txt\n+++ /app/a.txt\n@@ -1,1 +1,1 @@\n-teh end\n+the end\n");
    assert!(data_of(log, "tool/call").iter().any(|data| data["title"] == "Edit a.txt"));
    let asked = json!({ "id": "approval-1", "toolName": "edit", "callId": "edit", "reason": "Edit a.txt" });
    assert_eq!(data_of(log, "approval/asked")[0], asked);
    let decided = [
        json!({ "id": "approval-1", "outcome": "allowed-once" }),
        json!({ "id": "approval-2", "outcome": "rejected" }),
    ];
    assert_eq!(data_of(log, "approval/decided"), decided);
}

#[test]
fn a_fork_describes_streaming_text_and_running_calls() {
    let cx = Context::default();
    let snapshot = |text| until(&cx, text).call("log_fork", "").json()["snapshot"].as_str().unwrap().to_owned();
    assert!(snapshot("\"plan\"").contains("Assistant output so far:\n\nLooking 👀"));
    assert!(snapshot("session/cancel").contains("- `execute` (executing)"));
}

#[test]
fn loading_a_session_starts_again_from_its_replayed_history() {
    let cx = Context::default();
    let log = open(&cx, FORMAT, TRAFFIC);
    let expected =
        ["user: Fix the typo.", "model: Fixed.", "user: Thanks.", "model: Welcome.", "model: Anything else?"];
    assert_eq!(conversation(log), expected);
    assert_eq!(endings(log), ["completed", "completed"]);
}

#[test]
fn streamed_text_only_adds_events() {
    let cx = Context::default();
    let log = until(&cx, "agent_thought_chunk");
    let done = json!({ "jsonrpc": "2.0", "id": 2, "result": { "stopReason": "max_tokens" } });
    for line in [chunk("session-1", "a"), chunk("session-1", "b"), done] {
        let before = list(log, "log_events").len();
        assert_eq!(log.call("log_append", jsonl(&[line])).json()["kept"], before);
    }
    assert_eq!(endings(log), ["max-tokens"]);
}

#[test]
fn the_agents_side_alone_is_read_and_other_sessions_are_not() {
    let done = json!({ "jsonrpc": "2.0", "id": 7, "result": { "stopReason": "end_turn" } });
    let cx = Context::default();
    let log = open(&cx, FORMAT, &jsonl(&[chunk("s", "a"), chunk("t", "x"), chunk("t", "y"), chunk("s", "b"), done]));
    assert_eq!(conversation(log), ["model: ab"]);
    assert_eq!(warnings(log), json!(["line 2: skipped every session but `s`"]));
}

#[test]
fn hundreds_of_calls_inside_a_long_one_end_as_one_message_with_their_late_arguments() {
    let tool = |id: &str, fields: Value| {
        let mut line = update("s", fields);
        line["params"]["update"]["sessionUpdate"] = json!("tool_call_update");
        line["params"]["update"]["toolCallId"] = json!(id);
        line
    };
    let inner = (0..300).map(|nth| nth.to_string()).flat_map(|id| {
        [tool(&id, json!({})), chunk("s", "."), tool(&id, json!({ "rawInput": [], "status": "completed" }))]
    });
    let last = [tool("task", json!({ "status": "completed" })), chunk("s", "done")];
    let lines: Vec<_> = [tool("task", json!({}))].into_iter().chain(inner).chain(last).collect();
    check_growth(FORMAT, lines.chunks(125).map(jsonl));
    let messages = conversation(open(&Context::default(), FORMAT, &jsonl(&lines)));
    assert_eq!(
        [messages.len(), messages[0].matches("=tool[]").count(), messages[0].matches('.').count()],
        [302, 300, 300]
    );
}

#[test]
fn another_protocol_version_is_reported() {
    let hello = json!({ "jsonrpc": "2.0", "id": 0, "result": { "protocolVersion": 2 } });
    let expected = json!(["line 1: the agent speaks ACP version 2; this release reads version 1"]);
    assert_eq!(warnings(open(&Context::default(), FORMAT, &jsonl(&[hello]))), expected);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn traffic_in_any_order_reads_the_same_in_any_batches(
        lines in prop::collection::vec(prop::sample::select(TRAFFIC.split_inclusive('\n').collect::<Vec<_>>()), 1..24),
        batch in 1..4usize,
    ) {
        check_growth(FORMAT, lines.chunks(batch).map(<[_]>::concat));
    }
}
