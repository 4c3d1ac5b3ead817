//! The incremental fold from events to ordered blocks.
//!
//! Each event gives a result that names the few blocks it touched, so a host can update a page without redrawing all of
//! it.
//!
//! # Blocks
//!
//! | `kind` | `id` | Fields |
//! | --- | --- | --- |
//! | `text` | `text:<startOffset>` | `role`, `messageId?`, `text`, `complete` |
//! | `tool` | `tool:<startOffset>` | `tool`: `{name, offset, callId?, args?, headline?, result?: {ok, offset, content?, output?, diff?, running?}}` |
//! | `permission` | `permission:<startOffset>` | `permission`: `{callId, policy, options, offset, toolName?, title?, reason?, resolved?: {allowed, optionId, offset, by?}}` |
//! | `gap` | `gap:0`, `gap:1`, … | `beforeOffset?`, the offset of the next block that is not a gap |
//!
//! All but gaps also have `startOffset` and `endOffset`. New blocks are always added at the end.
//!
//! - **Offsets.** An event is ignored unless its offset is 0 or more and above every earlier one. A jump is not a gap:
//!   call `display_note_gap` when you know that events were lost.
//! - **Text.** A message extends the last block if that is incomplete text with the same `role` and `messageId`, and
//!   `start` is not true. A delta is appended exactly; a snapshot replaces the block's text. Any other message starts a
//!   block.
//! - **Completion.** `final`, a `turn`, or any new block completes a text block, which never reopens. `step`,
//!   `lifecycle`, results and resolutions do not, so a session can end on incomplete text.
//! - **Pairing.** A result completes the latest call with its `callId`, once, even in a later turn. Calls without a
//!   `callId` count as sharing one. A result with no open call is ignored. Resolutions pair with requests likewise. A
//!   call with `update` rewrites the open call that has its `callId`, if there is one, and adds no block.
//! - **Half characters.** JavaScript can cut an emoji between two deltas, as `"\ud83d"` and `"\ude00"`. The first half
//!   is withheld until the second arrives. A half that stays alone becomes U+FFFD, so output is always valid Unicode.
//!
//! # Results
//!
//! | Key | Meaning |
//! | --- | --- |
//! | `changed?` | The block that the call added or changed |
//! | `appended` | Whether `changed` is new |
//! | `delta?` | The text that `changed` gained, when a delta extended it |
//! | `closed?` | Another text block that the call completed |
//! | `anchored?` | The gap that now has its `beforeOffset`; the newest, if there were several in a row |
//! | `alsoAnchored?` | The older gaps of that row |
//!
//! Store every block of every result under its `id`, and you hold exactly what `display_blocks` returns.
//!
//! By default each result repeats its block's whole text, so a long reply costs time and bytes that grow with the
//! square of its length. With `lean`, a result that has a `delta` leaves `text` out of `changed`: append `delta` to the
//! text you have. Without `lean`, `display_apply_all` is `TOO_LARGE` when its results would hold more text than the
//! context's `maxBytes`. To load a transcript, pass `"results":false` and then call `display_blocks`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::block::{Block, Record, Shown, Slot, StreamedText, TextBlock, WEIGHT_OF_FIELDS};
use super::event::{Body, Event, Message, ToolCall};
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, JsonBuf, Output, object};
use crate::memory;

/// How many times its size a block needs in memory: its text may double as it grows, and is then written as a result.
const COPIES_OF_BLOCK: usize = 4;

pub struct Projection {
    /// Whether a result that has a `delta` leaves the text out of `changed`.
    pub lean: bool,
    /// The highest offset seen. Events at or below it are ignored, which makes replay harmless.
    pub mark: i64,
    /// Only ever added to, so an index names a block for good.
    pub blocks: Vec<Block>,
    /// The index of each record's block that has no outcome yet.
    pub waiting: BTreeMap<Slot, usize>,
    /// How many gaps there have been, which numbers the next.
    pub gaps: u64,
}

