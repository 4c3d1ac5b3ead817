//! What a stream has delivered so far, as a message.

use super::tree::Node;
use crate::json::{Encode, Json, Text, object};
use crate::model::PartialReply;

/// Reads one provider's stream, a payload at a time.
pub trait Decoder {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply);
    /// What a request can hold of `reply`.
    fn answer<'r>(&'r self, reply: &'r PartialReply) -> Answer<'r>;
}

#[derive(Default)]
pub struct Answer<'a> {
    /// Absent until there is something that a request could hold.
    pub message: Node<'a>,
    pub complete: bool,
    /// The names of the calls that were left out because their arguments were cut off.
    pub cut_calls: Vec<String>,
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
