//! The model's side of a step: its message, which may still grow, and the events that follow it.

use std::collections::BTreeMap;
use std::mem;

use super::appender::EventAppender;
use super::block::{Block, Call};
use crate::json::{Json, JsonBuf, Text, object};
use crate::log::Kind;
use crate::model::Voice;

#[derive(Default)]
pub struct Reply {
    pub id: String,
    pub source: JsonBuf,
    pub time: i64,
    pub blocks: Vec<Block>,
    pub usage: JsonBuf,
    pub rewrites: usize,
    /// The changes that wait: how many of the last `blocks` are not in the message, and newer usage and calls.
    pub loose_blocks: usize,
    pub late_usage: Option<JsonBuf>,
    pub late_calls: BTreeMap<usize, Call>,
    /// Text that is in the log as chunks, and not yet in `blocks`.
    pub streamed: Vec<(Voice, Text<'static>)>,
    pub followers: Vec<(i64, Follower)>,
    /// If the message is in the log: its seq, and how many followers are there too.
    pub written: Option<(usize, usize)>,
}

pub enum Follower {
    /// The `tool/call` of the block at this index.
    Call(usize),
    /// The loose block at this index.
    Block(usize),
    Chunk(JsonBuf),
    Event(Kind, JsonBuf),
}

impl Reply {
    pub fn has_begun(&self) -> bool {
        !self.blocks.is_empty() || !self.streamed.is_empty()
    }

    pub fn usage(&self) -> &JsonBuf {
        self.late_usage.as_ref().unwrap_or(&self.usage)
    }

    pub fn has_waiting_changes(&self) -> bool {
        self.loose_blocks > 0 || self.late_usage.is_some() || !self.late_calls.is_empty() || !self.streamed.is_empty()
    }

    pub fn apply_changes(&mut self) {
        // Chunks may only come before the message that holds their text.
        self.followers.retain(|(_, follower)| !matches!(follower, Follower::Chunk(_) | Follower::Block(_)));
        self.loose_blocks = 0;
        self.blocks.extend(mem::take(&mut self.streamed).into_iter().map(|(voice, text)| match voice {
            Voice::Text => Block::text(text),
            Voice::Reasoning => Block::reasoning(text, Json::ABSENT),
        }));
        if let Some(usage) = self.late_usage.take() {
            self.usage = usage;
        }
        for (index, call) in mem::take(&mut self.late_calls) {
            if let Some(block) = self.blocks.get_mut(index) {
                *block = Block::Call(call);
            }
        }
    }

    /// Writes what the log lacks of the message and its followers.
    pub fn write(&mut self, appender: &mut EventAppender<'_, '_>, turn: u64, step: u64) {
        if self.blocks.is_empty() {
            return;
        }
        let (seq, done) = self.written.unwrap_or((appender.len(), 0));
        let message = |id, blocks| object! { "id": id, "role": "assistant", "content": blocks, "source": &self.source };
        if self.written.replace((seq, self.followers.len())).is_none() {
            let message = message(self.id.clone(), &self.blocks[..self.blocks.len().saturating_sub(self.loose_blocks)]);
            let data = object! { "turn": turn, "step": step, "message": message, "usage": &self.usage };
            appender.push(Kind::AssistantMessage, self.time, data);
        }
        for (time, follower) in self.followers.iter().skip(done) {
            match follower {
                Follower::Call(index) => {
                    let Some(Block::Call(Call { id, name, arguments })) = self.blocks.get(*index) else { continue };
                    let data =
                        object! { "turn": turn, "step": step, "callId": id, "name": name, "arguments": arguments };
                    appender.push(Kind::ToolCall, *time, data);
                }
                Follower::Block(index) => {
                    let message =
                        message(format!("{}-{index}", self.id), self.blocks.get(*index..=*index).unwrap_or_default());
                    appender.push(
                        Kind::AssistantMessage,
                        *time,
                        object! { "turn": turn, "step": step, "message": message },
                    );
                }
                Follower::Chunk(data) => appender.push(Kind::AssistantChunk, *time, data),
                Follower::Event(kind, data) => appender.push(*kind, *time, data),
            }
        }
    }
}
