//! A Messages request as the model's types.

use crate::json::{Json, List, Record, record};
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};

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

pub fn body(body: Json<'_>) -> Conversation<'_> {
    let [model, max_tokens, system, tools] = body.pick(["model", "max_tokens", "system", "tools"]);
    // A tool without a schema is one that only this provider has.
    let tools = tools.items().into_iter().map(|tool| tool.pick(["name", "description", "input_schema"]));
    let tools = tools.filter(|[.., schema]| schema.exists());
    Conversation {
        model: model.is_string().then_some(model),
        max_tokens: max_tokens.count(),
        tools: tools.filter_map(|[name, description, schema]| Tool::new(name, description, schema)).collect(),
        messages: vec![Message::new(Role::Instructions, parts(&List::of(system)).collect())],
    }
}

/// Each result in a user message is a message of its own.
pub fn message(message: Json<'_>) -> Vec<Message<'_>> {
    let Written { role, content, .. } = Written::of(message);
    let role = match role.str().as_deref() {
        Some("assistant") => Role::Assistant,
        Some("system") => Role::Instructions,
        _ => Role::User,
    };
    let results = content.iter().filter(|block| block.kind.is("tool_result")).map(|block| {
        Message::new(
            Role::Result { call_id: block.call_id, failed: block.is_error.is_true() },
            parts(&block.content).collect(),
        )
    });
    results.chain(Some(Message::new(role, parts(&content).collect())).filter(|rest| !rest.parts.is_empty())).collect()
}

fn parts<'a>(content: &List<'a, Block<'a>>) -> impl Iterator<Item = Part<'a>> {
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
            _ => Part::other(block.kind),
        })
    }))
}
