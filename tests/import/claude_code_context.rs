//! Transcripts as real releases write them: with context, commands, interruptions and lines out of order.

use serde_json::{Value, json};
use sidelog_testkit::{Context, file_of};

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

#[test]
fn a_note_typed_with_an_approval_or_a_refusal_is_the_persons() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let seen = |content: Value, fields: Value| {
        let lines = [user("u", "", "go"), call("a", "u", "m", "c"), with(user("r", "a", content), fields)];
        conversation_of(&lines).split_off(2)
    };
    let result = json!({ "type": "tool_result", "tool_use_id": "c", "content": "ok" });
    let reminder = "<system-reminder>Be brief.</system-reminder>";
    assert_eq!(
        seen(json!([result, text("Then push."), text(reminder)]), json!({})),
        ["tool: c>ok", "user: Then push.", &format!("plugin: {reminder}")]
    );
    assert_eq!(seen(json!([result, text("Tool loaded.")]), json!({}))[1], "plugin: Tool loaded.");

    let refusal = json!([with(result, json!({ "content": "No; the user said:\nUse make.", "is_error": true }))]);
    for fields in [json!({ "toolDenialKind": "user-rejected" }), json!({ "userFeedback": "Use make." })] {
        assert_eq!(seen(refusal.clone(), fields), ["tool: c!No; the user said:\n", "user: Use make."]);
    }
    assert_eq!(seen(refusal, json!({})).len(), 1, "a tool cannot put words in the person's mouth");
}

#[test]
fn a_background_task_runs_until_a_later_line_says_how_it_ended() {
    let notice = |task: &str, status: &str| {
        format!("<task-notification>\n<task-id>{task}</task-id>\n<status>{status}</status>\n</task-notification>")
    };
    let queued =
        json!({ "type": "queued_command", "commandMode": "task-notification", "prompt": notice("t", "killed") });
    let tool =
        |details| vec![call("k", "z", "n", "d"), with(result("l", "k", "d"), json!({ "toolUseResult": details }))];
    let endings = [
        (vec![], Some("running")),
        (vec![user("n", "z", notice("other", "failed"))], Some("running")),
        (vec![user("n", "z", notice("t", "completed"))], None),
        (vec![json!({ "type": "queue-operation", "content": notice("t", "failed") })], Some("failed")),
        (vec![node("attachment", "n", "z", json!({ "attachment": queued }))], Some("failed")),
        (tool(json!({ "task_id": "t", "message": "Successfully stopped task: t" })), Some("failed")),
        (tool(json!({ "task": { "task_id": "t", "status": "running" } })), Some("running")),
        (tool(json!({ "task": { "task_id": "t", "status": "completed", "exitCode": 0 } })), None),
        (tool(json!({ "shellId": "t", "status": "completed", "exitCode": 7 })), Some("failed")),
    ];
    for launch in [json!({ "backgroundTaskId": "t" }), json!({ "status": "async_launched", "agentId": "t" })] {
        let launched = with(result("r", "a", "c"), json!({ "toolUseResult": launch }));
        let start = [user("u", "", "go"), call("a", "u", "m", "c"), launched, answer("z", "r", "Started.")];
        for (later, progress) in &endings {
            let (cx, lines) = (Context::default(), [&start[..], later].concat());
            check_growth(FORMAT, lines.chunks(1).map(jsonl));
            assert_eq!(data_of(read(&cx, &lines), "tool/result")[0]["meta"]["progress"], json!(progress), "{later:?}");
        }
    }
}

#[test]
fn a_replaced_result_is_a_preview_for_the_model_and_whole_for_a_person() {
    let replacing = |replacement| json!({ "type": "content-replacement", "replacements": [replacement] });
    let mut lines = vec![user("u", "", "go"), call("a", "u", "m", "c"), result("r", "a", "c")];
    lines.push(replacing(json!({ "kind": "tool-result", "toolUseId": "c", "replacement": "o…" })));
    let cx = Context::default();
    assert_eq!(conversation_of(&lines)[2], "tool: c>o…");
    assert_eq!(data_of(read(&cx, &lines), "tool/result")[0]["meta"]["output"], "ok");
    lines.push(replacing(json!({ "kind": "new" })));
    assert!(warnings(read(&cx, &lines))[0].as_str().unwrap().starts_with("line 5: it changes what the model sees"));
}

