//! A log's conversation as a Messages request.

use std::collections::BTreeSet;

use super::pairing::result;
use crate::json::{Json, object};
use crate::provider::calls::{NO_OUTPUT, input_object, plain};
use crate::provider::from_log::{Conversation, Entry, Part, Tool};
use crate::provider::{Node, message, text_block};

/// The API has no default. This is room for an answer, and within the limit of every model.
const DEFAULT_MAX_TOKENS: u64 = 4096;
const MAX_NAME: usize = 64;

pub fn body_of(Conversation { base, model, max_tokens, system, mut tools, entries }: Conversation<'_>) -> Node<'_> {
    let [thinking, given_tools] = base.pick(["thinking", "tools"]);
    let [mode, budget] = thinking.pick(["type", "budget_tokens"]);
    // A signature covers the exact request before it, which a log does not keep. So thinking goes back only on demand.
    let with_thinking = mode.exists() && !mode.is("disabled");

    // Some gateways refuse calls of tools that are not declared. What is declared from a name alone must not be called.
    let mut tool_choice = None;
    if tools.is_empty() && !given_tools.exists() {
        tools = called_tools(&entries);
        tool_choice = (!tools.is_empty()).then(|| Node::of(object! { "type": "none" }));
    }
    let list = |items: Vec<_>| (!items.is_empty()).then(|| Node::from(items)).into();
    Node::object([
        ("model", model.into()),
        ("max_tokens", Node::of(max_tokens.unwrap_or(DEFAULT_MAX_TOKENS + budget.count().unwrap_or(0)))),
        ("system", list(system.into_iter().map(text_block).collect())),
        ("tools", list(tools.iter().map(tool).collect())),
        ("tool_choice", tool_choice.into()),
        ("messages", messages(entries, with_thinking).into()),
    ])
}

fn called_tools(entries: &[Entry<'_>]) -> Vec<Tool<'static>> {
    let parts = entries.iter().flat_map(|entry| if let Entry::Assistant(parts) = entry { &parts[..] } else { &[] });
    let names = parts.filter_map(|part| if let Part::Call { name, .. } = part { Some(name) } else { None });
    let mut distinct = BTreeSet::new();
    distinct.extend(names.map(|name| plain(name, MAX_NAME)));
    distinct.into_iter().map(|name| Tool::named(name.into())).collect()
}

fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    Node::of(object! { "name": plain(name, MAX_NAME), "description": description, "input_schema": parameters })
}

/// One message for each run of entries on the same side.
fn messages(entries: Vec<Entry<'_>>, with_thinking: bool) -> Vec<Node<'_>> {
    let mut runs: Vec<(&str, Vec<Node>)> = Vec::new();
    for entry in entries {
        let (role, mut blocks) = match entry {
            Entry::Instructions(parts) | Entry::User(parts) => ("user", blocks(parts)),
            Entry::Assistant(mut parts) => {
                parts.retain(|part| with_thinking || !part.is_reasoning());
                ("assistant", blocks(parts))
            }
            Entry::Result { id, failed, parts } => {
                let mut block =
                    result(id.into(), if parts.is_empty() { NO_OUTPUT.into() } else { blocks(parts).into() });
                if failed {
                    block.set("is_error", Node::of(true));
                }
                ("user", vec![block])
            }
        };
        match runs.last_mut() {
            Some((last, run)) if *last == role => run.append(&mut blocks),
            _ => runs.push((role, blocks)),
        }
    }
    runs.into_iter().map(|(role, blocks)| message(role, blocks)).collect()
}

fn blocks(parts: Vec<Part<'_>>) -> Vec<Node<'_>> {
    parts.into_iter().filter_map(block).collect()
}

fn block(part: Part<'_>) -> Option<Node<'_>> {
    let image = |source| Node::object([("type", "image".into()), ("source", source)]);
    Some(match part {
        Part::Text(text) => text_block(text),
        Part::Reasoning { signature, .. } if !Node::from(signature).has_text() => return None,
        Part::Reasoning { text, signature } => {
            let text = text.or(Json::trusted(r#""""#));
            Node::object([("type", "thinking".into()), ("thinking", text.into()), ("signature", signature.into())])
        }
        Part::RedactedReasoning { data } => Node::object([("type", "redacted_thinking".into()), ("data", data.into())]),
        Part::Call { id, name, arguments } => Node::object([
            ("type", "tool_use".into()),
            ("id", id.into()),
            ("name", Node::of(plain(&name, MAX_NAME))),
            ("input", input_object(arguments)),
        ]),
        Part::Image { media_type, data } => {
            image(Node::of(object! { "type": "base64", "media_type": media_type, "data": data }))
        }
        Part::ImageUrl(url) => image(Node::of(object! { "type": "url", "url": url })),
    })
}
