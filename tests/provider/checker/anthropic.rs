//! Anthropic Messages.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::values::*;

/// Neighbouring messages of one role, which the API joins.
pub struct Turn<'a> {
    pub role: &'a str,
    pub blocks: Vec<Value>,
}

pub fn blocks_of(message: &Value) -> Vec<Value> {
    let content = &message["content"];
    if content.is_string() { vec![json!({"type": "text", "text": content})] } else { list(content).into() }
}

pub fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

/// The turns of the user and the assistant.
pub fn turns(request: &Value) -> Vec<Turn<'_>> {
    let mut turns: Vec<Turn<'_>> = Vec::new();
    for message in list(&request["messages"]).iter().filter(|message| message["role"] != "system") {
        let (role, blocks) = (string(&message["role"]), blocks_of(message));
        match turns.last_mut() {
            Some(last) if last.role == role => last.blocks.extend(blocks),
            _ => turns.push(Turn { role, blocks }),
        }
    }
    turns
}

pub fn judge(request: &Value) -> Verdict {
    let messages = list(&request["messages"]);
    require(!messages.is_empty(), "C2")?;
    messages.iter().try_for_each(|message| judge_message(request, message))?;
    let turns = turns(request);
    judge_calls(request, &turns)?;
    judge_server_calls(&turns)?;
    judge_thinking(request, &turns)?;
    if let Some(prefill) = messages.last().filter(|last| last["role"] == "assistant").and_then(|it| blocks_of(it).pop())
    {
        require(!string(&prefill["text"]).ends_with(char::is_whitespace), "A18")?;
    }
    require(request.to_string().matches(r#""cache_control":{"#).count() <= 4, "A20")
}

fn judge_message(request: &Value, message: &Value) -> Verdict {
    require(["source", "reasoning_content"].iter().all(|key| message.get(key).is_none()), "C3")?;
    let (role, blocks) = (string(&message["role"]), blocks_of(message));
    let needs_content = role == "user" || role == "assistant" || role == "system" && message["output_config"].is_null();
    require(!blocks.is_empty() || !needs_content, "A9")?;
    let beside_calls = blocks.iter().any(|block| block["type"] == "tool_use");
    blocks.iter().try_for_each(|block| judge_block(request, block, role, beside_calls))
}

fn judge_block(request: &Value, block: &Value, role: &str, beside_calls: bool) -> Verdict {
    let judge_all = |inner: &Value| list(inner).iter().try_for_each(|block| judge_block(request, block, role, false));
    match string(&block["type"]) {
        "text" => require(!is_blank(&block["text"]) || beside_calls && !string(&block["text"]).is_empty(), "A8"),
        "thinking" => require(role == "assistant" && !is_blank(&block["signature"]), "A12"),
        "tool_use" => {
            require(role == "assistant" && !is_blank(&block["name"]), "C4")?;
            require(is_word(&block["id"], 128), "A5")?;
            require(block["input"].is_object(), "A6")
        }
        "tool_result" => {
            require(role == "user", "A3")?;
            require(block["status"].is_null() || block["is_error"].is_null(), "status excludes is_error")?;
            judge_all(&block["content"])?;
            let inner = list(&block["content"]);
            let has_text = !is_blank(&block["content"]) || !inner.is_empty();
            require(block["is_error"] != true || has_text && inner.iter().all(|it| it["type"] == "text"), "A10")
        }
        "tool_search_tool_result" => judge_all(&block["content"]["tool_references"]),
        "tool_reference" => {
            let is_declared = list(&request["tools"]).iter().any(|tool| tool["name"] == block["tool_name"]);
            require(is_declared, "a reference names a declared tool")
        }
        "compaction" => require(block["content"] != "", "a summary is not empty"),
        kind => require(!["tool-call", "tool-result", "reasoning", "redacted-reasoning"].contains(&kind), "C3"),
    }
}

fn judge_calls(request: &Value, turns: &[Turn<'_>]) -> Verdict {
    let (mut ids, mut open, mut running) = (HashSet::new(), HashMap::new(), HashSet::new());
    for (nth, Turn { role, blocks }) in turns.iter().enumerate() {
        if *role == "assistant" {
            require(open.is_empty(), "A1")?;
            for call in blocks.iter().filter(|block| block["type"] == "tool_use") {
                require(ids.insert(string(&call["id"])), "A4")?;
                open.insert(string(&call["id"]), call);
            }
            continue;
        }
        let results = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
        require(blocks[results..].iter().all(|block| block["type"] != "tool_result"), "A2")?;
        let server_holds_the_calls = nth == 0 && request["thread"]["type"] == "continue";
        for result in &blocks[..results] {
            let id = string(&result["tool_use_id"]);
            match open.remove(id) {
                Some(call) => require(call["toolset_name"] == result["toolset_name"], "a result has its toolset")?,
                None => require(running.remove(id) || server_holds_the_calls, "A3")?,
            }
            if result["status"] == "running" {
                running.insert(id);
            }
        }
        require(open.is_empty(), "A1")?;
    }
    require(open.is_empty(), "A1")
}

/// A server's call stays open only while its turn goes on, which it does through a user message of results alone.
fn judge_server_calls(turns: &[Turn<'_>]) -> Verdict {
    let mut open = HashSet::new();
    for (role, block) in turns.iter().flat_map(|turn| turn.blocks.iter().map(|block| (turn.role, block))) {
        match (role, string(&block["type"])) {
            ("assistant", "server_tool_use" | "mcp_tool_use") => require(open.insert(&block["id"]), "A16")?,
            ("assistant", "tool_use") if !block["caller"]["tool_id"].is_null() => {
                require(open.contains(&block["caller"]["tool_id"]), "a caller is an open server call")?;
            }
            ("assistant", kind) if kind.ends_with("_tool_result") => {
                require(open.remove(&block["tool_use_id"]), "A16")?;
            }
            ("user", "text" | "image" | "document") => require(open.is_empty(), "A16")?,
            _ => {}
        }
    }
    Ok(())
}

fn judge_thinking(request: &Value, turns: &[Turn<'_>]) -> Verdict {
    for Turn { blocks, .. } in turns.iter().filter(|turn| turn.role == "assistant") {
        require(!blocks.last().is_some_and(is_thinking), "A15")?;
        let declined = &blocks[..blocks.iter().rposition(|block| block["type"] == "fallback").unwrap_or(0)];
        let is_spent = |block: &Value| is_thinking(block) || block["type"] == "tool_use";
        require(!declined.iter().any(is_spent), "thinking and calls before a fallback are left out")?;
    }

    let has_results = |turn: &Turn<'_>| turn.blocks.iter().any(|block| block["type"] == "tool_result");
    let after_prompt = turns.iter().rposition(|turn| turn.role == "user" && !has_results(turn)).map_or(0, |at| at + 1);
    let open_loop = &turns[after_prompt..];
    if request["thinking"]["type"] == "enabled" && open_loop.iter().any(has_results) {
        require(open_loop.iter().any(|turn| turn.blocks.iter().any(is_thinking)), "A14")?;
    }

    let clears_thinking = |edit: &Value| string(&edit["type"]).starts_with("clear_thinking_");
    let edits = list(&request["context_management"]["edits"]);
    require(!edits.iter().any(clears_thinking) || request["thinking"].is_object(), "clearing thinking needs thinking")
}
