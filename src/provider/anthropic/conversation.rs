//! Decoding a Messages request into the model's types, and encoding a conversation as such a request.
//!
//! Encoding is for side requests that cannot start with the agent's own bytes, as when it used another API.

use std::collections::BTreeSet;

use super::pairing::result;
use crate::json::{Json, List, Record, object, record};
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, call_name, input_object};
use crate::provider::dialect::Convert;
use crate::provider::hosted::is_hosted;
use crate::provider::outgoing::{Outgoing, Picture, text_of};
use crate::provider::tree::{Node, message, text_block};

/// The API has no default. This is room for an answer, and within the limit of every model.
const DEFAULT_MAX_TOKENS: u64 = 4096;

/// The `tool_choice` that forbids calls.
pub const NO_CALLS: &str = r#"{"type":"none"}"#;

record! {
    struct Written {
        role: "role", content: "content" as List<'a, Block<'a>>,
    }

    struct Block {
        kind: "type", text: "text", thinking: "thinking", signature: "signature", data: "data", source: "source",
        id: "id", name: "name", input: "input",
        call_id: "tool_use_id", content: "content" as List<'a, Block<'a>>, is_error: "is_error",
    }
}

/// The dialect. The rest of it is in `dialect.rs`.
pub struct Messages;

impl Convert for Messages {
    fn decode_settings<'a>(&self, body: Json<'a>) -> Conversation<'a> {
        let [model, max_tokens, system, tools] = body.pick(["model", "max_tokens", "system", "tools"]);
        // A tool without a schema is one that only this provider has.
        let tools = tools.items().into_iter().map(|tool| tool.pick(["name", "description", "input_schema"]));
        let tools = tools.filter(|[.., schema]| schema.exists());
        Conversation {
            model: model.is_string().then_some(model),
            max_tokens: max_tokens.count(),
            tools: tools.filter_map(|[name, description, schema]| Tool::new(name, description, schema)).collect(),
            messages: vec![Message::new(Role::Instructions, decode_parts(&List::of(system)).collect())],
        }
    }

    /// Each result in a user message is a message of its own.
    fn decode_message<'a>(&self, message: Json<'a>, into: &mut Conversation<'a>) {
        let Written { role, content, .. } = Written::of(message);
        let role = match role.str().as_deref() {
            Some("assistant") => Role::Assistant,
            Some("system") => Role::Instructions,
            _ => Role::User,
        };
        let results = content.iter().filter(|block| block.kind.is("tool_result")).map(|block| {
            let role = Role::Result { call_id: block.call_id, failed: block.is_error.is_true() };
            Message::new(role, decode_parts(&block.content).collect())
        });
        let rest = Message::new(role, decode_parts(&content).collect());
        into.messages.extend(results.chain(Some(rest).filter(|rest| !rest.parts.is_empty())));
    }

    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a> {
        let Outgoing { base, model, max_tokens, system, mut tools, messages, .. } = conversation;
        let [thinking, given_tools] = base.pick(["thinking", "tools"]);
        let [mode, budget] = thinking.pick(["type", "budget_tokens"]);
        // A signature covers the exact request before it, which a log does not keep. So thinking goes back only on
        // demand.
        let with_thinking = mode.exists() && !mode.is("disabled");

        // Some gateways refuse calls of tools that are not declared. What is declared from a name alone must not be
        // called.
        let mut tool_choice = None;
        if tools.is_empty() && !given_tools.exists() {
            tools = called_tools(&messages);
            tool_choice = (!tools.is_empty()).then(|| Json::trusted(NO_CALLS).into());
        }
        Node::object([
            ("model", model.into()),
            ("max_tokens", Node::of(max_tokens.unwrap_or(DEFAULT_MAX_TOKENS + budget.count().unwrap_or(0)))),
            ("system", Node::list(system.into_iter().map(text_block))),
            ("tools", Node::list(tools.iter().map(tool))),
            ("tool_choice", tool_choice.into()),
            ("messages", runs(messages, with_thinking).into()),
        ])
    }
}

fn decode_parts<'a>(content: &List<'a, Block<'a>>) -> impl Iterator<Item = Part<'a>> {
    Part::text(content.json).into_iter().chain(content.iter().filter_map(|block| {
        Some(match &*block.kind.str()? {
            "text" => Part::Text(block.text),
            "compaction" => Part::Text(block.content.json),
            "thinking" => Part::Reasoning { text: block.thinking, signature: block.signature },
            "redacted_thinking" => Part::RedactedReasoning { data: block.data },
            "tool_use" => Part::Call(Call { id: block.id, name: block.name, arguments: block.input }),
            "tool_result" => return None,
            "image" => {
                let [media_type, base64, url] = block.source.pick(["media_type", "data", "url"]);
                Part::Image(Image { media_type, base64, url })
            }
            _ if is_hosted(block.kind) => Part::Other { kind: block.kind, block: block.json },
            _ => Part::other(block.kind),
        })
    }))
}

fn called_tools(messages: &[Message<'_>]) -> Vec<Tool<'static>> {
    let parts = messages.iter().flat_map(|message| &message.parts);
    let names = parts.filter_map(|part| if let Part::Call(call) = part { Some(call.name) } else { None });
    let distinct: BTreeSet<_> = names.map(|name| call_name(name).str().into_owned()).collect();
    distinct.into_iter().map(|name| Tool::named(name.into())).collect()
}

pub fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    Node::of(object! { "name": name, "description": description, "input_schema": parameters })
}

/// One message for each run of messages on the same side.
fn runs<'a>(messages: Vec<Message<'a>>, with_thinking: bool) -> Vec<Node<'a>> {
    let mut runs: Vec<(&str, Vec<Node>)> = Vec::new();
    for Message { role, mut parts, .. } in messages {
        parts.retain(|part| with_thinking || !part.is_reasoning());
        let (role, mut blocks) = match role {
            Role::Instructions | Role::User => ("user", blocks(parts)),
            Role::Assistant => ("assistant", blocks(parts)),
            Role::Result { call_id: id, failed } => {
                let content = if parts.is_empty() { NO_OUTPUT.into() } else { blocks(parts).into() };
                ("user", vec![result(id.into(), content, failed, &Node::default())])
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
        Part::Reasoning { signature, .. } if !signature.has_text() => return None,
        Part::Reasoning { text, signature } => {
            let text = text.or(Json::EMPTY_STRING);
            Node::object([("type", "thinking".into()), ("thinking", text.into()), ("signature", signature.into())])
        }
        Part::RedactedReasoning { data } => Node::object([("type", "redacted_thinking".into()), ("data", data.into())]),
        Part::Call(Call { id, name, arguments }) => Node::object([
            ("type", "tool_use".into()),
            ("id", id.into()),
            ("name", call_name(name)),
            ("input", input_object(arguments)),
        ]),
        _ => match Picture::of(&part) {
            Some(Picture::Inline { media_type, base64 }) => {
                image(Node::of(object! { "type": "base64", "media_type": media_type, "data": base64 }))
            }
            Some(Picture::Url(url)) => image(Node::of(object! { "type": "url", "url": url })),
            None => text_block(text_of(&part)?),
        },
    })
}
