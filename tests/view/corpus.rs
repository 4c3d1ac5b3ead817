//! What holds for every recorded log, judged from its events without any of the views' code.

use std::fs;
use std::path::PathBuf;

use sidelog_testkit::{corpus, root};

use super::*;

const FORMATS: [&str; 3] = ["dsh", "claude-code", "codex"];

/// Each log's format and path: the project's own, and the corpus if it is there.
fn paths() -> Vec<(&'static str, PathBuf)> {
    let mut paths =
        vec![("dsh", root().join("examples/sample.jsonl")), ("acp", root().join("tests/import/acp/traffic.jsonl"))];
    for (format, folder) in FORMATS.into_iter().filter_map(|format| Some((format, corpus(format)?))) {
        let files = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
        paths.extend(files.filter(|path| path.to_str().unwrap().contains(".jsonl")).map(|path| (format, path)));
    }
    paths
}

/// Calls `check` with each log's name, handle and events.
fn for_each_log(check: impl Fn(&str, Handle<'_>, &[Value])) {
    for (_, path) in paths() {
        let cx = Context::default();
        let log = cx.open("log_open", json!({"path": path}));
        check(path.to_str().unwrap(), log, log.call("log_events", "").json().as_array().unwrap());
    }
}

fn displayed(log: Handle<'_>) -> Vec<Value> {
    blocks(&items_of(log, json!({"as": "transcript"})))
}

fn having<'a>(values: &'a [Value], key: &'a str, value: &'a str) -> impl Iterator<Item = &'a Value> + Clone {
    values.iter().filter(move |item| item[key] == value)
}

/// The events of `kind` that replace no other.
fn appended<'a>(events: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> + Clone {
    having(events, "type", kind).filter(|event| event["surfaceOp"]["op"] != "replace")
}

fn joined(content: &Value, separator: &str) -> String {
    let texts = having(content.as_array().unwrap(), "type", "text").map(|block| block["text"].as_str().unwrap());
    texts.collect::<Vec<_>>().join(separator)
}

fn strings<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<&'a str> {
    values.map(|value| value.as_str().unwrap()).collect()
}

#[test]
fn viewing_in_pieces_equals_viewing_at_once() {
    for (format, path) in paths() {
        let bytes = fs::read(&path).unwrap();
        let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
        let growing = folder.path().join("log");
        let mut file = fs::File::create(&growing).unwrap();
        let log = cx.open("log_open", json!({"path": growing, "format": format}));
        let (mut followers, mut events) = (ALL_VIEWS.map(Follower::new), json!(0));
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            std::io::Write::write_all(&mut file, line).unwrap();
            let mut growth = log.call("log_refresh", "").json();
            if growth["kept"] != events {
                for follower in &mut followers {
                    follower.next = at(growth["kept"].as_u64().unwrap());
                    follower.items.retain(|item| item["offset"].as_u64().unwrap() < follower.next);
                }
            }
            events = growth["events"].take();
            followers.iter_mut().for_each(|follower| follower.poll(log, &[]));
        }
        let at_once = cx.open("log_open", json!({"path": path}));
        for Follower { view, items, .. } in followers {
            assert!(items == items_of(at_once, json!({"as": view})), "{view} of {}", path.display());
            for index in (0..items.len()).step_by(items.len() / 4 + 1) {
                let rest = items_of(at_once, json!({"as": view, "from": items[index]["offset"]}));
                assert!(rest == items[index..], "{view} of {} from item {index}", path.display());
            }
        }
    }
}

