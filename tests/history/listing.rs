//! A directory's sessions.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::store::{REPLY, Store, user};

/// The members `keys` of each entry, in the order of the files' names.
fn listed<const N: usize>(store: &Store, keys: [&str; N]) -> Value {
    let mut entries = store.call("list", "").json().as_array().unwrap().clone();
    entries.sort_by_key(|entry| entry["file"].to_string());
    entries.iter().map(|entry| keys.iter().map(|&key| entry[key].clone()).collect::<Value>()).collect()
}

#[test]
fn the_latest_changed_session_comes_first() {
    let store = Store::new();
    for (name, lines, millis) in [("a.jsonl", user("Hi"), 1), ("b.jsonl", REPLY.into(), 86_400_000)] {
        store.write(name, lines);
        let file = File::options().write(true).open(store.dir.join(name)).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis(millis)).unwrap();
    }
    let expected = json!([
        {"sessionId": "b", "title": null, "modifiedAt": "1970-01-02T00:00:00.000Z", "bytes": 45, "file": "b.jsonl"},
        {"sessionId": "a", "title": "Hi", "modifiedAt": "1970-01-01T00:00:00.001Z", "bytes": 37, "file": "a.jsonl"},
    ]);
    assert_eq!(store.call("list", "").json(), expected);
}

#[test]
fn sessions_are_listed_by_their_real_ids() {
    let (store, long) = (Store::new(), "k".repeat(250));
    let ids = ["", "a/b", "a:b", &long];
    for id in ids {
        store.say(id, "hi");
    }
    assert_eq!(listed(&store, ["sessionId"]), json!(ids.map(|id| [id])));
}

#[test]
fn a_title_is_one_short_line() {
    let store = Store::holding(user(&format!(" Fix\n\tthis {}", "x".repeat(200))));
    assert_eq!(listed(&store, ["title"]), json!([[format!("Fix this {}…", "x".repeat(108))]]));
}

#[test]
fn odd_files_are_named_and_do_not_hide_the_rest() {
    let store = Store::new();
    store.write("a copy.jsonl", user("renamed"));
    store.write("b_c.jsonl", user("unclaimed"));
    store.write("empty.jsonl", "");
    store.write("notes.txt", user("not a history"));
    fs::create_dir(store.dir.join("dir.jsonl")).unwrap();
    let error = format!("cannot open {}: it is not a regular file", store.dir.join("dir.jsonl").display());
    let expected = json!([[null, "renamed", null], ["b_c", "unclaimed", null], ["dir", null, error]]);
    assert_eq!(listed(&store, ["sessionId", "title", "error"]), expected);
}
