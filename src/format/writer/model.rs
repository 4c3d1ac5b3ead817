//! What the model says, the calls that it makes, and their results.

use super::block::{Block, Call};
use super::reply::{Follower, Reply};
use super::turns::Writer;
use crate::json::{Encode, Json, JsonBuf, Text, object};
use crate::log::Kind;
use crate::model::Voice;

/// Each change writes the message and its followers again, so time stays linear only if their number is bounded.
/// Changes past this many wait for the step's first result or its end, and until then each new block is a message of
/// its own.
const MAX_REWRITES: usize = 256;

impl Writer<'_, '_> {
    /// Adds to the step's message. If this starts the message, it gets the id `id`.
    pub fn say(&mut self, id: Option<&str>, block: Block) {
        // A step uses an id once. While the call is open this is the same call again, and after that another response.
        match &block {
            Block::Call(call) if self.state.open_calls.contains_key(&call.id) => return,
            Block::Call(call) if self.state.answered_calls.contains(&call.id) => self.end_step(),
            _ => {}
        }
        self.begin_reply(id);
        let joins = self.may_rewrite();
        if joins {
            self.apply_changes();
        }
        let state = &mut *self.state;
        let (followers, index) = (&mut state.reply.followers, state.reply.blocks.len());
        if !joins {
            followers.push((self.now, Follower::Block(index)));
            state.reply.loose_blocks = state.reply.loose_blocks.saturating_add(1);
        }
        if let Block::Call(call) = &block {
            followers.push((self.now, Follower::Call(index)));
            state.open_calls.insert(call.id.clone(), index);
            state.at.answered = false;
        }
        state.reply.blocks.push(block);
    }

    /// Logs a piece of text as a chunk. It joins the message when that next changes, or the step ends.
    pub fn stream(&mut self, voice: Voice, text: &Text<'_>) {
        self.begin_reply(None);
        let reply = &mut self.state.reply;
        match reply.streamed.last_mut() {
            Some((last, so_far)) if *last == voice => so_far.push(text),
            _ => reply.streamed.push((voice, text.clone().into_owned())),
        }
        let kind = if voice == Voice::Text { "text-delta" } else { "reasoning-delta" };
        let chunk = object! { "type": kind, "index": reply.blocks.len() + reply.streamed.len() - 1, "text": text };
        let data = object! { "turn": self.state.at.turn, "step": self.state.at.step, "chunk": chunk };
        self.follow(Follower::Chunk(JsonBuf::of(data)));
    }

    /// Gives an open call the name or arguments that came late.
    pub fn amend(&mut self, call: Call) {
        if let Some(&index) = self.state.open_calls.get(&call.id) {
            self.state.reply.late_calls.insert(index, call);
            self.change_message();
        }
    }

    /// Like [`amend`](Self::amend), at a cost that does not follow the length of the arguments.
    pub fn rename(&mut self, call_id: &str, name: &str) {
        let reply = &mut self.state.reply;
        if let Some(&index) = self.state.open_calls.get(call_id)
            && let Some(Block::Call(logged)) = reply.blocks.get(index)
        {
            reply.late_calls.entry(index).or_insert_with(|| logged.clone()).name = name.into();
            self.change_message();
        }
    }

    pub fn has_reply(&self) -> bool {
        self.state.reply.has_begun()
    }

    /// Whether the step has a message that lacks its token counts.
    pub fn lacks_usage(&self) -> bool {
        !self.state.reply.blocks.is_empty() && !self.state.reply.usage().json().exists()
    }

    pub fn set_usage(&mut self, usage: &JsonBuf) {
        if !self.state.reply.blocks.is_empty() && usage.json().exists() && self.state.reply.usage() != usage {
            self.state.reply.late_usage = Some(usage.clone());
            self.change_message();
        }
    }

