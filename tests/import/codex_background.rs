//! Codex's commands that end after their calls have been answered.

use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_testkit::{Context, seeded};

use crate::codex::*;
use crate::codex_scripts::{completed, script};
use crate::support::*;

const MAKE: &str = r#"text(await tools.exec_command({"cmd": "make"}));"#;
const CELL: &str = "Script running with cell ID 3\nWall time 6 seconds\nOutput:\n";
const PROCESS: &str = "Chunk ID: a\nProcess running with session ID 7\nOutput:\n";

fn named(id: &str, name: &str, arguments: Value) -> Value {
    let call = json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() });
    line("response_item", call)
}

/// The output of a script that has printed the result of a command, `fields` and then its `output`.
fn printed(id: &str, fields: &str, text: &str) -> Value {
    let texts = ["Script completed\nOutput:\n".into(), format!(r#"{{"chunk_id":"a",{fields},"output":"{text}"}}"#)];
    let parts = texts.map(|text: String| json!({ "type": "input_text", "text": text }));
    line("response_item", json!({ "type": "custom_tool_call_output", "call_id": id, "output": parts }))
}

fn ended(code: i64) -> Value {
    let command = ["sh", "-c", "make"];
    completed(
        json!({ "id": "x", "process_id": "7", "command": command, "exit_code": code, "aggregated_output": "made" }),
    )
}

fn of_turn(mut line: Value, id: &str) -> Value {
    line["payload"]["turn_id"] = id.into();
    line
}

fn forgotten() -> Value {
    line("world_state", json!({ "state": { "command_sessions": { "sessions": { "7": null } } } }))
}

/// How each call is shown.
fn shown(lines: &[Value]) -> Vec<String> {
    let cx = Context::default();
    let view = read(&cx, lines).call("log_view", json!({ "as": "web" })).json();
    let results = view["items"].as_array().unwrap().iter().filter(|item| item["t"] == "tool-done");
    let show = |item: &Value| match item["running"] == true {
        true => "running".into(),
        false => format!("{}: {}", if item["ok"] == true { "ok" } else { "failed" }, item["output"].as_str().unwrap()),
    };
    results.map(show).collect()
}

#[test]
fn a_command_runs_until_an_event_ends_it_even_in_a_later_turn() {
    let starts = [
        [script("c", MAKE), output("c", CELL)],
        [script("c", "text(await tools.exec_command({cmd}))"), output("c", CELL)],
        [script("c", MAKE), printed("c", r#""session_id":7"#, "")],
        [named("c", "exec_command", json!({ "cmd": "make" })), output("c", PROCESS)],
    ];
    for start in starts {
        let before =
            [task("one"), task("go")[..2].to_vec(), start.to_vec(), task("")[2..].to_vec(), task("on")].concat();
        assert_eq!(shown(&before), ["running"]);
        for (code, expected) in [(0, "ok: made"), (2, "failed: made")] {
            let (after, cx) = ([before.clone(), vec![ended(code)]].concat(), Context::default());
            assert_eq!(shown(&after), [expected]);
            assert_eq!(takes_back("codex", &jsonl(&after)), [after.len()]);
            assert_eq!(conversation(read(&cx, &after)), conversation(read(&cx, &before)));
        }
    }
}

#[test]
fn a_poll_ends_the_command_that_it_asks_after() {
    let wait = |id| named(id, "wait", json!({ "cell_id": "3" }));
    let cell = [script("c", MAKE), output("c", CELL), wait("w"), output("w", CELL), wait("v")];
    let last = |start: &[Value], more: &[Value]| shown(&[start, more].concat()).remove(0);
    assert_eq!(last(&cell, &[]), "running");
    assert_eq!(last(&cell, &[output("v", "Script failed\nOutput:\nno")]), "failed: no");
    assert_eq!(last(&cell, &[printed("v", r#""session_id":7"#, "")]), "running");
    assert_eq!(last(&cell, &[printed("v", r#""session_id":7"#, ""), ended(0)]), "ok: made");

    let process = [call("c"), output("c", PROCESS)];
    let write = named("w", "write_stdin", json!({ "session_id": 7 }));
    assert_eq!(last(&process, &[write.clone(), output("w", PROCESS)]), "running");
    assert_eq!(
        last(&process, &[write, output("w", "Chunk ID: b\nProcess exited with code 1\nOutput:\nno")]),
        "failed: no"
    );
    let poll = script("w", "text(await tools.write_stdin({session_id: 7}))");
    assert_eq!(last(&process, &[poll.clone(), printed("w", r#""session_id":7"#, "")]), "running");
    assert_eq!(last(&process, &[poll, printed("w", r#""exit_code":0"#, "yes")]), "ok: yes");
}

#[test]
fn an_end_that_comes_before_the_output_or_without_a_session_counts() {
    assert_eq!(shown(&[script("c", MAKE), ended(0), printed("c", r#""session_id":7"#, "")]), ["ok: made"]);
    assert_eq!(shown(&[script("c", MAKE), output("c", "Script completed\nOutput:\n"), ended(1)]), ["failed: made"]);
}

#[test]
fn an_interrupted_command_gets_its_output_and_not_that_of_its_rerun() {
    let started = |id| of_turn(event("task_started"), id);
    let first = [started("1"), script("c", MAKE), output("c", "aborted by user after 1s"), event("turn_aborted")];
    let rerun = |turn| {
        let done = output("d", "Script completed\nOutput:\n");
        shown(&[&first[..], &[started("2"), script("d", MAKE), of_turn(ended(0), turn), done]].concat())
    };
    assert_eq!(rerun("1"), ["failed: made", "ok: "]);
    assert_eq!(rerun("2"), ["failed: aborted by user after 1s", "ok: made"]);
}

#[test]
fn a_process_that_codex_has_let_go_of_is_not_running() {
    let shown = shown(&[call("c"), output("c", PROCESS), forgotten()]);
    assert!(shown[0].starts_with("failed: Codex no longer has this process"), "{shown:?}");
}

#[test]
fn the_end_of_a_command_that_was_rolled_back_changes_no_other() {
    let turn = |text| [message("user", "go"), call("c"), output("c", text)];
    assert_eq!(shown(&[&turn(PROCESS)[..], &[rollback(1)], &turn("fine"), &[ended(1)]].concat()), ["ok: fine"]);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn late_ends_in_any_order_read_the_same_in_any_batches(picks in prop::collection::vec(0..15_usize, 0..24)) {
        let lines = [
            script("c", MAKE), call("d"), named("w", "wait", json!({ "cell_id": "3" })),
            output("c", CELL), output("d", PROCESS), printed("c", r#""session_id":7"#, ""),
            printed("w", r#""exit_code":1"#, ""),
            ended(0), ended(1), forgotten(), message("user", "go"), rollback(1),
            event("task_started"), event("turn_aborted"), line("compacted", json!({ "message": "Summary." })),
        ];
        let lines: Vec<_> = picks.into_iter().map(|pick| lines[pick].clone()).collect();
        check_growth("codex", lines.chunks(2).map(jsonl));
        takes_back("codex", &jsonl(&lines));
    }
}
