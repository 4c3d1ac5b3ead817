//! Decoding a Messages stream, or a whole response, into its assistant message.
//!
//! Each `message_start` starts over, so only the last message counts. Blocks that the API would refuse to take back,
//! such as a cut-off call or unsigned thinking, are left out of the answer.

use std::collections::HashSet;

use super::blocks::{self, Block};
use crate::json::{Encode, Json, Text, is_blank};
use crate::model::{PartKind, PartialPart, PartialReply, Place, StreamEvent, Voice};
use crate::provider::answer::{Answer, Decoded, Decoder, Progress, settled};
use crate::provider::tree::{Node, is_blank_text, message, open_part};

/// The events that the Python SDK's helper adds, each of which repeats a raw one.
const HELPER_EVENTS: [&str; 6] = ["text", "input_json", "citation", "thinking", "signature", "compaction"];
const INPUT_COUNTS: [&str; 3] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];

pub struct EventDecoder;

impl Decoder for EventDecoder {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) -> Decoded {
        let [kind, index, block, delta, message, usage, incomplete] =
            payload.pick(["type", "index", "content_block", "delta", "message", "usage", "incomplete"]);
        let started = index.int().filter(|&place| reply.part(place).is_some());
        match (&*kind.str().unwrap_or_default(), index.int(), started) {
            ("message_start", ..) => begin(message, reply, progress),
            ("message", ..) if payload.has("content") => {
                begin(payload, reply, progress);
                progress.is_complete = true;
            }
            ("content_block_start", Some(place), _) => start(place, block, reply),
            ("content_block_delta", _, Some(place)) => return add(place, delta, reply),
            ("content_block_stop", _, Some(place)) if incomplete.is_true() => {
                reply.apply(&StreamEvent::Discard { place })
            }
            ("content_block_stop", _, Some(place)) => reply.apply(&StreamEvent::Stop { place }),
            ("message_delta", ..) => update(delta.get("stop_reason"), usage, progress),
            ("message_stop", ..) => progress.is_complete = true,
            (kind, ..) if HELPER_EVENTS.contains(&kind) => return Decoded::Ignored,
            _ => return Decoded::Unknown,
        }
        Decoded::Reply
    }

    fn answer<'r>(&'r self, reply: &'r PartialReply, progress: &Progress) -> Answer<'r> {
        let mut blocks: Vec<_> = reply.parts().map(|part| (part, block_of(part))).collect();
        let ids = |id: fn(&Node<'r>) -> Option<String>| -> HashSet<_> {
            blocks.iter().filter_map(|it| id(it.1.as_ref()?)).collect()
        };
        let answered = ids(|block| block.get("tool_use_id").json().str().map(String::from));
        let calling = ids(|block| block.get("caller").json().get("tool_id").str().map(String::from));
        // A `fallback` block marks where another model took over. The thinking and the open calls before it are
        // dropped.
        let fallback = blocks.iter().rposition(|(part, _)| part.span.json().get("type").is("fallback")).unwrap_or(0);
        for (nth, (_, block)) in blocks.iter_mut().enumerate() {
            block.take_if(|block| match (Block::of(block), &*block.get("id").str()) {
                (Block::Thinking | Block::Call, _) => nth < fallback,
                (Block::ServerCall, id) if answered.contains(id) => false,
                (Block::ServerCall, id) => nth < fallback || !(progress.is_complete || calling.contains(id)),
                _ => false,
            });
        }
        let has_no_content = |block: &Option<Node>| {
            block.as_ref().is_none_or(|it| Block::of(it) == Block::Thinking || is_blank_text(it))
        };
        blocks.iter_mut().rev().take_while(|(_, block)| has_no_content(block)).for_each(|(_, block)| {
            block.take_if(|block| Block::of(block) == Block::Thinking);
        });

        let mut answer = Answer::default();
        blocks[fallback..].iter().filter(|(_, block)| block.is_none()).for_each(|(part, _)| answer.unsent.add(part));
        let blocks = without_blank_text(blocks.into_iter().filter_map(|(_, block)| block));
        answer.messages.extend((!blocks.is_empty()).then(|| message("assistant", blocks)));
        answer
    }
}

/// Starts over with `message`, which is empty in a raw stream, and whole in a response that was not streamed.
fn begin(message: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) {
    let [content, stop_reason, usage] = message.pick(["content", "stop_reason", "usage"]);
    *progress = Progress::default();
    update(stop_reason, usage, progress);
    reply.apply(&StreamEvent::Restart);
    for (place, block) in (0..).zip(content.items()) {
        start(place, block, reply);
        reply.apply(&StreamEvent::Stop { place });
    }
}

