//! Side threads: the typed calls, and swaps at every moment of a question.

mod common;

use common::*;
use serde_json::{Value, json};
use sidelog_loader::{Done, Next, Plugin, Post, Reason, Thread};
use sidelog_testkit::library_path;

fn reply(delta: Value, reason: &str) -> Vec<u8> {
    let payload = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
    format!("data: {payload}\n\n").into()
}

fn words(text: &str) -> Vec<u8> {
    reply(json!({"content": text}), "stop")
}

fn ask(thread: &Thread, question: &str) -> Post {
    thread.ask(json!({"question": question, "provider": "openai", "tools": ["look"], "base": {"model": "m"}})).unwrap()
}

fn messages(post: &Post) -> Vec<Value> {
    serde_json::from_slice::<Value>(post.body()).unwrap()["messages"].as_array().unwrap().clone()
}

fn done(thread: &Thread, post: &Post) -> Done {
    match thread.next(json!({"exchange": post.exchange})).unwrap() {
        Next::Done(done) => done,
        Next::Post(post) => panic!("{post:?}"),
    }
}

#[test]
fn a_thread_is_asked_listed_reopened_and_deleted() {
    let (plugin, folder) = (load(), tempfile::tempdir().unwrap());
    let (log, place) = (sample_log(&plugin), json!({"dir": folder.path()}));
    let thread = log.open_thread(&place).unwrap();
    let first = ask(&thread, "What is left?");
    assert_eq!((first.path.as_deref(), &*first.key_header), (Some("/chat/completions"), "authorization"));
    assert_eq!(thread.read(first.exchange, Some(200), &words("Tests."), true).unwrap().text, "Tests.");
    assert_eq!(done(&thread, &first).reason, None);

    let (info, listed) = (thread.describe().unwrap(), plugin.list_threads(&place).unwrap().threads);
    assert_eq!((listed.len(), &listed[0].info, listed[0].questions), (1, &info, 1));

    let (other, named) = (load(), json!({"dir": folder.path(), "id": info.id[..8]}));
    let reopened = other.open_thread(&named).unwrap();
    assert!(messages(&ask(&reopened, "Which?")).starts_with(&messages(&first)));
    let exchange = reopened.record(json!({"question": "Why?"})).unwrap();
    reopened.record(json!({"exchange": exchange, "text": "They are slow.", "end": true})).unwrap();
    assert!(reopened.events(()).unwrap().to_string().contains("They are slow."));

    assert_eq!(Some(other.delete_thread(&named).unwrap().path), info.path);
    assert_eq!(other.open_thread(&named).unwrap_err().reason_word(), Some("not-found"));
    assert_eq!(log.open_thread("[]").unwrap_err().reason(), Reason::BadInput);
}

/// A question with a call and then a follow-up, with `between` after each step. Returns the text and the last request.
fn conversation(plugin: &Plugin, options: Value, between: impl Fn()) -> (String, Vec<u8>) {
    let log = sample_log(plugin);
    let thread = log.open_thread(options).unwrap();
    between();
    let post = ask(&thread, "What is left?");
    between();
    let call =
        json!({"index": 0, "id": "c", "type": "function", "function": {"name": "look", "arguments": "{\"a\":1}"}});
    let calling = reply(json!({"content": "Looking.", "tool_calls": [call]}), "tool_calls");
    let piece = thread.read(post.exchange, Some(200), &calling, true).unwrap();
    assert_eq!((&*piece.calls[0].name, piece.calls[0].arguments.get()), ("look", r#"{"a":1}"#));
    between();
    let next = thread.next(json!({"exchange": post.exchange, "results": [{"content": "Seen."}]})).unwrap();
    let Next::Post(post) = next else { panic!("{next:?}") };

    let (mut text, bytes) = (piece.text, [reply(json!({"content": "The "}), ""), words("tests ☕")].concat());
    let in_a_character = bytes.iter().position(|&byte| byte == "☕".as_bytes()[1]).unwrap();
    for (bytes, end) in [(&bytes[..in_a_character], false), (&bytes[in_a_character..], false), (&[][..], true)] {
        text += &thread.read(post.exchange, Some(200), bytes, end).unwrap().text;
        between();
    }
    assert_eq!(done(&thread, &post).reason, None);
    (text, ask(&thread, "Which?").body().into())
}

#[test]
fn a_swap_at_any_step_of_a_question_changes_nothing() {
    let (plugin, folder) = (load(), tempfile::tempdir().unwrap());
    let undisturbed = conversation(&plugin, json!({}), || ());
    assert_eq!(undisturbed.0, "Looking.\n\nThe tests ☕");
    for options in [json!({}), json!({"dir": folder.path()})] {
        assert!(conversation(&plugin, options, || drop(swap(&plugin, library_path()).unwrap())) == undisturbed);
    }
}
