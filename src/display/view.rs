//! The fold behind `derive_view`, which sorts events into lists for programs to read. Unlike a projection, it joins no
//! messages and ignores no event for its offset.
//!
//! | Key | Value |
//! | --- | --- |
//! | `messages` | `{role, text, offset}` for each message event |
//! | `tools`, `permissions` | The same records as in blocks |
//! | `turns` | `{index, startOffset, messages, tools, permissions, steps}`; `steps` is a count |
//! | `rawChunkCount`, `rawByteLength` | The number of `stream-chunk` events, and their size in UTF-8 |
//! | `lifecycle` | The latest `phase`, or `open` |
//! | `eventCount` | The number of events, of any kind |
//!
//! A turn without an `index` is numbered by its position, from 0. A message, call, request or step that precedes every
//! `turn` starts turn 0.

use std::collections::BTreeMap;
use std::ops::Range;

use super::block::{Mended, Record, RecordKind, Slot};
use super::event::{Body, Event, Lifecycle, Role, ToolCall};
use crate::json::{Array, Encode, Json, JsonBuf, object};

#[derive(Default)]
pub struct View<'a> {
    messages: Vec<Message<'a>>,
    /// Tools and permissions, in the order they opened.
    records: Vec<Record>,
    waiting: BTreeMap<Slot, usize>,
    turns: Vec<Turn<'a>>,
    raw_chunk_count: usize,
    raw_byte_length: usize,
    lifecycle: Option<Lifecycle>,
    event_count: usize,
}

struct Message<'a> {
    role: Role,
    text: Json<'a>,
    offset: i64,
}

/// A turn's share of the flat lists.
struct Turn<'a> {
    /// The index that its event gave, if any.
    index: Json<'a>,
    start_offset: i64,
    messages: Range<usize>,
    records: Range<usize>,
    steps: usize,
}

impl<'a> View<'a> {
    pub fn apply(&mut self, Event { offset, body }: Event<'a>) {
        self.event_count += 1;
        match body {
            Body::Message(message) => {
                self.current_turn(offset).messages.end += 1;
                self.messages.push(Message { role: message.role, text: message.text, offset });
            }
            Body::ToolCall(call) if call.is_update => self.update_call(&call, offset),
            Body::ToolCall(call) => self.open_record(call.record(offset), offset),
            Body::Request(request) => self.open_record(request.record(offset), offset),
            Body::ToolResult(result) => self.complete_record(result.outcome(offset)),
            Body::Resolution(resolution) => self.complete_record(resolution.outcome(offset)),
            Body::Turn(index) => self.start_turn(index, offset),
            Body::Step(_) => self.current_turn(offset).steps += 1,
            Body::Lifecycle(phase) => self.lifecycle = Some(phase),
            Body::StreamChunk(chunk) => {
                self.raw_chunk_count += 1;
                self.raw_byte_length += chunk.text().unwrap_or_default().as_bytes().len();
            }
            Body::Unknown(_) => {}
        }
    }

    fn start_turn(&mut self, index: Json<'a>, start_offset: i64) {
        let [messages, records] = [self.messages.len(), self.records.len()].map(|len| len..len);
        self.turns.push(Turn { index, start_offset, messages, records, steps: 0 });
    }

    /// Content that comes before any turn starts one.
    fn current_turn(&mut self, offset: i64) -> &mut Turn<'a> {
        if self.turns.is_empty() {
            self.start_turn(Json::ABSENT, offset);
        }
        self.turns.last_mut().expect("a turn has started")
    }

    fn open_record(&mut self, (slot, record): (Slot, Record), offset: i64) {
        self.current_turn(offset).records.end += 1;
        self.waiting.insert(slot, self.records.len());
        self.records.push(record);
    }

    fn update_call(&mut self, call: &ToolCall<'_>, offset: i64) {
        match self.waiting.get(&call.slot()) {
            Some(&index) => self.records[index].update(call),
            None => self.open_record(call.record(offset), offset),
        }
    }

    fn complete_record(&mut self, (slot, outcome): (Slot, JsonBuf)) {
        if let Some(index) = self.waiting.remove(&slot) {
            self.records[index].outcome = Some(outcome);
        }
    }
}

fn only(kind: RecordKind, records: &[Record]) -> impl Encode {
    Array(records.iter().filter(move |record| record.kind == kind))
}

impl Encode for View<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let turns = self.turns.iter().enumerate().map(|(turns_before, turn)| {
            let records = &self.records[turn.records.clone()];
            object! {
                "index": turn.index.number().unwrap_or(turns_before as f64),
                "startOffset": turn.start_offset,
                "messages": &self.messages[turn.messages.clone()],
                "tools": only(RecordKind::Tool, records),
                "permissions": only(RecordKind::Permission, records),
                "steps": turn.steps,
            }
        });
        object! {
            "turns": Array(turns),
            "messages": &self.messages,
            "tools": only(RecordKind::Tool, &self.records),
            "permissions": only(RecordKind::Permission, &self.records),
            "rawChunkCount": self.raw_chunk_count,
            "rawByteLength": self.raw_byte_length,
            "lifecycle": self.lifecycle.unwrap_or(Lifecycle::Open),
            "eventCount": self.event_count,
        }
        .encode(out);
    }
}

impl Encode for Message<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "role": self.role, "text": Mended(self.text), "offset": self.offset }.encode(out);
    }
}
