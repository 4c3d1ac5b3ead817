//! Rollouts of current releases: scripts, items that say who wrote them, and forks whose history is in another file.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::codex::*;
use crate::support::*;

pub fn script(id: &str, input: &str) -> Value {
    line("response_item", json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": input }))
}

pub fn completed(item: Value) -> Value {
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
        let path = home.path().join(format!("sessions/2026/01/{day}/rollout-2026-01-{day}T10-00-00-{id}.jsonl"));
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

/// The lines of a file of the thread `t` that has one turn, from the ordinal `first` on.
fn rewound(base: Option<&str>, first: u64, prompt: &str) -> Vec<Value> {
    let base = base.map(|id| json!({ "thread_id": id, "end_ordinal_exclusive": first }));
    let meta = line("session_meta", json!({ "id": "t", "history_base": base, "model_provider": prompt }));
    let lines = [vec![meta, line("turn_context", json!({ "model": "m" }))], task(prompt)].concat();
    lines.into_iter().zip(first..).map(|(line, ordinal)| with(line, json!({ "ordinal": ordinal }))).collect()
}

#[test]
fn the_files_of_rewinds_are_one_history_and_a_missing_one_is_reported() {
    let files = [rewound(None, 0, "a"), rewound(Some("t"), 6, "b"), rewound(Some("file"), 12, "c")];
    let cx = Context::default();
    let prompts = |log| conversation(log).into_iter().step_by(2).collect::<Vec<_>>();
    let repeated = vec![with(files[2][0].clone(), json!({ "ordinal": 18 }))];
    let whole = read(&cx, &[files.concat(), repeated].concat());
    assert_eq!(prompts(whole), ["user: a", "user: b", "user: c"]);
    assert_eq!(warnings(whole), json!([]));
    assert_eq!(data_of(whole, "request/header").last().unwrap()["header"]["config"]["provider"], "c");

    let holed = read(&cx, &[&files[0][..], &files[2]].concat());
    assert_eq!(prompts(holed), ["user: a", "user: c"]);
    assert!(warnings(holed)[0].as_str().unwrap().starts_with("line 7: the history before this file"));
    assert!(holed.call("log_side_request", json!({ "question": "?" })).text().contains("another file"));

    // The lines before it have a turn that the rewind undid.
    let joined = read(&cx, &[files.concat(), rewound(Some("t"), 6, "d")].concat());
    assert_eq!(prompts(joined), ["user: d"]);
    assert_eq!(warnings(joined).as_array().unwrap().len(), 2);
}

#[test]
fn the_context_of_a_rewound_thread_has_the_tools_of_its_base() {
    let (home, cx) = (tempfile::tempdir().unwrap(), Context::default());
    let tools = line("response_item", json!({ "type": "additional_tools", "tools": [{ "name": "grep" }] }));
    let first = jsonl(&[vec![line("session_meta", json!({ "id": "t" })), tools], task("a")].concat());
    let mut second = rewound(Some("t"), 6, "b");
    second[0]["payload"]["history_base"]["end_byte_offset"] = first.len().into();
    second.push(line("compacted", json!({ "replacement_history": [message("user", "Summary.")["payload"]] })));
    let path = |ids| home.path().join(format!("rollout-2026-01-02T10-00-00-{ids}.jsonl"));
    fs::write(path("t"), first).unwrap();
    fs::write(path("t_file"), jsonl(&[second, task("c")].concat())).unwrap();
    for from in [None, Some("context")] {
        let log = cx.open("log_open", json!({ "path": path("t_file"), "from": from }));
        let header = data_of(log, "request/header").pop().unwrap()["header"].take();
        assert_eq!([&header["config"]["model"], &header["tools"][0]["name"]], ["m", "grep"]);
    }
}

#[test]
fn a_search_and_a_generated_image_are_calls_with_results() {
    let search = json!({ "type": "web_search_call", "id": "s", "action": { "queries": ["quince"] } });
    let image = json!({ "type": "image_generation_call", "id": "i", "revised_prompt": "A pear", "result": "AAAA" });
    let cx = Context::default();
    let seen = conversation(read(&cx, &[line("response_item", search), line("response_item", image)]));
    assert_eq!(seen[0], r#"model: s=web_search{"queries":["quince"],"query":"quince"}"#);
    assert_eq!(seen[2..], [r#"model: i=image_generation{"prompt":"A pear"}"#, "tool: i><image>"]);
}

#[test]
fn changed_tools_and_other_agents_messages_are_read_and_only_speech_is_warned_of() {
    let speech = line("realtime_item", json!({ "type": "transcript_segment", "role": "user", "text": "Hello" }));
    let lines = [
        line("session_meta", json!({ "id": "t", "dynamic_tools": [{ "name": "old" }] })),
        line("dynamic_tools_updated", json!({ "tools": [{ "name": "new" }] })),
        line("turn_context", json!({ "model": "m" })),
        line("response_item", json!({ "type": "configuration_update", "reasoning": { "effort": "high" } })),
        line("security_risk_score", json!({})),
        line("realtime_item", json!({ "type": "realtime_session_started" })),
        line("inter_agent_communication", json!({ "author": "/root", "content": "Count.", "encrypted_content": "x" })),
        message("assistant", "done"),
        speech.clone(),
        speech,
    ];
    let cx = Context::default();
    let log = read(&cx, &lines);
    assert_eq!(conversation(log), ["plugin: Count. | <encrypted_content>", "model: done"]);
    assert_eq!(data_of(log, "request/header")[0]["header"]["tools"][0]["name"], "new");
    assert_eq!(
        warnings(log),
        json!(["line 9: a voice conversation is left out, except for what Codex passed to its model"])
    );
    assert!(log.call("log_side_request", json!({ "question": "?" })).text().contains("configuration_update"));
}
