//! What a stream has delivered so far, as a message.

use std::borrow::Cow;

use super::{Node, Provider, anthropic, openai, recognise};
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, Json, Text, object};

#[derive(Default)]
pub struct Answer<'a> {
    /// Absent until there is something that a request could hold.
    pub(super) message: Node<'a>,
    pub(super) complete: bool,
    /// The names of the calls that were left out because their arguments were cut off.
    pub(super) cut_calls: Vec<Cow<'a, str>>,
}

impl<'a> Answer<'a> {
    pub fn accumulate(provider: Provider, chunks: &[Json<'a>]) -> Result<Self> {
        let is_unparsed = |text: Cow<str>| ["{", "data:", "event:"].iter().any(|start| text.starts_with(start));
        if let Some(nth) = chunks.iter().position(|chunk| chunk.str().is_some_and(is_unparsed)) {
            let why = format_args!("stream payload {nth} is a string; pass the JSON after each `data:` as an object");
            return Err(ErrorKind::BadInput.because(why));
        }
        match chunks.iter().find_map(|chunk| sender(*chunk)) {
            Some((sender, sign)) if sender != provider => {
                return Err(recognise::for_the_other(provider, "stream", sign));
            }
            _ => {}
        }
        let mut answer = match provider {
            Provider::OpenAi => openai::accumulate(chunks),
            Provider::Anthropic => anthropic::accumulate(chunks),
        };
        if let Some(sign) = recognise::foreign_part(provider, &answer.message) {
            return Err(recognise::for_the_other(provider, "stream", sign));
        }
        answer.message.mend();
        Ok(answer)
    }
}

/// Whose payload this is, and how that shows.
fn sender(chunk: Json<'_>) -> Option<(Provider, &'static str)> {
    let [choices, kind] = chunk.pick(["choices", "type"]);
    match kind.str().as_deref() {
        Some("message_start" | "content_block_start") => Some((Provider::Anthropic, "events with a `type`")),
        _ => choices.is_array().then_some((Provider::OpenAi, "payloads with `choices`")),
    }
}

/// Appends `more` if it is a string.
pub fn append(text: &mut Text<'_>, more: Json<'_>) {
    if let Some(more) = more.text() {
        text.push(&more);
    }
}

/// Streamed text, without the first half of a character that it stops in.
pub fn settled(text: &Text<'_>) -> Node<'static> {
    Node::of(text.without_trailing_half().lossy())
}

impl Encode for Answer<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "message": &self.message, "complete": self.complete }.encode(out);
    }
}
