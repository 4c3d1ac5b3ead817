//! Numbering events, and keeping track of which of them a model sees.

use std::ops::Range;
use std::path::Path;

use crate::json::{Encode, Json, JsonBuf, object};
use crate::log::{Draft, Event, Kind, Lender};

/// Few events are longer than this, without their loans.
const USUAL_EVENT: usize = 2048;

#[derive(Default)]
pub struct Surface {
    /// The messages that a model sees, in its order.
    visible: Vec<Visible>,
    replacements: Vec<Replacement>,
    /// Where each event is written, on its way to the log.
    scratch: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Visible {
    seq: usize,
    /// The seq of the first message that stood in its place. Unlike `seq`, this rises along the list.
    first_seq: usize,
}

/// What it takes to undo one.
struct Replacement {
    seq: usize,
    place: usize,
    replaced: Vec<Visible>,
}

pub struct EventAppender<'a, 'd> {
    pub log: &'a mut Draft<'d>,
    pub surface: &'a mut Surface,
}

impl EventAppender<'_, '_> {
    pub fn len(&self) -> usize {
        self.log.events().len()
    }

    /// The events of the messages that a model sees, from the place `from` on.
    pub fn visible(&self, from: usize) -> impl DoubleEndedIterator<Item = Event<'_>> {
        let visible = self.surface.visible.get(from..).unwrap_or_default();
        visible.iter().filter_map(|message| self.log.events().get(message.seq))
    }

    /// How many of the visible messages stand before the event `seq`.
    pub fn place_at(&self, seq: usize) -> usize {
        self.surface.visible.partition_point(|message| message.first_seq < seq)
    }

    pub fn push(&mut self, kind: Kind, time: i64, data: impl Encode) {
        self.push_lent(kind, time, &data, &Lender::default());
    }

    /// Adds an event whose `data` has loans from `lender`.
    pub fn push_lent(&mut self, kind: Kind, time: i64, data: &dyn Encode, lender: &Lender) {
        let is_message = matches!(kind, Kind::UserMessage | Kind::AssistantMessage | Kind::ToolResult);
        if is_message {
            self.surface.visible.push(Visible { seq: self.len(), first_seq: self.len() });
        }
        self.write(kind, time, data, lender, &is_message.then_some("append"), None);
    }

    /// Adds a message that stands in for the visible messages at `places`.
    pub fn replace(&mut self, kind: Kind, places: Range<usize>, time: i64, data: &dyn Encode, lender: &Lender) {
        let replaced = self.surface.visible.get(places.clone()).unwrap_or_default().to_vec();
        let Some(&Visible { first_seq, .. }) = replaced.first() else {
            return self.push_lent(kind, time, data, lender);
        };
        let (seq, sources) = (self.len(), replaced.iter().map(|message| message.seq).collect::<Vec<_>>());
        let op = object! { "op": "replace", "start": sources.first(), "end": sources.last() };
        self.write(kind, time, data, lender, &op, Some(&sources));
        self.surface.visible.splice(places.clone(), [Visible { seq, first_seq }]);
        self.surface.replacements.push(Replacement { seq, place: places.start, replaced });
    }

    /// Removes the events from `len` on.
    pub fn truncate(&mut self, len: usize) {
        let Surface { visible, replacements, .. } = self.surface;
        while let Some(Replacement { place, replaced, .. }) = replacements.pop_if(|last| last.seq >= len) {
            if place < visible.len() {
                visible.splice(place..=place, replaced);
            }
        }
        while visible.pop_if(|message| message.seq >= len).is_some() {}
        self.log.truncate(len);
    }

    fn write(
        &mut self,
        kind: Kind,
        time: i64,
        data: &dyn Encode,
        lender: &Lender,
        op: &dyn Encode,
        sources: Option<&[usize]>,
    ) {
        let (seq, scratch) = (self.len(), &mut self.surface.scratch);
        let event = object! {
            "type": kind.name(), "seq": seq, "time": time, "data": data, "sourceEventSeqs": sources, "surfaceOp": op,
        };
        event.encode(scratch);
        self.log.push_outline(kind, simdutf8::basic::from_utf8(scratch).expect("encoders write UTF-8"), lender);
        scratch.clear();
        scratch.shrink_to(USUAL_EVENT);
    }
}

/// Gives `log` the header of a version 0 session. DeepSeek Harness refuses one whose `cwd` is not absolute.
pub fn set_header(log: &mut Draft<'_>, id: &str, created: i64, cwd: Json<'_>) {
    log.set_header(JsonBuf::of(object! {
        "type": "session",
        "version": 0,
        "id": id,
        "createdAt": created,
        "cwd": cwd.str().filter(|cwd| Path::new(&**cwd).has_root()),
        "delegationDepth": 0,
    }));
}
