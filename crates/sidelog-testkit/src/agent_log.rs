//! Made-up logs of coding agents, with the lines that real ones have around each message.

use std::mem;

use serde_json::{Value, json};

const TIME: &str = "2026-01-02T03:04:05.678Z";
const CWD: &str = "/home/user/project";

/// The formats that [`AgentLog`] writes.
pub const AGENTS: [&str; 3] = ["claude-code", "codex", "pi"];
/// The formats that the library writes sessions in.
pub const WRITERS: [&str; 6] = ["claude-code", "codex", "pi", "opencode", "copilot", "qwen-code"];

/// A session as one of [`AGENTS`] would log it.
pub struct AgentLog {
    format: &'static str,
    text: String,
    count: usize,
    /// The last line of the live branch, the one before each of its prompts, and the first of its last response.
    leaf: Option<String>,
    before_prompts: Vec<Option<String>>,
    last_response: Option<String>,
    model: String,
}

impl AgentLog {
    /// The id of every such session.
    pub const SESSION: &str = "5e551011-0000-4000-8000-000000000000";

    /// A session that has only begun.
    pub fn new(format: &'static str) -> Self {
        let (text, count, leaf, before_prompts, last_response) = Default::default();
        let mut log = Self { format, text, count, leaf, before_prompts, last_response, model: "model-0".into() };
        if format == "codex" {
            let instructions = json!({"text": "You are a coding agent."});
            log.rollout("session_meta", json!({"id": Self::SESSION, "cwd": CWD, "base_instructions": instructions}));
        } else if format == "pi" {
            log.line(json!({"type": "session", "version": 3, "id": Self::SESSION, "timestamp": TIME, "cwd": CWD}));
            log.pi_message(pi_system());
        }
        log
    }

    /// The lines since the last call.
    pub fn take(&mut self) -> String {
        mem::take(&mut self.text)
    }

    /// The model of the turns that follow.
    pub fn set_model(&mut self, model: String) {
        self.model = model;
    }

    /// Starts a turn. `image` is base64.
    pub fn prompt(&mut self, text: &str, image: Option<&str>) {
        self.before_prompts.push(self.leaf.clone());
        let with_image = |text: Value, image: Option<Value>| [text].into_iter().chain(image).collect::<Vec<_>>();
        match self.format {
            "claude-code" => {
                let source = image.map(|data| json!({"type": "base64", "media_type": "image/png", "data": data}));
                let content = with_image(text_block(text), source.map(|it| json!({"type": "image", "source": it})));
                let snapshot = json!({"trackedFileBackups": {}, "timestamp": TIME});
                self.line(json!({"type": "file-history-snapshot", "messageId": self.leaf, "snapshot": snapshot}));
                self.node(json!({"type": "user", "message": {"role": "user", "content": content}}));
                self.node(json!({"type": "attachment", "attachment": {"type": "todo_reminder", "content": []}}));
            }
            "codex" => {
                let url = image.map(|data| format!("data:image/png;base64,{data}"));
                let image = url.map(|url| json!({"type": "input_image", "image_url": url}));
                let content = with_image(json!({"type": "input_text", "text": text}), image);
                self.rollout("event_msg", json!({"type": "task_started", "model_context_window": 258_400}));
                self.rollout("turn_context", json!({"cwd": CWD, "approval_policy": "never", "model": self.model}));
                self.rollout("response_item", json!({"type": "message", "role": "user", "content": content}));
                self.rollout("event_msg", json!({"type": "user_message", "message": text, "images": []}));
            }
            _ => {
                let image = image.map(|data| json!({"type": "image", "mimeType": "image/png", "data": data}));
                self.pi_message(json!({"role": "user", "content": with_image(text_block(text), image)}));
            }
        }
    }

