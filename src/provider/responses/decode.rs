//! A Responses request as the model's types.

use crate::json::Json;
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};

pub fn body(body: Json<'_>) -> Conversation<'_> {
    let [model, instructions, tools, input] = body.pick(["model", "instructions", "tools", "input"]);
    let added = input.items().into_iter().map(|item| item.pick(["type", "tools"]));
    let added = added.filter(|[kind, _]| kind.is("additional_tools")).map(|[_, tools]| tools);
    let entries = [tools].into_iter().chain(added).flat_map(Json::items);
    // An entry is a tool, or a namespace of them.
    let tools = entries.flat_map(|entry| if entry.has("tools") { entry.get("tools").items() } else { vec![entry] });
    let tools = tools.map(|tool| tool.pick(["name", "description", "parameters"]));
    Conversation {
        model: model.is_string().then_some(model),
        max_tokens: None,
        tools: tools.filter_map(|[name, description, parameters]| Tool::new(name, description, parameters)).collect(),
        messages: vec![Message::new(Role::Instructions, parts(instructions))],
    }
}

/// `None` for an item that only this provider can read.
pub fn item(item: Json<'_>) -> Option<Message<'_>> {
    let [kind, role, content, summary, call_id, name, arguments, input, action, operation, output, status] =
        item.pick([
            "type",
            "role",
            "content",
            "summary",
            "call_id",
            "name",
            "arguments",
            "input",
            "action",
            "operation",
            "output",
            "status",
        ]);
    let (role, parts) = match (&*kind.str().unwrap_or_default(), &*role.str().unwrap_or_default()) {
        _ if item.is_string() => (Role::User, parts(item)),
        ("" | "message", "assistant") => (Role::Assistant, parts(content)),
        ("" | "message", "system" | "developer") => (Role::Instructions, parts(content)),
        ("" | "message" | "agent_message", _) => (Role::User, parts(content)),
        ("reasoning", _) => {
            let texts = if content.items().is_empty() { summary } else { content }.items().into_iter();
            (
                Role::Assistant,
                texts.map(|it| Part::Reasoning { text: it.get("text"), signature: Json::ABSENT }).collect(),
            )
        }
        (type_name, _) if call_id.is_string() && type_name.ends_with("_call") => {
            let arguments = arguments.or(input).or(action).or(operation);
            (Role::Assistant, vec![Part::Call(Call { id: call_id, name: name.or(kind), arguments })])
        }
        (type_name, _) if call_id.is_string() && type_name.ends_with("_output") => {
            (Role::Result { call_id, failed: status.is("failed") }, parts(output))
        }
        _ => return None,
    };
    Some(Message::new(role, parts))
}

/// `content` is a string, one part or a list of parts.
fn parts(content: Json<'_>) -> Vec<Part<'_>> {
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
