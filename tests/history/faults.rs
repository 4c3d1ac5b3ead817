//! Disks that fill up, directories that refuse or vanish, and limits.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use serde_json::json;
use sidelog_abi::{IO, TOO_LARGE};
use sidelog_testkit::{Context, Reply};

use crate::child::alone;
use crate::store::{MARKER, REPLY, Store, user};

#[track_caller]
fn assert_io(reply: Reply, path: &Path) {
    let failure = reply.failure(IO);
    assert!(Path::new(&failure.path.unwrap()).starts_with(path), "{}", failure.message);
    assert!(failure.message.contains(path.to_str().unwrap()), "{}", failure.message);
}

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
fn a_file_in_the_place_of_the_directory_is_an_error_until_it_goes() {
    let store = Store::new();
    fs::write(&store.dir, "").unwrap();
    assert_io(store.try_say("s", "a"), &store.dir);
    for call in ["get", "clear", "list"] {
        assert_io(store.on(call, "s"), &store.dir);
    }
    fs::remove_file(&store.dir).unwrap();
    store.say("s", "b");
    assert_eq!(store.texts("s"), ["b"]);
}

#[test]
fn a_removed_directory_is_made_again() {
    let store = Store::new();
    store.say("s", "a");
    fs::remove_dir_all(&store.dir).unwrap();
    assert_eq!([store.on("get", "s").text(), store.call("flush", "").text()], ["null", "null"]);
    store.say("s", "b");
    assert_eq!(store.texts("s"), ["b"]);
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
fn a_history_past_the_limit_can_still_be_titled_and_rewound() {
    let full = Store::holding(user("a").repeat(100));
    let store = Store::open(Context::new(json!({"maxBytes": 1000}), |_, _| {}), &full.dir, false);
    assert!(store.on("get", "s").failure(TOO_LARGE).message.contains("maxBytes"));
    assert_eq!(store.on("first_user_text", "s").json(), "a");
    store.rewind("s", 2).bytes();
    assert_eq!(store.texts("s"), ["a", "a"]);

    // Only a call that reads as far as the long line meets it.
    full.say("s", &"b".repeat(1000));
    assert_eq!(store.on("first_user_text", "s").json(), "a");
    assert_eq!(store.call("list", "").json()[0]["title"], "a");
    store.on("skipped", "s").failure(TOO_LARGE);
}