    /// A response that runs a command for each of `outputs`, with their results. With none, it ends the turn.
    pub fn respond(&mut self, text: &str, outputs: &[&str]) {
        let calls: Vec<_> = (0..outputs.len()).map(|nth| format!("call_{:020}{nth}", self.count)).collect();
        let (input, sealed) = (json!({"command": "cargo test --workspace"}), "c2VhbGVk".repeat(50));
        match self.format {
            "claude-code" => self.claude_code_response(text, &calls, outputs, &input, &sealed),
            "codex" => self.codex_response(text, &calls, outputs, &input, &sealed),
            _ => {
                let thinking = json!({"type": "thinking", "thinking": text, "thinkingSignature": sealed});
                let uses =
                    calls.iter().map(|id| json!({"type": "toolCall", "id": id, "name": "bash", "arguments": input}));
                self.last_response = Some(self.pi_message(json!({
                    "role": "assistant", "api": "anthropic-messages", "provider": "gateway", "model": self.model,
                    "content": ([thinking, text_block(text)].into_iter().chain(uses).collect::<Vec<_>>()),
                    "usage": {"input": 5, "output": 90, "cacheRead": 12_000, "cacheWrite": 0, "cost": {"total": 0.01}},
                    "stopReason": if outputs.is_empty() { "stop" } else { "toolUse" },
                })));
                for (id, output) in calls.iter().zip(outputs) {
                    let content = [text_block(output)];
                    self.pi_message(
                        json!({"role": "toolResult", "toolCallId": id, "toolName": "bash", "content": content}),
                    );
                }
            }
        }
    }

