//! Numbering a view's items, and writing those that the caller has not seen.

use super::moment::{Moment, Piece};
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, Output};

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

pub struct Items {
    render: Render,
    from: u64,
    next: u64,
    pub origin: Origin,
    /// How many live chunks are lacking, for want of which the others are not told.
    pub missed: u64,
    /// The least offset that the next item may take.
    floor: u64,
    written: Vec<u8>,
    /// Bytes written that repeat another item's, and how many of those are allowed.
    repeated: usize,
    max_repeated: usize,
}

impl Items {
    pub fn new(render: Render, from: u64, next: u64, max_repeated: usize) -> Self {
        let written = br#"{"items":["#.to_vec();
        Self { render, from, next, origin: Origin::default(), missed: 0, floor: 0, written, repeated: 0, max_repeated }
    }

    /// The offset of the last item, plus 1.
    pub fn next(&self) -> u64 {
        self.next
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

    /// Numbers one item. It is only built if the caller has not seen it.
    #[inline]
    pub fn push<E: Encode>(&mut self, item: impl FnOnce(u64) -> E) {
        self.push_repeating(0, item);
    }

    /// Like [`push`](Self::push), for an item that repeats `bytes` of another, as any number of them could.
    #[inline]
    pub fn push_repeating<E: Encode>(&mut self, bytes: usize, item: impl FnOnce(u64) -> E) {
        let offset = self.next.max(self.floor);
        self.next = offset + 1;
        if offset < self.from {
            return;
        }
        self.repeated = self.repeated.saturating_add(bytes);
        if self.repeated <= self.max_repeated {
            item(offset).encode(&mut self.written);
            self.written.push(b',');
        }
    }

    pub fn finish(mut self) -> Result<Output<'static>> {
        if self.repeated > self.max_repeated {
            return Err(ErrorKind::TooLarge.because(format_args!(
                "each `ask` repeats its call's arguments, here over {} bytes in all; pass a later `from`",
                self.max_repeated
            )));
        }
        self.written.pop_if(|last| *last == b',');
        let mut output = Output::from(self.written);
        output.push_raw(r#"],"next":"#);
        output.push(self.next.max(self.from));
        if self.missed > 0 {
            output.push_raw(r#","missed":"#);
            output.push(self.missed);
        }
        output.push_raw("}");
        Ok(output)
    }
}
