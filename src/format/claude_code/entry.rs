//! What one line of a transcript adds to the conversation.

use crate::format::writer::{Block, Call, Ending};
use crate::json::{Json, JsonBuf, object};
use crate::model::Content;

const INTERRUPTION: &str = "[Request interrupted by user";
/// The client wrote a message that starts with one of these.
const CLIENT_PREFIXES: [&str; 8] = [
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<session-start-hook>",
    "<task-notification>",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
];
/// The client adds these elements to a prompt. They are all there is to a message that it wrote itself.
const CLIENT_ELEMENTS: [&str; 3] = ["ide_opened_file", "ide_selection", "system-reminder"];

#[derive(Default, PartialEq)]
pub enum Entry {
    /// Only a link in the chain.
    #[default]
    Nothing,
    Prompt(Vec<Block>),
    /// A prompt that was typed while the agent worked.
    Queued(Vec<Block>),
    Context(Vec<Block>),
    Interruption(Vec<Block>),
    /// Some of the blocks of one model response.
    Response {
        model: Option<String>,
        blocks: Vec<Block>,
        usage: JsonBuf,
        ending: Option<Ending>,
    },
    /// Tool results, and any other blocks that came with them.
    Results(Vec<Outcome>, Vec<Block>),
    End(Ending),
    /// The messages before this are summarised by the next, except those from `kept_from` on if that is `anchor`.
    Compaction {
        anchor: Option<String>,
        kept_from: Option<String>,
    },
}

#[derive(PartialEq)]
pub struct Outcome {
    pub call_id: String,
    pub blocks: Vec<Block>,
    pub failed: bool,
}

impl Entry {
    pub fn user(content: Json<'_>, by_client: bool) -> Self {
        let (mut results, mut others) = (Vec::new(), Vec::new());
        for item in content.items() {
            match item.pick(["type", "tool_use_id", "content", "is_error"]) {
                [kind, id, content, failed] if kind.is("tool_result") => {
                    results.push(Outcome { call_id: Call::id(id), blocks: blocks(content), failed: failed.is_true() });
                }
                _ => others.push(item),
            }
        }
        let blocks =
            if content.is_array() { others.iter().copied().filter_map(block).collect() } else { blocks(content) };
        if !results.is_empty() {
            return Self::Results(results, blocks);
        }
        let texts: Vec<_> = others.iter().map(|item| item.get("text")).chain([content]).filter_map(Json::str).collect();
        let lead = texts.first().map_or("", |text| text.trim_start());
        if blocks.is_empty() {
            Self::Nothing
        } else if lead.starts_with(INTERRUPTION) {
            Self::Interruption(blocks)
        } else if by_client
            || CLIENT_PREFIXES.iter().any(|prefix| lead.starts_with(prefix))
            || (texts.len() == blocks.len() && texts.iter().all(|text| is_client_element(text)))
        {
            Self::Context(blocks)
        } else {
            Self::Prompt(blocks)
        }
    }

    pub fn assistant([model, content, usage, stop_reason]: [Json<'_>; 4], is_api_error: bool) -> Self {
        if is_api_error {
            return Self::End(Ending::Error(Content(content).text().into_lossy()));
        }
        if model.is("<synthetic>") {
            return Self::End(Ending::Completed);
        }
        let ending = match stop_reason.str().as_deref() {
            Some("end_turn" | "stop_sequence") => Some(Ending::Completed),
            Some("max_tokens" | "model_context_window_exceeded") => Some(Ending::MaxTokens),
            Some("refusal") => Some(Ending::Blocked),
            _ => None,
        };
        Self::Response { model: model.str().map(String::from), blocks: blocks(content), usage: tokens(usage), ending }
    }

    pub fn system(subtype: Json<'_>, compaction: Json<'_>) -> Self {
        if subtype.is("turn_duration") {
            return Self::End(Ending::Completed);
        }
        if !subtype.is("compact_boundary") {
            return Self::Nothing;
        }
        let [listed, segment] = compaction.pick(["preservedMessages", "preservedSegment"]);
        let [anchor, head, uuids] = listed.or(segment).pick(["anchorUuid", "headUuid", "uuids"]);
        let head = uuids.items().first().copied().unwrap_or(head);
        Self::Compaction { anchor: anchor.str().map(String::from), kept_from: head.str().map(String::from) }
    }

    pub fn attachment(attachment: Json<'_>) -> Self {
        let [kind, prompt, mode, is_meta] = attachment.pick(["type", "prompt", "commandMode", "isMeta"]);
        if !kind.is("queued_command") {
            return Self::Nothing;
        }
        match Self::user(prompt, is_meta.is_true() || mode.is("task-notification")) {
            Self::Prompt(blocks) => Self::Queued(blocks),
            other => other,
        }
    }
}

fn is_client_element(text: &str) -> bool {
    let inside = text.trim().strip_prefix('<').and_then(|text| text.strip_suffix('>'));
    let name = inside.and_then(|text| Some((text.split_once('>')?.0, text.rsplit_once("</")?.1)));
    name.is_some_and(|(first, last)| CLIENT_ELEMENTS.contains(&first) && CLIENT_ELEMENTS.contains(&last))
}

fn blocks(content: Json<'_>) -> Vec<Block> {
    if content.is_string() {
        vec![Block::text(content)]
    } else {
        content.items().into_iter().filter_map(block).collect()
    }
}

fn block(block: Json<'_>) -> Option<Block> {
    let [kind, text, thinking, signature, data, id, name, input, source] =
        block.pick(["type", "text", "thinking", "signature", "data", "id", "name", "input", "source"]);
    Some(match &*kind.str()? {
        "text" => Block::text(text.is_string().then_some(text)?),
        "thinking" => Block::reasoning(thinking.is_string().then_some(thinking)?, signature),
        "redacted_thinking" => Block::of(object! { "type": "redacted-reasoning", "data": data }),
        "tool_use" => Block::Call(Call::new(id, &name.str().unwrap_or("tool".into()), input)),
        "image" => match source.pick(["media_type", "data", "url"]) {
            [media_type, data, _] if data.is_string() => Block::image(media_type, data),
            [_, _, url] => url.str().map_or_else(|| Block::of(block), |url| Block::image_at(&url)),
        },
        _ => Block::of(block),
    })
}

fn tokens(usage: Json<'_>) -> JsonBuf {
    let keys = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let [Some(input), Some(output), read, written] = usage.pick(keys).map(Json::count) else {
        return JsonBuf::default();
    };
    JsonBuf::of(
        object! { "inputTokens": input, "outputTokens": output, "cacheReadTokens": read, "cacheWriteTokens": written },
    )
}
