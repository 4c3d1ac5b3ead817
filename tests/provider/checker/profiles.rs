//! The rules that only some servers have.

use serde_json::Value;

use super::anthropic::{self, is_thinking};
use super::values::*;
use super::{gemini, openai};

type Rule = fn(&Value) -> Verdict;

pub fn judge(provider: &str, profile: &str, request: &Value) -> Verdict {
    let rules: &[Rule] = match (provider, profile) {
        ("openai", "template") => &[one_system_message, roles_alternate, arguments_are_json],
        ("openai", "mistral") => &[user_follows_an_answer, ids_have_nine_characters],
        ("openai", "deepseek" | "kimi") => &[calls_have_reasoning],
        ("openai", "bedrock") => &[called_functions_are_declared, no_empty_text, user_speaks_first],
        ("openai", "portable") => &[
            one_system_message,
            roles_alternate,
            arguments_are_json,
            user_follows_an_answer,
            ids_have_nine_characters,
            called_functions_are_declared,
            no_empty_text,
            user_speaks_first,
        ],
        ("anthropic", "template") => &[no_system_message, neighbours_differ],
        ("anthropic", "bedrock") => &[used_tools_are_declared, user_speaks_first],
        ("anthropic", "portable") => {
            &[no_system_message, used_tools_are_declared, user_speaks_first, blocks_are_in_order, no_prefill]
        }
        ("gemini", "portable") => &[gemini::judge_signatures],
        _ => &[],
    };
    rules.iter().try_for_each(|rule| rule(request))
}

fn messages(request: &Value) -> &[Value] {
    list(&request["messages"])
}

fn calls(request: &Value) -> impl Iterator<Item = &Value> {
    messages(request).iter().flat_map(|message| list(&message["tool_calls"]))
}

fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

fn one_system_message(request: &Value) -> Verdict {
    require(!messages(request).iter().skip(1).any(is_system), "one system message, first")
}

/// As Mistral's templates count: calls and their results are passed over.
fn roles_alternate(request: &Value) -> Verdict {
    let counts = |it: &&Value| it["role"] == "user" || it["role"] == "assistant" && it["tool_calls"].is_null();
    let mut in_turn = messages(request).iter().filter(counts).zip(["user", "assistant"].iter().cycle());
    require(in_turn.all(|(message, role)| message["role"] == *role), "roles alternate")
}

fn arguments_are_json(request: &Value) -> Verdict {
    let mut functions = calls(request).filter_map(|call| call.get("function"));
    require(functions.all(|it| string(&it["arguments"]).parse::<Value>().is_ok()), "arguments are JSON")
}

fn user_follows_an_answer(request: &Value) -> Verdict {
    let is_early =
        |pair: &[Value]| pair[1]["role"] == "user" && (pair[0]["role"] == "user" || pair[0]["role"] == "tool");
    require(!messages(request).windows(2).any(is_early), "no user message after a result or a user message")
}

fn ids_have_nine_characters(request: &Value) -> Verdict {
    let fits = |id: &str| id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric());
    require(calls(request).all(|call| fits(string(&call["id"]))), "ids have nine letters and digits")
}

fn calls_have_reasoning(request: &Value) -> Verdict {
    let mut calling = messages(request).iter().filter(|message| message["tool_calls"].is_array());
    require(calling.all(|message| message["reasoning_content"].is_string()), "reasoning_content goes back")
}

fn called_functions_are_declared(request: &Value) -> Verdict {
    let mut functions = calls(request).filter_map(|call| call.get("function"));
    require(functions.all(|it| openai::declares(request, &it["name"])), "called tools are declared")
}

fn no_empty_text(request: &Value) -> Verdict {
    for message in messages(request) {
        let parts = list(&message["content"]);
        require(parts.iter().all(|part| part["type"] != "text" || part["text"] != ""), "O10")?;
        let says_otherwise = ["tool_calls", "function_call", "audio"].iter().any(|key| !message[key].is_null());
        require(says_otherwise || !parts.is_empty() || !string(&message["content"]).is_empty(), "O10")?;
    }
    Ok(())
}

fn user_speaks_first(request: &Value) -> Verdict {
    let first = messages(request).iter().find(|message| !is_system(message));
    require(first.is_none_or(|it| it["role"] == "user" || it["content"][0]["type"] == "compaction"), "A21")
}

fn no_system_message(request: &Value) -> Verdict {
    require(!messages(request).iter().any(is_system), "A19")
}

fn neighbours_differ(request: &Value) -> Verdict {
    require(messages(request).windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]), "roles alternate")
}

fn used_tools_are_declared(request: &Value) -> Verdict {
    let mut uses = messages(request).iter().flat_map(anthropic::blocks_of).filter(|block| block["type"] == "tool_use");
    let is_declared = |call: Value| list(&request["tools"]).iter().any(|tool| tool["name"] == call["name"]);
    require(uses.all(is_declared), "called tools are declared")
}

fn blocks_are_in_order(request: &Value) -> Verdict {
    for turn in anthropic::turns(request).iter().filter(|turn| turn.role == "assistant") {
        let mut from_the_end = turn.blocks.iter().rev().take_while(|block| !is_thinking(block));
        let text_is_last =
            from_the_end.by_ref().take_while(|it| it["type"] != "tool_use").any(|it| it["type"] == "text");
        require(!text_is_last || from_the_end.all(|block| block["type"] != "tool_use"), "A7")?;
        let opening = turn.blocks.iter().find(|block| block["type"] != "compaction");
        require(opening.is_some_and(is_thinking) || !turn.blocks.iter().any(is_thinking), "A15")?;
    }
    Ok(())
}

fn no_prefill(request: &Value) -> Verdict {
    let last = messages(request).last().unwrap();
    let is_paused = anthropic::blocks_of(last).last().is_some_and(|block| block["type"] == "server_tool_use");
    require(last["role"] == "user" || is_paused, "A17")
}
