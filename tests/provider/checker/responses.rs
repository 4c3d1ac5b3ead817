//! OpenAI Responses.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::values::*;

pub fn judge(request: &Value) -> Verdict {
    if request["input"].is_string() {
        return Ok(());
    }
    let items = list(&request["input"]);
    let server_holds_history = !request["previous_response_id"].is_null() || !request["conversation"].is_null();
    require(!items.is_empty() || server_holds_history, "C2")?;
    let mut ids = HashSet::new();
    for (nth, item) in items.iter().enumerate() {
        let kind = string(&item["type"]);
        let is_known = item["role"].is_string() || kind == "reasoning" || kind.contains("_call");
        // This output's `id` is that of its call.
        if is_known && !item["id"].is_null() && kind != "local_shell_call_output" {
            require(is_word(&item["id"], usize::MAX), "R13")?;
            require(ids.insert(&item["id"]), "R11")?;
        }
        require(string(&item["call_id"]).len() <= 64, "R12")?;
        require(kind != "function_call" || !string(&item["call_id"]).is_empty(), "R12")?;
        require(item["type"] != "compaction_trigger" || nth + 1 == items.len(), "a compaction trigger is last")?;
        if item["type"] == "reasoning" {
            require(item["summary"].is_array(), "R6")?;
            // Codex sends reasoning without ids. The server then looks up neither it nor what follows it.
            let has_id = item["id"].is_string();
            let follower = items[nth..].iter().find(|next| next["type"] != "reasoning");
            require(follower.is_some_and(|next| is_the_models(next) && (next["id"].is_string() || !has_id)), "R4")?;
            require(request["store"] != false || item["encrypted_content"].is_string() || !has_id, "R8")?;
        }
        require(request["store"] != false || item["type"] != "item_reference", "R8")?;
        judge_shape(item)?;
    }
    judge_pairs(items, server_holds_history)?;
    require(request["stream_options"].is_null() || request["stream"] == true, "stream_options needs stream")
}

fn is_the_models(item: &Value) -> bool {
    if item["role"].is_string() { item["role"] == "assistant" } else { !string(&item["type"]).ends_with("_output") }
}

fn judge_shape(item: &Value) -> Verdict {
    let (output, parts) = (&item["output"], list(&item["content"]));
    require(item["parsed_arguments"].is_null() && parts.iter().all(|part| part.get("parsed").is_none()), "C3")?;
    let wrong_text = if item["role"] == "assistant" { "input_text" } else { "output_text" };
    require(parts.iter().all(|part| part["type"] != wrong_text && part["type"] != "text"), "text fits its role")?;
    let holds = match string(&item["type"]) {
        "function_call" => item["arguments"].is_string() && !is_blank(&item["name"]) && item["status"] != "incomplete",
        "function_call_output" | "custom_tool_call_output" => output.is_string() || output.is_array(),
        "local_shell_call_output" => output.is_string(),
        "shell_call_output" => {
            let is_run =
                |run: &Value| run["stdout"].is_string() && run["stderr"].is_string() && run["outcome"].is_object();
            output.is_array() && list(output).iter().all(is_run)
        }
        "apply_patch_call_output" => item["status"] == "completed" || item["status"] == "failed",
        "computer_call_output" => !is_blank(&output["image_url"]) || !is_blank(&output["file_id"]),
        "tool_search_output" => item["tools"].is_array(),
        "mcp_approval_response" => item["approve"].is_boolean(),
        _ => true,
    };
    require(holds, "an item has the shape of its type")
}

/// The type of the item with which the client must answer `call`, if it must.
fn answer_to(call: &Value) -> Option<String> {
    match string(&call["type"]) {
        kind @ ("function_call" | "custom_tool_call" | "shell_call" | "local_shell_call" | "apply_patch_call"
        | "computer_call") => Some(format!("{kind}_output")),
        "tool_search_call" if call["execution"] == "client" => Some("tool_search_output".into()),
        "mcp_approval_request" => Some("mcp_approval_response".into()),
        _ => None,
    }
}

fn judge_pairs(items: &[Value], server_holds_history: bool) -> Verdict {
    let (mut calls, mut open) = (HashMap::new(), HashSet::new());
    for item in items {
        let keys = ["call_id", "approval_request_id", "id"];
        let Some(id) = keys.iter().find_map(|key| item[key].as_str()) else { continue };
        let kind = string(&item["type"]);
        if let Some(answer) = answer_to(item) {
            calls.insert(id, answer);
            if item["async"] != true {
                open.insert(id);
            }
        } else if calls.get(id).is_some_and(|answer| answer == kind) {
            open.remove(id);
        } else if kind == "function_call_output" || kind == "custom_tool_call_output" {
            require(server_holds_history || item["call_id"].is_null(), "R2")?;
        }
    }
    require(open.is_empty(), "R1")
}