    /// Replaces the context with `summary`. With `keeps_some`, the last response stays, or for Codex the summary is
    /// encrypted, so that its last replies stand in for it.
    pub fn compact(&mut self, summary: &str, keeps_some: bool) {
        let kept = self.last_response.take().filter(|_| keeps_some);
        match self.format {
            "claude-code" => {
                let (last, anchor) = (self.leaf.take(), id_of(self.count + 2));
                let segment = kept.map(|head| json!({"headUuid": head, "anchorUuid": anchor, "tailUuid": last}));
                self.node(json!({
                    "type": "system", "subtype": "compact_boundary", "logicalParentUuid": last,
                    "compactMetadata": {"trigger": "auto", "preservedSegment": segment},
                }));
                self.node(
                    json!({"type": "user", "isCompactSummary": true, "message": {"role": "user", "content": summary}}),
                );
            }
            "codex" => {
                let words =
                    json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]});
                let sealed = keeps_some.then(|| json!({"type": "compaction", "encrypted_content": "c2VhbGVk"}));
                let history: Vec<_> = [words].into_iter().chain(sealed).collect();
                self.rollout("compacted", json!({"message": "", "replacement_history": history}));
            }
            _ => {
                let first = kept.unwrap_or(id_of(self.count + 1));
                let system = pi_system();
                self.entry(json!({"type": "compaction", "summary": summary, "firstKeptEntryId": first, "systemMessage": system}));
            }
        }
    }

    /// Takes back the last `turns`, if there are more than so many.
    pub fn rewind(&mut self, turns: usize) {
        let Some(kept) = self.before_prompts.len().checked_sub(turns).filter(|&kept| kept > 0) else { return };
        (self.leaf, self.last_response) = (self.before_prompts.drain(kept..).next().flatten(), None);
        if self.format == "codex" {
            self.rollout("event_msg", json!({"type": "thread_rolled_back", "num_turns": turns}));
        }
    }

    /// A line for each block, and each result hangs from its own call.
    fn claude_code_response(&mut self, text: &str, calls: &[String], outputs: &[&str], input: &Value, sealed: &str) {
        let thinking = json!({"type": "thinking", "thinking": text, "signature": sealed});
        let uses = calls.iter().map(|id| json!({"type": "tool_use", "id": id, "name": "Bash", "input": input}));
        let mut message = json!({
            "id": format!("msg_{:024}", self.count), "type": "message", "role": "assistant", "model": self.model,
            "stop_reason": if calls.is_empty() { "end_turn" } else { "tool_use" }, "stop_sequence": null,
            "usage": {"input_tokens": 5, "cache_read_input_tokens": 12_000, "output_tokens": 90, "service_tier": "standard"},
        });
        let mut lines = Vec::new();
        for block in [thinking, text_block(text)].into_iter().chain(uses) {
            message["content"] = json!([block]);
            lines.push(self.node(json!({"type": "assistant", "requestId": "req_0123456789", "message": message})));
        }
        self.last_response = Some(lines[0].clone());
        for ((id, output), call) in calls.iter().zip(outputs).zip(lines.drain(2..)) {
            self.leaf = Some(call);
            let content = json!([{"tool_use_id": id, "type": "tool_result", "content": output, "is_error": false}]);
            let details = json!({"stdout": output, "stderr": "", "interrupted": false, "isImage": false});
            self.node(
                json!({"type": "user", "message": {"role": "user", "content": content}, "toolUseResult": details}),
            );
        }
    }

    /// Most items are logged again as events.
    fn codex_response(&mut self, text: &str, calls: &[String], outputs: &[&str], input: &Value, sealed: &str) {
        let [summary, content] = ["summary_text", "output_text"].map(|kind| json!([{"type": kind, "text": text}]));
        self.rollout("response_item", json!({"type": "reasoning", "summary": summary, "encrypted_content": sealed}));
        self.rollout("event_msg", json!({"type": "agent_message", "message": text}));
        self.rollout("response_item", json!({"type": "message", "role": "assistant", "content": content}));
        for id in calls {
            let call = json!({"type": "function_call", "name": "shell", "arguments": input.to_string(), "call_id": id});
            self.rollout("response_item", call);
        }
        let usage = |input: usize| json!({"input_tokens": input, "cached_input_tokens": 12_000, "output_tokens": 90});
        let info = json!({"total_token_usage": usage(self.count * 12_005), "last_token_usage": usage(12_005)});
        self.rollout("event_msg", json!({"type": "token_count", "info": info, "rate_limits": {"primary": null}}));
        for (id, output) in calls.iter().zip(outputs) {
            let command = json!(["bash", "-lc", input["command"]]);
            self.rollout("event_msg", json!({
                "type": "exec_command_end", "call_id": id, "command": command, "aggregated_output": output, "exit_code": 0,
            }));
            let output = format!("Exit code: 0\nWall time: 0.1 seconds\nOutput:\n{output}");
            self.rollout("response_item", json!({"type": "function_call_output", "call_id": id, "output": output}));
        }
        if calls.is_empty() {
            self.rollout("event_msg", json!({"type": "task_complete", "last_agent_message": text}));
        }
    }

    fn node(&mut self, mut line: Value) -> String {
        let Value::Object(common) = json!({
            "isSidechain": false, "userType": "external", "cwd": CWD, "sessionId": Self::SESSION, "version": "2.1.0",
            "gitBranch": "main", "timestamp": TIME,
        }) else {
            unreachable!()
        };
        line.as_object_mut().unwrap().extend(common);
        self.link(line, "uuid", "parentUuid")
    }

    fn pi_message(&mut self, message: Value) -> String {
        self.entry(json!({"type": "message", "message": message}))
    }

    fn entry(&mut self, mut line: Value) -> String {
        line["timestamp"] = TIME.into();
        self.link(line, "id", "parentId")
    }

    fn link(&mut self, mut line: Value, own: &str, parent: &str) -> String {
        let id = id_of(self.count + 1);
        (line[own], line[parent]) = (json!(id), json!(self.leaf.replace(id.clone())));
        self.line(line);
        id
    }

    fn rollout(&mut self, kind: &str, payload: Value) {
        self.line(format_args!(r#"{{"timestamp":"{TIME}","type":"{kind}","payload":{payload}}}"#));
    }

    fn line(&mut self, line: impl std::fmt::Display) {
        self.count += 1;
        self.text += &format!("{line}\n");
    }
}

fn id_of(line: usize) -> String {
    format!("{:08x}-0000-4000-8000-{line:012}", (line as u32).wrapping_mul(0x9E37_79B9))
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn pi_system() -> Value {
    let tools = json!([{"name": "bash", "description": "Runs a command.", "parameters": {"type": "object"}}]);
    json!({"role": "system", "content": "You are a coding agent.", "toolsAdded": tools})
}
