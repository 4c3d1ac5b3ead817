//! pi's request to OpenAI's Responses API.
//!
//! It follows pi's encoding, made-up item ids included, and not that of `provider`, because a request that differs from
//! pi's misses its prompt cache.

use std::iter;

use super::model_input::{ModelInput, ToolResult, Turn, data_url, joined_text, of_type, output_text};
use crate::format::pi::line::Block;
use crate::json::{Json, JsonBuf, object};
use crate::log::SentRequest;

/// `reply` is the last one, and the turns before `context.turns[answer]` are those that it answers.
pub fn request(context: &ModelInput<'_>, answer: usize, reply: Json<'_>, session_id: Json<'_>) -> SentRequest {
    let mut count = 0;
    let mut turns = context.turns.iter().map(|turn| {
        let items = items(turn, count);
        count += if let Turn::Results(results) = turn { results.len() } else { usize::from(!items.is_empty()) };
        items
    });
    let [model, level] = reply.pick(["model", "thinkingLevel"]);
    let reasons = level.is_string() && !level.is("off");
    let system =
        JsonBuf::of(object! { "role": if reasons { "developer" } else { "system" }, "content": &context.system });
    let input: Vec<_> = [system].into_iter().chain(turns.by_ref().take(answer).flatten()).collect();
    let tools: Vec<_> = context.tools.iter().map(tool).collect();
    let body = JsonBuf::of(object! {
        "model": model,
        "input": input,
        "prompt_cache_key": session_id,
        "store": false,
        "tools": (!tools.is_empty()).then_some(tools),
        "reasoning": reasons.then_some(object! { "effort": level, "summary": "auto" }),
        "include": reasons.then_some(["reasoning.encrypted_content"]),
    });
    SentRequest { body, later: turns.flatten().collect(), ..SentRequest::default() }
}

fn tool([name, description, parameters]: &[Json<'_>; 3]) -> JsonBuf {
    JsonBuf::of(object! { "type": "function", "name": name, "description": description, "parameters": parameters })
}

/// `index` is how many of pi's messages come before it. A text that has no id of its own is named by that.
fn items(turn: &Turn<'_>, index: usize) -> Vec<JsonBuf> {
    match turn {
        Turn::User(blocks) => {
            let parts: Vec<_> = blocks.parsed().iter().filter_map(part).collect();
            (!parts.is_empty()).then(|| JsonBuf::of(object! { "role": "user", "content": parts })).into_iter().collect()
        }
        Turn::Reply { blocks, is_own } => {
            let mut ids = iter::once(format!("msg_pi_{index}")).chain((1..).map(|nth| format!("msg_pi_{index}_{nth}")));
            blocks.parsed().iter().filter_map(|block| output_item(block, *is_own, &mut ids)).collect()
        }
        Turn::Results(results) => results.iter().map(result).collect(),
    }
}

fn part(block: &Block<'_>) -> Option<JsonBuf> {
    match block.kind.unquoted()? {
        "text" => Some(JsonBuf::of(object! { "type": "input_text", "text": block.text })),
        "image" => Some(JsonBuf::of(object! { "type": "input_image", "detail": "auto", "image_url": data_url(block) })),
        _ => None,
    }
}

/// pi keeps what only this API understands in a block's signature, as JSON text, and in a call's id, after a bar.
fn output_item(block: &Block<'_>, is_own: bool, text_ids: &mut impl Iterator<Item = String>) -> Option<JsonBuf> {
    let signature = block.signature.or(block.get("textSignature")).str().filter(|_| is_own);
    let signature = signature.as_deref().and_then(|text| Json::parse(text).ok()).unwrap_or_default();
    match block.kind.unquoted()? {
        "thinking" => signature.is_object().then(|| signature.to_buf()),
        "text" => text_ids.next().map(JsonBuf::of).map(|made_up| {
            JsonBuf::of(object! {
                "type": "message",
                "role": "assistant",
                "content": [object! { "type": "output_text", "text": block.text, "annotations": Json::EMPTY_ARRAY }],
                "status": "completed",
                "id": signature.get("id").or(made_up.json()),
                "phase": signature.get("phase"),
            })
        }),
        "toolCall" => {
            let id = block.id.str()?;
            let (call_id, item_id) = id.split_once('|').unwrap_or((&id, ""));
            Some(JsonBuf::of(object! {
                "type": "function_call",
                "id": (is_own && item_id.starts_with("fc_")).then_some(item_id),
                "call_id": call_id,
                "name": block.name,
                "status": "completed",
                "namespace": is_own.then(|| block.get("namespace")),
                "arguments": block.arguments.or(Json::EMPTY_OBJECT).compact(),
            }))
        }
        _ => None,
    }
}

fn result(ToolResult { call_id, blocks, .. }: &ToolResult<'_>) -> JsonBuf {
    let blocks = &blocks.parsed();
    let images: Vec<_> = of_type(blocks, "image").filter_map(part).collect();
    let output = if images.is_empty() {
        JsonBuf::of(output_text(blocks))
    } else {
        let text = Some(joined_text(blocks)).filter(|text| text.json().has_words());
        let text = text.map(|text| JsonBuf::of(object! { "type": "input_text", "text": text }));
        JsonBuf::of(text.into_iter().chain(images).collect::<Vec<_>>())
    };
    let call_id = call_id.split_once('|').map_or(&**call_id, |(call, _)| call);
    JsonBuf::of(object! { "type": "function_call_output", "call_id": call_id, "output": output })
}
