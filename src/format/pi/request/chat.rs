//! pi's request to a Chat Completions server.
//!
//! It follows pi's encoding, and not that of `provider`, because a request that differs from pi's misses its prompt
//! cache.

use super::model_input::{Blocks, ModelInput, ToolResult, Turn, data_url, of_type, output_text};
use crate::format::pi::line::Block;
use crate::json::{Json, JsonBuf, object};
use crate::log::SentRequest;

/// The members in which servers stream their reasoning. pi notes which one as the signature, and sends it back there.
const REASONING_MEMBERS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

/// `reply` is the last one, and the turns before `context.turns[answer]` are those that it answers.
pub fn request(context: &ModelInput<'_>, answer: usize, reply: Json<'_>) -> SentRequest {
    let (sent, later) = context.turns.split_at(answer);
    let system = JsonBuf::of(object! { "role": "system", "content": &context.system });
    let tools: Vec<_> = context.tools.iter().map(tool).collect();
    let body = JsonBuf::of(object! {
        "model": reply.get("model"),
        "messages": [system].into_iter().chain(sent.iter().flat_map(messages)).collect::<Vec<_>>(),
        "tools": (!tools.is_empty()).then_some(tools),
    });
    SentRequest { body, later: later.iter().flat_map(messages).collect(), ..SentRequest::default() }
}

fn tool([name, description, parameters]: &[Json<'_>; 3]) -> JsonBuf {
    let function = object! { "name": name, "description": description, "parameters": parameters };
    JsonBuf::of(object! { "type": "function", "function": function })
}

fn messages(turn: &Turn<'_>) -> Vec<JsonBuf> {
    match turn {
        Turn::User(plain @ Blocks::Plain(_)) => {
            vec![JsonBuf::of(object! { "role": "user", "content": plain.parsed()[0].text })]
        }
        Turn::User(blocks) => user(blocks.parsed().iter().filter_map(part).collect()).into_iter().collect(),
        Turn::Reply { blocks, is_own } => reply(&blocks.parsed(), *is_own).into_iter().collect(),
        Turn::Results(results) => results.iter().map(result).chain(images_of(results)).collect(),
    }
}

fn part(block: &Block<'_>) -> Option<JsonBuf> {
    match block.kind.unquoted()? {
        "text" if !block.text.is("") => Some(JsonBuf::of(object! { "type": "text", "text": block.text })),
        "image" => Some(JsonBuf::of(object! { "type": "image_url", "image_url": object! { "url": data_url(block) } })),
        _ => None,
    }
}

fn user(parts: Vec<JsonBuf>) -> Option<JsonBuf> {
    (!parts.is_empty()).then(|| JsonBuf::of(object! { "role": "user", "content": parts }))
}

fn reply(blocks: &[Block<'_>], is_own: bool) -> Option<JsonBuf> {
    let texts = of_type(blocks, "text").map(|block| block.text);
    let text: String = texts.filter(|text| text.has_words()).filter_map(Json::str).collect();
    let calls: Vec<_> = of_type(blocks, "toolCall").map(call).collect();
    if text.is_empty() && calls.is_empty() {
        return None;
    }
    let content = if text.is_empty() { Json::NULL.to_buf() } else { JsonBuf::of(text) };
    let mut message = JsonBuf::of(object! { "role": "assistant", "content": content });
    if let Some((member, reasoning)) = reasoning(blocks).filter(|_| is_own) {
        message = message.json().with(&[(member, &reasoning)]);
    }
    Some(message.json().with(&[("tool_calls", &(!calls.is_empty()).then_some(calls))]))
}

fn reasoning(blocks: &[Block<'_>]) -> Option<(&'static str, String)> {
    let thoughts = of_type(blocks, "thinking").map(|block| [block.thinking, block.signature]);
    let thoughts: Vec<_> = thoughts.filter(|[text, _]| text.has_words()).collect();
    let [_, signature] = thoughts.first()?;
    let member = REASONING_MEMBERS.into_iter().find(|member| signature.is(member))?;
    Some((member, thoughts.iter().filter_map(|[text, _]| text.str()).collect::<Vec<_>>().join("\n")))
}

fn call(Block { id, name, arguments, .. }: &Block<'_>) -> JsonBuf {
    let function = object! { "name": name, "arguments": arguments.or(Json::EMPTY_OBJECT).compact() };
    JsonBuf::of(object! { "id": call_id(&id.str().unwrap_or_default()), "type": "function", "function": function })
}

/// A call that came through the Responses API also has its item's id, after a bar.
fn call_id(id: &str) -> &str {
    id.split_once('|').map_or(id, |(call, _)| call)
}

fn result(result: &ToolResult<'_>) -> JsonBuf {
    let content = output_text(&result.blocks.parsed());
    JsonBuf::of(object! { "role": "tool", "content": content, "tool_call_id": call_id(&result.call_id) })
}

/// A `tool` message cannot hold an image, so they follow as the user's.
fn images_of(results: &[ToolResult<'_>]) -> Option<JsonBuf> {
    let images =
        results.iter().flat_map(|result| result.blocks.parsed().into_owned()).filter(|block| block.kind.is("image"));
    let mut images = images.filter_map(|image| part(&image)).peekable();
    images.peek()?;
    let caption = JsonBuf::of(object! { "type": "text", "text": "Attached image(s) from tool result:" });
    user([caption].into_iter().chain(images).collect())
}
