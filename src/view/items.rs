//! Numbering a view's items, and writing those that the caller has not seen.

use super::blocks::Blocks;
use super::chat::{Chat, ChatEvent};
use super::moment::{Moment, Piece};
use super::recorded::{Effect, Recorded};
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, JsonBuf, object};

/// An event's items are numbered from its seq times 2^24, which leaves room for the deltas that follow it.
pub const SEQ_SHIFT: u32 = 24;

/// Writes a moment as a view's items.
pub type Render = fn(Moment<'_>, &mut Items);

/// Where and when a moment happened.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub seq: usize,
    pub time: i64,
}

/// What the items so far mean for those to come.
#[derive(Clone, Copy, Default)]
pub struct Told {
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
    Recording(&'a mut Vec<Recorded>),
    /// It folds the transcript's events, so it takes every one.
    Blocks(Blocks<'a>),
}

pub struct Items<'a> {
    render: Render,
    pub sink: Sink<'a>,
    from: u64,
    pub told: Told,
    pub origin: Origin,
    /// How many live chunks are lacking, for want of which the others are not told.
    pub missed: u64,
    /// The least offset that the next item may take.
    floor: u64,
    /// Bytes written that repeat another item's, and how many of those are allowed.
    repeated: usize,
    max_repeated: usize,
}

impl<'a> Items<'a> {
    pub fn new(render: Render, sink: Sink<'a>, from: u64, told: Told, max_repeated: usize) -> Self {
        let origin = Origin::default();
        Self { render, sink, from, told, origin, missed: 0, floor: 0, repeated: 0, max_repeated }
    }

    /// Tells a moment of the event at [`origin`](Self::origin).
    pub fn tell(&mut self, moment: Moment<'_>) {
        self.floor = (self.origin.seq as u64) << SEQ_SHIFT;
        (self.render)(moment, self);
    }

    /// Tells a delta that is embedded or live. It follows the item before it, whatever event holds it, so that
    /// logging a live delta does not renumber it.
    pub fn tell_delta(&mut self, time: i64, piece: Piece<'_>) {
        let event_time = std::mem::replace(&mut self.origin.time, time);
        self.floor = 0;
        (self.render)(Moment::Piece(piece), self);
        self.origin.time = event_time;
    }

    /// Has `write` put into words what `moment` means to a chat page.
    pub fn tell_chat(&mut self, moment: Moment<'_>, write: fn(ChatEvent<'_>, &mut Items)) {
        let mut chat = self.told.chat;
        chat.hear(moment, self.origin.seq, &mut |event| write(event, self));
        self.told.chat = chat;
    }

    /// Numbers one item. It is only built if the caller has not seen it.
    #[inline]
    pub fn push<E: Encode>(&mut self, item: impl FnOnce(u64) -> E) {
        self.push_as(Effect::None, item);
    }

    /// Like [`push`](Self::push), for an item that repeats `bytes` of another, as any number of them could.
    pub fn push_repeating<E: Encode>(&mut self, bytes: usize, item: impl FnOnce(u64) -> E) {
        if self.told.next.max(self.floor) >= self.from {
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
        let offset = self.told.next.max(self.floor);
        self.told.next = offset + 1;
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
            Self::Recording(items) => items.push(Recorded { offset, effect, event: JsonBuf::of(item) }),
            Self::Blocks(_) => unreachable!("only the transcript is folded"),
        }
    }
}
