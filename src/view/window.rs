//! The part of a view that streams are being sent, so that a call goes on from where the last one stopped.
//!
//! The window that is furthest on keeps its latest items, and so serves any number of clients that follow a reply. A
//! client that is further back has a window of its own, which keeps only what it has read ahead. One that has no window
//! pays once for reading its turn and the one before.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};

use super::cursor::{Cursor, Query};
use super::emit::{Effect, Scope, Sink, StreamItem};
use crate::error::Result;
use crate::json::{Encode, JsonBuf};
use crate::log::Events;
use crate::memory;
use crate::model::Voice;

/// How much of what it has sent the furthest window keeps.
const TAIL_BYTES: usize = 1 << 20;
/// The library is not notified when a client leaves, so beyond this many windows, the least recently used is dropped.
const MAX_WINDOWS: usize = 128;
/// An item is held in the window, in its frame, and in the result.
const COPIES_IN_FRAMES: usize = 6;
/// Memory is asked for before each run of this many events.
const STRIDE: usize = 4096;

/// The windows of one view, with the last one used at the end.
#[derive(Default)]
pub struct Windows(Vec<Window>);

/// A run of rendered items, with the cursor that can render those after it.
struct Window {
    cursor: Cursor,
    /// It has every item from this offset to the cursor.
    floor: u64,
    items: VecDeque<StreamItem>,
    /// The sum of their sizes.
    bytes: usize,
    /// The offset after the last item that it sent.
    sent: u64,
    /// The items before `floor` that started something which is still open there.
    starts: Starts,
}

/// What a client is to be sent in one call.
pub struct Piece<'a> {
    pub items: Vec<&'a StreamItem>,
    /// There are further items in its stream.
    pub more: bool,
    window: &'a Window,
    from: u64,
}

/// The items that started what is still open, each with its offset.
#[derive(Clone, Default)]
struct Starts(HashMap<Scope, Vec<(u64, JsonBuf)>>);

/// Counts items into a piece, which ends before the one that takes it over `max_bytes`, or with a chat page's turn.
struct Budget {
    max_bytes: usize,
    is_chat: bool,
    bytes: usize,
    len: usize,
    is_exceeded: bool,
    is_ended: bool,
}

impl Windows {
    /// Calls `send` with the items from the offset `from` on, the live ones among them: about `max_bytes`, and at least
    /// one.
    pub fn play(&mut self, query: Query<'_>, from: u64, max_bytes: usize, send: impl FnOnce(Piece<'_>)) -> Result<()> {
        let mut window = self.take(from, query.events);
        let mut budget = Budget::new(max_bytes, query.view.is_chat);
        window.read(query, from, &mut budget)?;
        let logged = window.items.len();
        if !budget.is_spent() {
            let mut add = |offset, effect, event: &dyn Encode| {
                let item = StreamItem { offset, effect, event: JsonBuf::of(event) };
                if offset >= from {
                    budget.count(&item);
                }
                window.items.push_back(item);
            };
            window.cursor.read_live(query, &mut window.cursor.emitter(query, Sink::Stream(&mut add), 0));
        }
        let items: Vec<_> = window.items.range(window.index_of(from)..).take(budget.len).collect();
        let next = items.last().map_or(from, |last| last.offset + 1);
        send(Piece { items, more: budget.is_exceeded, window: &window, from });
        window.items.truncate(logged);
        self.put(Window { sent: next, ..window });
        Ok(())
    }

    /// Drops those that have read any but the first `kept` events.
    pub fn keep(&mut self, kept: usize) {
        self.0.retain(|window| window.cursor.seq <= kept);
    }

    /// The window from which it is the least work to serve a client at `offset`.
    fn take(&mut self, offset: u64, events: Events<'_>) -> Window {
        self.keep(events.len());
        let fits = self.0.iter().enumerate().filter(|(_, window)| window.floor <= offset);
        let best = fits.max_by_key(|(_, window)| window.cursor.seq).filter(|(_, Window { cursor, .. })| {
            offset <= cursor.progress.next || Cursor::before(offset, events).seq <= cursor.seq
        });
        let fresh = || {
            let (items, bytes, starts) = Default::default();
            Window { cursor: Cursor::before(offset, events), floor: offset, items, bytes, sent: offset, starts }
        };
        best.map(|(index, _)| index).map_or_else(fresh, |index| self.0.remove(index))
    }

    /// Stores `window` again, unless another covers it. Only the furthest window keeps a tail of what it has sent.
    fn put(&mut self, mut window: Window) {
        let seq = window.cursor.seq;
        if self.0.iter().any(|other| other.cursor.seq == seq && other.floor <= window.floor) {
            return;
        }
        if self.0.iter().all(|other| other.cursor.seq <= seq) {
            window.forget(window.sent, TAIL_BYTES);
            self.0.retain(|other| other.cursor.seq < seq || other.floor < window.floor);
            self.0.iter_mut().for_each(|other| other.forget(other.sent, 0));
        } else {
            window.forget(window.sent, 0);
        }
        if self.0.len() == MAX_WINDOWS {
            self.0.remove(0);
        }
        self.0.push(window);
    }
}