    /// Logs the result of an open call, and returns whether there was one.
    pub fn result(&mut self, call_id: &str, blocks: &[Block], failed: bool) -> bool {
        let Some((answered, _)) = self.state.open_calls.remove_entry(call_id) else { return false };
        self.touch();
        if self.state.answered_calls.is_empty() && self.state.reply.has_waiting_changes() {
            self.apply_changes();
        }
        self.state.answered_calls.insert(answered);
        let id = self.message_id(None);
        self.follow(Follower::Event(Kind::ToolResult, self.result_data(&id, call_id, blocks, failed, None)));
        if self.state.open_calls.is_empty() && !self.state.waiting.is_empty() {
            self.end_step();
        }
        true
    }

    /// Logs an event that is no message, if a turn is open.
    pub fn note(&mut self, kind: Kind, data: impl Encode) {
        if self.in_turn() {
            self.touch();
            self.follow(Follower::Event(kind, JsonBuf::of(data)));
        }
    }

    /// Puts the message and its followers in the log for good.
    pub(super) fn finish_message(&mut self) {
        self.withdraw_ending();
        if self.state.reply.has_waiting_changes() {
            self.apply_changes();
        }
        self.state.reply.write(&mut self.appender, self.state.at.turn, self.state.at.step);
        self.state.reply = Reply::default();
    }

    /// A step cannot end over an unanswered call, so each gets the result that DeepSeek Harness gives it after a crash.
    pub(super) fn write_missing_results(&mut self) {
        let text = [Block::text("The log has no result for this call, so its outcome is unknown.")];
        let error = Json::trusted(r#"{"name":"ToolOutcomeUnknownError","code":"TOOL_OUTCOME_UNKNOWN"}"#);
        let mut calls: Vec<_> = self.state.open_calls.iter().collect();
        calls.sort_by_cached_key(|&(_, &index)| index);
        for (call_id, _) in calls {
            let data =
                self.result_data(&format!("missing-result-{}", self.appender.len()), call_id, &text, true, Some(error));
            self.appender.push(Kind::ToolResult, self.state.at.time, data);
        }
    }

    fn result_data(&self, id: &str, call_id: &str, blocks: &[Block], failed: bool, error: Option<Json<'_>>) -> JsonBuf {
        let result = object! { "type": "tool-result", "toolCallId": call_id, "content": blocks, "isError": failed };
        let source = object! { "kind": "tool", "callId": call_id };
        let message = object! { "id": id, "role": "user", "source": source, "content": [result] };
        JsonBuf::of(
            object! { "turn": self.state.at.turn, "step": self.state.at.step, "message": message, "error": error },
        )
    }

    fn begin_reply(&mut self, id: Option<&str>) {
        self.enter_step();
        if !self.state.reply.has_begun() {
            self.announce_request();
            (self.state.reply.id, self.state.reply.source) = (self.message_id(id), self.state.request.source());
            self.state.at.answered = !self.has_open_calls() && self.state.answered_calls.is_empty();
        }
        if self.state.reply.blocks.is_empty() {
            self.state.reply.time = self.now;
        }
    }

    fn follow(&mut self, follower: Follower) {
        match follower {
            Follower::Chunk(data) if self.state.reply.blocks.is_empty() => {
                self.appender.push(Kind::AssistantChunk, self.now, data);
            }
            Follower::Event(kind, data) if self.state.reply.blocks.is_empty() => {
                self.appender.push(kind, self.now, data)
            }
            follower => self.state.reply.followers.push((self.now, follower)),
        }
    }

    fn may_rewrite(&mut self) -> bool {
        self.state.reply.rewrites = self.state.reply.rewrites.saturating_add(1);
        self.state.reply.rewrites <= MAX_REWRITES
    }

    fn change_message(&mut self) {
        self.touch();
        if self.may_rewrite() {
            self.apply_changes();
        }
    }

    /// Takes the message out of the log, to be written again as it now is.
    fn apply_changes(&mut self) {
        if let Some((seq, _)) = self.state.reply.written.take() {
            self.appender.truncate(seq);
        }
        self.state.reply.apply_changes();
    }
}
