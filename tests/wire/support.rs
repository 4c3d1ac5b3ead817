//! One small conversation in the shapes of each provider.

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, Reply};

pub const PROVIDERS: [&str; 4] = ["openai", "anthropic", "openai-responses", "gemini"];

#[derive(Clone, Copy)]
pub enum Said<'a> {
    User(&'a str),
    Text(&'a str),
    /// Its id.
    Call(&'a str),
    Result(&'a str),
}

#[derive(Clone, Copy)]
pub struct Tap<'a> {
    pub log: Handle<'a>,
    pub provider: &'static str,
}

impl<'a> Tap<'a> {
    pub fn new(cx: &'a Context, provider: &'static str) -> Self {
        Self { log: cx.open("log_open", json!({"format": "wire"})), provider }
    }

    pub fn send(self, body: &Value) -> Option<u64> {
        self.log.call("wire_request", json!({"provider": self.provider, "request": body})).json()["exchange"].as_u64()
    }

    /// Sends the request of an agent with these `instructions`, and one tool.
    pub fn request(self, instructions: &str, history: &[Said<'_>]) -> Option<u64> {
        self.send(&request(self.provider, instructions, history))
    }

    pub fn bytes(self, head: Value, bytes: &[u8]) -> Value {
        self.log.call_bytes("wire_reply", &[format!("{head}\n").as_bytes(), bytes].concat()).json()
    }

    /// A request that has to be followed, and its whole reply.
    pub fn exchange(self, instructions: &str, history: &[Said<'_>], reply: Said<'_>) {
        let exchange = self.request(instructions, history).expect("the request continues the conversation");
        self.bytes(json!({"exchange": exchange, "end": true}), stream(self.provider, reply).as_bytes());
    }

    pub fn try_ask(self) -> Reply {
        self.log.call("log_side_request", json!({"question": "Well?"}))
    }

    /// The messages of a side request.
    pub fn ask(self) -> Vec<Value> {
        self.try_ask().json()["request"][list(self.provider)].as_array().unwrap().clone()
    }

    /// The web view in brief, with neighbouring chunks joined.
    pub fn shown(self) -> Vec<String> {
        let mut shown: Vec<String> = Vec::new();
        for item in self.log.call("log_view", json!({"as": "web"})).json()["items"].as_array().unwrap() {
            let (kind, text) = (item["t"].as_str().unwrap(), item["text"].as_str().unwrap_or(""));
            match shown.last_mut() {
                Some(last) if kind == "chunk" && last.starts_with("chunk") => *last += text,
                _ if kind == "tokens" => {}
                _ => shown.push(if text.is_empty() { kind.into() } else { format!("{kind} {text}") }),
            }
        }
        shown
    }
}

pub fn list(provider: &str) -> &'static str {
    match provider {
        "openai-responses" => "input",
        "gemini" => "contents",
        _ => "messages",
    }
}

pub fn request(provider: &str, instructions: &str, history: &[Said<'_>]) -> Value {
    let mut messages: Vec<_> = history.iter().map(|said| message(provider, *said)).collect();
    let (schema, about) =
        (json!({"type": "object"}), "Runs a command in a shell, and returns all that it has printed.");
    match provider {
        "openai" => {
            messages.insert(0, json!({"role": "system", "content": instructions}));
            let tool =
                json!({"type": "function", "function": {"name": "run", "description": about, "parameters": schema}});
            json!({"model": "m", "stream": true, "tools": [tool], "messages": messages})
        }
        "anthropic" => {
            let tool = json!({"name": "run", "description": about, "input_schema": schema});
            json!({"model": "m", "stream": true, "max_tokens": 9, "system": instructions, "tools": [tool], "messages": messages})
        }
        "openai-responses" => {
            let tool = json!({"type": "function", "name": "run", "description": about, "parameters": schema});
            json!({"model": "m", "stream": true, "instructions": instructions, "tools": [tool], "input": messages})
        }
        _ => {
            let tools =
                json!([{"functionDeclarations": [{"name": "run", "description": about, "parameters": schema}]}]);
            json!({"systemInstruction": {"parts": [{"text": instructions}]}, "tools": tools, "contents": messages})
        }
    }
}

/// Gemini's calls have no id, so there the id is an argument.
pub fn message(provider: &str, said: Said<'_>) -> Value {
    match (provider, said) {
        ("gemini", Said::User(text)) => json!({"role": "user", "parts": [{"text": text}]}),
        ("gemini", Said::Text(text)) => json!({"role": "model", "parts": [{"text": text}]}),
        ("gemini", Said::Call(id)) => {
            json!({"role": "model", "parts": [{"functionCall": {"name": "run", "args": {"id": id}}}]})
        }
        ("gemini", Said::Result(_)) => {
            json!({"role": "user", "parts": [{"functionResponse": {"name": "run", "response": {"output": "ok"}}}]})
        }
        (_, Said::User(text)) => json!({"role": "user", "content": text}),
        (_, Said::Text(text)) => json!({"role": "assistant", "content": text}),
        ("openai", Said::Call(id)) => {
            json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": {"name": "run", "arguments": "{}"}}]})
        }
        ("openai", Said::Result(id)) => json!({"role": "tool", "tool_call_id": id, "content": "ok"}),
        ("anthropic", Said::Call(id)) => {
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "run", "input": {}}]})
        }
        ("anthropic", Said::Result(id)) => {
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "ok"}]})
        }
        (_, Said::Call(id)) => json!({"type": "function_call", "call_id": id, "name": "run", "arguments": "{}"}),
        (_, Said::Result(id)) => json!({"type": "function_call_output", "call_id": id, "output": "ok"}),
    }
}

