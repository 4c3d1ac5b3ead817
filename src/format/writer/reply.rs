//! What the model says: the pieces of a reply, and joining them.
//!
//! Sidelog's own surface joins pieces as it reads them. DeepSeek Harness does not, and no provider takes a call whose
//! result comes after another assistant message. So before the last open call is answered, and when a step ends, one
//! more message replaces the pieces. Each block is thus written at most twice.

use std::mem;

use super::block::{Block, content};
use super::request::Request;
use super::state::{OpenCall, Reply, Run, Usage, Writer};
use crate::json::{Encode, Json, JsonBuf, Text, object};
use crate::log::{Kind, Lender};
use crate::model::Voice;

impl Writer<'_, '_> {
    /// Logs a piece of text as a chunk. It is in a message once the reply has another block, or its step ends.
    pub fn stream(&mut self, voice: Voice, text: &Text<'_>) {
        self.begin_reply(None);
        self.write_piece();
        let streamed = &mut self.state.reply.streamed;
        match streamed.last_mut() {
            Some((last, so_far)) if *last == voice => so_far.push(text),
            _ => streamed.push((voice, text.clone().into_owned())),
        }
        let kind = if voice == Voice::Text { "text-delta" } else { "reasoning-delta" };
        let chunk = object! { "type": kind, "index": streamed.len() - 1, "text": text };
        let data = object! { "turn": self.state.at.turn, "step": self.state.at.step, "chunk": chunk };
        self.appender.push(Kind::AssistantChunk, self.now, data);
    }

    /// What the model says next is more of its last response, even if that one's step has ended.
    pub fn continue_reply(&mut self) {
        if !self.has_reply() && !self.state.last_reply.id.is_empty() {
            self.enter_step();
            self.state.reply = mem::take(&mut self.state.last_reply);
            self.state.at.answered = true;
        }
    }

    pub fn has_reply(&self) -> bool {
        !self.state.reply.id.is_empty()
    }

    /// Whether the step has a reply that lacks its token counts.
    pub fn lacks_usage(&self) -> bool {
        self.has_reply() && matches!(self.state.reply.usage, Usage::Unknown | Usage::SoFar(_))
    }

    /// Gives the reply its token counts, unless it has them.
    pub fn set_usage(&mut self, usage: &JsonBuf) {
        if self.lacks_usage() && usage.json().exists() {
            self.touch();
            self.settle_streamed();
            self.state.reply.usage = Usage::Final(usage.clone());
        }
    }

    /// Like [`set_usage`](Self::set_usage), for counts that may still rise. The last are logged when the step ends.
    pub fn set_usage_so_far(&mut self, usage: &JsonBuf) {
        if self.lacks_usage() && usage.json().exists() {
            self.state.reply.usage = Usage::SoFar(usage.clone());
        }
    }

    /// Adds a block to the next piece. If this starts the reply, that gets the id `id`.
    pub(super) fn add_block(&mut self, id: Option<&str>, block: Block) {
        self.begin_reply(id);
        self.settle_streamed();
        let state = &mut *self.state;
        if let Block::Call(call) = &block {
            let index = state.reply.run.blocks.len();
            state.open_calls.insert(call.id.clone(), OpenCall { index, ..OpenCall::default() });
            state.at.answered = false;
        }
        state.reply.run.blocks.push(block);
    }

    /// Logs the blocks and token counts that the log lacks, and then the start of each call among them.
    pub(super) fn write_piece(&mut self) {
        let (Reply { id, request, run, is_logged, usage, .. }, at) = (&mut self.state.reply, &self.state.at);
        let blocks = &run.blocks[run.logged..];
        let counts = if let Usage::Final(counts) = usage { Some(&*counts) } else { None };
        if blocks.is_empty() && counts.is_none() {
            return;
        }
        if !blocks.is_empty() {
            run.pieces.push(self.appender.len());
        }
        let lender = &Lender::default();
        let message = assistant_message(id, blocks, request, lender);
        let continues = mem::replace(is_logged, true).then_some(true);
        let data =
            object! { "turn": at.turn, "step": at.step, "message": message, "usage": counts, "continues": continues };
        self.appender.push_lent(Kind::AssistantMessage, at.time, &data, lender);
        if counts.is_some() {
            *usage = Usage::Logged;
        }
        for block in blocks {
            if let Block::Call(call) = block {
                self.appender.push_lent(Kind::ToolCall, at.time, &call.started(at.turn, at.step, lender), lender);
            }
        }
        run.logged = run.blocks.len();
    }

    /// Logs all that the model has said, streamed text included.
    pub(super) fn write_said(&mut self) {
        self.settle_streamed();
        self.write_piece();
    }

    /// Puts the run's blocks in one message, in the place of its first piece. Pieces that stand behind a result cannot
    /// be part of that replacement, so they are replaced by an empty message, which no model is sent.
    pub(super) fn join_pieces(&mut self) {
        self.write_said();
        let (Reply { id, request, run, .. }, at) = (&mut self.state.reply, &self.state.at);
        if !mem::take(&mut run.is_amended) && run.pieces.len() < 2 {
            return;
        }
        let places: Vec<_> = run.pieces.iter().map(|&seq| self.appender.place_at(seq)).collect();
        let groups: Vec<_> = places.chunk_by(|place, next| place + 1 == *next).collect();
        // From the last, so that the places of the others stay as they are.
        for (nth, group) in groups.into_iter().enumerate().rev() {
            let blocks = if nth == 0 { &run.blocks[..] } else { &[] };
            let lender = &Lender::default();
            let message = assistant_message(id, blocks, request, lender);
            let continues = (nth > 0 || run.continues).then_some(true);
            let data = object! { "turn": at.turn, "step": at.step, "message": message, "continues": continues };
            self.appender.replace(Kind::AssistantMessage, group[0]..group[0] + group.len(), at.time, &data, lender);
        }
        run.pieces.truncate(1);
    }

    /// Joins the run's pieces for the last time.
    pub(super) fn finish_run(&mut self) {
        self.join_pieces();
        self.state.reply.run = Run { continues: self.state.reply.is_logged, ..Run::default() };
    }

    pub(super) fn finish_reply(&mut self) {
        if let Usage::SoFar(counts) = &mut self.state.reply.usage {
            self.state.reply.usage = Usage::Final(mem::take(counts));
        }
        if self.has_reply() {
            self.finish_run();
            self.state.last_reply = mem::take(&mut self.state.reply);
        }
    }

    fn begin_reply(&mut self, id: Option<&str>) {
        self.enter_step();
        if !self.has_reply() {
            self.announce_request();
            (self.state.reply.id, self.state.reply.request) = (self.message_id(id), self.state.request.clone());
            self.state.at.answered = true;
        }
    }

    fn settle_streamed(&mut self) {
        let reply = &mut self.state.reply;
        reply.run.blocks.extend(mem::take(&mut reply.streamed).into_iter().map(|(voice, text)| match voice {
            Voice::Text => Block::text(text),
            Voice::Reasoning => Block::reasoning(text, Json::ABSENT),
        }));
    }
}

fn assistant_message<'a>(id: &'a str, blocks: &'a [Block], request: &'a Request, lender: &'a Lender) -> impl Encode {
    object! { "id": id, "role": "assistant", "content": content(blocks, lender), "source": request.source() }
}