/// The blocks that one call touched, by index.
#[derive(Default)]
pub struct Change {
    changed: Option<usize>,
    appended: bool,
    closed: Option<usize>,
    anchored: Range<usize>,
    /// The position in the changed block's text at which the delta starts.
    delta_from: Option<usize>,
}

impl Change {
    /// The indexes of the blocks that it closed or changed.
    pub fn touched(&self) -> impl Iterator<Item = usize> + use<> {
        self.closed.into_iter().chain(self.changed)
    }
}

impl Projection {
    pub fn new(lean: bool) -> Self {
        Self { lean, mark: -1, blocks: Vec::new(), waiting: BTreeMap::new(), gaps: 0 }
    }

    pub fn blocks(&self) -> Result<impl Encode> {
        memory::room_for_result(self.blocks.iter().map(Block::weight).sum())?;
        Ok(&self.blocks)
    }

    /// Makes sure of the memory for one more block, and for a result that repeats the last.
    #[inline]
    pub fn room_for_change(&mut self) -> Result<()> {
        self.blocks.try_reserve(1).map_err(memory::exhausted)?;
        memory::room_for(COPIES_OF_BLOCK, self.blocks.last().map_or(0, Block::weight))
    }

    /// The same for `event`. A lean result repeats nothing while a block only grows, so that needs less.
    #[inline]
    pub fn room_for_event(&mut self, event: &Event<'_>) -> Result<()> {
        if let (true, Body::Message(message)) = (self.lean, &event.body)
            && message.is_final != Some(true)
            && let Some(block) = self.active_text().filter(|text| text.is_continued_by(message))
        {
            return block.text.shown.try_reserve(message.text.raw().len()).map_err(memory::exhausted);
        }
        self.room_for_change()
    }

    #[inline(always)]
    pub fn apply(&mut self, event: &Event<'_>) -> Change {
        let offset = event.offset;
        if offset <= self.mark {
            return Change::default();
        }
        self.mark = offset;
        match &event.body {
            Body::Message(message) => self.message(message, offset),
            Body::ToolCall(call) if call.is_update => self.update_call(call, offset),
            Body::ToolCall(call) => self.open_record(call.record(offset), offset),
            Body::Request(request) => self.open_record(request.record(offset), offset),
            Body::ToolResult(result) => self.complete_record(result.outcome(offset), offset),
            Body::Resolution(resolution) => self.complete_record(resolution.outcome(offset), offset),
            Body::Turn(_) => Change { closed: self.close_text(), ..Change::default() },
            Body::StreamChunk(_) | Body::Step(_) | Body::Lifecycle(_) | Body::Unknown(_) => Change::default(),
        }
    }

