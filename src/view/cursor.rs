//! The list of views, and the cursor that reads a log in one. A call costs what it returns, and not what came before.
//!
//! # Offsets and cost
//!
//! An item's offset is its event's `seq` × 2^24, or one more than the item before it if that is larger. Each view
//! numbers its own items: do not pass one view's `next` to another.
//!
//! A caller who keeps up pays only for the events that were added, however long the log or its open turn. A caller who
//! is behind another on the same handle and view, or who is the first after a hot swap, also pays for reading the turn
//! that holds `from` and the one before it.
//!
//! # Live chunks
//!
//! From version 2, DeepSeek Harness logs a reply only once it is finished. Pass the result of `live_chunks` as `live`,
//! and its deltas follow the last event. Deltas that are live, or embedded in a logged message, are always numbered
//! from the item before them. So a delta keeps its offset when it is logged, and a follower sees it once.
//!
//! Bring the log up to date first. `live` is ignored unless it starts at `index` 0 and names the open step, that step
//! has no message yet, and the log does not end in an `assistant/attempt`. If only its start is lacking, the result has
//! `missed`, the number of chunks lost. The pieces stop adding up if live deltas are never logged, or if another item
//! is logged before them.

use std::mem;

use super::call_ids::CallIds;
use super::emit::{Blocks, EmitState, Emitter, OpenBlocks, Render, SEQ_SHIFT, Sink};
use super::fold::Fold;
use super::{ag_ui, ai_sdk, history, transcript, web};
use crate::error::{ErrorKind, Result};
use crate::json::{Json, MAX_SAFE_INTEGER, Output, to_size};
use crate::live::LiveChunk;
use crate::log::Events;
use crate::memory;
use crate::model::Kind;

/// A vocabulary that a log can be rendered in.
pub struct View {
    pub name: &'static str,
    pub render: Render,
    /// Most of a log is deltas, so a view that has no use for them is spared reading them.
    pub shows_deltas: bool,
    /// Whether it is meant for a browser, and so can be sent as SSE.
    pub streams: bool,
    /// Whether it is a chat page's protocol: its items are `{offset, event}`, and a stream of it is one turn.
    pub is_chat: bool,
    /// Whether its client looks for a call's id in all turns, and not only in the open one.
    pub has_lasting_calls: bool,
    /// Whether its events are folded into display blocks.
    pub is_folded: bool,
    /// The frame that is sent after a chat stream's turn has ended, if its protocol has one.
    pub last_frame: &'static str,
    /// The event that warns its client that the log no longer has what was sent.
    pub rewound: &'static str,
}

const TRANSCRIPT: View = View {
    name: "transcript",
    render: transcript::render,
    shows_deltas: true,
    streams: false,
    is_chat: false,
    has_lasting_calls: false,
    is_folded: false,
    last_frame: "",
    rewound: "",
};

const CHAT: View = View { streams: true, is_chat: true, ..TRANSCRIPT };

static VIEWS: [View; 6] = [
    TRANSCRIPT,
    View { name: "web", render: web::render, streams: true, ..TRANSCRIPT },
    View { name: "history", render: history::render, shows_deltas: false, ..TRANSCRIPT },
    View { name: "ag-ui", render: ag_ui::render, rewound: ag_ui::REWOUND, has_lasting_calls: true, ..CHAT },
    View { name: "ai-sdk", render: ai_sdk::render, rewound: ai_sdk::REWOUND, last_frame: "data: [DONE]\n\n", ..CHAT },
    View { name: "blocks", is_folded: true, ..TRANSCRIPT },
];

/// The view `blocks` with `full`. It has more items, and so a name of its own, under which its cursor is kept.
static FULL_BLOCKS: View = View { name: "full blocks", render: transcript::render_full, is_folded: true, ..TRANSCRIPT };