#[test]
fn an_explicit_leaf_rewinds_even_past_a_compaction() {
    let start = [
        user("u", "", "one"),
        answer("a", "u", "1"),
        user("v", "a", "two"),
        answer("b", "v", "2"),
        boundary("c", "b", json!({})),
        summary("s", "c"),
        user("w", "s", "three"),
        answer("d", "w", "3"),
    ];
    let choices = [
        (json!({ "leafUuid": "a" }), &["plugin: summary", "user: three", "model: 3"][..]),
        (json!({ "leafUuid": "a", "explicit": true }), &["user: one", "model: 1"]),
        (json!({ "leafUuid": null, "explicit": true, "rewound": true }), &[]),
    ];
    for (choice, expected) in choices {
        let (cx, last) = (Context::default(), [with(choice, json!({ "type": "last-prompt" }))]);
        let (lines, path) = ([&start[..], &last].concat(), file_of(jsonl(&start)));
        assert_eq!(conversation_of(&lines), expected);
        let open = || cx.open("log_open", json!({ "path": *path, "from": "context" }));
        let followed = open();
        std::io::Write::write_all(
            &mut std::fs::File::options().append(true).open(&path).unwrap(),
            jsonl(&last).as_bytes(),
        )
        .unwrap();
        followed.call("log_refresh", "").bytes();
        assert_eq!([conversation(followed), conversation(open())], [expected, expected]);
    }
}

#[test]
fn a_rewind_and_a_compaction_undo_neither_the_other() {
    let kept = |head, tail| json!({ "preservedSegment": { "anchorUuid": "s", "headUuid": head, "tailUuid": tail } });
    let turns = ["one", "two", "three"].into_iter().zip(0..).flat_map(|(words, nth)| {
        let (before, prompt) = (if nth > 0 { format!("a{}", nth - 1) } else { String::new() }, format!("u{nth}"));
        [user(&prompt, &before, words), answer(&format!("a{nth}"), &prompt, "ok")]
    });
    let turns: Vec<_> = turns.collect();
    let seen = |later: &[Value]| conversation_of(&[&turns, later].concat());
    let expected = ["plugin: summary", "user: two", "model: ok", "user: new"];
    assert_eq!(seen(&[boundary("b", "a1", kept("u1", "a1")), summary("s", "b"), user("n", "s", "new")]), expected);
    assert_eq!(seen(&[boundary("b", "a1", kept("u1", "a1")), summary("s", "b"), user("n", "a1", "new")]), expected);
    assert_eq!(seen(&[boundary("b", "a2", kept("u1", "a2")), summary("s", "b"), user("n", "a1", "new")]), expected);
}

#[test]
fn a_result_that_comes_after_a_rewind_does_not_undo_it() {
    let mut lines = vec![user("u", "", "one"), answer("a", "u", "1"), user("v", "a", "two"), call("b", "v", "m", "c")];
    lines.extend([user("w", "a", "other"), result("r", "b", "c"), rendered("n", "r", "user", "note")]);
    assert_eq!(conversation_of(&lines), ["user: one", "model: 1", "user: other"]);
}

#[test]
fn bookkeeping_is_passed_over_and_a_message_that_cannot_be_read_is_named() {
    let mut lines = vec![user("u", "", "go")];
    lines.extend(["file-history-delta", "declined-call", "agent-color"].map(|kind| json!({ "type": kind })));
    lines.push(node("user", "v", "u", json!({ "message": { "parts": ["lost"] } })));
    lines.push(user("w", "v", json!([{ "text": "lost" }])));
    let lost = |line| format!("line {line}: some or all of its message's `content` cannot be read, and is left out");
    assert_eq!(warnings(read(&Context::default(), &lines)), json!([lost(5), lost(6)]));
}

#[test]
fn another_programs_log_is_refused_with_the_cause() {
    let linked = [
        node("user", "u", "", json!({ "message": { "role": "user", "text": "Hi" } })),
        node("system", "s", "u", json!({ "subtype": "ui_telemetry" })),
        json!({ "type": "result", "sessionId": "s" }),
    ];
    let entry = [json!({ "type": "prompt", "id": "1", "parentId": null, "data": { "content": "Hi" } })];
    for (lines, cause) in [(&linked[..], "no `message.content`"), (&entry, "no `session` header")] {
        let path = file_of(jsonl(lines));
        let refusal = Context::default().try_open("log_open", json!({ "path": *path })).1.either();
        assert!(refusal.contains("unknown-format") && refusal.contains(cause), "{refusal}");
    }
}
