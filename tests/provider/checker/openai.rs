//! OpenAI Chat Completions.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::values::*;

pub fn judge(request: &Value) -> Verdict {
    let messages = list(&request["messages"]);
    require(!messages.is_empty(), "C2")?;
    let (mut open, mut answered) = (HashSet::new(), HashSet::new());
    for message in messages {
        require(message.get("source").is_none(), "C3")?;
        if message["role"] == "tool" {
            let id = string(&message["tool_call_id"]);
            require(answered.insert(id), "O3")?;
            require(open.remove(id), "O2")?;
            let is_media = |part: &Value| ["image_url", "input_audio", "file"].contains(&string(&part["type"]));
            require(!list(&message["content"]).iter().any(is_media), "O9")?;
        } else {
            require(open.is_empty(), "O1")?;
            answered.clear();
        }
        let has_content = message["content"].is_string() || !list(&message["content"]).is_empty();
        require(has_content || !["user", "system", "developer", "tool"].contains(&string(&message["role"])), "O10")?;
        if message["role"] == "assistant" {
            require(message["tool_calls"] != json!([]), "O4")?;
            let members = ["tool_calls", "function_call", "audio", "refusal"];
            require(has_content || members.iter().any(|key| !message[key].is_null()), "O5")?;
            for call in list(&message["tool_calls"]) {
                require(open.insert(string(&call["id"])), "O3")?;
                judge_call(request, call)?;
            }
        }
    }
    require(open.is_empty(), "O1")?;
    require(request["stream_options"].is_null() || request["stream"] == true, "stream_options needs stream")
}

pub fn declares(request: &Value, name: &Value) -> bool {
    list(&request["tools"]).iter().any(|tool| tool["function"]["name"] == *name || tool["custom"]["name"] == *name)
}

fn judge_call(request: &Value, call: &Value) -> Verdict {
    let id = string(&call["id"]);
    // A gateway to Gemini keeps a signature in the id, and takes it back at any length.
    require((1..=40).contains(&id.len()) || id.contains("__thought__"), "O6")?;
    if call["type"] == "custom" {
        return require(call["custom"]["name"].is_string() && call["custom"]["input"].is_string(), "C4");
    }
    let function = &call["function"];
    require(function.is_object(), "C4")?;
    require(is_word(&function["name"], 64) || declares(request, &function["name"]), "O7")?;
    require(function["arguments"].is_string(), "O8")
}
