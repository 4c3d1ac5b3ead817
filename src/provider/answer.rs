//! What a stream has delivered so far, as messages, and the `Decoder` trait that each dialect implements to get there.
//!
//! A side request may be made in the middle of a reply, when a call is cut off or reasoning is not signed yet. A
//! provider would refuse those, so an `Answer` keeps them apart from its messages, as `Unsent`.

use super::tree::Node;
use crate::json::{Json, JsonBuf, Text};
use crate::model::{PartKind, PartialPart, PartialReply, Voice};

/// Reads one provider's stream, a payload at a time. A whole response counts as a stream of one.
pub trait Decoder: Send {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) -> Decoded;
    /// What a request can hold of `reply`.
    fn answer<'r>(&'r self, reply: &'r PartialReply, progress: &Progress) -> Answer<'r>;
}

/// What a payload turned out to be.
#[derive(PartialEq, Eq)]
pub enum Decoded {
    /// Part of the reply, which shows that the server took the request.
    Reply,
    /// A keep-alive, or an SDK's repetition of another payload.
    Ignored,
    Unknown,
}

/// What a stream has reported of the reply as a whole.
#[derive(Default)]
pub struct Progress {
    pub is_complete: bool,
    /// The server has given up on it.
    pub has_failed: bool,
    /// As the provider wrote it.
    pub stop_reason: JsonBuf,
    pub usage: JsonBuf,
    /// The size of the request, cached or not.
    pub input_tokens: Option<u64>,
}

/// A reply, split into what a request can hold and what it cannot.
#[derive(Default)]
pub struct Answer<'a> {
    /// Empty until there is something that a request could hold.
    pub messages: Vec<Node<'a>>,
    pub unsent: Unsent,
}

/// The work in flight that a request cannot hold as such.
#[derive(Default)]
pub struct Unsent {
    pub reasoning: String,
    /// The name of each call, and its arguments so far.
    pub calls: Vec<(String, String)>,
}

impl Unsent {
    /// Takes in a part that is left out, if it is reasoning or a call.
    pub fn add(&mut self, part: &PartialPart) {
        let text = part.text.without_trailing_half();
        match part.kind {
            PartKind::Words(Voice::Reasoning) if !text.is_empty() => {
                self.reasoning += if self.reasoning.is_empty() { "" } else { "\n\n" };
                self.reasoning += &text.lossy();
            }
            PartKind::Call => {
                self.calls.push((part.name.json().str().unwrap_or("tool".into()).into(), text.into_lossy()))
            }
            _ => {}
        }
    }
}

/// Streamed text, without the first half of a character that it stops in.
pub fn settled(text: &Text<'_>) -> Node<'static> {
    Node::of(text.without_trailing_half().lossy())
}
