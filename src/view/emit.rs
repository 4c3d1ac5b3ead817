//! Numbering a view's items, and writing those that the caller has not seen: to a list, a stream or display blocks.
//!
//! A view renders every update, even those before the caller's `from`, because an item's offset depends on the items
//! before it. The emitter counts them all, and writes only those that are wanted.

use std::collections::VecDeque;
use std::mem;

use super::chat::{Chat, ChatEvent};
use super::update::{Piece, Update};
use crate::display::{Event, Projection};
use crate::error::{ErrorKind, Result};
use crate::json::{Array, Encode, JsonBuf, Text, object};
use crate::model::{Call, Part, Voice};

/// An event's items are numbered from its seq times 2^24, which leaves room for the deltas that follow it.
pub const SEQ_SHIFT: u32 = 24;

/// Writes an update as a view's items.
pub type Render = fn(Update<'_>, &mut Emitter);

/// State carried from one item to the next.
#[derive(Clone, Copy, Default)]
pub struct EmitState {
    /// The offset of the last item, plus 1.
    pub next: u64,
    chat: Chat,
}

/// Where the items go.
pub enum Sink<'a> {
    /// JSON, with a comma after each item.
    List(&'a mut Vec<u8>),
    /// The same, for a protocol whose events have no room for an offset: each is `{offset, event}`.
    WrappedList(&'a mut Vec<u8>),
    /// It is given each item's offset, effect and event.
    Stream(&'a mut dyn FnMut(u64, Effect, &dyn Encode)),
    /// It folds the transcript's events, so it takes every one.
    Blocks(Blocks<'a>),
}

/// Takes updates, has a view render them, and numbers the items.
pub struct Emitter<'a> {
    render: Render,
    pub sink: Sink<'a>,
    from: u64,
    pub progress: EmitState,
    /// The event that is being rendered, and the time of its current update.
    pub seq: usize,
    pub time: i64,
    /// How many chunks the live buffer has dropped from the start of the reply. If any, no live chunk is emitted.
    pub missed: u64,
    /// The least offset that the next item may take.
    floor: u64,
    /// Bytes written that repeat another item's, and how many of those are allowed.
    repeated: usize,
    max_repeated: usize,
}

impl<'a> Emitter<'a> {
    pub fn new(render: Render, sink: Sink<'a>, from: u64, progress: EmitState, max_repeated: usize) -> Self {
        Self { render, sink, from, progress, seq: 0, time: 0, missed: 0, floor: 0, repeated: 0, max_repeated }
    }

    /// Renders an update of the event [`seq`](Self::seq).
    pub fn emit(&mut self, update: Update<'_>) {
        self.floor = (self.seq as u64) << SEQ_SHIFT;
        (self.render)(update, self);
    }

    /// Renders a delta that is embedded or live. It follows the item before it, whatever event holds it, so that
    /// logging a live delta does not renumber it.
    pub fn emit_delta(&mut self, time: i64, piece: Piece<'_>) {
        let event_time = mem::replace(&mut self.time, time);
        self.floor = 0;
        (self.render)(Update::Piece(piece), self);
        self.time = event_time;
    }

    /// Converts `update` to the events of a chat page, and has `render` write each.
    pub fn emit_chat(&mut self, update: Update<'_>, render: fn(ChatEvent<'_>, &mut Emitter)) {
        let mut chat = self.progress.chat;
        chat.convert(update, self.seq, &mut |event| render(event, self));
        self.progress.chat = chat;
    }

    /// Numbers one item. It is only built if the caller has not seen it.
    #[inline]
    pub fn push<E: Encode>(&mut self, item: impl FnOnce(u64) -> E) {
        self.push_as(Effect::None, item);
    }

    /// Like [`push`](Self::push), for an item that repeats `bytes` of another, as any number of them could.
    pub fn push_repeating<E: Encode>(&mut self, bytes: usize, item: impl FnOnce(u64) -> E) {
        if self.progress.next.max(self.floor) >= self.from {
            self.repeated = self.repeated.saturating_add(bytes);
        }
        self.push(item);
    }

    #[inline]
    pub fn push_as<E: Encode>(&mut self, effect: Effect, item: impl FnOnce(u64) -> E) {
        if let Some(offset) = self.next_offset() {
            self.sink.write(offset, effect, &item(offset));
        }
    }

    /// Numbers one item, and returns its offset if it is to be written.
    #[inline]
    pub fn next_offset(&mut self) -> Option<u64> {
        let offset = self.progress.next.max(self.floor);
        self.progress.next = offset + 1;
        (offset >= self.from && self.repeated <= self.max_repeated).then_some(offset)
    }

    /// Fails if any item was left out for its size.
    pub fn check(&self) -> Result<()> {
        if self.repeated > self.max_repeated {
            return Err(ErrorKind::TooLarge.because(format_args!(
                "each `ask` repeats its call's arguments, here over {} bytes in all; pass a later `from`",
                self.max_repeated
            )));
        }
        Ok(())
    }
}

impl Sink<'_> {
    pub fn write(&mut self, offset: u64, effect: Effect, item: &dyn Encode) {
        match self {
            Self::List(list) => {
                item.encode(list);
                list.push(b',');
            }
            Self::WrappedList(list) => {
                object! { "offset": offset, "event": item }.encode(list);
                list.push(b',');
            }
            Self::Stream(take) => take(offset, effect, item),
            Self::Blocks(_) => unreachable!("only the transcript is folded"),
        }
    }
}

/// An item that is kept to be sent as SSE.
pub struct StreamItem {
    pub offset: u64,
    pub effect: Effect,
    pub event: JsonBuf,
}

/// What an item opens, closes or continues. A stream uses it to resend starts to a client that joins late, and to join
/// deltas.
#[derive(PartialEq)]
pub enum Effect {
    None,
    /// A client needs this item to make sense of those that follow, until its scope is closed.
    Opens(Scope),
    Closes(Scope),
    /// A piece of text, under this key. Neighbours can be sent as one.
    Delta(Voice, &'static str),
    /// The last text is closed, and void.
    Withdraws,
}

/// Something that one item opens and a later one closes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    Turn,
    Part(Voice),
    /// What AG-UI puts around a reasoning message.
    ReasoningPhase,
    Call(Text<'static>),
}

impl Scope {
    pub fn call(call: Call<'_>) -> Self {
        Self::Call(call.id.text().unwrap_or_default().into_owned())
    }
}

impl StreamItem {
    /// About how many bytes it takes, as a frame with an id or in memory.
    pub fn size(&self) -> usize {
        self.event.json().raw().len() + 64
    }

    pub fn ends_turn(&self) -> bool {
        self.effect == Effect::Closes(Scope::Turn)
    }

    /// Whether it is the start, a piece or the end of a reply's text.
    pub fn is_of_text(&self) -> bool {
        match self.effect {
            Effect::Opens(Scope::Part(voice)) | Effect::Delta(voice, _) | Effect::Closes(Scope::Part(voice)) => {
                voice == Voice::Text
            }
            _ => false,
        }
    }
}

/// The blocks that may still change. The others are written and forgotten.
pub struct OpenBlocks {
    projection: Projection,
    /// For each block: whether it has changed since the caller saw it, and its [`Extras`] as an object, if it has any.
    notes: VecDeque<(bool, JsonBuf)>,
}

/// What a block has beyond what a display makes of the transcript.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// For their pictures.
    pub parts: &'a [Part<'a>],
    pub is_compaction: bool,
}

