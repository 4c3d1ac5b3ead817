//! OpenCode's rows, and the document that it exports and imports.

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle};

use crate::support::{conversation, endings, everything, jsonl, open, warnings, with};

fn session(fields: Value) -> Value {
    let row = json!({"table": "session", "id": "ses_1", "directory": "/p", "title": "Totals", "database": "/d.db"});
    with(with(row, json!({"time_created": 1, "time_updated": 5000})), fields)
}

fn message(number: u32, data: Value) -> Value {
    let data = with(json!({"time": {"created": number}}), data);
    json!({"table": "message", "id": format!("msg_{number}"), "session_id": "ses_1", "data": data})
}

fn user(number: u32) -> Value {
    message(number, json!({"role": "user", "agent": "plan", "model": {"providerID": "local", "modelID": "m"}}))
}

fn reply(number: u32, fields: Value) -> Value {
    message(number, with(json!({"role": "assistant", "providerID": "local", "modelID": "m"}), fields))
}

fn part(message: u32, nth: u32, data: Value) -> Value {
    let (id, message) = (format!("prt_{message}_{nth}"), format!("msg_{message}"));
    json!({"table": "part", "id": id, "message_id": message, "session_id": "ses_1", "data": data})
}

fn text(message: u32, text: &str) -> Value {
    part(message, 0, json!({"type": "text", "text": text}))
}

fn tool(state: Value) -> Value {
    part(2, 1, json!({"type": "tool", "callID": "c", "tool": "bash", "state": with(json!({"input": {}}), state)}))
}

fn in_mid_tool() -> Vec<Value> {
    let running = tool(json!({"status": "running"}));
    vec![session(json!({})), user(1), text(1, "Test."), reply(2, json!({})), text(2, "Testing."), running]
}

fn two_turns() -> Vec<Value> {
    let (stop, done) = (json!({"finish": "stop"}), tool(json!({"status": "completed", "output": "ok"})));
    let first = vec![done, reply(2, json!({"finish": "tool-calls"})), reply(3, stop.clone()), text(3, "Passed.")];
    [in_mid_tool(), first, vec![user(4), text(4, "More."), reply(5, stop), text(5, "No more.")]].concat()
}

const TWO_TURNS: [&str; 6] =
    ["user: Test.", "model: Testing. | c=bash{}", "tool: c>ok", "model: Passed.", "user: More.", "model: No more."];

/// It also checks that the events do not depend on how the lines were batched.
fn read<'a>(cx: &'a Context, first: Vec<Value>, more: &[Value]) -> Handle<'a> {
    let lines = [&first, more].concat();
    let (log, by_line) = (open(cx, "opencode", &jsonl(&lines)), open(cx, "opencode", ""));
    lines.iter().for_each(|line| _ = by_line.call("log_append", format!("{line}\n")).bytes());
    assert_eq!(everything(log), everything(by_line));
    log
}

#[test]
fn a_row_that_is_given_again_replaces_the_earlier_one() {
    let cx = Context::default();
    let log = read(&cx, two_turns(), &[]);
    assert_eq!(conversation(log), TWO_TURNS);
    assert_eq!((endings(log), warnings(log)), (vec![json!("completed"); 2], json!([])));
}

#[test]
fn what_is_undone_or_deleted_is_left_out_and_a_redo_brings_it_back() {
    let (cx, undo) = (Context::default(), session(json!({"revert": {"messageID": "msg_4"}})));
    assert_eq!(conversation(read(&cx, two_turns(), std::slice::from_ref(&undo))), TWO_TURNS[..4]);
    assert_eq!(conversation(read(&cx, two_turns(), &[undo, session(json!({}))])), TWO_TURNS);
    let deleted = ["msg_4", "msg_5"].map(|id| json!({"table": "message", "id": id, "deleted": true}));
    assert_eq!(conversation(read(&cx, two_turns(), &deleted)), TWO_TURNS[..4]);
}

