//! The model's side of a step: its message, which may still grow, and the events that follow it.

use std::mem;

use serde::{Deserialize, Serialize};

use super::{Block, Call, Voice, Writer};
use crate::json::{Encode, Json, JsonBuf, Text, object};
use crate::log::Kind;

/// Each change to a message writes it again, so time stays linear only if their number is bounded. Past this many
/// blocks the step gets a further message, and past this many amendments a call stays as it is.
const MAX_BLOCKS: usize = 256;
const MAX_AMENDMENTS: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reply {
    id: String,
    source: JsonBuf,
    time: i64,
    blocks: Vec<Block>,
    usage: JsonBuf,
    amendments: usize,
    /// Text that is in the log as chunks, and not yet in `blocks`.
    streamed: Vec<(Voice, Text<'static>)>,
    followers: Vec<(i64, Follower)>,
    /// If the message is in the log: its seq, and how many followers are there too.
    written: Option<(usize, usize)>,
}

#[derive(Serialize, Deserialize)]
enum Follower {
    /// The `tool/call` of the block at this index.
    Call(usize),
    Chunk(JsonBuf),
    Event(Kind, JsonBuf),
}

impl Reply {
    pub fn has_begun(&self) -> bool {
        !self.blocks.is_empty() || !self.streamed.is_empty()
    }
}

impl Writer<'_, '_> {
    /// Adds to the step's message. If this starts the message, it gets the id `id`.
    pub fn say(&mut self, id: Option<&str>, block: Block) {
        // A step uses an id once. While the call is open this is the same call again, and after that another response.
        match &block {
            Block::Call(call) if self.state.open_calls.contains_key(&call.id) => return,
            Block::Call(call) if self.state.answered_calls.contains(&call.id) => self.end_step(),
            _ => {}
        }
        if self.state.reply.blocks.len() >= MAX_BLOCKS {
            self.finish_message();
        }
        self.begin_reply(id);
        self.withdraw_message();
        self.absorb_stream();
        let state = &mut *self.state;
        if let Block::Call(call) = &block {
            state.open_calls.insert(call.id.clone(), state.reply.blocks.len());
            state.reply.followers.push((self.now, Follower::Call(state.reply.blocks.len())));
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
    pub fn amend(&mut self, id: &str, call: impl FnOnce() -> Call) {
        let Some(&index) = self.state.open_calls.get(id) else { return };
        let reply = &mut self.state.reply;
        let Some(Block::Call(old)) = reply.blocks.get_mut(index) else { return };
        if old.id == id && reply.amendments < MAX_AMENDMENTS {
            reply.amendments += 1;
            *old = call();
            self.touch();
            self.withdraw_message();
        }
    }

    pub fn has_reply(&self) -> bool {
        self.state.reply.has_begun()
    }

    /// Whether the step has a message that lacks its token counts.
    pub fn lacks_usage(&self) -> bool {
        !self.state.reply.blocks.is_empty() && !self.state.reply.usage.json().exists()
    }

    pub fn set_usage(&mut self, usage: &JsonBuf) {
        if !self.state.reply.blocks.is_empty() && usage.json().exists() && self.state.reply.usage != *usage {
            self.touch();
            self.withdraw_message();
            self.state.reply.usage = usage.clone();
        }
    }

    /// Logs the result of an open call, and returns whether there was one.
    pub fn result(&mut self, call_id: &str, blocks: &[Block], failed: bool) -> bool {
        let Some((answered, _)) = self.state.open_calls.remove_entry(call_id) else { return false };
        self.state.answered_calls.insert(answered);
        self.touch();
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
        if !self.state.reply.streamed.is_empty() {
            self.withdraw_message();
            self.absorb_stream();
        }
        self.write_reply();
        self.state.reply = Reply::default();
    }

    /// Writes what the log lacks of the message and its followers.
    pub(super) fn write_reply(&mut self) {
        let (reply, turn, step) = (&mut self.state.reply, self.state.at.turn, self.state.at.step);
        if reply.blocks.is_empty() {
            return;
        }
        let (seq, done) = reply.written.unwrap_or((self.sheet.len(), 0));
        if reply.written.replace((seq, reply.followers.len())).is_none() {
            let message =
                object! { "id": &reply.id, "role": "assistant", "content": &reply.blocks, "source": &reply.source };
            let data = object! { "turn": turn, "step": step, "message": message, "usage": &reply.usage };
            self.sheet.push(Kind::AssistantMessage, reply.time, data);
        }
        for (time, follower) in reply.followers.iter().skip(done) {
            match follower {
                Follower::Call(index) => {
                    let Some(Block::Call(Call { id, name, arguments })) = reply.blocks.get(*index) else { continue };
                    let data =
                        object! { "turn": turn, "step": step, "callId": id, "name": name, "arguments": arguments };
                    self.sheet.push(Kind::ToolCall, *time, data);
                }
                Follower::Chunk(data) => self.sheet.push(Kind::AssistantChunk, *time, data),
                Follower::Event(kind, data) => self.sheet.push(*kind, *time, data),
            }
        }
    }

    /// A step cannot end over an unanswered call, so each gets the result that DeepSeek Harness gives it after a crash.
    pub(super) fn write_missing_results(&mut self) {
        let text = [Block::text("The log has no result for this call, so its outcome is unknown.")];
        let error = Json::trusted(r#"{"name":"ToolOutcomeUnknownError","code":"TOOL_OUTCOME_UNKNOWN"}"#);
        let mut calls: Vec<_> = self.state.open_calls.iter().map(|(id, index)| (index, id)).collect();
        calls.sort();
        for (_, call_id) in calls {
            let data =
                self.result_data(&format!("missing-result-{}", self.sheet.len()), call_id, &text, true, Some(error));
            self.sheet.push(Kind::ToolResult, self.state.at.time, data);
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
                self.sheet.push(Kind::AssistantChunk, self.now, data);
            }
            Follower::Event(kind, data) if self.state.reply.blocks.is_empty() => self.sheet.push(kind, self.now, data),
            follower => self.state.reply.followers.push((self.now, follower)),
        }
    }

    fn withdraw_message(&mut self) {
        if let Some((seq, _)) = self.state.reply.written.take() {
            self.sheet.truncate(seq);
        }
    }

    /// Chunks may only come before the message that holds their text, so any that followed it go.
    fn absorb_stream(&mut self) {
        let reply = &mut self.state.reply;
        if !reply.streamed.is_empty() {
            reply.followers.retain(|(_, follower)| !matches!(follower, Follower::Chunk(_)));
        }
        reply.blocks.extend(mem::take(&mut reply.streamed).into_iter().map(|(voice, text)| match voice {
            Voice::Text => Block::text(text),
            Voice::Reasoning => Block::reasoning(text, Json::ABSENT),
        }));
    }
}
