//! The last message of a Messages stream.

use std::collections::HashSet;

use super::block::Block;
use super::thinking;
use crate::json::{Json, is_blank};
use crate::model::{PartKind, PartialPart, PartialReply, Place, StreamEvent, Voice};
use crate::provider::answer::{Answer, Decoder, settled};
use crate::provider::tree::{Node, message};

#[derive(Default)]
pub struct EventDecoder {
    complete: bool,
}

impl Decoder for EventDecoder {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply) {
        let [kind, index, block, delta, message] = payload.pick(["type", "index", "content_block", "delta", "message"]);
        let started = index.int().filter(|&place| reply.part(place).is_some());
        match (kind.str().as_deref(), started) {
            (Some("message_start"), _) => {
                self.complete = false;
                reply.apply(&StreamEvent::Restart);
                for (place, block) in (0..).zip(message.get("content").items()) {
                    start(place, block, reply);
                    reply.apply(&StreamEvent::Stop { place });
                }
            }
            (Some("content_block_start"), _) => index.int().into_iter().for_each(|place| start(place, block, reply)),
            (Some("content_block_delta"), Some(place)) => add(place, delta, reply),
            (Some("content_block_stop"), Some(place)) => reply.apply(&StreamEvent::Stop { place }),
            (Some("message_stop"), _) => self.complete = true,
            _ => {}
        }
    }

    fn answer<'r>(&'r self, reply: &'r PartialReply) -> Answer<'r> {
        let mut answer = Answer { complete: self.complete, ..Answer::default() };
        let mut blocks: Vec<_> = reply.parts().filter_map(|part| block_of(part, &mut answer)).collect();
        if !answer.complete {
            let answered: HashSet<_> = blocks.iter().map(|block| block.get("tool_use_id").str()).collect();
            blocks.retain(|block| Block::of(block) != Block::ServerCall || answered.contains(&block.get("id").str()));
        }
        while blocks.pop_if(|last| Block::of(last) == Block::Thinking).is_some() {}
        if !blocks.is_empty() {
            answer.message = message("assistant", blocks);
        }
        answer
    }
}

fn start(place: Place, span: Json<'_>, reply: &mut PartialReply) {
    let [text, thinking, citations] = span.pick(["text", "thinking", "citations"]);
    let kind = match Block::of(&Node::members_of(span)) {
        Block::Text => PartKind::Said(Voice::Text),
        Block::Thinking => PartKind::Said(Voice::Reasoning),
        Block::Call | Block::ServerCall => PartKind::Call,
        _ => PartKind::Other,
    };
    reply.apply(&StreamEvent::Start { place, kind, span });
    reply.apply(&StreamEvent::Delta { place, kind, text: text.or(thinking).text().unwrap_or_default() });
    citations.items().into_iter().for_each(|value| reply.apply(&StreamEvent::Detail { place, key: "citation", value }));
}

fn add(place: Place, delta: Json<'_>, reply: &mut PartialReply) {
    let [kind, text, thinking, json, signature, citation] =
        delta.pick(["type", "text", "thinking", "partial_json", "signature", "citation"]);
    let more = |kind, text| StreamEvent::Delta { place, kind, text: Json::text(text).unwrap_or_default() };
    reply.apply(&match kind.str().as_deref() {
        Some("text_delta") => more(PartKind::Said(Voice::Text), text),
        Some("thinking_delta") => more(PartKind::Said(Voice::Reasoning), thinking),
        Some("input_json_delta") => more(PartKind::Call, json),
        Some("signature_delta") => StreamEvent::Detail { place, key: "signature", value: signature },
        Some("citations_delta") if citation.exists() => StreamEvent::Detail { place, key: "citation", value: citation },
        _ => return,
    });
}

/// The block, if a request could hold it.
fn block_of<'r>(part: &'r PartialPart, answer: &mut Answer<'_>) -> Option<Node<'r>> {
    let mut block = Node::members_of(part.span.json());
    let usable = match part.kind {
        PartKind::Said(Voice::Text) => {
            block.set("text", settled(&part.text));
            if part.detail("citation").exists() {
                block.set("citations", part.details("citation").map(Node::from).collect::<Vec<_>>());
            }
            !block.get("text").is_blank()
        }
        PartKind::Said(Voice::Reasoning) => {
            if part.detail("signature").exists() {
                block.set("signature", part.detail("signature"));
            }
            if block.has_type("thinking") {
                block.set("thinking", Node::of(&part.text));
            }
            thinking::is_signed(&block) && !block.get("thinking").has_half_character()
        }
        PartKind::Call => {
            let buffer = part.text.lossy();
            let input = if is_blank(&buffer) { Ok(part.span.json().get("input")) } else { Json::parse(&buffer) };
            let input = input.ok().filter(|input| part.is_whole && input.is_object());
            match input {
                Some(input) => block.set("input", Node::of(input.to_buf())),
                None => answer.cut_calls.push(block.get("name").str().into()),
            }
            input.is_some()
        }
        PartKind::Other => part.is_whole && block.get("type").has_text(),
    };
    usable.then_some(block)
}