impl Extras<'_> {
    fn encoded(self) -> Option<JsonBuf> {
        let images = self.parts.iter().filter_map(Part::image).map(|image| image.encoded(None));
        let images = images.clone().next().map(|_| Array(images));
        (images.is_some() || self.is_compaction)
            .then(|| JsonBuf::of(object! { "images": images, "compaction": self.is_compaction.then_some(true) }))
    }
}

/// Folds the transcript into display blocks as it is emitted, so that no host has to send its items back in.
pub struct Blocks<'a> {
    pub open: &'a mut OpenBlocks,
    /// JSON, with a comma after each block.
    pub list: &'a mut Vec<u8>,
    /// The caller has seen what the items below this offset did.
    pub from: u64,
}

impl Default for OpenBlocks {
    fn default() -> Self {
        Self { projection: Projection::new(true), notes: VecDeque::new() }
    }
}

impl Blocks<'_> {
    pub fn apply(&mut self, event: &Event<'_>, extras: Extras<'_>) {
        let OpenBlocks { projection, notes } = &mut *self.open;
        let change = projection.apply(event);
        notes.resize_with(projection.blocks.len(), Default::default);
        if let Some((extras, index)) = extras.encoded().zip(change.touched().last()) {
            notes[index].1 = extras;
        }
        change.touched().for_each(|index| notes[index].0 |= event.offset.cast_unsigned() >= self.from);
        if projection.waiting.is_empty() && notes.len() > 1 {
            let settled = self.open.notes.len() - 1;
            self.write(settled);
            self.open.notes.drain(..settled);
            self.open.projection.blocks.drain(..settled);
        }
    }

    /// Writes those of the first `count` blocks that have changed.
    pub fn write(&mut self, count: usize) {
        for (block, (has_changed, extras)) in self.open.projection.blocks.iter().zip(&mut self.open.notes).take(count) {
            if mem::take(has_changed) {
                block.encode(self.list);
                if let Some(members) = extras.json().raw().strip_prefix('{') {
                    self.list.pop();
                    self.list.push(b',');
                    self.list.extend_from_slice(members.as_bytes());
                }
                self.list.push(b',');
            }
        }
    }
}
