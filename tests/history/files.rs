//! Which file a session gets, and who may read it.

use std::sync::Barrier;
use std::{env, fs, thread};

use serde_json::json;
use sidelog_abi::INVALID_ARGUMENT;
use sidelog_testkit::Context;

use crate::child::alone;
use crate::store::{Store, user};

#[test]
fn only_an_append_makes_anything_on_disk() {
    let mut store = Store::new();
    store.cx = store.cx.swapped_into(Context::default());
    let input = json!({"sessionId": "a:b", "sourceId": "p", "turnIndex": 0});
    let calls =
        ["get", "first_user_text", "has_user_source_id", "truncate_from_turn", "clear", "flush", "skipped", "list"];
    let results = calls.map(|call| store.call(call, &input).text());
    assert_eq!(results, ["null", "null", "false", "null", "null", "null", "[]", "[]"]);
    store.try_append("s", "user", json!({})).failure(INVALID_ARGUMENT);
    assert!(!store.dir.exists());
}

#[test]
fn importing_a_store_with_unflushed_changes_touches_no_file() {
    let mut store = Store::new();
    store.say("s", "a");
    fs::remove_dir_all(&store.dir).unwrap();
    store.cx = store.cx.swapped_into(Context::default());
    assert!(!store.dir.exists());
}

#[test]
fn a_relative_directory_is_fixed_when_it_is_opened() {
    alone(|dir| {
        env::set_current_dir(dir).unwrap();
        let store = Store::at("kept".as_ref());
        fs::create_dir("elsewhere").unwrap();
        env::set_current_dir("elsewhere").unwrap();
        store.say("s", "a");
        assert_eq!(fs::read_to_string(dir.join("kept/s.jsonl")).unwrap(), user("a"));
    });
}

#[test]
fn a_directory_must_be_a_path() {
    for input in [json!({}), json!({"dir": ""}), json!({"dir": "a\0b"}), json!({"dir": "a", "sync": 1})] {
        Context::default().try_open("history_open", input).1.failure(INVALID_ARGUMENT);
    }
}

#[test]
fn every_id_has_its_own_file_inside_the_directory() {
    let (store, long) = (Store::new(), "é".repeat(300));
    let ids = ["", ".", "..", "../up", "a/../../up", "a\0b", "a\\b", "a\nb", "a~b", "测试", "你好", "😀", &long];
    for id in ids {
        store.say(id, id);
    }
    for id in ids {
        assert_eq!(store.texts(id), [id]);
    }
    assert_eq!((store.files().len(), fs::read_dir(store.dir.parent().unwrap()).unwrap().count()), (ids.len(), 1));
}