#[test]
fn displayed_replies_are_the_settled_messages_once_each() {
    for_each_log(|name, log, events| {
        let messages = appended(events, "assistant/message");
        let settled: Vec<_> = messages.clone().map(|event| joined(&event["data"]["message"]["content"], "")).collect();
        let settled: Vec<_> = settled.iter().filter(|text| !text.is_empty()).map(String::as_str).collect();

        // A step that was cut off before its message keeps what it had streamed, and has nothing to be compared with.
        let id = |event: &Value| format!("reply:{}:{}", event["data"]["turn"], event["data"]["step"]);
        let ids: Vec<_> = messages.map(id).collect();
        let blocks = displayed(log);
        let replies = having(&blocks, "role", "assistant").filter(|block| block["text"] != "");
        let of_settled = replies.clone().filter(|block| ids.iter().any(|id| block["messageId"] == *id));
        assert_eq!(strings(of_settled.map(|block| &block["text"])), settled, "{name}");

        let mut page = vec![String::new()];
        for event in items_of(log, json!({"as": "web"})) {
            match event["t"].as_str().unwrap() {
                "chunk" => *page.last_mut().unwrap() += event["text"].as_str().unwrap(),
                "reply-reset" => page.last_mut().unwrap().clear(),
                _ => page.push(String::new()),
            }
        }
        assert_eq!(page.concat(), strings(replies.map(|block| &block["text"])).concat(), "{name}");

        let history = items_of(log, json!({"as": "history"}));
        let stored = having(&history, "record", "assistant").filter(|item| item["opts"]["noticeLevel"].is_null());
        assert_eq!(strings(stored.map(|item| &item["opts"]["text"])), settled, "{name}");
    });
}

#[test]
fn every_call_and_approval_of_a_finished_turn_is_paired() {
    for_each_log(|name, log, events| {
        let finished = having(events, "type", "turn/end").last().map_or(0, |end| at(end["seq"].as_u64().unwrap()));
        let [transcript, web, history] = VIEWS.map(|view| items_of(log, json!({"as": view})));
        let blocks = blocks(&transcript);
        for (event, kind, outcome, [start, done], [created, resolved]) in [
            ("tool/call", "tool", "result", ["tool", "tool-done"], ["tool", "toolResult"]),
            (
                "approval/asked",
                "permission",
                "resolved",
                ["ask", "ask-done"],
                ["interactionCreated", "interactionResolved"],
            ),
        ] {
            let logged = appended(events, event).count();
            let (paired, open): (Vec<_>, Vec<_>) =
                having(&blocks, "kind", kind).partition(|block| block[kind][outcome].is_object());
            assert_eq!(paired.len() + open.len(), logged, "{name}");
            assert!(open.iter().all(|block| block["startOffset"].as_u64().unwrap() > finished), "{name}: {open:?}");
            assert_eq!([start, done].map(|t| having(&web, "t", t).count()), [logged, paired.len()], "{name}");
            let records = [created, resolved].map(|record| having(&history, "record", record).count());
            assert_eq!(records, [logged, paired.len()], "{name}");
        }
    });
}

#[test]
fn injected_context_is_never_the_users_words() {
    for_each_log(|name, log, events| {
        let said = appended(events, "user/message").filter(|event| event["data"]["source"]["kind"] == "user");
        let mut said: Vec<_> = said.map(|event| joined(&event["data"]["content"], "\n")).collect();
        said.retain(|text| !text.starts_with("Side conversation boundary"));
        let [web, history] = ["web", "history"].map(|view| items_of(log, json!({"as": view})));
        assert_eq!(strings(having(&displayed(log), "role", "user").map(|block| &block["text"])), said, "{name}");
        assert_eq!(strings(having(&web, "t", "user").map(|event| &event["text"])), said, "{name}");
        assert_eq!(strings(having(&history, "record", "user").map(|item| &item["opts"]["text"])), said, "{name}");
    });
}

#[test]
fn the_display_the_bus_and_the_store_take_the_items_as_they_are() {
    for_each_log(|_, log, _| assert_consumers_accept(log));
}

pub fn assert_consumers_accept(log: Handle<'_>) {
    displayed(log);
    let (bus, folder) = (log.cx.open("bus_open", ""), tempfile::tempdir().unwrap());
    for event in items_of(log, json!({"as": "web"})) {
        assert_eq!(bus.call("bus_emit", &event).json()["offset"], event["offset"]);
    }
    let store = log.cx.open("history_open", json!({"dir": folder.path()}));
    let records = items_of(log, json!({"as": "history"}));
    for mut item in records.iter().cloned() {
        item["sessionId"] = "s".into();
        store.call("history_append", item).bytes();
    }
    // Results and resolutions merge into an earlier event. Nothing else may.
    let merges = |item: &&Value| item["record"] == "toolResult" || item["record"] == "interactionResolved";
    let stored = store.call("history_get", json!({"sessionId": "s"})).json()["events"].as_array().map_or(0, Vec::len);
    assert_eq!(stored, records.len() - records.iter().filter(merges).count());
}
