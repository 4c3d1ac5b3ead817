//! A judge of requests that shares no code with the product. It reads plain values and stops at the first broken rule.
//!
//! No `Value` can hold half of a surrogate pair, so a request that gets here has passed C1.

use std::collections::HashSet;

use serde_json::{Value, json};

type Verdict = Result<(), &'static str>;

#[track_caller]
pub fn assert_valid(provider: &str, request: &Value) {
    assert_eq!(judge(provider, request), Ok(()), "the {provider} request is {request}");
}

pub fn judge(provider: &str, request: &Value) -> Verdict {
    let messages = list(&request["messages"]);
    require(!messages.is_empty(), "C2")?;
    require(messages.iter().all(|message| message.get("source").is_none()), "C3")?;
    if provider == "openai" { openai(messages) } else { anthropic(request, messages) }
}

fn require(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn is_word(value: &Value, max: usize) -> bool {
    let word = string(value);
    !word.is_empty() && word.len() <= max && word.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
}

fn is_blank(value: &Value) -> bool {
    string(value).replace('\u{200B}', "").trim().is_empty()
}

fn openai(messages: &[Value]) -> Verdict {
    let (mut open, mut answered) = (HashSet::new(), HashSet::new());
    for message in messages {
        let parts = list(&message["content"]);
        let has_content = !parts.is_empty() || !string(&message["content"]).is_empty();
        require(parts.iter().all(|part| part["type"] != "text" || !string(&part["text"]).is_empty()), "O10")?;
        if message["role"] == "tool" {
            let id = string(&message["tool_call_id"]);
            require(answered.insert(id), "O3")?;
            require(open.remove(id), "O2")?;
            require(parts.iter().all(|part| part["type"] == "text"), "O9")?;
        } else {
            require(open.is_empty(), "O1")?;
            answered.clear();
        }
        if message["role"] != "assistant" {
            require(has_content, "O10")?;
            continue;
        }
        require(message["tool_calls"] != json!([]), "O4")?;
        require(has_content || message["tool_calls"].is_array() || message["refusal"].is_string(), "O5")?;
        for call in list(&message["tool_calls"]) {
            require((1..=40).contains(&string(&call["id"]).len()), "O6")?;
            require(open.insert(string(&call["id"])), "O3")?;
            require(is_word(&call["function"]["name"], 64), "O7")?;
            require(!is_blank(&call["function"]["arguments"]), "O8")?;
        }
    }
    require(open.is_empty(), "O1")
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

fn anthropic(request: &Value, messages: &[Value]) -> Verdict {
    // The API joins neighbours that have the same role.
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in messages {
        let role = string(&message["role"]);
        require(role == "user" || role == "assistant", "A19")?;
        require(message.get("reasoning_content").is_none(), "C3")?;
        let content = &message["content"];
        let blocks =
            if content.is_string() { vec![json!({"type": "text", "text": content})] } else { list(content).into() };
        require(!blocks.is_empty(), "A9")?;
        let has_calls = blocks.iter().any(|block| block["type"] == "tool_use");
        blocks.iter().try_for_each(|block| anthropic_block(block, role, has_calls))?;
        match turns.last_mut() {
            Some((last, joined)) if *last == role => joined.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    require(turns[0].0 == "user", "A21")?;

    let (mut ids, mut open, mut on_server) = (HashSet::new(), HashSet::new(), HashSet::new());
    // Whether the tool loop that the request ends in has had thinking. `None` outside a loop.
    let mut loop_thinks = None;
    for (nth, (role, blocks)) in turns.iter().enumerate() {
        if *role == "user" {
            let results = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
            require(blocks[results..].iter().all(|block| block["type"] != "tool_result"), "A2")?;
            require(blocks[..results].iter().all(|result| open.remove(string(&result["tool_use_id"]))), "A3")?;
            require(open.is_empty(), "A1")?;
            require(on_server.is_empty() || results == blocks.len(), "A16")?;
            loop_thinks = (results > 0).then(|| loop_thinks == Some(true) || is_thinking(&turns[nth - 1].1[0]));
            continue;
        }
        let mut after_call = false;
        for block in blocks {
            match string(&block["type"]) {
                "tool_use" => require(ids.insert(string(&block["id"])) && open.insert(string(&block["id"])), "A4")?,
                "server_tool_use" => require(on_server.insert(string(&block["id"])), "A16")?,
                kind if kind.ends_with("_tool_result") => {
                    require(on_server.remove(string(&block["tool_use_id"])), "A16")?
                }
                _ => {}
            }
            after_call = block["type"] == "tool_use" || after_call && !is_thinking(block);
        }
        let tail = blocks.iter().rev().take_while(|block| block["type"] != "tool_use");
        require(!after_call || tail.clone().all(|block| block["type"] != "text"), "A7")?;
        require(is_thinking(&blocks[0]) || !blocks.iter().any(is_thinking), "A15")?;
        require(!is_thinking(blocks.last().unwrap()), "A15")?;
    }
    require(open.is_empty(), "A1")?;
    let (role, blocks) = turns.last().unwrap();
    require(*role == "user" || blocks.last().unwrap()["type"] == "server_tool_use", "A17")?;
    let goes_on_thinking = loop_thinks == Some(true) || *role == "assistant" && is_thinking(&blocks[0]);
    require(request["thinking"]["type"] != "enabled" || loop_thinks.is_none() || goes_on_thinking, "A14")?;
    require(request.to_string().matches(r#""cache_control":{"#).count() <= 4, "A20")
}

fn anthropic_block(block: &Value, role: &str, beside_calls: bool) -> Verdict {
    match string(&block["type"]) {
        "text" => require(!is_blank(&block["text"]) || beside_calls && !string(&block["text"]).is_empty(), "A8"),
        "thinking" => require(role == "assistant" && !is_blank(&block["signature"]), "A12"),
        "tool_use" => {
            require(role == "assistant" && is_word(&block["name"], 128), "C4")?;
            require(is_word(&block["id"], 128), "A5")?;
            require(block["input"].is_object(), "A6")
        }
        "tool_result" => {
            require(role == "user", "A3")?;
            let inner = list(&block["content"]);
            inner.iter().try_for_each(|block| anthropic_block(block, role, false))?;
            let has_text = !is_blank(&block["content"]) || !inner.is_empty();
            require(block["is_error"] != true || has_text && inner.iter().all(|it| it["type"] == "text"), "A10")
        }
        // The blocks of a log have a hyphen in their names, or are called this.
        kind => require(!kind.contains('-') && kind != "reasoning", "C3"),
    }
}