/// The counts are totals so far, and one that is left out still holds.
fn update(stop_reason: Json<'_>, usage: Json<'_>, progress: &mut Progress) {
    progress.stop_reason = stop_reason.or(progress.stop_reason.json()).to_buf();
    if !progress.usage.json().exists() && usage.is_object() {
        // Later counts also hold what the server's own tools have read.
        progress.input_tokens = usage.pick(INPUT_COUNTS).into_iter().filter_map(Json::count).reduce(|a, b| a + b);
        progress.usage = usage.to_buf();
    } else if usage.is_object() {
        let counts: Vec<_> = usage.entries().into_iter().filter_map(|(key, it)| Some((key.str()?, it))).collect();
        let known = counts.iter().filter(|(_, count)| !count.is_nullish());
        progress.usage =
            progress.usage.json().with(&known.map(|(key, it)| (&**key, it as &dyn Encode)).collect::<Vec<_>>());
    }
}

fn start(place: Place, span: Json<'_>, reply: &mut PartialReply) {
    let [text, thinking, citations] = span.pick(["text", "thinking", "citations"]);
    let kind = match Block::of(&Node::members_of(span)) {
        Block::Text => PartKind::Words(Voice::Text),
        Block::Thinking => PartKind::Words(Voice::Reasoning),
        Block::Call | Block::ServerCall => PartKind::Call,
        _ => PartKind::Other,
    };
    reply.apply(&StreamEvent::Start { place, kind, span });
    reply.apply(&StreamEvent::Delta { place, kind, text: text.or(thinking).text().unwrap_or_default() });
    if kind == PartKind::Call {
        let [id, name] = span.pick(["id", "name"]);
        reply.apply(&StreamEvent::Call { place, id, name, arguments: Text::default() });
    }
    citations.items().into_iter().for_each(|value| reply.apply(&StreamEvent::Detail { place, key: "citation", value }));
}

fn add(place: Place, delta: Json<'_>, reply: &mut PartialReply) -> Decoded {
    let [kind, text, thinking, json, signature, citation] =
        delta.pick(["type", "text", "thinking", "partial_json", "signature", "citation"]);
    let more = |kind, text| StreamEvent::Delta { place, kind, text: Json::text(text).unwrap_or_default() };
    reply.apply(&match kind.str().as_deref() {
        Some("text_delta") => more(PartKind::Words(Voice::Text), text),
        Some("thinking_delta") => more(PartKind::Words(Voice::Reasoning), thinking),
        Some("input_json_delta") => more(PartKind::Call, json),
        Some("signature_delta") => StreamEvent::Detail { place, key: "signature", value: signature },
        Some("citations_delta") if citation.exists() => StreamEvent::Detail { place, key: "citation", value: citation },
        Some("compaction_delta") => StreamEvent::Detail { place, key: "compaction", value: delta },
        _ => return Decoded::Unknown,
    });
    Decoded::Reply
}

/// The block, if a request could hold it.
fn block_of(part: &PartialPart) -> Option<Node<'_>> {
    let mut block = Node::members_of(part.span.json());
    // The SDKs write these for what a block lacks, and the API refuses them.
    let is_optional = |key: &str| matches!(key, "citations" | "caller" | "toolset_name" | "cache_control");
    block.retain(|key, value| key != "parsed_output" && !(is_optional(key) && value.is_nullish()));
    let usable = match part.kind {
        PartKind::Words(Voice::Text) => {
            block.set("text", settled(&part.text));
            if part.detail("citation").exists() {
                block.set("citations", part.details("citation").map(Node::from).collect::<Vec<_>>());
            }
            true
        }
        PartKind::Words(Voice::Reasoning) => {
            if part.detail("signature").exists() {
                block.set("signature", part.detail("signature"));
            }
            if block.has_type("thinking") {
                block.set("thinking", Node::of(&part.text));
            }
            blocks::is_signed(&block) && !block.get("thinking").has_half_character()
        }
        PartKind::Call => {
            let buffer = part.text.lossy();
            let input = if is_blank(&buffer) { Ok(part.span.json().get("input")) } else { Json::parse(&buffer) };
            let input = input.ok().filter(|input| part.is_whole && input.is_object());
            input.inspect(|input| block.set("input", Node::of(input.to_buf()))).is_some()
        }
        PartKind::Other => {
            // Rules look inside a server tool's result, as they do when it comes in a request.
            if let Some(content) = block.get_mut("content") {
                *content = open_part(part.span.json().get("content"));
            }
            for delta in part.details("compaction") {
                for key in ["content", "encrypted_content"].into_iter().filter(|key| delta.has(key)) {
                    block.set(key, delta.get(key));
                }
            }
            part.is_whole && block.get("type").has_text()
        }
    };
    usable.then_some(block)
}

/// The API refuses the blank blocks that it writes itself between cited ones. Their white space separates the
/// sentences, so it goes to the text before them.
fn without_blank_text<'r>(blocks: impl Iterator<Item = Node<'r>>) -> Vec<Node<'r>> {
    let mut kept: Vec<Node> = Vec::new();
    for block in blocks {
        match kept.last_mut() {
            _ if !is_blank_text(&block) => kept.push(block),
            Some(last) if last.has_type("text") => {
                last.set("text", Node::of(last.get("text").str() + block.get("text").str()))
            }
            _ => {}
        }
    }
    kept
}