#[test]
fn ids_that_differ_in_half_a_character_are_different_sessions() {
    let (store, ids) = (Store::new(), [r"\ud83d", r"\ud83e", r"\ude00", r"\ufffd"]);
    for (text, id) in ids.iter().enumerate() {
        store.call("append", format!(r#"{{"sessionId":"{id}","record":"user","opts":{{"text":"{text}"}}}}"#)).bytes();
    }
    for (text, id) in ids.iter().enumerate() {
        assert_eq!(store.call("first_user_text", format!(r#"{{"sessionId":"{id}"}}"#)).json(), text.to_string());
    }
}

#[test]
fn a_file_without_a_claim_serves_every_id_with_its_name() {
    let store = Store::new();
    store.write("a_b.jsonl", user("old"));
    store.say("a/b", "new");
    assert_eq!(store.read("a_b.jsonl"), user("old") + &user("new"));
    assert_eq!(store.texts("a:b"), ["old", "new"]);
}

#[test]
fn a_claim_that_a_crash_tore_is_made_again() {
    let store = Store::new();
    store.write("a_b.jsonl", r#"{"type":"user","te"#);
    store.say("a/b", "slash");
    store.say("a:b", "colon");
    assert_eq!([store.texts("a/b"), store.texts("a:b")], [["slash"], ["colon"]]);
}

#[test]
fn a_session_moves_when_another_claims_the_file_that_a_rewind_emptied() {
    let store = Store::new();
    let other = Store::at(&store.dir);
    store.say("a/b", "one");
    other.rewind("a/b", 0).bytes();
    other.say("a:b", "two");
    store.say("a/b", "six");
    assert_eq!([store.texts("a/b"), store.texts("a:b")], [["six"], ["two"]]);
}

#[test]
fn an_append_follows_what_another_store_did_since_the_last() {
    let store = Store::new();
    store.say("s", "cleared");
    Store::at(&store.dir).on("clear", "s").bytes();
    store.say("s", "a");
    store.write("s.jsonl", "x".repeat(user("a").len()));
    store.say("s", "b");
    assert_eq!(store.texts("s"), ["b"]);
}

#[test]
fn a_session_keeps_one_file_while_a_rival_claims_and_clears_the_name() {
    for _ in 0..30 {
        let (store, start) = (Store::new(), Barrier::new(3));
        thread::scope(|scope| {
            for id in ["a/b", "a/b", "a:b"] {
                let (own, start) = (Store::at(&store.dir), &start);
                scope.spawn(move || {
                    start.wait();
                    for _ in 0..5 {
                        own.say(id, id);
                        if id == "a:b" {
                            own.on("clear", id).bytes();
                        }
                    }
                });
            }
        });
        assert_eq!(store.texts("a/b"), ["a/b"; 10]);
    }
}

#[test]
fn ids_that_are_devices_on_windows_are_ordinary_sessions() {
    let (store, ids) = (Store::new(), ["CON", "nul", "nul.txt", "COM1", "aux.a.b", "LPT9", "end.", "end..", "c:x"]);
    for id in ids {
        store.append(id, "editMarker", json!({"originalText": "old"}));
        store.append(id, "assistant", json!({"text": id}));
        store.say(id, "removed");
        assert_eq!(store.rewind(id, 0).json()["text"], "removed");
    }
    store.call("flush", "").bytes();
    assert_eq!((store.files().len(), store.listed_ids().len()), (ids.len(), ids.len()));
    for id in ids {
        assert_eq!(store.texts(id), [id]);
        store.on("clear", id).bytes();
    }
    assert_eq!(store.files(), [""; 0]);
}

#[test]
fn ids_that_differ_only_in_case_are_different_sessions() {
    let (store, ids) = (Store::new(), ["A:b", "ABC", "Abc", "a:B", "abc"]);
    for id in ids.iter().chain(&ids) {
        store.say(id, id);
    }
    assert_eq!(store.listed_ids(), ids);
    assert_eq!([store.on("get", "abC").text(), store.rewind("abC", 0).text()], ["null"; 2]);
    store.on("clear", "abC").bytes();
    // Each keeps its own while the others go.
    for id in ids {
        store.say(id, id);
        assert_eq!(store.texts(id), [id; 3]);
        store.on("clear", id).bytes();
    }
}

#[test]
fn a_file_without_a_claim_belongs_to_the_id_in_its_own_case() {
    let store = Store::new();
    store.write("Old.jsonl", user("old"));
    store.say("old", "lower");
    store.say("Old", "upper");
    assert_eq!(store.read("Old.jsonl"), user("old") + &user("upper"));
    assert_eq!(store.texts("old"), ["lower"]);
}

#[test]
fn a_new_claim_is_noticed_though_its_line_has_the_same_length() {
    for len in [10, 3000, 100_000] {
        let (store, text) = (Store::new(), "x".repeat(len));
        let other = Store::at(&store.dir);
        store.say("a/b", &text);
        store.say("a/b", "removed");
        other.rewind("a/b", 0).bytes();
        other.say("a:b", &text);
        store.say("a/b", "mine");
        assert_eq!([store.texts("a/b"), store.texts("a:b")], [["mine"], [&text]]);
    }
}
