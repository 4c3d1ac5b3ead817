//! Asking Codex, through the JSON-RPC of `codex app-server`.
//!
//! Codex forks only a session that is in its own folder. So the conversation goes over standard input, as the items of
//! a Responses request, into a thread that Codex keeps in memory.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::process::Process;
use super::words::AnswerText;
use crate::terminal;

/// Codex's features that run outside the sandbox, act elsewhere or leave files.
const FEATURES_OFF: &[&str] = &[
    "hooks",
    "plugins",
    "apps",
    "multi_agent",
    "multi_agent_v2",
    "browser_use",
    "computer_use",
    "image_generation",
    "goals",
    "memories",
    "config_tools",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "unbounded_connection_retries",
];

/// `--disable` would fail on a feature that this release does not have, which `-c` passes over.
pub fn arguments() -> Vec<String> {
    let features = FEATURES_OFF.iter().map(|name| format!("features.{name}=false"));
    let settings = features.chain(["agents.enabled=false", "notify=[]"].map(String::from));
    ["app-server".into()].into_iter().chain(settings.flat_map(|setting| ["-c".into(), setting])).collect()
}

/// What is read of the request that `btw` would have posted. It ends with the question.
#[derive(Deserialize)]
pub struct Request {
    pub model: Option<String>,
    input: Vec<Box<RawValue>>,
}

impl Request {
    /// A JSON array, without the parent's instructions and tools, which come first. Codex adds the new thread's own.
    fn conversation(&self) -> Result<String> {
        #[derive(Default, Deserialize)]
        struct Head<'a> {
            r#type: Option<String>,
            role: Option<String>,
            #[serde(borrow)]
            content: Option<&'a RawValue>,
        }
        let items =
            self.input.iter().map(|raw| (raw.get(), serde_json::from_str::<Head>(raw.get()).unwrap_or_default()));
        let items = items
            .filter(|(_, head)| head.r#type.as_deref() != Some("additional_tools"))
            .skip_while(|(_, head)| matches!(head.role.as_deref(), Some("developer" | "system")))
            .map(|(item, head)| {
                let is_short = head.r#type.is_none() || head.content.is_some_and(|it| it.get().starts_with('"'));
                if is_short { in_full(item) } else { Ok(item.into()) }
            });
        Ok(format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(",")))
    }
}

/// Expands a message that has no `type`, or a string as its `content`. The API accepts those short forms, and Codex
/// does not.
fn in_full(message: &str) -> Result<String> {
    let mut message: Value = serde_json::from_str(message)?;
    message["type"] = "message".into();
    if message["content"].is_string() {
        let kind = if message["role"] == "assistant" { "output_text" } else { "input_text" };
        message["content"] = json!([{"type": kind, "text": message["content"]}]);
    }
    Ok(message.to_string())
}

