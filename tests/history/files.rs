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

/// The `/proc` entries of the descriptors that this process has on files in `dir`.
#[cfg(target_os = "linux")]
fn descriptors(dir: &std::path::Path) -> Vec<String> {
    let all = fs::read_dir("/proc/self/fd").unwrap().map(Result::unwrap);
    let inside = all.filter(|fd| fs::read_link(fd.path()).is_ok_and(|file| file.starts_with(dir)));
    inside.map(|fd| fs::read_to_string(format!("/proc/self/fdinfo/{}", fd.file_name().display())).unwrap()).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn clearing_and_closing_let_go_of_files() {
    let store = Store::new();
    store.say("a", "a");
    store.say("b", "b");
    store.on("clear", "a").bytes();
    assert_eq!(descriptors(&store.dir).len(), 1);
    store.cx.handle(store.handle).call("close", "").bytes();
    assert_eq!(descriptors(&store.dir).len(), 0);
}

/// Descriptors that share a lock also share a position, so the parent's must not move when the child writes.
#[cfg(target_os = "linux")]
#[test]
fn a_forked_child_does_not_share_its_parents_lock() {
    alone(|dir| {
        let (store, mut status) = (Store::at(dir), -1);
        store.say("s", "parent");
        let before = descriptors(dir);
        // SAFETY: the only other thread is the test harness, which waits for this one and holds no lock.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(store.try_say("s", "child").status),
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        assert_eq!((status, descriptors(dir)), (0, before));
        assert_eq!(store.texts("s"), ["parent", "child"]);
    });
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
