//! A log's conversation as a Chat Completions request.

use super::messages::function_name;
use super::pairing::result;
use crate::json::{Json, Text, object};
use crate::model::{Call, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, input_object};
use crate::provider::outgoing::{Outgoing, joined, string_or_list, text_of};
use crate::provider::report::Rule;
use crate::provider::tree::{Node, message, text_block};

pub fn body(Outgoing { model, profile, system, tools, messages, .. }: Outgoing<'_>) -> Node<'_> {
    let messages = messages.into_iter().map(|Message { role, parts, .. }| match role {
        Role::Instructions => message("system", joined(parts.iter().filter_map(text_of))),
        Role::User => message("user", content(&parts)),
        Role::Assistant => assistant(&parts, profile.has(Rule::P5)),
        Role::Result { call_id, .. } if parts.is_empty() => result(call_id.into(), NO_OUTPUT.into()),
        Role::Result { call_id, .. } => result(call_id.into(), content(&parts)),
    });
    let messages: Vec<_> = system.into_iter().map(|text| message("system", text)).chain(messages).collect();
    Node::object([
        ("model", model.into()),
        ("tools", Node::list(tools.iter().map(tool))),
        ("messages", messages.into()),
    ])
}

pub fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    let function = object! { "name": function_name(name), "description": description, "parameters": parameters };
    Node::of(object! { "type": "function", "function": function })
}

/// Some servers need the reasoning back with each message that has calls, and `content` not null. Others refuse it.
fn assistant<'a>(parts: &[Part<'a>], needs_reasoning: bool) -> Node<'a> {
    let (mut reasoning, mut calls) = (Text::default(), Vec::new());
    for part in parts {
        match part {
            Part::Reasoning { text, .. } => reasoning.push(&text.text().unwrap_or_default()),
            Part::Call(Call { id, name, arguments }) => {
                let arguments = Node::of(input_object(*arguments).json().raw());
                let name = function_name(&name.str().unwrap_or_default());
                let function = Node::object([("name", name), ("arguments", arguments)]);
                calls.push(Node::object([("id", (*id).into()), ("type", "function".into()), ("function", function)]));
            }
            _ => {}
        }
    }
    let text = joined(parts.iter().filter_map(text_of));
    let mut said = message("assistant", if text.has_text() || needs_reasoning { text } else { Json::NULL.into() });
    if !calls.is_empty() {
        if needs_reasoning {
            said.set("reasoning_content", Node::of(reasoning));
        }
        said.set("tool_calls", calls);
    }
    said
}

/// A string where it can be, since not every server takes parts.
fn content<'a>(parts: &[Part<'a>]) -> Node<'a> {
    let image = |url| Node::object([("type", "image_url".into()), ("image_url", Node::object([("url", url)]))]);
    string_or_list(parts, text_block, image)
}
