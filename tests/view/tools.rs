//! A call's headline, its output and its diff.

use super::*;

fn named(name: &str, arguments: &str) -> Event {
    ("tool/call", json!({"callId": "c", "name": name, "arguments": arguments}))
}

fn with(mut event: Event, key: &str, value: Value) -> Event {
    event.1[key] = value;
    event
}

fn tool(events: &[Event]) -> Value {
    let mut blocks = blocks(&view(events, "transcript"));
    assert_eq!(blocks.len(), 1);
    blocks[0]["tool"].take()
}

const PATCH: &str = "*** Begin Patch\n*** Update File: a.py\n@@\n-1\n+2\n*** Add File: b.py\n+3\n*** End Patch\n";

#[test]
fn a_headline_is_the_command_or_the_file() {
    for (input, expected) in [
        (json!({"description": "List", "command": "ls\n  -l"}), json!("ls -l")),
        (json!({"yield_time_ms": 9, "cmd": "make"}), json!("make")),
        (json!({"command": ["/bin/bash", "-lc", "cat a | wc"]}), json!("cat a | wc")),
        (json!({"command": ["git", "status"]}), json!("git status")),
        (json!({"replace_all": false, "file_path": "a.py", "old_string": "x"}), json!("a.py")),
        (json!({"command": "view", "path": "a.py"}), json!("view a.py")),
        (json!({"path": "src", "pattern": "TODO"}), json!("TODO in src")),
        (json!({"command": ["apply_patch", PATCH]}), json!("a.py, b.py")),
        (json!({"input": PATCH}), json!("a.py, b.py")),
        (json!({"exact": false, "city": "Oslo"}), json!("Oslo")),
        (json!({"n": 1}), json!(r#"{"n":1}"#)),
        (json!({"command": "x".repeat(300)}), json!("x".repeat(200) + "…")),
        (json!({}), json!(null)),
    ] {
        assert_eq!(tool(&[named("t", &input.to_string())])["headline"], expected, "{input}");
    }
    assert_eq!(tool(&[named("apply_patch", PATCH)])["headline"], "a.py, b.py");
}

#[test]
fn a_title_stands_in_for_no_input_or_for_a_script() {
    let titled = |arguments| tool(&[with(named("t", arguments), "title", json!("Run the tests"))])["headline"].take();
    assert_eq!([titled("{}"), titled("await run()")], ["Run the tests"; 2]);
    assert_eq!(titled(r#"{"command":"npm test"}"#), "npm test");
}

#[test]
fn an_edit_has_the_logs_diff_or_else_one_from_its_arguments() {
    let diff =
        |name, input: Value| tool(&[named(name, &input.to_string()), result("c", "ok")])["result"]["diff"].take();
    let edit = json!({"file_path": "a", "old_string": "1\n2\n3\n4\nx\n5", "new_string": "1\n2\n3\n4\ny\nz\n5"});
    assert_eq!(diff("Edit", edit.clone()), "--- a\n+++ a\n@@\n 2\n 3\n 4\n-x\n+y\n+z\n 5\n");
    let edits = json!({"path": "a", "edits": [{"oldText": "a", "newText": "b"}, {"oldText": "c", "newText": ""}]});
    assert_eq!(diff("edit", edits), "--- a\n+++ a\n@@\n-a\n+b\n@@\n-c\n");
    assert_eq!(diff("Write", json!({"path": "a", "content": "new\n"})), "--- a\n+++ a\n@@\n+new\n");
    assert_eq!(diff("comment", json!({"path": "a", "content": "Nice"})), json!(null));
    assert_eq!(diff("apply_patch", PATCH.into()), "--- a.py\n+++ a.py\n@@\n-1\n+2\n--- /dev/null\n+++ b.py\n+3\n");

    let ended = |key, value| tool(&[named("Edit", &edit.to_string()), with(result("c", ""), key, value)]);
    assert_eq!(ended("meta", json!({"diff": "@@ -5 +5 @@\n"}))["result"]["diff"], "@@ -5 +5 @@\n");
    assert_eq!(ended("error", json!({}))["result"]["diff"], json!(null), "a failed edit changed nothing");
}

#[test]
fn every_view_has_the_real_output() {
    let events = [call("c", "{}"), with(result("c", "Wall time: 1\nOutput:\nhi"), "meta", json!({"output": "hi"}))];
    let result = &tool(&events)["result"];
    assert_eq!([&result["content"], &result["output"]], ["Wall time: 1\nOutput:\nhi", "hi"]);
    for (name, place) in
        [("web", "/output"), ("history", "/output"), ("ai-sdk", "/event/output"), ("ag-ui", "/event/content")]
    {
        assert_eq!(view(&events, name).last().unwrap().pointer(place).unwrap(), "hi", "{name}");
    }
}

#[test]
fn a_call_that_is_filled_in_later_stays_one_call() {
    let titled = |arguments| with(call("c", arguments), "title", json!("Terminal"));
    let events = [titled("{}"), titled(r#"{"command":"ls"}"#), result("c", "a.txt")];
    let tool = tool(&events);
    assert_eq!(json!([tool["offset"], tool["headline"], tool["result"]["content"]]), json!([0, "ls", "a.txt"]));
    assert_eq!(pure("derive_view", json!({"events": view(&events, "transcript")})).json()["tools"], json!([tool]));
    let told = |events: &[Event], name, place| -> Vec<Value> {
        view(events, name).iter().map(|item| item.pointer(place).cloned().unwrap_or_default()).collect()
    };
    assert_eq!(told(&events, "web", "/headline"), ["Terminal", "ls"]);
    assert_eq!(told(&events, "history", "/opts/toolInput"), [json!("ls"), json!(null)]);
    assert_eq!(told(&[titled("{}"), result("c", "")], "history", "/record"), ["tool", "toolResult"]);
}

#[test]
fn a_shells_marker_is_a_failure() {
    let ok = |name, text| tool(&[named(name, "{}"), result("c", text)])["result"]["ok"] == true;
    for text in ["no\n[exit code: 127]", "[timed out after 5ms]", "[timed out after 5ms]\n[killed by signal: SIGTERM]"]
    {
        assert_eq!([ok("bash", text), ok("read", text)], [false, true], "{text}");
    }
    assert!(ok("bash", "[exit code: 0]") && ok("bash", "[exit code: 1]\nmore"));
}

#[test]
fn a_background_job_runs_until_the_log_tells_of_its_end() {
    let notice = |kind: &str, id: &str, status: &str| {
        let words = format!("background job {id} (bash: make) finished [status: {status}]. Read its output.");
        vec![("user/message", json!({"id": "n", "content": [text(&words)], "source": {"kind": kind}}))]
    };
    let poll = |name, text| vec![named(name, r#"{"job_id":"bash-1"}"#), result("c", text)];
    let start = [turn(1), end("completed"), turn(2), named("bash", "{}"), result("c", "started background job bash-1")];
    for (more, ok) in [
        (notice("plugin", "bash-1", "completed, exit code: 0"), Some(true)),
        (notice("plugin", "bash-1", "completed, exit code: 2"), Some(false)),
        (notice("plugin", "bash-1", "killed, killed before exit"), Some(false)),
        (notice("plugin", "bash-10", "failed"), None),
        (notice("user", "bash-1", "failed"), None),
        (poll("job_output", "so far\n[status: running]"), None),
        (poll("job_output", "no\n[status: completed, exit code: 1]"), Some(false)),
        (poll("job_kill", "requested cancellation of job bash-1"), Some(false)),
        (vec![("session/end-seed", json!({}))], Some(true)),
    ] {
        let (all, cx) = (lines(&[&start[..], &[end("completed"), turn(3)], &more].concat()), Context::default());
        let log = open(&cx, &all[..7]);
        let shown = || items_of(log, json!({"as": "web"})).into_iter().find(|item| item["t"] == "tool-done").unwrap();
        assert_eq!(shown()["running"], true);
        let text: String = all[7..].iter().map(|line| format!("{}\n", line.trim_end())).collect();
        assert_eq!(log.call("log_append", text).json()["kept"], if ok.is_some() { 2 } else { 7 }, "{more:?}");
        assert_eq!((shown()["running"] != true).then(|| shown()["ok"] == true), ok, "{more:?}");
    }
}
