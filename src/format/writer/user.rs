//! User messages: prompts, the host's context, and the summaries that replace earlier messages.

use std::ops::Range;

use super::block::{Block, content};
use super::state::{Author, UserMessage, Writer};
use crate::json::{Encode, object};
use crate::log::{Event, Kind, Lender};

/// What stands in for the earlier messages when a compaction has no summary that can be read.
pub const NO_SUMMARY: &str = "The earlier conversation was compacted.";

impl Writer<'_, '_> {
    /// Logs a user message. A person's opens a turn if none is open; the host's may stand between turns.
    pub fn user_message(&mut self, id: Option<&str>, author: Author, blocks: &[Block]) {
        if self.state.ending.is_some() {
            self.close_turn();
        }
        if matches!(author, Author::Person) && !self.in_turn() {
            self.start_turn();
        }
        let message = self.new_user_message(id, author, blocks);
        if self.has_open_calls() {
            return self.state.waiting.push(message);
        }
        self.end_step();
        self.touch();
        self.write_user_message(&message);
    }

    /// The events of the messages that a model sees, from the place `from` on. Call [`mark`](Self::mark) first.
    pub fn visible(&self, from: usize) -> impl DoubleEndedIterator<Item = Event<'_>> {
        self.appender.visible(from)
    }

    pub fn visible_len(&self) -> usize {
        self.appender.place_at(usize::MAX)
    }

    /// The first place among the visible messages, from the event `seq` on, that parts no response from its results.
    pub fn cut_at(&self, seq: usize) -> usize {
        let place = self.appender.place_at(seq);
        let is_tied = |event: &Event<'_>| {
            event.kind == Kind::ToolResult || event.outline().get("data").get("continues").is_true()
        };
        place + self.visible(place).take_while(is_tied).count()
    }

    /// Logs a message of the host's that stands in for the visible messages at `places`.
    pub fn replace(&mut self, places: Range<usize>, id: Option<&str>, host: &'static str, blocks: &[Block]) {
        self.replace_as(places, id, Author::Host(host), blocks);
    }

    pub fn replace_as(&mut self, places: Range<usize>, id: Option<&str>, author: Author, blocks: &[Block]) {
        self.write_piece();
        self.touch();
        let message = self.new_user_message(id, author, blocks);
        let lender = &Lender::default();
        self.appender.replace(Kind::UserMessage, places, self.now, &message.data(lender), lender);
    }

    pub(super) fn write_user_message(&mut self, message: &UserMessage) {
        self.write_step_start();
        let lender = &Lender::default();
        self.appender.push_lent(Kind::UserMessage, self.state.at.time, &message.data(lender), lender);
        self.state.at.answered = false;
    }

    fn new_user_message(&mut self, id: Option<&str>, author: Author, blocks: &[Block]) -> UserMessage {
        UserMessage { id: self.message_id(id), author, blocks: blocks.into() }
    }
}

impl UserMessage {
    fn data<'a>(&'a self, lender: &'a Lender) -> impl Encode {
        let source = match self.author {
            Author::Person => object! { "kind": "user", "plugin": None, "role": None },
            Author::Host(name) => object! { "kind": "plugin", "plugin": Some(name), "role": None },
            Author::System(name) => object! { "kind": "plugin", "plugin": Some(name), "role": Some("system") },
        };
        object! { "id": &self.id, "role": "user", "content": content(&self.blocks, lender), "source": source }
    }
}