impl Window {
    /// Reads on until the items from `from` on have spent `budget`, or else to the end of the log.
    fn read(&mut self, query: Query<'_>, from: u64, budget: &mut Budget) -> Result<()> {
        for item in self.items.range(self.index_of(from)..) {
            if budget.is_spent() {
                break;
            }
            budget.count(item);
        }
        while !budget.is_spent() && self.cursor.seq < query.events.len() {
            let events = query.events.until(self.cursor.seq + STRIDE);
            memory::room_for(COPIES_IN_FRAMES, events.weight_from(self.cursor.seq).saturating_add(budget.bytes))?;
            if self.cursor.progress.next < from && self.bytes > TAIL_BYTES {
                self.forget(from, 0);
            }
            // Only a chat page has starts, so no other view needs the items below the floor.
            let (is_spent, least) = (Cell::new(false), if query.view.is_chat { 0 } else { self.floor });
            let mut add = |offset, effect, event: &dyn Encode| {
                if offset < self.floor {
                    return self.starts.pass(offset, &effect, event);
                }
                let item = StreamItem { offset, effect, event: JsonBuf::of(event) };
                if offset >= from {
                    budget.count(&item);
                    is_spent.set(budget.is_spent());
                }
                self.bytes += item.size();
                self.items.push_back(item);
            };
            let mut out = self.cursor.emitter(query, Sink::Stream(&mut add), least);
            self.cursor.read_while(Query { events, ..query }, &mut out, || !is_spent.get());
            out.check()?;
        }
        Ok(())
    }

    fn index_of(&self, offset: u64) -> usize {
        self.items.partition_point(|item| item.offset < offset)
    }

    /// Drops items before the offset `next`, for as long as `tail` bytes are left.
    fn forget(&mut self, next: u64, tail: usize) {
        while let Some(item) = self.items.front().filter(|item| item.offset < next && self.bytes - item.size() >= tail)
        {
            self.starts.pass(item.offset, &item.effect, &item.event);
            (self.floor, self.bytes) = (item.offset + 1, self.bytes - item.size());
            self.items.pop_front();
        }
        self.items.shrink_to(2 * self.items.len());
    }
}

impl Piece<'_> {
    /// The events that started what is open before it, in their order.
    pub fn starts(&self) -> impl Iterator<Item = JsonBuf> {
        let mut starts = self.window.starts.clone();
        for item in self.window.items.range(..self.window.index_of(self.from)) {
            starts.pass(item.offset, &item.effect, &item.event);
        }
        let mut starts: Vec<_> = starts.0.into_values().flatten().collect();
        starts.sort_unstable_by_key(|&(offset, _)| offset);
        starts.into_iter().map(|(_, event)| event)
    }
}

impl Starts {
    /// Takes account of one more item: remembers it if it opens a scope, and forgets the starts of a scope that it
    /// closes.
    fn pass(&mut self, offset: u64, effect: &Effect, event: &dyn Encode) {
        match effect {
            Effect::Opens(scope) => self.0.entry(scope.clone()).or_default().push((offset, JsonBuf::of(event))),
            Effect::Closes(Scope::Turn) => self.0.clear(),
            Effect::Closes(scope) => drop(self.0.remove(scope)),
            Effect::Withdraws => drop(self.0.remove(&Scope::Part(Voice::Text))),
            Effect::Delta(..) | Effect::None => {}
        }
    }
}

impl Budget {
    fn new(max_bytes: usize, is_chat: bool) -> Self {
        Self { max_bytes, is_chat, bytes: 0, len: 0, is_exceeded: false, is_ended: false }
    }

    fn count(&mut self, item: &StreamItem) {
        if self.is_spent() {
            return;
        }
        self.bytes += item.size();
        self.is_exceeded = self.len > 0 && self.bytes > self.max_bytes;
        if !self.is_exceeded {
            self.len += 1;
            self.is_ended = self.is_chat && item.ends_turn();
        }
    }

    fn is_spent(&self) -> bool {
        self.is_exceeded || self.is_ended
    }
}
