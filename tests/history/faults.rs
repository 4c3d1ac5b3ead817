//! Directories that vanish or are in the way, and the limit on what is read.

use std::fs;

use serde_json::json;
use sidelog_abi::TOO_LARGE;
use sidelog_testkit::Context;

use crate::store::{Store, assert_io, user};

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
