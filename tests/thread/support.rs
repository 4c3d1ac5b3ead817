//! A host and a model, for every provider.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sidelog_testkit::{AgentLog, Context, Handle, Reply, pure};

pub const PROVIDERS: [&str; 4] = ["openai", "anthropic", "openai-responses", "gemini"];

pub struct Post {
    pub head: Value,
    pub body: String,
}

impl Post {
    pub fn of(reply: &Reply) -> Self {
        let text = reply.text();
        let (head, body) = text.split_once('\n').unwrap_or((&text, ""));
        Self { head: serde_json::from_str(head).unwrap(), body: body.into() }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn messages(&self) -> Vec<Value> {
        let body = self.json();
        ["messages", "input", "contents"].iter().find_map(|list| body[list].as_array()).unwrap().clone()
    }

    #[track_caller]
    pub fn assert_starts_with(&self, earlier: &Self) {
        assert!(self.messages().starts_with(&earlier.messages()), "{}\n{}", self.body, earlier.body);
        let checked = pure("check_request", json!({ "provider": self.head["provider"], "request": self.json() }));
        assert_eq!(checked.json()["problems"], json!([]), "{}", self.body);
    }

    #[track_caller]
    pub fn assert_has_in_order(&self, words: &[&str]) {
        let found = words.iter().try_fold(&*self.body, |rest, word| Some(rest.split_once(word)?.1));
        assert!(found.is_some(), "{words:?} in {}", self.body);
    }
}

pub fn ask(thread: Handle<'_>, input: Value) -> Post {
    Post::of(&thread.call("thread_ask", input))
}

pub fn read(thread: Handle<'_>, post: &Post, status: u16, bytes: &[u8], end: bool) -> Reply {
    let head = json!({ "exchange": post.head["exchange"], "status": status, "end": end });
    thread.call_bytes("thread_read", &[format!("{head}\n").as_bytes(), bytes].concat())
}

pub fn next(thread: Handle<'_>, post: &Post, results: &[&str]) -> Post {
    let results: Vec<_> = results.iter().map(|content| json!({ "content": content })).collect();
    Post::of(&thread.call("thread_next", json!({ "exchange": post.head["exchange"], "results": results })))
}

/// The model replies to `post` with `text` and a call of each of `tools`. Returns what the last read gave.
pub fn reply(thread: Handle<'_>, post: &Post, text: &str, tools: &[&str]) -> Value {
    read(thread, post, 200, response(post, text, tools).to_string().as_bytes(), true).json()
}

/// Asks a question, which is answered with `answer`.
pub fn converse(thread: Handle<'_>, input: Value, answer: &str) -> Post {
    let post = ask(thread, input);
    assert_eq!(reply(thread, &post, answer, &[]), json!({ "text": answer, "calls": [] }));
    let done = json!({ "done": true, "reason": null, "message": null, "outcome": "completed" });
    assert_eq!(next(thread, &post, &[]).head, done);
    post
}

fn response(post: &Post, text: &str, tools: &[&str]) -> Value {
    let (arguments, words) = (json!({ "path": "a" }), Some(text).filter(|text| !text.is_empty()).into_iter());
    let calls = tools.iter().map(|name| (format!("call_{}_{name}", post.head["exchange"]), name));
    let stop = |finished, calling| if tools.is_empty() { finished } else { calling };
    match post.head["provider"].as_str().unwrap() {
        "openai" => {
            let call = |(id, name)| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
            let message =
                json!({ "role": "assistant", "content": text, "tool_calls": Vec::from_iter(calls.map(call)) });
            json!({ "object": "chat.completion", "choices": [{ "index": 0, "message": message, "finish_reason": stop("stop", "tool_calls") }] })
        }
        "anthropic" => {
            let calls =
                calls.map(|(id, name)| json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }));
            let content = Vec::from_iter(words.map(|text| json!({ "type": "text", "text": text })).chain(calls));
            json!({ "type": "message", "role": "assistant", "content": content, "stop_reason": stop("end_turn", "tool_use") })
        }
        "openai-responses" => {
            let call = |(id, name)| json!({ "type": "function_call", "status": "completed", "call_id": id, "name": name, "arguments": arguments.to_string() });
            let message = |text| json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
            json!({ "object": "response", "status": "completed", "output": Vec::from_iter(words.map(message).chain(calls.map(call))) })
        }
        _ => {
            let call =
                |(_, name)| json!({ "functionCall": { "name": name, "args": arguments }, "thoughtSignature": "c2ln" });
            let parts = Vec::from_iter(words.map(|text| json!({ "text": text })).chain(calls.map(call)));
            json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": "STOP" }] })
        }
    }
}

/// One event of a Chat Completions stream.
pub fn chunk(text: &str, finish: Option<&str>) -> String {
    format!(
        "data: {}\n\n",
        json!({ "choices": [{ "index": 0, "delta": { "content": text }, "finish_reason": finish }] })
    )
}

pub fn to(provider: &str, question: &str) -> Value {
    json!({ "question": question, "provider": provider, "base": { "model": "m" } })
}

/// A coding agent's file, beside a folder for its threads.
pub struct Agent {
    pub home: tempfile::TempDir,
    pub log: AgentLog,
    pub path: PathBuf,
}

impl Agent {
    pub fn new(format: &'static str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut agent = Self { path: home.path().join("parent.jsonl"), home, log: AgentLog::new(format) };
        agent.work("PARENT-PROMPT");
        agent
    }

    pub fn work(&mut self, prompt: &str) {
        self.log.prompt(prompt, None);
        self.log.respond("Looking.", &["PARENT-OUTPUT"]);
        self.log.respond("PARENT-REPLY", &[]);
        self.write();
    }

    pub fn write(&mut self) {
        fs::write(&self.path, fs::read_to_string(&self.path).unwrap_or_default() + &self.log.take()).unwrap();
    }

    pub fn dir(&self) -> PathBuf {
        self.home.path().join("threads")
    }

    /// Its log, and a new thread.
    pub fn thread<'c>(&self, cx: &'c Context) -> [Handle<'c>; 2] {
        let parent = cx.open("log_open", json!({ "path": self.path, "from": "context" }));
        [parent, cx.open("thread_open", json!({ "parent": parent.id, "dir": self.dir() }))]
    }
}

pub fn about(thread: Handle<'_>) -> Value {
    thread.call("log_info", "").json()["thread"].clone()
}

pub fn reopened<'c>(cx: &'c Context, dir: &Path, id: &Value) -> Handle<'c> {
    cx.open("thread_open", json!({ "id": id, "dir": dir }))
}

/// What a person sees of it.
pub fn shown(thread: Handle<'_>) -> Vec<String> {
    let blocks = thread.call("log_view", json!({ "as": "blocks" })).json();
    let line = |item: &Value| {
        let block = if item["item"].is_object() { &item["item"] } else { item };
        let text = block["text"].as_str().filter(|text| !text.starts_with("Side conversation boundary."));
        text.or(block["tool"]["name"].as_str()).map(String::from)
    };
    blocks["items"].as_array().unwrap().iter().filter_map(line).collect()
}
