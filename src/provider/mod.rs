//! OpenAI Chat Completions and Anthropic Messages: streams in, valid requests out.
//!
//! A request is read once into [`Node`]s, the rules edit those, and whatever they leave alone is written back as the
//! caller's own bytes. Checking is repairing without the result, so the two cannot disagree. A repaired request breaks
//! no rule.

mod anthropic;
mod calls;
mod from_log;
mod node;
mod openai;
mod parse;
mod recognise;
mod report;
mod request;
mod side;
mod stream;
mod write;

use std::borrow::Cow;

pub use from_log::log_side_request;
use node::Node;
pub use parse::Arguments;
pub use request::Request;
pub use side::{Question, side_request};
pub use stream::Answer;

use crate::error::{ErrorKind, Result};
use crate::json::clip;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    Anthropic,
}

const ACCEPTED: &str = r#""openai" (Chat Completions) or "anthropic" (Messages)"#;

impl Provider {
    pub fn named(name: Cow<'_, str>) -> Result<Self> {
        [Self::OpenAi, Self::Anthropic].into_iter().find(|provider| provider.name() == name).ok_or_else(|| {
            ErrorKind::InvalidArgument.because(format_args!("`provider` must be {ACCEPTED}, not {:?}", clip(&name, 40)))
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::OpenAi => Self::Anthropic,
            Self::Anthropic => Self::OpenAi,
        }
    }
}

/// A text block, which both providers write alike.
fn text_block<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    Node::object([("type", "text".into()), ("text", text.into())])
}

fn message<'a>(role: &str, content: impl Into<Node<'a>>) -> Node<'a> {
    Node::object([("role", role.into()), ("content", content.into())])
}

/// Content as a list of blocks, whether it was written as one or as a string.
fn into_blocks(mut content: Node<'_>) -> Vec<Node<'_>> {
    if content.json().is_string() { vec![text_block(content)] } else { std::mem::take(content.edit_items()) }
}
