//! What a line adds to the conversation.

use std::sync::Arc;

use crate::format::writer::{Block, Call, Ending, Outcome, Request};
use crate::json::JsonBuf;
use crate::model::BOUNDARY_PREFIX;

#[derive(PartialEq)]
pub enum Entry {
    Prompt(Vec<Block>),
    /// A prompt that was typed while the agent worked.
    Queued(Vec<Block>),
    Context(Vec<Block>),
    /// Context that is about the host or its model, mostly sent in the system's role. Another agent must not get it.
    Instructions(Vec<Block>),
    /// What a command printed that the host ran without the model.
    CommandOutput(Vec<Block>),
    Response(Response),
    Result(Outcome),
    /// With no reason, the turn is completed if the model had answered, and otherwise interrupted.
    End(Option<Ending>),
    /// The person has left another branch for this one.
    Branch,
    /// The context that comes next is a summary of these messages.
    Compaction(Summarised),
    /// From here on, the model sees these blocks in place of the message of an earlier line.
    Rewrite {
        line: String,
        blocks: Vec<Block>,
    },
}

/// Some or all of the blocks of one model response.
#[derive(Default)]
pub struct Response {
    pub request: Arc<Request>,
    pub blocks: Vec<Block>,
    pub usage: JsonBuf,
    /// Later lines of the response may have higher token counts.
    pub usage_may_rise: bool,
    /// No line of the response follows this one.
    pub is_whole: bool,
    /// How the turn ends, if it does with this response.
    pub ending: Option<Ending>,
}

/// The messages after one line and before another. A line that is not named, or not on the branch, sets no limit.
#[derive(Clone, Default, PartialEq)]
pub struct Summarised {
    pub after: Option<String>,
    pub before: Option<String>,
}

impl Entry {
    /// A message in the user's role: a person's, unless it is the boundary that a fork ends with.
    pub fn prompt(blocks: Vec<Block>) -> Self {
        let is_boundary = blocks.first().and_then(Block::words).is_some_and(|lead| lead.starts_with(BOUNDARY_PREFIX));
        if is_boundary { Self::Context(blocks) } else { Self::Prompt(blocks) }
    }

    pub(super) fn blocks_mut(&mut self) -> Option<&mut Vec<Block>> {
        match self {
            Self::Prompt(blocks) | Self::Queued(blocks) | Self::Context(blocks) | Self::Instructions(blocks) => {
                Some(blocks)
            }
            Self::Response(Response { blocks, .. }) | Self::Result(Outcome { blocks, .. }) => Some(blocks),
            _ => None,
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let blocks = if let Self::Response(response) = self { &response.blocks[..] } else { &[] };
        blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
    }
}

/// A line that comes again says the same if it has the same blocks, whatever request was logged last by then.
impl PartialEq for Response {
    fn eq(&self, other: &Self) -> bool {
        self.blocks == other.blocks && self.ending == other.ending
    }
}
