//! A Responses request as the model's types, and a conversation as such a request.
//! No item gets an id, so none has to be found on the server.

use super::rules::{text_message, text_part};
use crate::json::{Json, Record, object, record};
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, input_string, tool_name};
use crate::provider::dialect::{Convert, decode_function};
use crate::provider::outgoing::{Outgoing, joined, string_or_list, text_of};
use crate::provider::request;
use crate::provider::tree::{Node, message};

record! {
    pub struct Item {
        kind: "type", role: "role", content: "content", summary: "summary", tools: "tools",
        call_id: "call_id", name: "name", arguments: "arguments", input: "input", action: "action",
        operation: "operation", output: "output", status: "status",
    }
}

/// The dialect. The rest of it is in `dialect.rs`.
pub struct Responses;

impl Convert for Responses {
    fn decode_settings<'a>(&self, body: Json<'a>) -> Conversation<'a> {
        let [model, instructions, tools] = body.pick(["model", "instructions", "tools"]);
        Conversation {
            model: model.is_string().then_some(model),
            max_tokens: None,
            tools: decode_tools(tools).collect(),
            messages: vec![Message::new(Role::Instructions, decode_parts(instructions))],
        }
    }

    fn decode_message<'a>(&self, item: Json<'a>, into: &mut Conversation<'a>) {
        let item = Item::of(item);
        if item.kind.is("additional_tools") {
            into.tools.extend(decode_tools(item.tools));
        } else {
            into.messages.extend(decode_item(&item));
        }
    }

    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a> {
        let Outgoing { model, system, tools, messages, .. } = conversation;
        let mut items = Vec::new();
        for Message { role, parts, .. } in messages {
            match role {
                Role::Instructions => items.push(message("developer", joined(parts.iter().filter_map(text_of)))),
                Role::User => items.push(message("user", content(&parts))),
                Role::Assistant => items.extend(parts.iter().filter_map(reply_item)),
                Role::Result { call_id, .. } => items.push(Node::object([
                    ("type", "function_call_output".into()),
                    ("call_id", call_id.into()),
                    ("output", if parts.is_empty() { NO_OUTPUT.into() } else { content(&parts) }),
                ])),
            }
        }
        let instructions = (!system.is_empty()).then(|| joined(system.into_iter().map(Node::from)));
        Node::object([
            ("model", model.into()),
            ("instructions", instructions.into()),
            ("tools", Node::list(tools.iter().map(tool))),
            ("input", items.into()),
        ])
    }
}

fn decode_tools(list: Json<'_>) -> impl Iterator<Item = Tool<'_>> {
    // An entry is a tool, or a namespace of them.
    let tools_of = |entry| if Json::has(entry, "tools") { entry.get("tools").items() } else { vec![entry] };
    list.items().into_iter().flat_map(tools_of).filter_map(decode_function)
}

/// `None` for an item that only this provider can read.
pub fn decode_item<'a>(item: &Item<'a>) -> Option<Message<'a>> {
    let &Item { kind, role, content, call_id, .. } = item;
    let (role, parts) = match (&*kind.str().unwrap_or_default(), &*role.str().unwrap_or_default()) {
        _ if item.is_string() => (Role::User, decode_parts(item.json)),
        ("" | "message", "assistant") => (Role::Assistant, decode_parts(content)),
        ("" | "message", "system" | "developer") => (Role::Instructions, decode_parts(content)),
        ("" | "message" | "agent_message", _) => (Role::User, decode_parts(content)),
        ("reasoning", _) => {
            let texts = if content.items().is_empty() { item.summary } else { content }.items().into_iter();
            let parts = texts.map(|it| Part::Reasoning { text: it.get("text"), signature: Json::ABSENT });
            (Role::Assistant, parts.collect())
        }
        (type_name, _) if call_id.is_string() && type_name.ends_with("_call") => {
            let arguments = item.arguments.or(item.input).or(item.action).or(item.operation);
            (Role::Assistant, vec![Part::Call(Call { id: call_id, name: item.name.or(kind), arguments })])
        }
        (type_name, _) if call_id.is_string() && type_name.ends_with("_output") => {
            (Role::Result { call_id, failed: item.status.is("failed") }, decode_parts(item.output))
        }
        _ => return None,
    };
    Some(Message::new(role, parts))
}

/// `content` is a string, one part or a list of parts.
fn decode_parts(content: Json<'_>) -> Vec<Part<'_>> {
    if content.is_string() {
        return vec![Part::Text(content)];
    }
    let listed = if content.is_array() { content.items() } else { vec![content] };
    let read = |part| match Json::pick(part, ["type", "text", "refusal", "stdout", "image_url"]) {
        _ if part.is_string() => Some(Part::Text(part)),
        [_, text, refusal, stdout, _] if text.or(refusal).or(stdout).is_string() => {
            Some(Part::Text(text.or(refusal).or(stdout)))
        }
        [.., url] if url.is_string() => Some(Part::Image(Image::at(url))),
        [kind, ..] => kind.is_string().then_some(Part::other(kind)),
    };
    listed.into_iter().filter_map(read).collect()
}

/// Without `strict: false`, the API holds a schema to rules that it was not written for.
fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    let name = tool_name(name);
    let tool = object! { "type": "function", "name": name, "description": description, "parameters": parameters, "strict": false };
    Node::of(tool)
}

fn reply_item<'a>(part: &Part<'a>) -> Option<Node<'a>> {
    let Part::Call(Call { id, name, arguments }) = *part else {
        return Some(text_message(request::Role::Assistant, text_of(part)?));
    };
    Some(Node::object([
        ("type", "function_call".into()),
        ("call_id", id.into()),
        ("name", tool_name(&name.str().unwrap_or_default())),
        ("arguments", input_string(arguments)),
    ]))
}

fn content<'a>(parts: &[Part<'a>]) -> Node<'a> {
    let image = |url| Node::object([("type", "input_image".into()), ("image_url", url), ("detail", "auto".into())]);
    string_or_list(parts, |text| text_part(request::Role::User, text), image)
}
