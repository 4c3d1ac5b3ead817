//! Other programs that have a session's file open, on Windows.

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::thread;

use crate::store::{MARKER, REPLY, Store, assert_io, user};

/// Lets others read and write, but not rename or remove, as the C runtime's `fopen` does.
fn open_as_most_programs_do(store: &Store) -> File {
    File::options().read(true).share_mode(3).open(store.dir.join("s.jsonl")).unwrap()
}

#[test]
fn a_file_that_another_program_holds_is_appended_to_and_never_half_rewound() {
    let store = Store::holding([MARKER, REPLY].concat());
    let held = open_as_most_programs_do(&store);
    store.say("s", "a");
    assert_io(store.rewind("s", 0), &store.dir.join("s.jsonl"));
    assert_eq!((store.read("s.jsonl"), store.files().len()), ([MARKER, REPLY, &user("a")].concat(), 1));
    drop(held);
    assert_eq!(store.rewind("s", 0).json()["text"], "a");
}

#[test]
fn the_lock_never_makes_another_programs_read_fail() {
    let store = Store::holding(user("a"));
    thread::scope(|scope| {
        let writer = scope.spawn(|| (0..200).for_each(|_| store.say("s", "b")));
        while !writer.is_finished() {
            assert!(store.read("s.jsonl").starts_with(&user("a")));
        }
    });
}
