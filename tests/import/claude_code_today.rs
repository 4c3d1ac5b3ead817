//! Transcripts as real releases write them: with context, commands, interruptions and lines out of order.

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::claude_code::*;
use crate::support::*;

fn only_appends(lines: &[Value]) -> bool {
    takes_back(FORMAT, &jsonl(lines)).is_empty()
}

fn rendered(uuid: &str, parent: &str, role: &str, text: &str) -> Value {
    let fields = json!({ "attachment": { "type": "x" }, "rendered": [{ "content": text }], "renderedRole": role });
    node("attachment", uuid, parent, fields)
}

fn synthetic(uuid: &str, parent: &str, text: &str) -> Value {
    let mut line = answer(uuid, parent, text);
    line["message"]["model"] = json!("<synthetic>");
    line
}

#[test]
fn the_system_prompt_the_tools_and_rendered_attachments_reach_the_events() {
    let shape =
        json!({ "system": [{ "type": "text", "text": "Be brief." }], "tools": [{ "name": "ls", "input_schema": {} }] });
    let lines = [
        json!({ "type": "api-request-route", "provider": "x" }),
        user("u", "", "go"),
        rendered("e", "u", "system", "environment"),
        rendered("f", "e", "user", "a file"),
        json!({ "type": "api-request-shape", "shapeHash": "h", "shape": shape }),
        json!({ "type": "api-request", "shapeHash": "h" }),
        answer("a", "f", "done"),
    ];
    assert_eq!(conversation_of(&lines), ["user: go", "plugin: environment", "plugin: a file", "model: done"]);
    let cx = Context::default();
    let log = read(&cx, &lines);
    let header = data_of(log, "request/header")[0]["header"].take();
    assert_eq!(
        [&header["system"], &header["tools"]],
        [&json!("Be brief."), &json!([{ "name": "ls", "parameters": {} }])]
    );
    let roles: Vec<_> = data_of(log, "user/message").iter().map(|data| data["source"]["role"].clone()).collect();
    assert_eq!(roles, [Value::Null, json!("system"), Value::Null]);
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn commands_are_the_persons_words_and_their_output_ends_the_turn() {
    let audit = "<command-message>audit</command-message>\n<command-name>/audit</command-name>\n<command-args>a.py</command-args>";
    let lines = [
        user("1", "", "<bash-input>ls</bash-input>"),
        user("2", "1", "<bash-stdout>a.py</bash-stdout>"),
        user("3", "2", audit),
        with(user("4", "3", "Audit a.py."), json!({ "isMeta": true })),
        answer("5", "4", "fine"),
    ];
    let expected = [
        "user: !ls",
        "plugin: <bash-stdout>a.py</bash-stdout>",
        "user: /audit a.py",
        "plugin: Audit a.py.",
        "model: fine",
    ];
    assert_eq!(conversation_of(&lines), expected);
    assert_eq!(endings(read(&Context::default(), &lines)), ["completed", "completed"]);
}

#[test]
fn a_reply_that_was_cut_short_is_kept_and_the_clients_filler_is_not() {
    let lines = [
        user("u", "", "go"),
        synthetic("a", "u", "The first half"),
        user("i", "a", "[Request interrupted by user]"),
        synthetic("b", "i", "No response requested."),
    ];
    assert_eq!(conversation_of(&lines), ["user: go", "model: The first half", "plugin: [Request interrupted by user]"]);
    assert_eq!(endings(read(&Context::default(), &lines)), ["interrupted"]);
}

#[test]
fn a_stop_reason_on_every_line_ends_the_turn_once_and_counts_its_tokens_once() {
    let piece = |uuid, parent, block| {
        let mut line = assistant(uuid, parent, "m", block, Some("end_turn"));
        line["message"]["usage"] = json!({ "input_tokens": 5, "output_tokens": 9 });
        line
    };
    let text = |text: &str| json!({ "type": "text", "text": text });
    let lines = [
        user("u", "", "go"),
        piece("a", "u", json!({ "type": "thinking", "thinking": "hm" })),
        piece("b", "a", text("one")),
        piece("c", "b", text("two")),
    ];
    let cx = Context::default();
    assert_eq!(endings(read(&cx, &lines[..3])), ["completed"]);
    assert_eq!(conversation_of(&lines), ["user: go", "model: (hm) | one | two"]);
    assert!(only_appends(&lines) && usages(read(&cx, &lines)).len() == 1);
}

#[test]
fn a_result_may_come_before_its_call() {
    let lines = [user("u", "", "go"), result("r", "a", "c"), call("a", "u", "m", "c"), answer("b", "r", "done")];
    assert_eq!(conversation_of(&lines[..2]), ["user: go"]);
    assert_eq!(conversation_of(&lines), ["user: go", "model: c=ls{}", "tool: c>ok", "model: done"]);
    assert!(only_appends(&lines) && warnings(read(&Context::default(), &lines)) == json!([]));
}

#[test]
fn notes_between_results_take_nothing_back() {
    let lines = [
        user("u", "", "go"),
        call("a1", "u", "m", "c1"),
        call("a2", "a1", "m", "c2"),
        result("r1", "a1", "c1"),
        rendered("n", "r1", "user", "note"),
        result("r2", "a2", "c2"),
        answer("b", "r2", "done"),
    ];
    assert_eq!(conversation_of(&lines)[2..], ["tool: c1>ok", "tool: c2>ok", "plugin: note", "model: done"]);
    assert!(only_appends(&lines));
}

#[test]
fn preserved_messages_may_come_before_the_summary_or_start_at_a_link() {
    let earlier = [
        user("u1", "", "one"),
        answer("a1", "u1", "1"),
        node("attachment", "x", "a1", json!({ "attachment": { "type": "reminder" } })),
        user("u2", "x", "two"),
        answer("a2", "u2", "2"),
    ];
    let compacted = |after, metadata| [&earlier[..], &[boundary("b", after, metadata), summary("s", "b")]].concat();
    let prefix =
        compacted("a1", json!({ "preservedSegment": { "anchorUuid": "b", "headUuid": "u1", "tailUuid": "a1" } }));
    assert_eq!(conversation_of(&prefix), ["user: one", "model: 1", "plugin: summary"]);
    let mut suffix = compacted("a2", json!({ "preservedMessages": { "anchorUuid": "s", "uuids": ["x", "u2", "a2"] } }));
    suffix.extend([user("u2", "s", "two"), answer("a2", "u2", "2"), user("u3", "a2", "three")]);
    assert_eq!(conversation_of(&suffix), ["plugin: summary", "user: two", "model: 2", "user: three"]);
    assert!(only_appends(&prefix) && only_appends(&suffix));
}

#[test]
fn lines_that_are_written_again_at_another_time_change_nothing() {
    let lines = [user("u", "", "go"), call("a", "u", "m", "c"), result("r", "a", "c"), answer("b", "r", "done")];
    let again = lines.clone().map(|line| with(line, json!({ "timestamp": "2026-01-02T03:04:05Z" })));
    let cx = Context::default();
    let twice = [lines.clone(), again].concat();
    assert!(only_appends(&twice) && everything(read(&cx, &twice)) == everything(read(&cx, &lines)));
}

#[test]
fn a_result_has_the_real_output_and_an_edits_diff() {
    let meta = |details| {
        let lines = [call("a", "", "m", "c"), with(result("r", "a", "c"), json!({ "toolUseResult": details }))];
        data_of(read(&Context::default(), &lines), "tool/result")[0]["meta"].take()
    };
    assert_eq!(meta(json!({ "stdout": "ok", "stderr": "" })), Value::Null);
    assert_eq!(meta(json!({ "stdout": "all", "stderr": "of it" })), json!({ "output": "all\nof it" }));
    let hunk = json!({ "oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-x", "+y"] });
    let diff = "--- /a\n+++ /a\n@@ -1,1 +1,1 @@\n-x\n+y\n";
    assert_eq!(meta(json!({ "filePath": "/a", "structuredPatch": [hunk] })), json!({ "diff": diff }));
}

#[test]
fn only_a_new_root_of_another_session_is_reported() {
    let cx = Context::default();
    let roots =
        |session| read(&cx, &[user("u", "", "one"), with(user("v", "", "two"), json!({ "sessionId": session }))]);
    assert_eq!((conversation(roots("s")), warnings(roots("s"))), (vec!["user: two".into()], json!([])));
    assert!(warnings(roots("t"))[0].as_str().unwrap().starts_with("line 2: another session starts here"));
}
