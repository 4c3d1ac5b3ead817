//! Anthropic Messages.
//!
//! The API reads neighbours with the same role as one message, so most rules look at such a run as a whole. The rules
//! are applied in an order in which no repair breaks a rule that came before it.

mod blocks;
mod from_log;
mod pairing;
mod stream;
mod thinking;
mod turns;

pub use from_log::body_of;
pub use stream::accumulate;

use super::request::{Message, Purpose, Role};
use super::{Node, Request};

pub const MAX_MESSAGES: usize = 100_000;

pub fn apply_rules(request: &mut Request<'_>, purpose: Purpose) {
    let Request { body, messages, report, waiting, .. } = request;
    blocks::repair_system(body, report);
    let mut census = Census::default();
    messages.retain_mut(|message| {
        let is_kept = blocks::repair(message, report);
        message.blocks().iter().for_each(|block| census.count(block));
        is_kept
    });
    if census.thinking {
        thinking::keep_enclosed(messages, report);
    }
    pairing::pair(messages, *waiting, report);
    turns::end_with_user(messages, report);
    if census.server_tools && pairing::drop_lone_server_blocks(messages, report) {
        thinking::keep_enclosed(messages, report);
    }
    turns::start_with_user(messages, report);
    let mut emptied = false;
    for run in assistant_runs(messages) {
        if census.thinking && purpose == Purpose::Repair {
            thinking::drop_stale(run, report);
        }
        turns::put_calls_last(run, report);
        emptied |= run.iter().any(Message::is_empty);
    }
    if emptied {
        messages.retain(|message| !message.is_empty());
    }
    thinking::switch_off_if_missing(body, messages, report);
    blocks::limit_cache_marks(body, if census.cache_marks { messages } else { &mut [] }, report);
}

/// What the messages hold that no repair adds. A long request does not fit the cache, so each pass over it is costly,
/// and those that could find nothing are left out.
#[derive(Default)]
struct Census {
    thinking: bool,
    server_tools: bool,
    cache_marks: bool,
}

impl Census {
    fn count(&mut self, block: &Node<'_>) {
        match Block::of(block) {
            Block::Thinking => self.thinking = true,
            Block::ServerCall | Block::ServerResult => self.server_tools = true,
            _ => {}
        }
        self.cache_marks |= block.get("cache_control").exists();
        block.get("content").items().iter().for_each(|inner| self.count(inner));
    }
}

fn assistant_runs<'m, 'a>(messages: &'m mut [Message<'a>]) -> impl Iterator<Item = &'m mut [Message<'a>]> {
    messages.chunk_by_mut(|a, b| a.role == b.role).filter(|run| run[0].role == Role::Assistant)
}

/// What a block is to the rules.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    Text,
    /// Plain or redacted.
    Thinking,
    Call,
    Result,
    /// A call that the provider runs itself.
    ServerCall,
    ServerResult,
    Other,
}

impl Block {
    fn of(block: &Node<'_>) -> Self {
        match &*block.get("type").str() {
            "text" => Self::Text,
            "thinking" | "redacted_thinking" => Self::Thinking,
            "tool_use" => Self::Call,
            "tool_result" => Self::Result,
            name if name.ends_with("_tool_use") => Self::ServerCall,
            name if name.ends_with("_tool_result") => Self::ServerResult,
            _ => Self::Other,
        }
    }

    /// The blocks of a run of messages, in which a string counts as one text block.
    fn all(run: &[Message<'_>]) -> impl DoubleEndedIterator<Item = Self> + Clone {
        run.iter().flat_map(|message| {
            let string = message.node.get("content").has_text().then_some(Self::Text);
            string.into_iter().chain(message.blocks().iter().map(Self::of))
        })
    }
}