/// The reply as server-sent events, a word to each. Its id is `reply-` and its text, or its call's id.
pub fn stream(provider: &str, reply: Said<'_>) -> String {
    let (Said::Text(name) | Said::Call(name) | Said::User(name) | Said::Result(name)) = reply;
    let (is_call, id, whole) = (matches!(reply, Said::Call(_)), format!("reply-{name}"), message(provider, reply));
    let words = name.split_inclusive(' ').filter(|_| !is_call);
    let mut payloads = Vec::new();
    match provider {
        "openai" => {
            let chunk = |delta, reason| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
            payloads.extend(words.map(|word| chunk(json!({"content": word}), None)));
            payloads.extend(is_call.then(|| chunk(whole, None)));
            payloads.push(chunk(json!({}), Some("stop")));
        }
        "anthropic" => {
            let block = if is_call { whole["content"][0].clone() } else { json!({"type": "text", "text": ""}) };
            payloads.push(json!({"type": "message_start", "message": {"id": id, "content": []}}));
            payloads.push(json!({"type": "content_block_start", "index": 0, "content_block": block}));
            let delta = |word| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}});
            payloads.extend(words.map(delta));
            payloads.extend([json!({"type": "content_block_stop", "index": 0}), json!({"type": "message_stop"})]);
        }
        "openai-responses" => {
            let text =
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": name}]});
            let item = if is_call { whole } else { text };
            let response = json!({"id": id, "status": "completed", "output": [item], "instructions": "ECHO"});
            payloads.push(json!({"type": "response.created", "response": {"id": id, "instructions": "ECHO"}}));
            payloads.extend(
                words.map(|word| json!({"type": "response.output_text.delta", "output_index": 0, "delta": word})),
            );
            payloads.push(json!({"type": "response.completed", "response": response}));
        }
        _ => {
            payloads
                .extend(words.map(|word| json!({"candidates": [{"content": message(provider, Said::Text(word))}]})));
            payloads.push(json!({"candidates": [{"content": is_call.then_some(whole), "finishReason": "STOP"}]}));
        }
    }
    payloads.iter().map(|payload| format!("event: x\r\ndata: {payload}\r\n\r\n")).collect()
}