impl View {
    /// This view with nothing left out, if the call's `full` argument asks for that.
    pub fn in_full(&'static self, full: Option<bool>) -> Result<&'static Self> {
        match (full, self.is_folded) {
            (Some(true), true) => Ok(&FULL_BLOCKS),
            (Some(true), false) => Err(ErrorKind::InvalidArgument.because(r#"`full` is only for the view "blocks""#)),
            _ => Ok(self),
        }
    }
}

pub fn names() -> Vec<&'static str> {
    VIEWS.iter().map(|view| view.name).collect()
}

/// The view that a call's `as` argument names, among those that the call `offers`.
pub fn named(name: Json<'_>, offers: fn(&View) -> bool) -> Result<&'static View> {
    let offered = || VIEWS.iter().filter(|view| offers(view));
    offered().find(|view| name.is(view.name)).ok_or_else(|| {
        let names: Vec<_> = offered().map(|view| format!("\"{}\"", view.name)).collect();
        name.mismatch("as", &format!("one of {}", names.join(", "))).into_kind(ErrorKind::InvalidArgument)
    })
}

/// A log, and the view in which to render it.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub view: &'static View,
    pub events: Events<'a>,
    pub live: &'a [LiveChunk<'a>],
    pub max_bytes: usize,
    /// The numbering of all the log's calls. The [`ViewCache`](super::ViewCache) adds it for a view that
    /// `has_lasting_calls`.
    pub call_ids: Option<&'a CallIds>,
}

/// The fold after the first `seq` events.
#[derive(Default)]
pub struct Cursor {
    pub seq: usize,
    fold: Fold,
    pub progress: EmitState,
    open_blocks: OpenBlocks,
}

/// Where a caller's items start.
#[derive(Clone, Copy)]
pub enum Start {
    Offset(u64),
    /// With the first item of the event that has this seq.
    Event(u64),
}

impl Start {
    pub fn offset(self) -> u64 {
        match self {
            Self::Offset(offset) => offset,
            Self::Event(seq) => seq.saturating_mul(1 << SEQ_SHIFT).min(MAX_SAFE_INTEGER.cast_unsigned()),
        }
    }
}

impl Cursor {
    /// A fresh start from which every item at or above `offset` comes out right.
    ///
    /// The fold remembers nothing past a `turn/end`. A delta is numbered from the item before it, though, so the
    /// start is one whole turn earlier: its `turn/start` or `turn/end` is an item that is numbered from its seq.
    pub fn before(offset: u64, events: Events<'_>) -> Self {
        let last = |kind, len| events.until(len).last(&[kind]).map(|event| event.seq);
        let end = [Kind::TurnEnd, Kind::TurnStart, Kind::TurnEnd]
            .into_iter()
            .try_fold(to_size((offset >> SEQ_SHIFT) + 1), |len, kind| last(kind, len));
        Self::at(end.map_or(0, |seq| seq + 1))
    }

    /// A fresh start with the event `seq`, which must be the first or follow a `turn/end`.
    pub fn at(seq: usize) -> Self {
        Self { seq, ..Self::default() }
    }

    /// `{items, next}`: the items from `start` on.
    pub fn view(&mut self, query: Query<'_>, start: Start) -> Result<Output<'static>> {
        memory::room_for_result(query.events.weight_from(self.seq))?;
        let (mut list, mut open, from) = (br#"{"items":["#.to_vec(), mem::take(&mut self.open_blocks), start.offset());
        let mut out = match query.view {
            View { is_folded: true, .. } => {
                self.emitter(query, Sink::Blocks(Blocks { open: &mut open, list: &mut list, from }), 0)
            }
            View { is_chat: true, .. } => self.emitter(query, Sink::WrappedList(&mut list), from),
            _ => self.emitter(query, Sink::List(&mut list), from),
        };
        self.read(query, &mut out);
        self.read_live(query, &mut out);
        out.check()?;
        let (next, missed, has_live) =
            (out.progress.next.max(from), out.missed, out.progress.next > self.progress.next);
        if let Sink::Blocks(blocks) = &mut out.sink {
            blocks.write(usize::MAX);
            // Live chunks have changed the open blocks, so no later call can go on from here. `u64::MAX` is past any
            // `from`, which makes `ViewCache::view` start a new cursor.
            self.progress.next = if has_live { u64::MAX } else { self.progress.next };
        }
        self.open_blocks = open;

        list.pop_if(|last| *last == b',');
        let mut output = Output::from(list);
        output.push_raw(r#"],"next":"#);
        output.push(next);
        if let Start::Event(_) = start {
            output.push_raw(r#","from":"#);
            output.push(from);
        }
        if missed > 0 {
            output.push_raw(r#","missed":"#);
            output.push(missed);
        }
        output.push_raw("}");
        Ok(output)
    }

    /// What takes the items that follow this cursor, and hands those at or above `from` to `sink`.
    pub fn emitter<'s>(&self, query: Query<'_>, sink: Sink<'s>, from: u64) -> Emitter<'s> {
        Emitter::new(query.view.render, sink, from, self.progress, query.max_bytes)
    }

    /// Moves on to the end of the query's events.
    pub fn read(&mut self, query: Query<'_>, out: &mut Emitter) {
        self.read_while(query, out, || true);
    }

    /// Like [`read`](Self::read), but it stops after the first event at which `wants_more` is false.
    pub fn read_while(&mut self, query: Query<'_>, out: &mut Emitter, wants_more: impl Fn() -> bool) {
        let wanted = |kind| kind != Kind::Other && (kind != Kind::AssistantChunk || query.view.shows_deltas);
        let last = query.events.select(self.seq, wanted).find(|event| {
            self.fold.apply(event, query.call_ids, out);
            !wants_more()
        });
        (self.seq, self.progress) = (last.map_or(query.events.len(), |last| last.seq + 1), out.progress);
    }

    /// Emits the live chunks, which leave no trace here. The cursor must be at the end of the log.
    pub fn read_live(&self, query: Query<'_>, out: &mut Emitter) {
        self.fold.preview(query.events, query.live, out);
    }
}
