//! `sidelog list` finds the sessions of Copilot CLI and of DeepSeek Harness.

#[expect(dead_code, reason = "the helpers for Claude Code's sessions are not needed")]
mod home;

use std::fs;
use std::path::Path;

use home::Home;
use serde_json::{Value, json};

/// The values of `keys` for each session listed, in the order of their ids.
fn listed(home: &Home, flags: &[&str], keys: &[&str]) -> Value {
    let run = home.run(&[&["list", "--json"], flags].concat());
    assert_eq!((run.status, &*run.err), (0, ""));
    let mut sessions: Vec<Value> = serde_json::from_str(&run.out).unwrap();
    sessions.sort_by_key(|session| session["id"].to_string());
    sessions.iter().map(|session| Value::from_iter(keys.iter().map(|&key| session[key].clone()))).collect()
}

fn copilot(home: &Home, id: &str, cwd: &Path, events: &[(&str, Value)]) {
    let first = [
        ("session.start", json!({"sessionId": id, "context": {"cwd": cwd}})),
        ("user.message", json!({"content": "Hi"})),
    ];
    let line = |(kind, data): &(&str, Value)| json!({"type": kind, "data": data, "id": "e", "parentId": null});
    home.write(
        &format!(".copilot/session-state/{id}/events.jsonl"),
        &Vec::from_iter(first.iter().chain(events).map(line)),
    );
}

#[test]
fn copilots_sessions_have_the_directory_and_the_name_in_their_workspace_file() {
    let home = Home::new();
    let names = ["'it''s: a name'", "|-\n  two\n\n  lines", r#""tab\tand \u00e9""#, "plain"];
    for (id, name) in ["a", "b", "c", "d"].into_iter().zip(names) {
        copilot(&home, id, Path::new("/where it began"), &[]);
        let yaml = format!(
            "id: {id}\r\ncwd: {}\r\nclient_name: cli\nname: {name}\nuser_named: true\n",
            home.project.display()
        );
        fs::write(home.path(&format!(".copilot/session-state/{id}/workspace.yaml")), yaml).unwrap();
    }
    copilot(&home, "e", &home.project, &[]);
    copilot(&home, "f", Path::new("/elsewhere"), &[]);
    assert_eq!(
        listed(&home, &[], &["title"]),
        json!([["it's: a name"], ["two lines"], ["tab and é"], ["plain"], ["Hi"]])
    );
    assert_eq!(listed(&home, &["--all"], &["id"])[5], json!(["f"]));
}

#[test]
#[cfg(target_os = "linux")]
fn copilot_waits_for_a_permission_although_another_call_has_ended_since() {
    let home = Home::new();
    let calls =
        ("assistant.message", json!({"content": "", "toolRequests": [{"toolCallId": "1"}, {"toolCallId": "2"}]}));
    let asked = ("permission.requested", json!({"requestId": "p"}));
    let other = ("tool.execution_complete", json!({"toolCallId": "2", "success": true}));
    let events = [calls, asked, other, ("permission.completed", json!({"requestId": "p"})), ("abort", json!({}))];
    for (id, count) in [("a", 3), ("b", 4), ("c", 5)] {
        copilot(&home, id, &home.project, &events[..count]);
        home.write(&format!(".copilot/session-state/{id}/inuse.{}.lock", std::process::id()), &[]);
    }
    copilot(&home, "d", &home.project, &events[..3]);
    assert_eq!(listed(&home, &[], &["state"]), json!([["waiting"], ["working"], ["idle"], ["ended"]]));
}

/// Writes a session of DeepSeek Harness. Each line of a compressed one is a frame.
#[cfg(unix)]
fn dsh(home: &Home, id: &str, file: &str, origin: Option<&str>, events: &[(&str, Value)]) {
    let header =
        json!({"type": "session", "version": 0, "id": id, "createdAt": 1, "cwd": home.project, "origin": origin});
    let event =
        |(seq, (kind, data)): (usize, &(&str, Value))| json!({"type": kind, "seq": seq, "time": 1, "data": data});
    let lines: Vec<_> = [header].into_iter().chain(events.iter().enumerate().map(event)).collect();
    let folder = home.project.to_str().unwrap().replace('/', "-").replace(' ', "~0020");
    let path = home.write(&format!("harness/sessions/-{folder}--/{id}/{file}"), &lines);
    if file.ends_with(".zstd") {
        let frames = lines.iter().flat_map(|line| zstd::encode_all(format!("{line}\n").as_bytes(), 1).unwrap());
        fs::write(path, Vec::from_iter(frames)).unwrap();
    }
}

#[test]
#[cfg(unix)]
fn harness_sessions_are_listed_plain_or_compressed_and_only_a_main_one_is_the_default() {
    let mut home = Home::new();
    home.set("DSH_HOME", home.path("harness").to_str().unwrap());
    let title = |title: &str| ("session/title", json!({ "title": title }));
    let (start, end) = (("turn/start", json!({"turn": 1})), ("turn/end", json!({"turn": 1})));
    // Both the text and the file are longer than the ends that are read.
    let long = (0..4000).map(|nth| ("filler", json!({ "nth": nth })));
    let long: Vec<_> = [title("First"), start.clone()].into_iter().chain(long).chain([title("Last"), end]).collect();

    dsh(&home, "a", "session.jsonl", None, &[title("Before it was converted")]);
    dsh(&home, "a", "session.v3.jsonl.zstd", None, &long);
    dsh(&home, "b", "session.jsonl", Some("subagent"), &[title("Side: Why?"), start.clone()]);
    dsh(&home, "c", "session.jsonl.zstd", Some("side"), &[title("Why?")]);
    dsh(&home, "d", "session.jsonl.zstd", Some("subagent"), &[title("Count"), start]);
    let expected = json!([
        ["dsh", "Last", "main", "ended", true],
        ["dsh", "Side: Why?", "side", "unknown", false],
        ["dsh", "Why?", "side", "ended", false],
    ]);
    assert_eq!(listed(&home, &[], &["format", "title", "kind", "state", "default"]), expected);
    assert_eq!(home.run(&["show", "d"]).status, 0);
}
