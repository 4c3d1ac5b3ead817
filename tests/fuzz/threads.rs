//! A thread's file that was copied, cut or edited, and what a thread does not keep.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sidelog_abi::INVALID_ARGUMENT;
use sidelog_testkit::{Context, Handle, Reply, pure};
use tempfile::TempDir;

/// A saved thread with one answer. Its parent is the handle 1.
struct Kept {
    cx: Context,
    dir: TempDir,
    id: Value,
    path: PathBuf,
}

impl Kept {
    fn new() -> Self {
        let (cx, dir) = (Context::default(), TempDir::new().unwrap());
        let request = json!({"model": "m", "max_tokens": 99, "messages": [{"role": "user", "content": "Hi"}]});
        let parent = cx.open("log_open", json!({"format": "wire"}));
        parent.call("wire_request", json!({"provider": "anthropic", "request": request})).bytes();
        let thread = cx.open("thread_open", json!({"parent": parent.id, "dir": dir.path()}));
        answer(thread, json!({"question": "Why?"}));
        let info = &thread.call("log_info", "").json()["thread"];
        Self { id: info["id"].clone(), path: info["path"].as_str().unwrap().into(), cx, dir }
    }

    fn reopened(&self) -> Handle<'_> {
        self.cx.open("thread_open", json!({"id": self.id, "dir": self.dir.path(), "parent": 1}))
    }
}

fn head(post: &Reply) -> Value {
    serde_json::from_str(post.text().lines().next().unwrap()).unwrap()
}

fn answer(thread: Handle<'_>, question: Value) {
    let line = json!({"exchange": head(&thread.call("thread_ask", question))["exchange"], "end": true});
    let reply = json!({"type": "message", "content": [{"type": "text", "text": "So."}], "stop_reason": "end_turn"});
    assert_eq!(thread.call("thread_read", format!("{line}\n{reply}")).json()["text"], "So.");
}

#[test]
fn a_copy_of_its_file_does_not_hide_a_thread() {
    let kept = Kept::new();
    let copy = kept.path.with_extension("copy.jsonl");
    fs::copy(&kept.path, &copy).unwrap();
    pure("thread_delete", json!({"id": kept.id, "dir": kept.dir.path()})).bytes();
    assert!(copy.exists() && !kept.path.exists());
}

#[test]
fn a_header_from_a_log_is_one_line_of_text() {
    let kept = Kept::new();
    let edited = r#""headers":{"a":"b\r\nc: d","e\nf":"g","h":1,"anthropic-beta":"x"}"#;
    fs::write(&kept.path, fs::read_to_string(&kept.path).unwrap().replace(r#""headers":{}"#, edited)).unwrap();
    let post = head(&kept.reopened().call("thread_ask", json!({"question": "And?"})));
    let names = Vec::from_iter(post["headers"].as_object().unwrap().keys());
    assert_eq!(names, ["anthropic-beta", "anthropic-version", "content-type"]);
}

#[test]
fn a_thread_without_its_fork_line_has_no_parent() {
    let kept = Kept::new();
    fs::write(&kept.path, fs::read_to_string(&kept.path).unwrap().replace(r#"{"type":"fork""#, "")).unwrap();
    let failure = kept.reopened().call("thread_ask", json!({"question": "And?"})).failure(INVALID_ARGUMENT);
    assert_eq!(failure.reason.as_deref(), Some("no-parent"));
}

#[test]
fn a_thread_does_not_catch_up_with_a_thread() {
    let kept = Kept::new();
    let thread = kept.cx.open("thread_open", json!({"id": kept.id, "dir": kept.dir.path(), "parent": 2}));
    thread.call("thread_record", json!({"question": "And?", "catchUp": true})).failure(INVALID_ARGUMENT);
    answer(kept.reopened(), json!({"question": "And?"}));
}

#[test]
fn credentials_in_base_are_not_kept_and_a_request_without_them_says_so() {
    let (kept, token) = (Kept::new(), "made-up-token");
    let thread = kept.cx.handle(2);
    answer(thread, json!({"question": "And?", "base": {"mcp_servers": [{"name": "s", "authorization_token": token}]}}));
    assert!(!fs::read_to_string(&kept.path).unwrap().contains(token) && !kept.cx.export().either().contains(token));

    let swapped = kept.cx.swapped_into(Context::default());
    let cases = [(thread, false, 0), (thread, true, 1), (kept.reopened(), false, 1), (swapped.handle(2), false, 1)];
    for (thread, catch_up, notes) in cases {
        let post = thread.call("thread_ask", json!({"question": "So?", "dryRun": true, "catchUp": catch_up}));
        assert_eq!(head(&post)["missing"].to_string().matches("credentials").count(), notes);
        assert_eq!(post.text().contains(token), notes == 0);
    }
}
