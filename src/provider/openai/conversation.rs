//! Decoding a Chat Completions request into the model's types, and encoding a conversation as such a request.
//!
//! Many servers imitate this API only in part, so encoding uses the plainest shapes, such as a string for `content`.

use super::rules::result;
use crate::json::{Json, Text, object};
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, call_name, input_string};
use crate::provider::dialect::{Convert, decode_function};
use crate::provider::outgoing::{Outgoing, joined, string_or_list, text_of};
use crate::provider::rule::Rule;
use crate::provider::tree::{Node, message, text_block};

/// The dialect. The rest of it is in `dialect.rs`.
pub struct ChatCompletions;

impl Convert for ChatCompletions {
    fn decode_settings<'a>(&self, body: Json<'a>) -> Conversation<'a> {
        let [model, tools] = body.pick(["model", "tools"]);
        let tools = tools.items().into_iter().filter_map(|tool| decode_function(tool.get("function")));
        Conversation { model: model.is_string().then_some(model), tools: tools.collect(), ..Conversation::default() }
    }

    fn decode_message<'a>(&self, message: Json<'a>, into: &mut Conversation<'a>) {
        let [role, call_id, reasoning, other_reasoning, content, refusal, calls] = message.pick([
            "role",
            "tool_call_id",
            "reasoning_content",
            "reasoning",
            "content",
            "refusal",
            "tool_calls",
        ]);
        let role = match role.str().as_deref() {
            Some("assistant") => Role::Assistant,
            Some("system" | "developer") => Role::Instructions,
            Some("tool") => Role::Result { call_id, failed: false },
            _ => Role::User,
        };
        let reasoning = Some(reasoning.or(other_reasoning)).filter(|text| text.is_string());
        let mut parts: Vec<_> =
            reasoning.map(|text| Part::Reasoning { text, signature: Json::ABSENT }).into_iter().collect();
        parts.extend(Some(content.or(refusal)).filter(|text| text.is_string()).map(Part::Text));
        parts.extend(content.items().into_iter().map(decode_part));
        parts.extend(calls.items().into_iter().map(call));
        into.messages.push(Message::new(role, parts));
    }

    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a> {
        let Outgoing { model, profile, system, tools, messages, .. } = conversation;
        let messages = messages.into_iter().map(|Message { role, parts, .. }| match role {
            Role::Instructions => message("system", joined(parts.iter().filter_map(text_of))),
            Role::User => message("user", content(&parts)),
            Role::Assistant => assistant(&parts, profile.has(Rule::CallsHaveReasoning)),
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
}

fn decode_part(part: Json<'_>) -> Part<'_> {
    match part.pick(["type", "text", "refusal", "image_url"]) {
        [_, text, refusal, _] if text.or(refusal).is_string() => Part::Text(text.or(refusal)),
        [.., image] if image.exists() => Part::Image(Image::at(image.get("url").or(image))),
        [kind, ..] => Part::other(kind),
    }
}

fn call(call: Json<'_>) -> Part<'_> {
    let [id, function, custom] = call.pick(["id", "function", "custom"]);
    let [name, arguments, input] = function.or(custom).pick(["name", "arguments", "input"]);
    Part::Call(Call { id, name, arguments: arguments.or(input) })
}

pub fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    let function = object! { "name": name, "description": description, "parameters": parameters };
    Node::of(object! { "type": "function", "function": function })
}

/// Some servers need the reasoning back with each message that has calls, and `content` not null. Others refuse it.
fn assistant<'a>(parts: &[Part<'a>], needs_reasoning: bool) -> Node<'a> {
    let (mut reasoning, mut calls) = (Text::default(), Vec::new());
    for part in parts {
        match part {
            Part::Reasoning { text, .. } => reasoning.push(&text.text().unwrap_or_default()),
            Part::Call(Call { id, name, arguments }) => {
                let function = Node::object([("name", call_name(*name)), ("arguments", input_string(*arguments))]);
                calls.push(Node::object([("id", (*id).into()), ("type", "function".into()), ("function", function)]));
            }
            _ => {}
        }
    }
    let text = joined(parts.iter().filter_map(text_of));
    let mut reply = message("assistant", if text.has_text() || needs_reasoning { text } else { Json::NULL.into() });
    if !calls.is_empty() {
        if needs_reasoning {
            reply.set("reasoning_content", Node::of(reasoning));
        }
        reply.set("tool_calls", calls);
    }
    reply
}

/// A string where it can be, since not every server takes parts.
fn content<'a>(parts: &[Part<'a>]) -> Node<'a> {
    let image = |url| Node::object([("type", "image_url".into()), ("image_url", Node::object([("url", url)]))]);
    string_or_list(parts, text_block, image)
}
