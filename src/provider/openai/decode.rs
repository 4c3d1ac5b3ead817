//! A Chat Completions request as the model's types.

use crate::json::Json;
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};

pub fn body(body: Json<'_>) -> Conversation<'_> {
    let [model, tools] = body.pick(["model", "tools"]);
    let tools = tools.items().into_iter().map(|tool| tool.get("function").pick(["name", "description", "parameters"]));
    Conversation {
        model: model.is_string().then_some(model),
        tools: tools.filter_map(|[name, description, parameters]| Tool::new(name, description, parameters)).collect(),
        ..Conversation::default()
    }
}

pub fn message(message: Json<'_>) -> Vec<Message<'_>> {
    let [role, call_id, reasoning, other_reasoning, content, refusal, calls] =
        message.pick(["role", "tool_call_id", "reasoning_content", "reasoning", "content", "refusal", "tool_calls"]);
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
    parts.extend(content.items().into_iter().map(part));
    parts.extend(calls.items().into_iter().map(call));
    vec![Message::new(role, parts)]
}

fn part(part: Json<'_>) -> Part<'_> {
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
