//! What a content block is to the rules.

use crate::provider::request::{Message, Role};
use crate::provider::tree::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    Text,
    /// Plain or redacted.
    Thinking,
    Call,
    Result,
    /// A call that the provider runs itself.
    ServerCall,
    ServerResult,
    /// An image, a document or a search result.
    Attachment,
    /// No rule knows it, so it is never the reason for a repair.
    Other,
}

impl Block {
    pub fn of(block: &Node<'_>) -> Self {
        match &*block.get("type").json().str().unwrap_or_default() {
            "text" => Self::Text,
            "thinking" | "redacted_thinking" => Self::Thinking,
            "tool_use" => Self::Call,
            "tool_result" => Self::Result,
            "image" | "document" | "search_result" => Self::Attachment,
            name if name.ends_with("_tool_use") => Self::ServerCall,
            name if name.ends_with("_tool_result") => Self::ServerResult,
            _ => Self::Other,
        }
    }

    /// Whether it is something that a user says, as opposed to a result or a block that is not known.
    pub fn is_content(self) -> bool {
        matches!(self, Self::Text | Self::Attachment)
    }

    /// The blocks of a run of messages, in which a string counts as one text block.
    pub fn all(run: &[Message<'_>]) -> impl DoubleEndedIterator<Item = Self> + Clone {
        run.iter().filter(|message| matches!(message.role, Role::User | Role::Assistant)).flat_map(|message| {
            let string = message.node.get("content").has_text().then_some(Self::Text);
            string.into_iter().chain(message.blocks().iter().map(Self::of))
        })
    }
}

pub fn assistant_runs<'m, 'a>(messages: &'m mut [Message<'a>]) -> impl Iterator<Item = &'m mut [Message<'a>]> {
    messages.chunk_by_mut(|a, b| a.role == b.role).filter(|run| run[0].role == Role::Assistant)
}
