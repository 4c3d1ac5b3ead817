//! Rollouts of current releases: scripts, items that say who wrote them, and forks whose history is in another file.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::codex::*;
use crate::support::*;

fn script(id: &str, input: &str) -> Value {
    line("response_item", json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": input }))
}

fn completed(item: Value) -> Value {
    line("event_msg", json!({ "type": "item_completed", "item": item }))
}

fn of_kind(role: &str, text: &str, kind: &str) -> Value {
    let mut line = message(role, text);
    line["payload"]["internal_chat_message_metadata_passthrough"] = json!({ "content_item_kinds": [kind] });
    line
}

#[test]
fn tools_and_base_instructions_go_to_the_request_and_kinds_tell_prompts_from_context() {
    let tools = json!([{ "type": "namespace", "name": "functions", "tools": [{ "name": "wait", "parameters": {} }] }]);
    let lines = [
        event("task_started"),
        line("response_item", json!({ "type": "additional_tools", "tools": tools })),
        of_kind("developer", "Be brief.", "model.base_instructions"),
        of_kind("user", "Rules.", "agents_md.instructions"),
        line("turn_context", json!({ "model": "m" })),
        of_kind("user", "<skill> is a tag", "user.text"),
    ];
    let cx = Context::default();
    let log = read(&cx, &lines);
    assert_eq!(conversation(log), ["plugin: Rules.", "user: <skill> is a tag"]);
    let header = data_of(log, "request/header")[0]["header"].take();
    assert_eq!([&header["system"], &header["tools"][0]["name"]], ["Be brief.", "wait"]);
}

#[test]
fn goals_and_hooks_are_context_so_a_rollback_does_not_count_their_turns() {
    let lines = [task("one"), task("two"), task("<codex_internal_context source=\"goal\">"), task("<hook_prompt id>")];
    let cx = Context::default();
    let sources = conversation(read(&cx, &lines.concat()));
    assert_eq!(sources.iter().filter(|line| line.starts_with("user")).count(), 2);
    assert_eq!(conversation(read(&cx, &[lines.concat(), vec![rollback(1)]].concat())), ["user: one", "model: done"]);
}

#[test]
fn a_scripts_commands_give_its_title_its_output_and_its_failure() {
    let ran = |command, code, output| {
        completed(
            json!({ "id": "x", "command": ["sh", "-c", command], "exit_code": code, "aggregated_output": output }),
        )
    };
    let change = json!({ "/a": { "type": "update", "unified_diff": "@@ -1 +1 @@\n-x\n+y\n" } });
    let done = "Script completed\nWall time 0 seconds\nOutput:\n{}";
    let lines = [
        script("1", r#"await tools.exec_command({cmd: "ls \"é\""})"#),
        script("2", r#"await tools.exec_command({"cmd": "make"})"#),
        script("3", r#"await tools.apply_patch("*** Begin Patch\n*** Update File: /a\n-x\n+y")"#),
        ran("make", 2, "no rule"),
        ran("ls \"é\"", 0, "é"),
        completed(json!({ "changes": change, "status": "completed", "stdout": "M /a" })),
        output("1", done),
        output("2", done),
        output("3", done),
    ];
    let cx = Context::default();
    let log = read(&cx, &lines);
    let titles: Vec<_> = data_of(log, "tool/call").iter().map(|data| data["title"].clone()).collect();
    assert_eq!(titles, ["ls \"é\"", "make", "/a"]);
    let shown = |data: &Value| json!([data["message"]["content"][0]["isError"], data["meta"]]);
    let expected = [
        json!([false, { "output": "é" }]),
        json!([true, { "output": "no rule" }]),
        json!([false, { "output": "M /a", "diff": "--- /a\n+++ /a\n@@ -1 +1 @@\n-x\n+y\n" }]),
    ];
    assert_eq!(data_of(log, "tool/result").iter().map(shown).collect::<Vec<_>>(), expected);
}

#[test]
fn an_output_tells_of_a_failure_only_in_its_wrapping() {
    let outputs = [
        ("Chunk ID: a\nProcess exited with code 3\nOutput:\nno", true),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\nno", true),
        ("aborted by user after 1s", true),
        ("Exit code: 0\nOutput:\nExit code: 1", false),
    ];
    for (text, failed) in outputs {
        let sign = if failed { '!' } else { '>' };
        assert_eq!(
            conversation(read(&Context::default(), &[call("c"), output("c", text)]))[1],
            format!("tool: c{sign}{text}")
        );
    }
}

#[test]
fn every_output_of_a_call_is_in_its_result() {
    let mut notice = output("c", "half");
    notice["payload"]["name"] = json!("exec");
    let cx = Context::default();
    for first in [notice, output("c", "half")] {
        let log = read(&cx, &[script("c", ""), first, output("c", "whole")]);
        assert_eq!((&*conversation(log)[1], warnings(log)), ("tool: c>half | whole", json!([])));
    }
}

#[test]
fn the_agents_last_replies_stand_in_for_an_encrypted_summary() {
    let history = json!([message("user", "one")["payload"], { "type": "compaction", "encrypted_content": "x" }]);
    let lines = [task("one"), vec![line("compacted", json!({ "message": "", "replacement_history": history }))]];
    let cx = Context::default();
    let log = read(&cx, &lines.concat());
    let asked =
        log.call("log_side_request", json!({ "provider": "anthropic", "question": "?", "base": { "model": "m" } }));
    assert!(asked.text().contains("last replies before it"));
    let seen = conversation(log);
    assert!(seen[1].contains("only OpenAI can read") && seen[1].ends_with("\n\ndone"), "{seen:?}");
}

#[test]
fn a_fork_starts_with_its_bases_and_needs_them_no_more_after_a_swap() {
    let home = tempfile::tempdir().unwrap();
    let rollout = |day: &str, id: &str, base: Option<(&str, usize)>| {
        let base = base.map(|(thread, len)| json!({ "thread_id": thread, "end_byte_offset": len }));
        let inherited =
            jsonl(&[vec![line("session_meta", json!({ "id": id, "history_base": base }))], task(id)].concat());
        let path = home.path().join(format!("sessions/2026/01/{day}/rollout-time-{id}.jsonl"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, inherited.clone() + &jsonl(&task("later"))).unwrap();
        (path, inherited.len())
    };
    let first = rollout("01", "a", None).1;
    let second = rollout("02", "b", Some(("a", first))).1;
    let (path, _) = rollout("02", "c", Some(("b", second)));
    let cx = Context::default();
    let id = cx.open("log_open", json!({ "path": path })).id;
    drop(home);
    let cx = cx.swapped_into(Context::default());
    let prompts: Vec<_> = conversation(cx.handle(id)).into_iter().step_by(2).collect();
    assert_eq!(prompts, ["user: a", "user: b", "user: c", "user: later"]);
    let info = cx.handle(id).call("log_info", "").json();
    assert_eq!([&info["header"]["id"], &info["warnings"]], [&json!("c"), &json!([])]);
}

#[test]
fn another_session_is_reported_unless_it_is_a_copied_parent() {
    let meta = |fields| vec![line("session_meta", fields)];
    let cx = Context::default();
    let two = |first| read(&cx, &[meta(first), task("one"), meta(json!({ "id": "t" })), task("two")].concat());
    let (joined, copied) = (two(json!({ "id": "s" })), two(json!({ "id": "s", "forked_from_id": "t" })));
    assert_eq!(conversation(joined), ["user: two", "model: done"]);
    assert!(warnings(joined)[0].as_str().unwrap().starts_with("line 6: another session starts here"));
    assert_eq!((conversation(copied).len(), warnings(copied)), (4, json!([])));
}
