//! A log's conversation as a Chat Completions request.

use super::messages::function_name;
use super::pairing::result;
use crate::json::{Json, Text, object};
use crate::model::{Call, Image, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, input_object};
use crate::provider::outgoing::{Outgoing, image_of, text_of};
use crate::provider::tree::{Node, message, text_block};

pub fn body(Outgoing { model, system, tools, messages, .. }: Outgoing<'_>) -> Node<'_> {
    let is_deepseek = model.str().is_some_and(|name| name.to_ascii_lowercase().contains("deepseek"));
    let messages = messages.into_iter().map(|(role, parts)| match role {
        Role::Instructions => message("system", joined(&parts)),
        Role::User => message("user", content(&parts)),
        Role::Assistant => assistant(&parts, is_deepseek),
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

fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    let function = object! { "name": function_name(name), "description": description, "parameters": parameters };
    Node::of(object! { "type": "function", "function": function })
}

/// DeepSeek requires its reasoning back with each message that has calls. Other servers may refuse the field.
fn assistant<'a>(parts: &[Part<'a>], is_deepseek: bool) -> Node<'a> {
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
    let text = joined(parts);
    let mut said = message("assistant", if text.has_text() || is_deepseek { text } else { Json::NULL.into() });
    if !calls.is_empty() {
        if is_deepseek {
            said.set("reasoning_content", Node::of(reasoning));
        }
        said.set("tool_calls", calls);
    }
    said
}

/// A string where it can be, since not every server takes parts.
fn content<'a>(parts: &[Part<'a>]) -> Node<'a> {
    if parts.iter().all(|part| image_of(part).is_none()) {
        return joined(parts);
    }
    let image = |url| Node::object([("type", "image_url".into()), ("image_url", Node::object([("url", url)]))]);
    Node::list(parts.iter().filter_map(|part| match image_of(part) {
        Some(Image::Inline { media_type, base64 }) => {
            Some(image(Node::of(format!("data:{media_type};base64,{base64}"))))
        }
        Some(Image::Url(url)) => Some(image(url.into())),
        None => text_of(part).map(text_block),
    }))
}

fn joined<'a>(parts: &[Part<'a>]) -> Node<'a> {
    match parts.iter().filter_map(text_of).collect::<Vec<_>>()[..] {
        [ref only] => only.clone(),
        ref texts => Node::of(texts.iter().map(|text| text.str()).collect::<Vec<_>>().join("\n\n")),
    }
}
