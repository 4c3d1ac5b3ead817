//! Numbering events, and keeping track of which of them a model sees.

use std::ops::Range;
use std::path::Path;

use crate::json::{Encode, Json, JsonBuf, object};
use crate::log::{Draft, Events, Kind};

#[derive(Default)]
pub struct Surface {
    /// The seqs of the messages that a model sees, in its order.
    visible: Vec<usize>,
    replacements: Vec<Replacement>,
}

/// What it takes to undo one.
struct Replacement {
    seq: usize,
    place: usize,
    replaced: Vec<usize>,
}

pub struct EventAppender<'a, 'd> {
    pub log: &'a mut Draft<'d>,
    pub surface: &'a mut Surface,
}

impl EventAppender<'_, '_> {
    pub fn len(&self) -> usize {
        self.events().len()
    }

    pub fn events(&self) -> Events<'_, '_> {
        self.log.events()
    }

    pub fn visible(&self) -> &[usize] {
        &self.surface.visible
    }

    pub fn push(&mut self, kind: Kind, time: i64, data: impl Encode) {
        let is_message = matches!(kind, Kind::UserMessage | Kind::AssistantMessage | Kind::ToolResult);
        if is_message {
            self.surface.visible.push(self.len());
        }
        self.write(kind, time, data, is_message.then_some("append"), None);
    }

    /// Adds a `user/message` that stands in for the visible messages at `places`.
    pub fn replace(&mut self, places: Range<usize>, time: i64, message: impl Encode) {
        let Some(replaced) = self.visible().get(places.clone()).filter(|seqs| !seqs.is_empty()).map(Vec::from) else {
            return self.push(Kind::UserMessage, time, message);
        };
        let (seq, op) = (self.len(), object! { "op": "replace", "start": replaced[0], "end": replaced.last() });
        self.write(Kind::UserMessage, time, message, op, Some(&replaced));
        self.surface.visible.splice(places.clone(), [seq]);
        self.surface.replacements.push(Replacement { seq, place: places.start, replaced });
    }

    /// Removes the events from `len` on.
    pub fn truncate(&mut self, len: usize) {
        let Surface { visible, replacements } = self.surface;
        while let Some(Replacement { place, replaced, .. }) = replacements.pop_if(|last| last.seq >= len) {
            if place < visible.len() {
                visible.splice(place..=place, replaced);
            }
        }
        while visible.pop_if(|seq| *seq >= len).is_some() {}
        self.log.truncate(len);
    }

    fn write(&mut self, kind: Kind, time: i64, data: impl Encode, op: impl Encode, sources: Option<&[usize]>) {
        let event = JsonBuf::of(object! {
            "type": kind.name(), "seq": self.len(), "time": time, "data": data, "sourceEventSeqs": sources, "surfaceOp": op,
        });
        // A well-formed event is refused only by a log that has the most events a log can have, which then stays so.
        let _ = self.log.push(event.json());
    }
}

/// Gives `log` the header of a version 0 session. DeepSeek Harness refuses one whose `cwd` is not absolute.
pub fn set_header(log: &mut Draft<'_>, id: &str, created: i64, cwd: Json<'_>) {
    log.set_header(JsonBuf::of(object! {
        "type": "session",
        "version": 0,
        "id": id,
        "createdAt": created,
        "cwd": cwd.str().filter(|cwd| Path::new(&**cwd).is_absolute()),
        "delegationDepth": 0,
    }));
}