#[test]
fn a_summary_replaces_all_before_its_tail_once_it_is_whole() {
    let cx = Context::default();
    let compaction = |fields| {
        let summary = reply(7, with(json!({"summary": true, "parentID": "msg_6"}), fields));
        [user(6), part(6, 0, json!({"type": "compaction", "tail_start_id": "msg_4"})), summary, text(7, "So far.")]
    };
    assert_eq!(conversation(read(&cx, two_turns(), &compaction(json!({})))), TWO_TURNS);
    let compacted = conversation(read(&cx, two_turns(), &compaction(json!({"finish": "stop"}))));
    assert_eq!(compacted, ["plugin: So far.", "user: More.", "model: No more."]);
}

#[test]
fn a_pruned_result_is_cleared_for_the_model_and_still_shown() {
    let (cx, pruned) =
        (Context::default(), tool(json!({"status": "completed", "output": "kept", "time": {"compacted": 9}})));
    let log = read(&cx, two_turns(), &[pruned]);
    assert_eq!(conversation(log)[2], "tool: c>[Old tool result content cleared]");
    assert!(log.call("log_view", json!({"as": "blocks"})).text().contains("kept"));
}

#[test]
fn the_model_sees_an_aborted_reply_and_not_one_that_failed() {
    let cx = Context::default();
    let ended_by = |name: &str| read(&cx, two_turns(), &[reply(5, json!({"error": {"name": name}}))]);
    assert_eq!(conversation(ended_by("MessageAbortedError")), TWO_TURNS);
    assert_eq!(conversation(ended_by("APIError")), TWO_TURNS[..5]);
    assert_eq!(endings(ended_by("APIError"))[1], "error");
}

#[test]
fn a_call_of_a_killed_process_is_interrupted_once_the_session_goes_on() {
    let cx = Context::default();
    let log = read(&cx, in_mid_tool(), &[user(3), text(3, "Again."), reply(4, json!({}))]);
    assert_eq!(conversation(log)[2..], ["tool: c![Tool execution was interrupted]", "user: Again."]);
}

#[test]
fn a_command_that_was_killed_has_failed_although_its_call_is_completed() {
    let (cx, state) = (Context::default(), json!({"status": "completed", "output": "cut", "metadata": {"exit": null}}));
    assert_eq!(conversation(read(&cx, two_turns(), &[tool(state)]))[2], "tool: c!cut");
}

#[test]
fn synthetic_text_is_context_and_an_unknown_part_is_reported() {
    let cx = Context::default();
    let parts = [
        part(4, 1, json!({"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAAA"})),
        part(4, 2, json!({"type": "text", "text": "a.txt says hi", "synthetic": true})),
        part(4, 3, json!({"type": "file", "mime": "text/plain", "url": "file:///a.txt"})),
        part(4, 4, json!({"type": "hologram"})),
    ];
    let log = read(&cx, two_turns(), &parts);
    assert_eq!(conversation(log)[4..6], ["user: More. | <image>", "plugin: a.txt says hi"]);
    assert_eq!(warnings(log), json!(["skipped 1 line of unknown type `hologram`"]));
}

#[test]
fn a_fork_saved_as_an_indented_file_reads_back_with_its_parents_model() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let document = read(&cx, two_turns(), &[]).call("log_child", json!({"as": "opencode"})).json();
    let boundary = &document["messages"][5]["info"];
    assert_eq!((&boundary["agent"], &boundary["model"]["modelID"]), (&json!("plan"), &json!("m")));
    assert_eq!(document["info"]["time"]["updated"], 4999);

    let path = folder.path().join("export.json");
    std::fs::write(&path, format!("\u{FEFF}{document:#}\n").replace('\n', "\r\n")).unwrap();
    let messages = conversation(cx.open("log_open", json!({"path": path})));
    assert_eq!(messages[..6], TWO_TURNS);
    assert!(messages[6].contains("Side conversation boundary"), "{messages:?}");
}
