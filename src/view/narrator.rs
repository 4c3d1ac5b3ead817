//! The fold from events to moments.

use std::collections::HashMap;
use std::mem;

use super::items::{Items, Origin};
use super::moment::{Moment, Severity, string_or_empty};
use super::shown::Shown;
use crate::json::{Json, JsonBuf, Text};
use crate::live::LiveChunk;
use crate::log::{Event, Events};
use crate::model::Kind;
use crate::model::{
    Approval, Body, Call, CallOf, Ending, Ledger, LiveEvent, Message, Outcome, Part, Reply, ResultNotes, Role, Step,
    TypedEvent,
};

/// What the turn so far means for the events to come. A `turn/end` leaves it as new.
#[derive(Default)]
pub struct Narrator {
    /// The time of the `turn/start`.
    started: Option<i64>,
    /// The open step, until it has its message.
    awaited: Option<Step>,
    shown: Shown,
    calls: Ledger<OpenCall>,
    /// How many calls have had each id.
    id_uses: HashMap<Text<'static>, usize>,
    /// Their ids, as written.
    approvals: Ledger<JsonBuf>,
}

struct OpenCall {
    call: CallOf<JsonBuf>,
    title: JsonBuf,
    namesakes: usize,
    /// The time of the `tool/call`.
    started: i64,
}

impl OpenCall {
    fn result<'a>(&'a self, ok: bool, parts: &'a [Part<'a>], notes: ResultNotes<'a>) -> Moment<'a> {
        let outcome = Outcome { call: self.call.borrowed(), ok, parts, notes };
        Moment::Result { outcome, title: self.title.json(), namesakes: self.namesakes, started: self.started }
    }
}

impl Narrator {
    pub fn tell(&mut self, event: &Event<'_>, out: &mut Items) {
        let TypedEvent { time, step, is_replacement, body } = event.read();
        out.origin = Origin { seq: event.seq, time };
        match body {
            Body::Message { id, message, .. } if message.role == Role::User => {
                self.shown.closed();
                let parts = &message.parts;
                out.tell(if message.is_prompt() && !is_replacement {
                    Moment::User { id, parts }
                } else {
                    Moment::Context(parts)
                });
            }
            _ if is_replacement => {}
            Body::Message { message: Message { role: Role::Result { call_id, failed }, parts, .. }, notes, .. } => {
                if let Some(call) = call_id.text().and_then(|id| self.calls.take(&id)) {
                    out.tell(call.result(!failed, &parts, notes));
                }
            }
            Body::TurnStart => {
                self.started = Some(time);
                self.shown.closed();
                out.tell(Moment::TurnStart { turn: step.turn });
            }
            Body::TurnEnd(ending) => mem::take(self).end_turn(&ending, out),
            Body::StepStart => {
                self.awaited = Some(step);
                self.shown.forget();
                out.tell(Moment::StepStart);
            }
            Body::StepEnd => {
                self.awaited = None;
                self.shown.close(out);
            }
            Body::Chunk(chunk) => self.shown.chunk(step, &chunk, out),
            Body::Attempt(stream) => {
                self.shown.stream(step, stream, out);
                self.shown.reset(out);
            }
            Body::Reply(Reply { message, stream, usage, .. }) => {
                self.awaited.take_if(|awaited| *awaited == step);
                self.shown.stream(step, stream, out);
                self.shown.settle(step, &message.parts, out);
                usage.into_iter().for_each(|usage| out.tell(Moment::Usage(usage)));
                self.shown.close(out);
            }
            Body::Retry { message } => {
                self.shown.reset(out);
                self.shown.closed();
                out.tell(Moment::Notice(Severity::Warning, string_or_empty(message)));
            }
            Body::Call { call, title } => self.call(call.shown(), title.if_string(), out),
            Body::Asked(approval) => self.ask(approval, out),
            Body::Decided { id, outcome } => {
                if id.text().and_then(|id| self.approvals.take(&id)).is_some() {
                    out.tell(Moment::Decision { id, outcome: string_or_empty(outcome) });
                }
            }
            Body::Plan(todos) => out.tell(Moment::Plan(todos)),
            Body::Message { .. } | Body::Settings(_) | Body::Other => {}
        }
    }

    /// Tells the chunks that follow `events`, if they are the whole of a request that the log does not hold yet.
    pub fn tell_live(&self, events: Events<'_>, live: &[LiveChunk<'_>], out: &mut Items) {
        let Some(step) = self.awaited.filter(|_| !live.is_empty()) else { return };
        // An attempt's chunks linger for a moment after it is logged.
        let just_logged = events.select(events.len() - 1, |kind| kind == Kind::AssistantAttempt).next().is_some();
        if live.iter().all(|live| Step::of_live(live) == Some(step)) && !just_logged {
            out.missed = LiveChunk::missed(live);
            if out.missed == 0 {
                self.shown.preview(step, live.iter().filter_map(LiveEvent::read), out);
            }
        }
    }

    fn end_turn(self, ending: &Ending<'_>, out: &mut Items) {
        for id in self.approvals.waiting() {
            out.tell(Moment::Decision { id: id.json(), outcome: Json::trusted(r#""cancelled""#) });
        }
        for call in self.calls.waiting() {
            out.tell(call.result(false, &[], ResultNotes::default()));
        }
        match *ending {
            Ending::Completed => {}
            Ending::Error(message) => out.tell(Moment::Notice(Severity::Error, string_or_empty(message))),
            stopped => out.tell(Moment::Notice(Severity::Warning, string_or_empty(stopped.word()))),
        }
        out.tell(Moment::TurnEnd { started: self.started.unwrap_or(out.origin.time), ending });
    }

    fn call(&mut self, call: Call<'_>, title: Json<'_>, out: &mut Items) {
        let Some(id) = call.id.text() else { return };
        let earlier = self.calls.get(&id);
        let uses = self.id_uses.entry(id.clone().into_owned()).or_default();
        if earlier.is_none() {
            self.shown.closed();
            *uses += 1;
        }
        let namesakes = *uses - 1;
        out.tell(Moment::Call { call, title, replaces: earlier.map(|open| open.call.borrowed()), namesakes });
        let started = earlier.map_or(out.origin.time, |open| open.started);
        self.calls.open(&id, OpenCall { call: call.map(Json::to_buf), title: title.to_buf(), namesakes, started });
    }

    fn ask(&mut self, Approval { id, tool, reason, call_id }: Approval<'_>, out: &mut Items) {
        let Some(key) = id.text() else { return };
        self.approvals.open(&key, id.to_buf());
        self.shown.closed();
        let call = call_id.text().and_then(|id| self.calls.get(&id)).map(|open| open.call.borrowed());
        out.tell(Moment::Ask {
            id,
            tool: tool.if_string(),
            reason: reason.if_string(),
            call,
            waiting: self.approvals.len() - 1,
        });
    }
}