    /// Applies `events` and lists their results, unless those would repeat more than `max_bytes` of text.
    pub fn apply_all(&mut self, events: &[Event<'_>], max_bytes: usize) -> Result<Output<'static>> {
        let repeated = if self.lean { 0 } else { self.repeated_text(events) };
        if repeated > max_bytes {
            return Err(ErrorKind::TooLarge.because(format_args!(
                "each result repeats its block's text, here over {max_bytes} bytes in all; \
                 open the projection with `lean`, or pass `results: false`"
            )));
        }
        memory::room_for_result(repeated.saturating_add(events.len() * WEIGHT_OF_FIELDS))?;
        let mut results = vec![b'['];
        for event in events {
            let change = self.apply(event);
            self.result(&change).encode(&mut results);
            results.push(b',');
        }
        results.pop_if(|last| *last == b',');
        results.push(b']');
        Ok(results.into())
    }

    pub fn note_gap(&mut self) -> Change {
        let gap = Block::Gap { ordinal: self.gaps, before_offset: None };
        self.gaps = self.gaps.saturating_add(1);
        self.append(gap)
    }

    /// The result for `change`, which is the latest one.
    pub fn result(&self, change: &Change) -> impl Encode {
        let block = |index: Option<usize>| index.map(|index| &self.blocks[index]);
        let changed = block(change.changed);
        let delta = changed.and_then(Block::text).zip(change.delta_from).map(|(text, from)| text.since(from));
        let with_text = !self.lean || delta.is_none();
        let gaps = self.blocks[change.anchored.clone()].split_last();
        object! {
            "changed": changed.map(|block| Shown { block, with_text }),
            "appended": change.appended,
            "delta": delta,
            "closed": block(change.closed),
            "anchored": gaps.map(|(newest, _)| newest),
            "alsoAnchored": gaps.map(|(_, others)| others).filter(|others| !others.is_empty()),
        }
    }

    #[inline(always)]
    fn message(&mut self, message: &Message<'_>, offset: i64) -> Change {
        let Some(text) = self.active_text().filter(|text| text.is_continued_by(message)) else {
            return self.open(Block::Text(TextBlock::open(message, offset)), offset);
        };
        let delta_from = text.take_in(message, offset);
        Change { changed: Some(self.blocks.len() - 1), delta_from, ..Change::default() }
    }

    fn open_record(&mut self, (slot, record): (Slot, Record), offset: i64) -> Change {
        self.waiting.insert(slot, self.blocks.len());
        self.open(Block::Record { record, start_offset: offset, end_offset: offset }, offset)
    }

    fn update_call(&mut self, call: &ToolCall<'_>, offset: i64) -> Change {
        let changed = self.waiting.get(&call.slot()).copied();
        let Some(Block::Record { record, end_offset, .. }) = changed.and_then(|index| self.blocks.get_mut(index))
        else {
            return self.open_record(call.record(offset), offset);
        };
        record.update(call);
        *end_offset = offset;
        Change { changed, ..Change::default() }
    }

    fn complete_record(&mut self, (slot, outcome): (Slot, JsonBuf), offset: i64) -> Change {
        let changed = self.waiting.remove(&slot);
        let Some(Block::Record { record, end_offset, .. }) = changed.and_then(|index| self.blocks.get_mut(index))
        else {
            return Change::default();
        };
        (record.outcome, *end_offset) = (Some(outcome), offset);
        Change { changed, ..Change::default() }
    }

    /// Adds an event's block. The gaps that still lack an offset are exactly those at the end.
    fn open(&mut self, block: Block, offset: i64) -> Change {
        let mut anchored = self.blocks.len()..self.blocks.len();
        while let Some(Block::Gap { before_offset, .. }) = self.blocks[..anchored.start].last_mut() {
            *before_offset = Some(offset);
            anchored.start -= 1;
        }
        Change { anchored, ..self.append(block) }
    }

    fn append(&mut self, block: Block) -> Change {
        let closed = self.close_text();
        self.blocks.push(block);
        Change { changed: Some(self.blocks.len() - 1), appended: true, closed, ..Change::default() }
    }

    fn close_text(&mut self) -> Option<usize> {
        self.active_text()?.close();
        Some(self.blocks.len() - 1)
    }

    #[inline]
    fn active_text(&mut self) -> Option<&mut TextBlock> {
        match self.blocks.last_mut() {
            Some(Block::Text(text)) if !text.complete => Some(text),
            _ => None,
        }
    }

    /// How much text the results of `events` would hold, found by a rehearsal on a copy of the active text.
    fn repeated_text(&mut self, events: &[Event<'_>]) -> usize {
        let blocks = self.active_text().cloned().map(Block::Text).into_iter().collect();
        let mut rehearsal = Self { mark: self.mark, blocks, ..Self::new(false) };
        let sizes = events.iter().filter_map(|event| {
            let changed = rehearsal.apply(event).changed?;
            rehearsal.blocks[changed].text().map(StreamedText::len)
        });
        sizes.fold(0, usize::saturating_add)
    }
}
