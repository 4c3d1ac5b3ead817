//! A Messages request as the model's types.

use crate::json::Json;
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};

pub fn body(body: Json<'_>) -> Conversation<'_> {
    let [model, max_tokens, system, tools] = body.pick(["model", "max_tokens", "system", "tools"]);
    // A tool without a schema is one that only this provider has.
    let tools = tools.items().into_iter().map(|tool| tool.pick(["name", "description", "input_schema"]));
    let tools = tools.filter(|[.., schema]| schema.exists());
    Conversation {
        model: model.is_string().then_some(model),
        max_tokens: max_tokens.count(),
        tools: tools.filter_map(|[name, description, schema]| Tool::new(name, description, schema)).collect(),
        messages: vec![Message::new(Role::Instructions, parts(system))],
    }
}

/// Each result in a user message is a message of its own.
pub fn message(message: Json<'_>) -> Vec<Message<'_>> {
    let [role, content] = message.pick(["role", "content"]);
    let role = match role.str().as_deref() {
        Some("assistant") => Role::Assistant,
        Some("system") => Role::Instructions,
        _ => Role::User,
    };
    let blocks = content.items().into_iter().map(|block| block.pick(["type", "tool_use_id", "is_error", "content"]));
    let results = blocks.filter(|[kind, ..]| kind.is("tool_result")).map(|[_, call_id, failed, content]| {
        Message::new(Role::Result { call_id, failed: failed.is_true() }, parts(content))
    });
    results.chain(Some(Message::new(role, parts(content))).filter(|rest| !rest.parts.is_empty())).collect()
}

fn parts(content: Json<'_>) -> Vec<Part<'_>> {
    if content.is_string() { vec![Part::Text(content)] } else { content.items().into_iter().filter_map(part).collect() }
}

fn part(block: Json<'_>) -> Option<Part<'_>> {
    let [kind, text, thinking, signature, data, id, name, arguments, source, content] =
        block.pick(["type", "text", "thinking", "signature", "data", "id", "name", "input", "source", "content"]);
    Some(match &*kind.str()? {
        "text" => Part::Text(text),
        "compaction" => Part::Text(content),
        "thinking" => Part::Reasoning { text: thinking, signature },
        "redacted_thinking" => Part::RedactedReasoning { data },
        "tool_use" => Part::Call(Call { id, name, arguments }),
        "tool_result" => return None,
        "image" => {
            let [media_type, base64, url] = source.pick(["media_type", "data", "url"]);
            Part::Image(Image { media_type, base64, url })
        }
        _ => Part::other(kind),
    })
}
