//! pi's request to Anthropic's Messages API.
//!
//! It follows pi's encoding, cache marks included, and not that of `provider`, because a request that differs from pi's
//! misses its prompt cache.

use std::slice;

use super::model_input::{Blocks, ModelInput, ToolResult, Turn, joined_text, of_type};
use crate::format::pi::line::Block;
use crate::json::{Json, JsonBuf, object};
use crate::log::SentRequest;
use crate::provider::plain;

const CACHE_MARK: Json<'_> = Json::trusted(r#"{"type":"ephemeral"}"#);
const MAX_TOKENS: u64 = 16_384;
const MAX_ID: usize = 64;

/// `reply` is the last one, and the turns before `context.turns[answer]` are those that it answers.
pub fn request(context: &ModelInput<'_>, answer: usize, reply: Json<'_>) -> SentRequest {
    let (sent, later) = context.turns.split_at(answer);
    let mut messages: Vec<_> = sent.iter().filter_map(message).collect();
    if let Some(last) = messages.last_mut() {
        let blocks = last.json().get("content").items().into_iter().map(Json::to_buf).collect();
        *last = last.json().with(&[("content", &with_last_marked(blocks))]);
    }
    let system = [object! { "type": "text", "text": &context.system, "cache_control": CACHE_MARK }];
    let tools = with_last_marked(context.tools.iter().map(tool).collect());

    let budget = thinking_budget(reply);
    let body = JsonBuf::of(object! {
        "model": reply.get("model"),
        "max_tokens": MAX_TOKENS,
        "system": system,
        "tools": (!tools.is_empty()).then_some(tools),
        "thinking": budget.map(|budget| object! { "type": "enabled", "budget_tokens": budget, "display": "summarized" }),
        "messages": messages,
    });
    let headers = budget.map(|_| ("anthropic-beta", "interleaved-thinking-2025-05-14".into())).into_iter().collect();
    SentRequest { body, later: later.iter().filter_map(message).collect(), headers, ..SentRequest::default() }
}

/// The log has only the level. Some of Anthropic's own models refuse any budget, so none is guessed for those.
fn thinking_budget(reply: Json<'_>) -> Option<u64> {
    let [level, model] = reply.pick(["thinkingLevel", "model"]);
    match level.unquoted().filter(|_| !model.raw().contains("claude"))? {
        "minimal" => Some(1024),
        "low" => Some(2048),
        "medium" => Some(8192),
        "high" | "xhigh" | "max" => Some(MAX_TOKENS - 1024),
        _ => None,
    }
}

fn with_last_marked(mut values: Vec<JsonBuf>) -> Vec<JsonBuf> {
    if let Some(last) = values.last_mut() {
        *last = last.json().with(&[("cache_control", &CACHE_MARK)]);
    }
    values
}

fn tool([name, description, parameters]: &[Json<'_>; 3]) -> JsonBuf {
    let [properties, required, additional, schema, defs, definitions] =
        parameters.pick(["properties", "required", "additionalProperties", "$schema", "$defs", "definitions"]);
    let schema = object! {
        "type": "object",
        "properties": properties.or(Json::EMPTY_OBJECT),
        "required": required.or(Json::EMPTY_ARRAY),
        "additionalProperties": additional,
        "$schema": schema,
        "$defs": defs,
        "definitions": definitions,
    };
    JsonBuf::of(
        object! { "name": name, "description": description, "eager_input_streaming": true, "input_schema": schema },
    )
}

fn message(turn: &Turn<'_>) -> Option<JsonBuf> {
    let (role, content) = match turn {
        Turn::User(blocks) => ("user", content(&blocks.parsed(), false)),
        Turn::Reply { blocks, is_own } => ("assistant", content(&blocks.parsed(), *is_own)),
        Turn::Results(results) => {
            ("user", results.iter().map(result).chain(results.iter().flat_map(error_images)).collect())
        }
    };
    (!content.is_empty()).then(|| JsonBuf::of(object! { "role": role, "content": content }))
}

fn content(blocks: &[Block<'_>], with_thinking: bool) -> Vec<JsonBuf> {
    let block = |block: &Block<'_>| match block.kind.unquoted()? {
        "text" => text(block.text),
        "thinking" if with_thinking => thinking(block),
        "image" => {
            let source = object! { "type": "base64", "media_type": block.media_type, "data": block.data };
            Some(JsonBuf::of(object! { "type": "image", "source": source }))
        }
        "toolCall" => {
            let (id, input) = (plain(&block.id.str()?, MAX_ID), block.arguments.or(Json::EMPTY_OBJECT).compact());
            Some(JsonBuf::of(
                object! { "type": "tool_use", "id": id, "name": block.name, "input": Json::trusted(&input) },
            ))
        }
        _ => None,
    };
    blocks.iter().filter_map(block).collect()
}

fn text(text: Json<'_>) -> Option<JsonBuf> {
    text.has_words().then(|| JsonBuf::of(object! { "type": "text", "text": text }))
}

fn thinking(block: &Block<'_>) -> Option<JsonBuf> {
    match [block.thinking, block.signature, block.is_redacted] {
        [_, data, redacted] if redacted.is_true() => {
            Some(JsonBuf::of(object! { "type": "redacted_thinking", "data": data }))
        }
        [thinking, signature, _] if signature.has_words() => {
            Some(JsonBuf::of(object! { "type": "thinking", "thinking": thinking, "signature": signature }))
        }
        [unsigned, ..] => text(unsigned),
    }
}

/// The API takes only text in a failed result, so its images follow all the results.
fn error_images(ToolResult { call_id, tool, blocks, is_error }: &ToolResult<'_>) -> Vec<JsonBuf> {
    let images: Vec<_> = of_type(&blocks.parsed(), "image")
        .filter(|_| is_error.is_true())
        .flat_map(|image| content(slice::from_ref(image), false))
        .collect();
    let caption = || {
        let (id, tool) = (plain(call_id, MAX_ID), tool.str().unwrap_or_default());
        JsonBuf::of(
            object! { "type": "text", "text": format!("Images from the error result of tool call {id} ({tool}):") },
        )
    };
    (!images.is_empty()).then(caption).into_iter().chain(images).collect()
}

fn result(ToolResult { call_id, blocks, is_error, .. }: &ToolResult<'_>) -> JsonBuf {
    let moved = is_error.is_true().then(|| blocks.without_images("(image attached after the tool results)")).flatten();
    let blocks = &moved.as_ref().map_or_else(|| blocks.parsed(), Blocks::parsed);
    let content = match ["image", "text"].map(|kind| of_type(blocks, kind).next().is_some()) {
        [false, _] => JsonBuf::of(joined_text(blocks)),
        [true, true] => JsonBuf::of(content(blocks, false)),
        [true, false] => {
            let caption = JsonBuf::of(object! { "type": "text", "text": "(see attached image)" });
            JsonBuf::of([vec![caption], content(blocks, false)].concat())
        }
    };
    JsonBuf::of(object! {
        "type": "tool_result",
        "tool_use_id": plain(call_id, MAX_ID),
        "content": content,
        "is_error": is_error,
    })
}
