//! The last message of a Messages stream.

use std::collections::{BTreeMap, HashSet};

use super::{Block, thinking};
use crate::json::{Json, Text, is_blank};
use crate::provider::stream::{append, settled};
use crate::provider::{Answer, Node, message};

/// A content block and its deltas.
#[derive(Default)]
struct Streamed<'a> {
    start: Json<'a>,
    /// Its text, its thinking or the JSON of its input, whichever it has.
    text: Text<'a>,
    signature: Json<'a>,
    citations: Vec<Node<'a>>,
    stopped: bool,
}

pub fn accumulate<'a>(chunks: &[Json<'a>]) -> Answer<'a> {
    let mut streamed = BTreeMap::<i64, Streamed>::new();
    let mut answer = Answer::default();
    for chunk in chunks {
        let [kind, index, start, delta, message] = chunk.pick(["type", "index", "content_block", "delta", "message"]);
        let block = index.int().and_then(|index| streamed.get_mut(&index));
        match (kind.str().as_deref(), block) {
            (Some("message_start"), _) => {
                let whole = |block| Streamed { stopped: true, ..Streamed::start(block) };
                streamed.clear();
                streamed.extend((0..).zip(message.get("content").items().into_iter().map(whole)));
                answer.complete = false;
            }
            (Some("content_block_start"), _) => streamed.extend(index.int().map(|at| (at, Streamed::start(start)))),
            (Some("content_block_delta"), Some(block)) => block.add(delta),
            (Some("content_block_stop"), Some(block)) => block.stopped = true,
            (Some("message_stop"), _) => answer.complete = true,
            _ => {}
        }
    }

    let mut blocks: Vec<_> = streamed.into_values().filter_map(|block| block.finish(&mut answer)).collect();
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

impl<'a> Streamed<'a> {
    fn start(start: Json<'a>) -> Self {
        let [text, thinking, citations] = start.pick(["text", "thinking", "citations"]);
        let citations = citations.items().into_iter().map(Node::from).collect();
        Self { start, text: text.or(thinking).text().unwrap_or_default(), citations, ..Self::default() }
    }

    fn add(&mut self, delta: Json<'a>) {
        let [kind, text, thinking, json, signature, citation] =
            delta.pick(["type", "text", "thinking", "partial_json", "signature", "citation"]);
        match kind.str().as_deref() {
            Some("text_delta") => append(&mut self.text, text),
            Some("thinking_delta") => append(&mut self.text, thinking),
            Some("input_json_delta") => append(&mut self.text, json),
            Some("signature_delta") => self.signature = signature,
            Some("citations_delta") if citation.exists() => self.citations.push(citation.into()),
            _ => {}
        }
    }

    /// The block, if a request could hold it.
    fn finish(self, answer: &mut Answer<'a>) -> Option<Node<'a>> {
        let mut block = Node::members_of(self.start);
        let usable = match Block::of(&block) {
            Block::Text => {
                block.set("text", settled(&self.text));
                if !self.citations.is_empty() {
                    block.set("citations", self.citations);
                }
                !block.get("text").is_blank()
            }
            Block::Thinking => {
                if self.signature.exists() {
                    block.set("signature", self.signature);
                }
                if block.has_type("thinking") {
                    block.set("thinking", Node::of(&self.text));
                }
                thinking::is_signed(&block) && !block.get("thinking").has_half_character()
            }
            Block::Call | Block::ServerCall => {
                let buffer = self.text.lossy();
                let input = if is_blank(&buffer) { Ok(self.start.get("input")) } else { Json::parse(&buffer) };
                let input = input.ok().filter(|input| self.stopped && input.is_object());
                match input {
                    Some(input) => block.set("input", Node::of(input.to_buf())),
                    None => answer.cut_calls.push(block.get("name").str()),
                }
                input.is_some()
            }
            Block::Result | Block::ServerResult | Block::Other => self.stopped && block.get("type").has_text(),
        };
        usable.then_some(block)
    }
}
