//! A conversation as a Responses request. No item gets an id, so none has to be found on the server.

use super::item::{say, text_part};
use crate::json::object;
use crate::model::{Call, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, input_object, plain};
use crate::provider::outgoing::{Outgoing, joined, string_or_list, text_of};
use crate::provider::request;
use crate::provider::tree::{Node, message};

const MAX_NAME: usize = 64;

pub fn body(Outgoing { model, system, tools, messages, .. }: Outgoing<'_>) -> Node<'_> {
    let mut items = Vec::new();
    for Message { role, parts, .. } in messages {
        match role {
            Role::Instructions => items.push(message("developer", joined(parts.iter().filter_map(text_of)))),
            Role::User => items.push(message("user", content(&parts))),
            Role::Assistant => items.extend(parts.iter().filter_map(said)),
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

/// Without `strict: false`, the API holds a schema to rules that it was not written for.
fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    let name = plain(name, MAX_NAME);
    Node::of(
        object! { "type": "function", "name": name, "description": description, "parameters": parameters, "strict": false },
    )
}

fn said<'a>(part: &Part<'a>) -> Option<Node<'a>> {
    let Part::Call(Call { id, name, arguments }) = *part else {
        return Some(say(request::Role::Assistant, text_of(part)?));
    };
    Some(Node::object([
        ("type", "function_call".into()),
        ("call_id", id.into()),
        ("name", Node::of(plain(&name.str().unwrap_or_default(), MAX_NAME))),
        ("arguments", Node::of(input_object(arguments).json().raw())),
    ]))
}

fn content<'a>(parts: &[Part<'a>]) -> Node<'a> {
    let image = |url| Node::object([("type", "input_image".into()), ("image_url", url), ("detail", "auto".into())]);
    string_or_list(parts, |text| text_part(request::Role::User, text), image)
}
