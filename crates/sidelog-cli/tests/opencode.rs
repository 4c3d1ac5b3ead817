//! The commands on a made-up database of OpenCode.

#[allow(dead_code, reason = "other tests use the rest")]
mod home;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use home::Home;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

const USUAL_PLACE: &str = ".local/share/opencode/opencode.db";

/// While it is open, all its rows are in the write-ahead log.
struct Database(Connection);

impl Database {
    fn at(path: &Path) -> Self {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let (connection, times) = (Connection::open(path).unwrap(), "time_created, time_updated");
        let schema = format!(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, revert, {times});
             CREATE TABLE message (id PRIMARY KEY, session_id, {times}, data);
             CREATE TABLE part (id PRIMARY KEY, message_id, session_id, {times}, data);"
        );
        connection.execute_batch(&schema).unwrap();
        Self(connection)
    }

    fn session(&self, id: &str, parent: Option<&str>, directory: &Path, prompt: &str) {
        let insert = "INSERT INTO session VALUES (?1, ?2, ?3, 'New session - 2026', NULL, 1, 1)";
        self.0.execute(insert, params![id, parent, directory.to_str()]).unwrap();
        self.message(id, 1, "user", json!({"type": "text", "text": prompt}));
    }

    fn message(&self, session: &str, time: i64, role: &str, part: Value) {
        let (id, data) = (format!("{session}-{time}"), json!({"role": role, "time": {"created": time}}).to_string());
        let insert = "REPLACE INTO message VALUES (?1, ?2, ?3, ?3, ?4)";
        self.0.execute(insert, params![id, session, time, data]).unwrap();
        let insert = "REPLACE INTO part VALUES ('part-' || ?1, ?1, ?2, ?3, ?3, ?4)";
        self.0.execute(insert, params![id, session, time, part.to_string()]).unwrap();
    }
}

fn call(state: Value) -> Value {
    json!({"type": "tool", "tool": "task", "callID": "c", "state": state})
}

fn titles(home: &Home, args: &[&str]) -> Vec<Value> {
    let run = home.run(&[&["list", "--json"], args].concat());
    serde_json::from_str::<Vec<Value>>(&run.out).unwrap().iter().map(|it| it["title"].clone()).collect()
}

#[test]
fn a_project_lists_its_own_sessions_and_a_sub_agent_is_found_only_by_its_id() {
    let home = Home::new();
    let database = Database::at(&home.path(USUAL_PLACE));
    database.session("ses_a", None, &home.project, "Fix the total.");
    database.session("ses_b", None, &home.path("other"), "Elsewhere.");
    database.session("ses_child", Some("ses_a"), &home.project, "Count the files.");
    assert_eq!(titles(&home, &[]), ["Fix the total."]);
    assert_eq!(titles(&home, &["--all"]), ["Elsewhere.", "Fix the total."]);
    assert!(home.run(&["show"]).out.contains("Fix the total."));
    assert!(home.run(&["show", "ses_ch"]).out.contains("Count the files."));
}

#[test]
fn the_latest_step_of_a_sub_agent_is_shown_under_its_call() {
    let home = Home::new();
    let database = Database::at(&home.path(USUAL_PLACE));
    database.session("ses_a", None, &home.project, "Delegate.");
    database.session("ses_child", Some("ses_a"), &home.project, "Count.");
    let state = json!({"status": "running", "input": {"prompt": "Count."}, "metadata": {"sessionId": "ses_child"}});
    database.message("ses_a", 2, "assistant", call(state));
    database.message("ses_child", 2, "assistant", json!({"type": "text", "text": "Five so far."}));
    let run = home.run(&["show"]);
    assert!(run.out.contains("Five so far."), "{run:?}");
}

#[test]
fn the_variables_that_move_the_database_are_honoured() {
    let mut home = Home::new();
    Database::at(&home.path("data/opencode/work.db")).session("ses_a", None, &home.project, "Moved.");
    let data = home.path("data");
    home.set("XDG_DATA_HOME", data.to_str().unwrap());
    home.set("OPENCODE_DB", "work.db");
    assert_eq!(titles(&home, &[]), ["Moved."]);
}

#[test]
fn a_newer_version_is_refused_by_name_and_other_agents_are_still_listed() {
    let home = Home::new();
    home.claude("c1", "Still here.");
    let database = Database::at(&home.path(USUAL_PLACE));
    database.session("ses_a", None, &home.project, "Stale.");
    database.0.execute_batch("CREATE TABLE session_v2 (id)").unwrap();
    assert_eq!(titles(&home, &[]), ["Still here."]);
    let run = home.run(&["list"]);
    assert!(run.status == 0 && run.err.contains("`session_v2` is of OpenCode 2"), "{run:?}");
}

#[test]
fn following_sees_rows_change_in_place_and_go() {
    let home = Home::new();
    let database = Database::at(&home.path(USUAL_PLACE));
    database.session("ses_a", None, &home.project, "Test.");
    database.message("ses_a", 2, "assistant", call(json!({"status": "running", "input": {"prompt": "slow"}})));
    let mut follower = home.command(&["show", "--follow", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("slow")));
    let done = json!({"status": "completed", "input": {"prompt": "slow"}, "output": "all passed"});
    database.message("ses_a", 2, "assistant", call(done));
    assert!(lines.any(|line| line.contains("all passed")));
    database.0.execute_batch("DELETE FROM message WHERE id = 'ses_a-2'").unwrap();
    assert!(lines.any(|line| line.contains("rewind")));
    database.0.execute_batch("DELETE FROM session").unwrap();
    assert_eq!(follower.wait().unwrap().code(), Some(1));
}

#[test]
fn a_question_goes_to_the_maker_only_if_no_settings_have_moved_its_provider() {
    let mut home = Home::new();
    home.set("ANTHROPIC_API_KEY", "made-up");
    let database = Database::at(&home.path(USUAL_PLACE));
    database.session("ses_a", None, &home.project, "Test.");
    database.message("ses_a", 2, "assistant", json!({"type": "text", "text": "Done."}));
    let name_model = "UPDATE message SET data = json_set(data, '$.providerID', 'anthropic', '$.modelID', 'claude-x')";
    database.0.execute_batch(name_model).unwrap();
    let run = home.run(&["btw", "Why?", "--dry-run"]);
    assert!(run.status == 0 && run.out.contains("api.anthropic.com"), "{run:?}");

    let moved = [json!({"provider": {"anthropic": {"options": {"baseURL": "http://127.0.0.1:9"}}}})];
    for file in ["my project/opencode.json", ".config/opencode/opencode.jsonc"] {
        let file = home.write(file, &moved);
        let run = home.run(&["btw", "Why?", "--dry-run"]);
        assert!(run.status == 1 && run.err.contains("at the URL in"), "{run:?}");
        fs::remove_file(file).unwrap();
    }
}
