//! A log's conversation as a Chat Completions request.

use super::messages::function_name;
use super::pairing::result;
use crate::json::{Json, Text, object};
use crate::provider::calls::{NO_OUTPUT, input_object};
use crate::provider::from_log::{Conversation, Entry, Part, Tool};
use crate::provider::stream::append;
use crate::provider::{Node, message, text_block};

pub fn body_of(Conversation { model, system, tools, entries, .. }: Conversation<'_>) -> Node<'_> {
    let is_deepseek = model.str().is_some_and(|name| name.to_ascii_lowercase().contains("deepseek"));
    let messages = entries.into_iter().map(|entry| match entry {
        Entry::Instructions(parts) => message("system", joined(&parts)),
        Entry::User(parts) => message("user", content(parts)),
        Entry::Assistant(parts) => assistant(&parts, is_deepseek),
        Entry::Result { id, parts, .. } if parts.is_empty() => result(id.into(), NO_OUTPUT.into()),
        Entry::Result { id, parts, .. } => result(id.into(), content(parts)),
    });
    let messages: Vec<_> = system.into_iter().map(|text| message("system", text)).chain(messages).collect();
    let tools = (!tools.is_empty()).then(|| Node::from(tools.iter().map(tool).collect::<Vec<_>>()));
    Node::object([("model", model.into()), ("tools", tools.into()), ("messages", messages.into())])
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
            Part::Reasoning { text, .. } => append(&mut reasoning, *text),
            Part::Call { id, name, arguments } => {
                let arguments = Node::of(input_object(*arguments).json().raw());
                let function = Node::object([("name", function_name(name)), ("arguments", arguments)]);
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
fn content(parts: Vec<Part<'_>>) -> Node<'_> {
    if parts.iter().all(|part| part.text().is_some()) {
        return joined(&parts);
    }
    let image = |url| Node::object([("type", "image_url".into()), ("image_url", Node::object([("url", url)]))]);
    let parts = parts.into_iter().filter_map(|part| match part {
        Part::Text(text) => Some(text_block(text)),
        Part::Image { media_type, data } => Some(image(Node::of(format!("data:{media_type};base64,{data}")))),
        Part::ImageUrl(url) => Some(image(url.into())),
        _ => None,
    });
    parts.collect::<Vec<_>>().into()
}

fn joined<'a>(parts: &[Part<'a>]) -> Node<'a> {
    match parts.iter().filter_map(Part::text).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        ref texts => Node::of(texts.iter().map(|text| text.str()).collect::<Vec<_>>().join("\n\n")),
    }
}
