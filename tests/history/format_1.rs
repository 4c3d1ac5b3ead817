//! `v1/` is a directory that release 1.0 wrote. It never changes: every later release must read it the same way.

use serde_json::{Value, json};
use sidelog_testkit::root;

use crate::store::Store;

const TS: &str = "2026-03-01T10:00:00.000Z";

fn frozen() -> Store {
    Store::at(&root().join("tests/history/v1"))
}

fn photo() -> Value {
    json!([{"name": "p.png", "path": "uploads/p.png", "size": 2048, "mimeType": "image/png", "type": "image"}])
}

#[test]
fn the_frozen_directory_opens_whole() {
    let store = frozen();
    let events = json!([
        {
            "type": "user", "text": "Free some disk space 🧹", "attachments": photo(), "ts": TS, "turnIndex": 0,
            "debug": {"agentMessage": "[cwd /srv] Free some disk space"},
        },
        {"type": "assistant", "text": "Looking\nnow.", "ts": TS, "turnIndex": 0},
        {
            "type": "tool", "toolName": "Bash", "toolInput": "du -s", "ts": TS, "turnIndex": 0,
            "debug": {"toolInput": {"command": "du -s"}, "toolResult": {"content": "9G", "isError": false}},
        },
        {
            "type": "interaction", "id": "q1", "kind": "plan-approval", "payload": {"planContent": "Delete the cache"},
            "status": "approved", "result": {"feedback": "Go on"}, "resolvedVia": "web", "resolvedAt": TS,
            "text": "Plan", "ts": TS, "turnIndex": 0,
        },
        {
            "type": "user", "text": "Keep the logs", "ts": TS, "turnIndex": 1,
            "edited": {"originalText": "Keep the lgos", "originalTs": TS},
        },
        {
            "type": "assistant", "text": "Paused", "noticeLevel": "info", "noticeAction": {"kind": "cancel-resume"},
            "ts": TS, "turnIndex": 1,
        },
    ]);
    let expected = json!({"sessionId": "every-record", "events": events, "committedSourceIds": ["m1"]});
    assert_eq!(store.on("get", "every-record").json(), expected);
    assert_eq!([store.texts("web:1"), store.texts("web/1")], [["plain"], ["overflow"]]);

    let ids = store.listed_ids();
    assert_eq!(ids, ["every-record", "web/1", "web:1"]);
    for id in ids {
        assert_eq!(store.on("skipped", &id).text(), "[]");
    }
}

#[test]
fn a_renamed_type_of_line_would_be_noticed() {
    let (folder, name) = (tempfile::tempdir().unwrap(), "every-record.jsonl");
    let stored = std::fs::read_to_string(root().join("tests/history/v1").join(name)).unwrap();
    std::fs::write(folder.path().join(name), stored.replace("edit-marker", "edit-mark")).unwrap();
    let broken = Store::at(folder.path());
    assert_ne!(broken.on("get", "every-record").json(), frozen().on("get", "every-record").json());
    assert_ne!(broken.on("skipped", "every-record").text(), "[]");
}

#[test]
fn the_same_calls_still_write_the_same_bytes() {
    let store = Store::new();
    let append = |id, record, mut opts: Value| {
        opts["ts"] = TS.into();
        store.append(id, record, opts);
    };
    let records = [
        (
            "user",
            json!({"text": "Free some disk space 🧹", "attachments": photo(), "agentMessage": "", "sourceId": "m1"}),
        ),
        ("userPrompt", json!({"agentMessage": "[cwd /srv] Free some disk space"})),
        ("assistant", json!({"text": "Look"})),
        ("assistant", json!({"text": "Looking\nnow."})),
        (
            "tool",
            json!({"toolName": "Bash", "toolInput": "du -s", "toolUseId": "t1", "fullInput": {"command": "du -s"}}),
        ),
        ("toolResult", json!({"toolUseId": "t1", "content": "9G", "isError": false})),
        (
            "interactionCreated",
            json!({"id": "q1", "kind": "plan-approval", "payload": {"planContent": "Delete the cache"}, "text": "Plan"}),
        ),
        (
            "interactionResolved",
            json!({"id": "q1", "status": "approved", "result": {"feedback": "Go on"}, "resolvedVia": "web", "text": ""}),
        ),
        ("editMarker", json!({"originalText": "Keep the lgos", "originalTs": TS})),
        ("user", json!({"text": "Keep the logs"})),
        ("assistant", json!({"text": "Paused", "noticeLevel": "info", "noticeAction": {"kind": "cancel-resume"}})),
    ];
    for (record, opts) in records {
        append("every-record", record, opts);
    }
    append("web:1", "user", json!({"text": "plain"}));
    append("web/1", "user", json!({"text": "overflow"}));

    // A marker always takes the current time.
    let timeless =
        |line: &str| line[..line.len() - if line.contains("edit-marker") { TS.len() + 3 } else { 0 }].to_owned();
    let lines = |store: &Store, name| store.read(name).split_inclusive('\n').map(timeless).collect::<Vec<_>>();
    let (frozen, names) = (frozen(), store.files());
    assert_eq!(names, frozen.files());
    for name in &names {
        assert_eq!(lines(&store, name), lines(&frozen, name));
    }
}
