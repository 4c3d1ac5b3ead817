//! `sidelog continue`: the session that it writes, what it tells the user, and the program that it starts.

#![cfg(unix)]

mod home;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use home::{Home, claude_prompt};
use serde_json::{Value, json};

/// Installs a program that prints its directory and its arguments, and exits with 7.
fn install(home: &mut Home, name: &str) {
    let path = home.write(&format!("bin/{name}"), &[]);
    fs::write(&path, "#!/bin/sh\necho \"$PWD\" \"$@\"\nexit 7").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    home.set("PATH", home.path("bin").to_str().unwrap());
}

fn listed(home: &Home) -> Vec<Value> {
    serde_json::from_str(&home.run(&["list", "--json"]).out).unwrap()
}

#[test]
fn the_agent_is_started_on_the_default_session_and_its_status_is_ours() {
    let mut home = Home::new();
    home.claude("parent", "Fix the total.");
    install(&mut home, "codex");
    let run = home.run(&["continue", "--in", "codex"]);
    let child = listed(&home).into_iter().find(|session| session["format"] == "codex").unwrap();
    assert_eq!(run.out, format!("{} resume {}\n", home.project.display(), child["id"].as_str().unwrap()));
    assert_eq!((run.status, &child["title"]), (7, &json!("Fix the total.")));
}

#[test]
fn a_name_that_the_user_gave_is_kept_in_every_agent() {
    let home = Home::new();
    let name = json!({"type": "custom-title", "customTitle": "Rounding \"café\""});
    home.write(&format!("{}/parent.jsonl", home.claude_folder()), &[claude_prompt(&home.project, "Fix it."), name]);
    // Codex's index of names was torn by a kill.
    fs::write(home.write(".codex/session_index.jsonl", &[]), r#"{"id":"other","thr"#).unwrap();
    for agent in ["claude", "codex", "pi", "copilot", "qwen"] {
        let run = home.run(&["continue", "parent", "--in", agent, "--json"]);
        let saved: Value = serde_json::from_str(&run.out).unwrap();
        assert_eq!(Vec::from_iter(saved.as_object().unwrap().keys()), ["command", "cwd", "id", "path"]);
        let child = listed(&home).into_iter().find(|session| session["id"] == saved["id"]).unwrap();
        assert_eq!((&child["title"], &child["default"]), (&json!("Rounding \"café\""), &json!(false)), "{agent}");
    }
}

#[test]
fn an_agent_that_is_not_installed_leaves_the_command_to_run_later() {
    let home = Home::new();
    home.claude("parent", "Fix the total.");
    let run = home.run(&["continue", "--in", "codex"]);
    assert!(run.err.contains("open it with: codex resume ") && run.err.contains("not on the PATH"), "{run:?}");
    assert_eq!((run.status, listed(&home).len()), (1, 2));
}

#[test]
fn a_cut_is_reported() {
    let home = Home::new();
    let mut again = claude_prompt(&home.project, "Go on.");
    (again["uuid"], again["parentUuid"]) = ("u3".into(), "u2".into());
    let reply = json!({"role": "assistant", "content": [{"type": "text", "text": "1 ".repeat(200_000)}]});
    let reply = json!({"type": "assistant", "uuid": "u2", "parentUuid": "u1", "message": reply});
    home.write(
        &format!("{}/parent.jsonl", home.claude_folder()),
        &[claude_prompt(&home.project, "Count."), reply, again],
    );
    let run = home.run(&["continue", "parent", "--in", "pi", "--no-launch"]);
    assert!(
        run.err.contains("to fit 96000, left out 2 earlier messages") && run.out.starts_with("pi --session"),
        "{run:?}"
    );
    let run = home.run(&["continue", "parent", "--in", "pi", "--no-launch", "--budget", "900000"]);
    assert!(run.status == 0 && !run.err.contains("left out"), "{run:?}");
}

#[test]
fn a_side_thread_takes_the_default_session_and_a_title() {
    let home = Home::new();
    home.claude("parent", "Fix the total.");
    assert_eq!(home.run(&["fork", "--as", "claude", "--title", "Why\nround?"]).status, 0);
    assert_eq!(listed(&home)[1]["title"], "Why round?");
}
