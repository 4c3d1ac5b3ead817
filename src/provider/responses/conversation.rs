//! Decoding a Responses request into the model's types, and encoding a conversation as such a request. No encoded item
//! gets an `id`, since the server would try to look that up.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::rules::{text_message, text_part};
use crate::json::{Json, JsonBuf, Record, object, record};
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, call_name, input_string};
use crate::provider::dialect::{Convert, QualifiedNames, decode_function};
use crate::provider::hosted::is_hosted;
use crate::provider::outgoing::{Outgoing, joined, string_or_list, text_of};
use crate::provider::request;
use crate::provider::tree::{Node, message};

record! {
    pub struct Item {
        kind: "type", role: "role", content: "content", summary: "summary", tools: "tools",
        call_id: "call_id", name: "name", arguments: "arguments", input: "input", action: "action",
        operation: "operation", output: "output", status: "status", namespace: "namespace",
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
            tools: decode_tools(tools).map(|(_, tool)| tool).collect(),
            messages: vec![Message::new(Role::Instructions, decode_parts(instructions))],
        }
    }

    fn decode_message<'a>(&self, item: Json<'a>, into: &mut Conversation<'a>) {
        let item = Item::of(item);
        if item.kind.is("additional_tools") {
            into.tools.extend(decode_tools(item.tools).map(|(_, tool)| tool));
        } else {
            into.messages.extend(decode_item(&item));
        }
    }

    /// Other providers have one list of tools, without namespaces, and with no way to add to it midway.
    fn decode_request<'a>(
        &self,
        body: Json<'a>,
        list: Vec<Json<'a>>,
        names: &'a mut QualifiedNames,
    ) -> Conversation<'a> {
        let items: Vec<_> = list.into_iter().map(Item::of).collect();
        let declaring = items.iter().filter(|it| it.kind.is("additional_tools") || it.kind.is("tool_search_output"));
        let (mut tools, mut places) = (Vec::new(), HashMap::new());
        for (namespace, tool) in
            [body.get("tools")].into_iter().chain(declaring.map(|it| it.tools)).flat_map(decode_tools)
        {
            // Each search that finds a tool declares it again.
            let key = name_key(namespace, &tool.name);
            match *places.entry(key.clone()).or_insert(tools.len()) {
                place if place < tools.len() => tools[place] = (key, tool),
                _ => tools.push((key, tool)),
            }
        }
        let key_of =
            |item: &Item| Some(name_key(item.namespace, &item.name.str().filter(|_| item.namespace.has_text())?));
        *names = qualify(places.into_keys().chain(items.iter().filter_map(key_of)).collect());
        let names = &*names;

        let mut conversation = self.decode_settings(body);
        let qualified = |key: [String; 2]| names.get(&key).map(JsonBuf::json);
        let renamed =
            |(key, tool): (_, Tool<'a>)| Tool { name: qualified(key).and_then(Json::str).unwrap_or(tool.name), ..tool };
        conversation.tools = tools.into_iter().map(renamed).collect();
        for mut item in items {
            item.name = key_of(&item).and_then(qualified).unwrap_or(item.name);
            if item.kind.is("tool_search_output") && !item.tools.items().is_empty() {
                item.output = Json::trusted(r#""The tools that were found are now declared.""#);
            }
            conversation.messages.extend(decode_item(&item));
        }
        conversation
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

/// Each tool with its namespace. An entry is a tool, or a namespace of them.
fn decode_tools(list: Json<'_>) -> impl Iterator<Item = (Json<'_>, Tool<'_>)> {
    list.items().into_iter().flat_map(|entry| {
        let [name, tools] = entry.pick(["name", "tools"]);
        let (namespace, tools) = if tools.exists() { (name, tools.items()) } else { (Json::ABSENT, vec![entry]) };
        tools.into_iter().filter_map(move |tool| Some((namespace, decode_function(tool)?)))
    })
}

/// The calls of the namespace `functions` do not name it.
fn name_key(namespace: Json<'_>, name: &str) -> [String; 2] {
    [namespace.str().filter(|it| it != "functions").map(Cow::into_owned).unwrap_or_default(), name.into()]
}

/// Puts its namespace before each name that is in more than one.
fn qualify(keys: HashSet<[String; 2]>) -> QualifiedNames {
    let mut counts = HashMap::<&str, usize>::new();
    keys.iter().for_each(|[_, name]| *counts.entry(name).or_default() += 1);
    let shared = keys.iter().filter(|[namespace, name]| !namespace.is_empty() && counts[name.as_str()] > 1);
    shared.map(|key| (key.clone(), JsonBuf::of(key.join("__")))).collect()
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
        _ if is_hosted(kind) => (Role::Assistant, vec![Part::Other { kind, block: item.json }]),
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
        ("name", call_name(name)),
        ("arguments", input_string(arguments)),
    ]))
}

fn content<'a>(parts: &[Part<'a>]) -> Node<'a> {
    let image = |url| Node::object([("type", "input_image".into()), ("image_url", url), ("detail", "auto".into())]);
    string_or_list(parts, |text| text_part(request::Role::User, text), image)
}
