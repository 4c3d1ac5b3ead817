//! `sidelog history`.

mod common;

use std::fs;

use common::sidelog;
use serde_json::{Value, json};
use sidelog_loader::{Options, Plugin};
use tempfile::TempDir;

fn stored() -> TempDir {
    let folder = TempDir::new().unwrap();
    // SAFETY: this is the table of the plugin that is linked in.
    let plugin = unsafe { Plugin::linked(&sidelog::API, Options::default()) }.unwrap();
    let store = plugin.open_history(json!({"dir": folder.path()})).unwrap();
    for (record, opts) in [
        ("user", json!({"text": "Why \u{1b}[31mred?", "ts": "2026-03-01T09:30:00.000Z"})),
        ("tool", json!({"toolName": "bash", "toolInput": "npm test", "toolUseId": "t"})),
        ("toolResult", json!({"toolUseId": "t", "content": "1 failed", "isError": true})),
        ("assistant", json!({"text": "One test fails.\nIt is checkout.", "ts": "2026-03-01T04:31:00-05:00"})),
    ] {
        store.append(json!({"sessionId": "shop/1", "record": record, "opts": opts})).unwrap();
    }
    folder
}

#[test]
fn the_list_has_each_sessions_own_id_and_title() {
    let folder = stored();
    let listed = sidelog(&["history", folder.path().to_str().unwrap()], "").out;
    let row = listed.lines().nth(1).unwrap();
    assert!(row.starts_with("shop/1 ") && row.ends_with(r"Why \u{1b}[31mred?"), "{listed}");
    let listed = sidelog(&["history", folder.path().to_str().unwrap(), "--json"], "").out;
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap()[0]["sessionId"], "shop/1");
}

#[test]
fn a_conversation_is_printed_for_a_person_and_skipped_lines_are_reported() {
    let folder = stored();
    let mut files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|path| path.extension().is_some_and(|extension| extension == "jsonl")).unwrap();
    fs::write(&file, fs::read_to_string(&file).unwrap() + "{torn").unwrap();
    let run = sidelog(&["history", folder.path().to_str().unwrap(), "shop/1"], "");
    let expected = "User · 2026-03-01 09:30 UTC\n  Why \\u{1b}[31mred?\n  → bash npm test (failed)\n\n\
                    Assistant · 2026-03-01T04:31:00-05:00\n  One test fails.\n  It is checkout.\n";
    assert_eq!(run.out, expected);
    assert!(run.status == 0 && run.err.starts_with("warning: skipped line 5: "), "{run:?}");
}

#[test]
fn a_missing_directory_or_session_is_an_error() {
    let folder = stored();
    let run = sidelog(&["history", folder.path().to_str().unwrap(), "other"], "");
    assert!(run.status == 1 && run.err.contains("has no readable session `other`"), "{run:?}");
    let run = sidelog(&["history", "no/such/place"], "");
    assert_eq!((run.status, run.err.as_str()), (1, "error: no/such/place is not a directory\n"));
}

#[test]
fn odd_values_in_members_that_are_only_copied_do_not_hide_a_conversation() {
    let (dir, deep) = (tempfile::tempdir().unwrap(), "[".repeat(300) + &"]".repeat(300));
    let line = format!(r#"{{"type":"user","text":"hi","ts":1e999,"attachments":{deep}}}"#);
    fs::write(dir.path().join("s.jsonl"), line).unwrap();
    assert_eq!(sidelog(&["history", dir.path().to_str().unwrap(), "s"], "").out, "User · 1 attachment\n  hi\n");
}