/// `server` is the name of the parent's provider in Codex's settings.
pub fn ask(
    process: &Process,
    cwd: &Path,
    server: Option<&str>,
    request: &Request,
    words: &mut AnswerText,
) -> Result<()> {
    let client = json!({"name": "sidelog", "version": env!("CARGO_PKG_VERSION")});
    call(process, "initialize", json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}))?;
    process.send(format!("{}\n", json!({"method": "initialized"})));
    let id = start_thread(process, cwd, server, request.model.as_deref())?;
    // The question is one of the items. As the turn's input, "$name" in it would load a skill.
    let items = request.conversation()?;
    call(process, "thread/inject_items", format_args!(r#"{{"threadId":{id},"items":{items}}}"#))?;
    send(process, "turn/start", json!({"threadId": id, "input": []}));

    let mut streamed = HashSet::new();
    loop {
        let line = receive(process)?;
        let (params, item) = (&line["params"], &line["params"]["item"]);
        match line["method"].as_str().filter(|_| params["threadId"] == id) {
            Some("item/started") => words.new_paragraph(),
            Some("item/agentMessage/delta") => {
                streamed.insert(params["itemId"].to_string());
                words.add(&params["delta"])?;
            }
            Some("item/completed") if item["type"] == "agentMessage" && !streamed.contains(&item["id"].to_string()) => {
                words.add(&item["text"])?;
            }
            Some("turn/completed") if params["turn"]["status"] == "completed" => return Ok(()),
            Some("turn/completed") => {
                bail!("Codex failed: {}", params["turn"]["error"]["message"].as_str().unwrap_or("it was interrupted"))
            }
            _ => {}
        }
    }
}

/// Gives the id of a thread that can change nothing.
fn start_thread(process: &Process, cwd: &Path, server: Option<&str>, model: Option<&str>) -> Result<Value> {
    let settings = call(process, "config/read", json!({"cwd": cwd, "includeLayers": true}))?;
    // Tables of settings are merged, so an empty one would remove no server.
    let servers = settings["config"]["mcp_servers"].as_object().into_iter().flat_map(Map::keys);
    let servers: Map<_, _> = servers.map(|name| (name.clone(), json!({"enabled": false}))).collect();
    // On Windows the sandbox may not have been set up.
    let reads = cfg!(unix) && settings["layers"].as_array().is_some_and(|layers| !layers.iter().any(has_rules));
    if !reads {
        terminal::report("note", "Codex gets no tool to read files, since it could run a command outside its sandbox");
    }
    let thread = json!({
        "ephemeral": true,
        "sandbox": "read-only",
        "approvalPolicy": "never",
        "environments": (!reads).then_some([(); 0]),
        "config": {"mcp_servers": servers},
        "modelProvider": server,
        "model": model,
    });
    let started = call(process, "thread/start", thread)?;
    // Codex passes over a member that it does not know, and an organisation's requirements overrule the rest.
    let is_held = started["thread"]["ephemeral"] == true
        && started["sandbox"]["type"] == "readOnly"
        && started["approvalPolicy"] == "never"
        && (reads || started["thread"]["environments"] == json!([]));
    ensure!(is_held, "Codex did not start a read-only thread in memory, so nothing was asked; it may need an update");
    Ok(started["thread"]["id"].clone())
}

/// A command that a `.rules` file allows runs outside even the read-only sandbox, and `app-server` has no
/// `--ignore-rules`. Such files are in `rules`, beside a layer's `config.toml`.
fn has_rules(layer: &Value) -> bool {
    let beside_file = layer["name"]["file"].as_str().and_then(|file| Path::new(file).parent());
    let folder = layer["name"]["dotCodexFolder"].as_str().map(Path::new).or(beside_file);
    folder.and_then(|folder| folder.join("rules").read_dir().ok()).is_some_and(|mut files| files.next().is_some())
}

/// Each method is called once, so its name serves as the request's id.
fn send(process: &Process, method: &str, params: impl std::fmt::Display) {
    process.send(format!("{{\"id\":\"{method}\",\"method\":\"{method}\",\"params\":{params}}}\n"));
}

fn call(process: &Process, method: &str, params: impl std::fmt::Display) -> Result<Value> {
    send(process, method, params);
    loop {
        let mut line = receive(process)?;
        if line["id"] == method {
            return Ok(line["result"].take());
        }
    }
}

/// The next result or notification. Whatever Codex asks of us, such as an approval, is refused.
fn receive(process: &Process) -> Result<Value> {
    loop {
        let line = process.next_event()?.ok_or_else(|| process.failure())?;
        if let Some(message) = line["error"]["message"].as_str() {
            // For a method that it lacks, Codex goes on to list all those that it has.
            ensure!(!message.contains("unknown variant"), "this Codex is too old for --via agent; update it");
            bail!("Codex refused {}: {message}", line["id"].as_str().unwrap_or("a request"));
        }
        if line["id"].is_null() || line["method"].is_null() {
            return Ok(line);
        }
        let error = json!({"code": -32601, "message": "nobody can answer this in a side thread"});
        process.send(format!("{}\n", json!({"id": line["id"], "error": error})));
    }
}
