//! Which file a session gets, and who may read it.

use std::os::unix::fs::MetadataExt;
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
fn new_files_and_directories_are_private_whatever_the_umask() {
    alone(|dir| {
        // SAFETY: this takes no pointer.
        unsafe { libc::umask(0) };
        Store::at(&dir.join("a/b")).say("s", "secret");
        let modes = ["a", "a/b", "a/b/s.jsonl"].map(|path| fs::metadata(dir.join(path)).unwrap().mode() & 0o777);
        assert_eq!(modes, [0o700, 0o700, 0o600]);
    });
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
