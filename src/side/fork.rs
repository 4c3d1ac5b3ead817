//! Where to cut a parent's log, and what to add so that it ends cleanly.

use super::in_flight::InFlight;
use super::snapshot;
use super::turn::OpenTurn;
use crate::json::{Encode, Json, JsonBuf, OrNull, Output, object};
use crate::live::LiveChunk;
use crate::log::{Event, Events, INBOX_TARGETS, Parsed};
use crate::model::Kind;

/// The seed is the parent's first `keep` events, then `append`. Working this out reads only the open turn.
pub struct Fork {
    pub keep: usize,
    pub append: Vec<JsonBuf>,
    /// What the seed lacks of the open turn.
    pub snapshot: Option<String>,
    /// The time of the last event kept, which those appended share.
    time: JsonBuf,
}

impl Fork {
    pub fn of(events: Events<'_>, live: &[LiveChunk<'_>]) -> Self {
        let mut fork = match events.open_turn() {
            None => Self::keeping(events, None),
            Some(start) => Self::of_open_turn(events, &start, &InFlight::read(events, live)),
        };
        fork.cancel_inbox(events.until(fork.keep));
        fork
    }

    /// `{seed, snapshot}`, with the kept events lent from the input.
    pub fn inheritance<'a>(&self, parent: &Parsed<'a>) -> Output<'a> {
        let mut out = Output::default();
        out.push_raw(r#"{"seed":["#);
        parent.copy_into(self.keep, &mut out);
        for event in &self.append {
            out.push_raw(",");
            out.push(event);
        }
        out.push_raw(r#"],"snapshot":"#);
        out.push(&self.snapshot);
        out.push_raw("}");
        out
    }

    /// The same fork of a log that has `omitted` more events before its open turn.
    pub fn after(mut self, omitted: usize) -> Self {
        self.keep = self.keep.saturating_add(omitted);
        for (nth, event) in self.append.iter_mut().enumerate() {
            *event = event.json().with(&[("seq", &self.keep.saturating_add(nth))]);
        }
        self
    }

    pub(super) fn push(&mut self, kind: Kind, data: impl Encode) {
        let (seq, time) = (self.keep + self.append.len(), self.time.json().or(Json::trusted("0")));
        self.append.push(JsonBuf::of(object! { "type": kind.name(), "seq": seq, "time": time, "data": data }));
    }

    fn keeping(kept: Events<'_>, snapshot: Option<String>) -> Self {
        let last = kept.len().checked_sub(1).and_then(|seq| kept.get(seq));
        let time = last.map(|event| event.written_time().json().to_buf()).unwrap_or_default();
        Self { keep: kept.len(), append: Vec::new(), snapshot, time }
    }

    /// A turn with an unanswered call cannot be closed without inventing a result, so it is cut off and described.
    /// Any other is kept and closed as interrupted.
    fn of_open_turn(events: Events<'_>, start: &Event<'_>, streaming: &InFlight) -> Self {
        let logged = OpenTurn::read(events, start);
        if !logged.open_calls.is_empty() {
            return Self::keeping(events.until(start.seq), snapshot::render(logged, streaming));
        }
        let mut fork = Self::keeping(events, snapshot::render(OpenTurn::default(), streaming));
        let (turn, last) = (start.read().step.turn, events.last(&[Kind::TurnStart, Kind::StepStart, Kind::StepEnd]));
        if let Some(step) = last.filter(|event| event.kind == Kind::StepStart) {
            fork.push(Kind::StepEnd, object! { "turn": turn, "step": step.read().step.step });
        }
        fork.push(Kind::TurnEnd, object! { "turn": turn, "reason": object! { "kind": "interrupted" } });
        fork
    }

    /// Otherwise the child would start on the work that was queued for its parent.
    fn cancel_inbox(&mut self, kept: Events<'_>) {
        for (target, count) in INBOX_TARGETS.into_iter().zip(kept.pending_inbox()).filter(|(_, count)| *count > 0) {
            let data = object! {
                "target": target, "start": 0, "removedCount": count, "inserted": Json::EMPTY_ARRAY, "outcome": "canceled",
            };
            self.push(Kind::InboxSpliced, data);
        }
    }
}

impl Encode for Fork {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "keep": self.keep, "append": &self.append, "snapshot": OrNull(&self.snapshot) }.encode(out);
    }
}
