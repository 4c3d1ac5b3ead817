//! What the Claude Code reader kept of one line, and a line that says the same.

use serde::Deserialize;

use super::writer::{Block, Call};
use crate::json::{Encode, Json, JsonBuf, object};

#[derive(Deserialize)]
pub enum Entry {
    Nothing,
    Prompt(Vec<Block>),
    Queued(Vec<Block>),
    Context(Vec<Block>),
    Interruption(Vec<Block>),
    Response { model: Option<String>, blocks: Vec<Block>, usage: JsonBuf, ending: Option<Ending> },
    Results(Vec<Outcome>, Vec<Block>),
    End(Ending),
    Compaction { anchor: Option<String>, kept_from: Option<String> },
}

#[derive(Deserialize)]
pub struct Outcome {
    call_id: String,
    blocks: Vec<Block>,
    failed: bool,
}

#[derive(Deserialize)]
pub enum Ending {
    Completed,
    MaxTokens,
    Blocked,
    Error(String),
}

/// What the graph knows of a line.
pub struct Place {
    /// It is a user or assistant line without `isMeta`.
    pub is_message: bool,
    pub follows_compaction: bool,
    pub message_id: String,
}

impl Entry {
    /// The line, less the members that tie it to the others.
    pub fn line(&self, place: &Place) -> JsonBuf {
        let is_meta = (!place.is_message).then_some(true);
        let user = |content: Vec<JsonBuf>, is_summary: bool| {
            let message = object! { "role": "user", "content": content };
            JsonBuf::of(
                object! { "type": "user", "isMeta": is_meta, "isCompactSummary": is_summary.then_some(true), "message": message },
            )
        };
        let assistant = |message: JsonBuf, is_error: bool| {
            JsonBuf::of(
                object! { "type": "assistant", "isMeta": is_meta, "isApiErrorMessage": is_error.then_some(true), "message": message },
            )
        };
        let synthetic = |text: &str| {
            let content = [object! { "type": "text", "text": text }];
            JsonBuf::of(object! { "role": "assistant", "model": "<synthetic>", "content": content })
        };
        match self {
            Self::Nothing if place.is_message => user(Vec::new(), false),
            Self::Nothing => JsonBuf::of(object! { "type": "progress" }),
            Self::Prompt(blocks) | Self::Interruption(blocks) => user(content(blocks), false),
            Self::Context(blocks) => {
                // Without `isMeta`, the client's own message is either a summary or known by its tags.
                user(content(blocks), place.is_message && (place.follows_compaction || !starts_with_tag(blocks)))
            }
            Self::Queued(blocks) => {
                let attachment =
                    object! { "type": "queued_command", "commandMode": "prompt", "prompt": content(blocks) };
                JsonBuf::of(object! { "type": "attachment", "attachment": attachment })
            }
            Self::Results(results, others) => {
                user(results.iter().map(Outcome::block).chain(content(others)).collect(), false)
            }
            Self::Response { model, blocks, usage, ending } => {
                let message = object! {
                    "id": &place.message_id, "role": "assistant", "model": model, "content": content(blocks),
                    "usage": tokens(usage.json()), "stop_reason": ending.as_ref().map(Ending::stop_reason),
                };
                assistant(JsonBuf::of(message), false)
            }
            Self::End(Ending::Error(message)) => assistant(synthetic(message), true),
            Self::End(_) if place.is_message => assistant(synthetic("No response requested."), false),
            Self::End(_) => JsonBuf::of(object! { "type": "system", "subtype": "turn_duration" }),
            Self::Compaction { anchor, kept_from } => {
                let segment = object! { "anchorUuid": anchor, "headUuid": kept_from };
                let metadata =
                    object! { "preservedSegment": (anchor.is_some() || kept_from.is_some()).then_some(segment) };
                JsonBuf::of(object! { "type": "system", "subtype": "compact_boundary", "compactMetadata": metadata })
            }
        }
    }
}

impl Outcome {
    fn block(&self) -> JsonBuf {
        let Self { call_id, blocks, failed } = self;
        JsonBuf::of(
            object! { "type": "tool_result", "tool_use_id": call_id, "content": content(blocks), "is_error": failed },
        )
    }
}

impl Ending {
    fn stop_reason(&self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::Blocked => "refusal",
            Self::Completed | Self::Error(_) => "end_turn",
        }
    }
}

fn starts_with_tag(blocks: &[Block]) -> bool {
    let text = |block: &Block| {
        if let Block::Other(block) = block { block.json().get("text").str().map(String::from) } else { None }
    };
    blocks.iter().find_map(text).is_some_and(|text| text.trim_start().starts_with('<'))
}

fn content(blocks: &[Block]) -> Vec<JsonBuf> {
    let block = |block: &Block| match block {
        Block::Call(call) => tool_use(call),
        Block::Other(block) => anthropic_block(block.json()),
    };
    blocks.iter().map(block).collect()
}

fn tool_use(Call { id, name, arguments }: &Call) -> JsonBuf {
    let text = arguments.json().str().unwrap_or_default();
    let input = Json::parse(&text).ok().filter(|input| input.is_object() && input.compact() == text);
    JsonBuf::of(object! { "type": "tool_use", "id": id, "name": name, "input": input.unwrap_or(arguments.json()) })
}

fn anthropic_block(block: Json<'_>) -> JsonBuf {
    let [kind, text, signature, data, media_type, url] =
        block.pick(["type", "text", "signature", "data", "mediaType", "url"]);
    let image = |source: JsonBuf| JsonBuf::of(object! { "type": "image", "source": source });
    match &*kind.str().unwrap_or_default() {
        "reasoning" => JsonBuf::of(object! { "type": "thinking", "thinking": text, "signature": signature }),
        "redacted-reasoning" => JsonBuf::of(object! { "type": "redacted_thinking", "data": data }),
        "image" if data.is_string() => {
            image(JsonBuf::of(object! { "type": "base64", "media_type": media_type, "data": data }))
        }
        "image" if url.is_string() => image(JsonBuf::of(object! { "type": "url", "url": url })),
        _ => JsonBuf::of(block),
    }
}

fn tokens(usage: Json<'_>) -> Option<impl Encode> {
    let [input, output, read, written] =
        usage.pick(["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]);
    usage.exists().then_some(object! {
        "input_tokens": input, "output_tokens": output, "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
    })
}
