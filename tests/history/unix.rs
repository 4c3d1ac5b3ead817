//! What takes Unix to bring about: full disks, permissions, pipes, links and limits.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::json;
use sidelog_testkit::Context;

use crate::child::alone;
use crate::store::{MARKER, REPLY, Store, assert_io, user};

/// Sets the soft limit of a resource, and returns what it was.
macro_rules! limit {
    ($resource:ident, $value:expr) => {{
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for writing.
        assert_eq!(unsafe { libc::getrlimit(libc::$resource, &mut limit) }, 0);
        let before = std::mem::replace(&mut limit.rlim_cur, $value);
        // SAFETY: `limit` is valid for reading.
        assert_eq!(unsafe { libc::setrlimit(libc::$resource, &limit) }, 0);
        before
    }};
}

/// Runs `work` while no file can grow past `bytes`. As on a full disk, a write stops short and the next one fails.
fn with_room_for(bytes: u64, work: impl FnOnce()) {
    // SAFETY: ignoring a signal runs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let before = limit!(RLIMIT_FSIZE, bytes);
    work();
    limit!(RLIMIT_FSIZE, before);
}

/// Permission bits do not bind root, so root becomes an ordinary user who owns `dir`.
fn give_up_root(dir: &Path) {
    const NOBODY: u32 = 65534;
    // SAFETY: this takes no pointer.
    if unsafe { libc::geteuid() } == 0 {
        chown(dir, Some(NOBODY), None).unwrap();
        // SAFETY: as above.
        assert_eq!(unsafe { libc::setuid(NOBODY) }, 0);
    }
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn replace_with_pipe(path: &Path) {
    fs::remove_file(path).unwrap();
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

#[test]
fn an_append_to_a_full_disk_leaves_no_trace_and_the_next_works() {
    alone(|dir| {
        let store = Store::at(dir);
        store.say("s", "a");
        // Wherever the write stops, even just before its LF.
        for room in user("a").len()..user("a").len() + user("b").len() {
            with_room_for(room as u64, || assert_io(store.try_say("s", "b"), &dir.join("s.jsonl")));
            assert_eq!(store.read("s.jsonl"), user("a"));
        }
        store.say("s", "c");
        assert_eq!(store.texts("s"), ["a", "c"]);
    });
}

#[test]
fn a_rewind_that_has_no_room_for_its_copy_changes_nothing() {
    alone(|dir| {
        let (store, before) = (Store::at(dir), [&user("a"), MARKER, REPLY, &user("b")].concat());
        store.write("s.jsonl", &before);
        with_room_for(10, || assert_io(store.rewind("s", 1), &dir.join("s.jsonl")));
        assert_eq!((store.read("s.jsonl"), store.files()), (before, vec!["s.jsonl".into()]));
        assert_eq!(store.rewind("s", 1).json()["text"], "b");
    });
}

#[test]
fn what_may_not_be_written_or_read_is_an_error_not_an_empty_history() {
    alone(|dir| {
        let (store, file) = (Store::at(dir), dir.join("s.jsonl"));
        give_up_root(dir);
        store.say("s", "a");

        chmod(dir, 0o500);
        assert_io(store.try_say("new", "b"), &dir.join("new.jsonl"));
        assert_io(Store::at(&dir.join("below")).try_say("s", "b"), &dir.join("below"));
        assert_io(store.on("clear", "s"), &file);
        chmod(&file, 0o400);
        assert_io(store.try_say("s", "b"), &file);
        assert_io(store.rewind("s", 0), &file);
        assert_eq!(store.texts("s"), ["a"]);
        chmod(&file, 0o000);
        for read in ["get", "first_user_text", "skipped"] {
            assert_io(store.on(read, "s"), &file);
        }

        chmod(dir, 0o700);
        chmod(&file, 0o600);
        store.say("s", "c");
        assert_eq!(store.texts("s"), ["a", "c"]);
    });
}

#[test]
fn a_pipe_with_a_sessions_name_is_refused_without_waiting() {
    let store = Store::holding("");
    replace_with_pipe(&store.dir.join("s.jsonl"));
    assert_io(store.on("get", "s"), &store.dir.join("s.jsonl"));
    assert_io(store.try_say("s", "a"), &store.dir.join("s.jsonl"));
}

/// A pipe cannot be synced, so it shows which files a flush reaches.
#[test]
fn a_flush_syncs_what_changed_before_a_swap_and_retries_what_failed() {
    let mut store = Store::new();
    let file = store.dir.join("s.jsonl");
    store.say("s", "a");
    store.cx = store.cx.swapped_into(Context::default());
    replace_with_pipe(&file);
    assert_io(store.call("flush", ""), &file);
    assert_io(store.call("flush", ""), &file);

    fs::remove_file(&file).unwrap();
    store.say("s", "b");
    assert_eq!(store.call("flush", "").text(), "null");
    replace_with_pipe(&file);
    assert_eq!(store.call("flush", "").text(), "null");
}

/// A directory that may not be read cannot be opened to be synced.
#[test]
fn with_sync_an_append_that_cannot_be_synced_fails_and_is_taken_back() {
    alone(|dir| {
        let (synced, unsynced) = (Store::open(Context::default(), dir, true), Store::at(dir));
        give_up_root(dir);
        synced.say("s", "a");
        chmod(dir, 0o300);
        assert_io(synced.try_say("s", "b"), dir);
        unsynced.say("s", "c");
        chmod(dir, 0o700);
        assert_eq!(synced.texts("s"), ["a", "c"]);
    });
}

#[test]
fn ten_thousand_sessions_need_only_a_few_descriptors() {
    alone(|dir| {
        let store = Store::at(dir);
        limit!(RLIMIT_NOFILE, 32);
        for id in (0..10_000).map(|number| format!("chat:{number}")) {
            store.say(&id, &id);
            assert_eq!(store.texts(&id), [id]);
        }
        assert_eq!(store.call("list", "").json().as_array().unwrap().len(), 10_000);
    });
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
fn a_rewrite_keeps_the_files_permissions() {
    let store = Store::holding([MARKER, REPLY, &user("a")].concat());
    chmod(&store.dir.join("s.jsonl"), 0o640);
    store.rewind("s", 0).bytes();
    assert_eq!(fs::metadata(store.dir.join("s.jsonl")).unwrap().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_may_only_be_read_can_be_cleared() {
    alone(|dir| {
        let store = Store::at(dir);
        give_up_root(dir);
        store.say("s", "a");
        chmod(&dir.join("s.jsonl"), 0o400);
        store.on("clear", "s").bytes();
        assert_eq!(store.files(), [""; 0]);
    });
}

#[test]
fn what_is_removed_from_a_linked_file_is_gone_from_its_target() {
    let (store, elsewhere) = (Store::new(), Store::holding([&user("a"), MARKER, REPLY, &user("b")].concat()));
    fs::create_dir(&store.dir).unwrap();
    symlink(elsewhere.dir.join("s.jsonl"), store.dir.join("linked.jsonl")).unwrap();
    store.rewind("linked", 1).bytes();
    store.say("linked", "c");
    assert_eq!(elsewhere.read("s.jsonl"), user("a") + REPLY + &user("c"));
    store.on("clear", "linked").bytes();
    assert_eq!((store.files().len(), elsewhere.files().len(), elsewhere.read("s.jsonl")), (0, 1, "".into()));
}

#[test]
fn out_of_descriptors_every_call_closes_the_kept_files_and_carries_on() {
    alone(|dir| {
        let (store, synced) = (Store::at(dir), Store::open(Context::default(), dir, true));
        store.write("s.jsonl", [&user("a"), MARKER, REPLY, &user("b")].concat());
        limit!(RLIMIT_NOFILE, 64);
        let crowded = |store: &Store, call, input| {
            ["1", "2", "3", "4"].iter().for_each(|id| store.say(id, "kept open"));
            let _all_the_rest: Vec<_> = (0..).map_while(|_| fs::File::open(dir).ok()).collect();
            store.call(call, input).json()
        };
        assert_eq!(crowded(&store, "first_user_text", json!({"sessionId": "s"})), "a");
        assert!(crowded(&store, "list", json!({})).as_array().unwrap().iter().all(|entry| entry["error"].is_null()));
        assert_eq!(crowded(&synced, "truncate_from_turn", json!({"sessionId": "s", "turnIndex": 1}))["text"], "b");
        for (store, id) in [(&store, "new"), (&synced, "4")] {
            crowded(store, "append", json!({"sessionId": id, "record": "user", "opts": {"text": "once"}}));
            assert_eq!(store.texts(id).iter().filter(|text| *text == "once").count(), 1);
        }
        crowded(&store, "flush", json!({}));
        crowded(&synced, "clear", json!({"sessionId": "s"}));
        assert_eq!(store.on("get", "s").text(), "null");
    });
}
