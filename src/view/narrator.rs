//! The fold from events to moments.

use std::mem;

use super::items::{Items, Origin};
use super::moment::{Call, Content, Moment, Severity, Step, string, string_or_empty};
use super::pending::Pending;
use super::reply::Reply;
use crate::json::{Json, JsonBuf};
use crate::live::LiveChunk;
use crate::log::{Event, Events, Kind, ToolResult};
use crate::side::is_context_injection;

/// What the turn so far means for the events to come. A `turn/end` leaves it as new.
#[derive(Default)]
pub struct Narrator {
    /// The time of the `turn/start`.
    started: Option<i64>,
    /// The open step, until it has its message.
    awaited: Option<Step>,
    reply: Reply,
    calls: Pending<Call>,
    /// Their ids, as written.
    approvals: Pending<JsonBuf>,
}

impl Narrator {
    pub fn tell(&mut self, event: &Event<'_>, out: &mut Items) {
        let [time, data, op] = event.json().pick(["time", "data", "surfaceOp"]);
        out.origin = Origin { seq: event.seq, time: int(time) };
        let replaces = op.get("op").is("replace");
        match event.kind {
            Kind::UserMessage => self.user_message(data, replaces, out),
            _ if replaces => {}
            Kind::TurnStart => self.start_turn(data, out),
            Kind::TurnEnd => mem::take(self).end_turn(data.get("reason"), out),
            Kind::StepStart => self.start_step(data, out),
            Kind::StepEnd => self.end_step(out),
            Kind::AssistantChunk => self.chunk(data, out),
            Kind::AssistantAttempt => self.attempt(data, out),
            Kind::AssistantMessage => self.assistant_message(data, out),
            Kind::Retry => self.retry(data, out),
            Kind::ToolCall => self.call(data, out),
            Kind::ToolResult => self.result(&ToolResult::read(data), out),
            Kind::ApprovalAsked => self.ask(data, out),
            Kind::ApprovalDecided => self.decide(data, out),
            Kind::TodoWrite => out.tell(Moment::Plan(data.get("todos"))),
            _ => {}
        }
    }

    /// Tells the chunks that follow `events`, if they are the whole of a request that the log does not hold yet.
    pub fn tell_live(&self, events: Events<'_, '_>, live: &[LiveChunk<'_>], out: &mut Items) {
        let (Some(step), Some(first)) = (self.awaited, live.first()) else { return };
        let is_of_step = |live: &LiveChunk| [live.turn.int(), live.step.int()] == step.map(Some);
        // An attempt's chunks linger for a moment after it is logged.
        let just_logged = events.select(events.len() - 1, |kind| kind == Kind::AssistantAttempt).next().is_some();
        if first.index.int() == Some(0) && live.iter().all(is_of_step) && !just_logged {
            self.reply.preview(step, live.iter().map(|live| (int(live.time), live.chunk)), out);
        }
    }

    fn start_turn(&mut self, data: Json<'_>, out: &mut Items) {
        self.started = Some(out.origin.time);
        self.reply.closed();
        out.tell(Moment::TurnStart { turn: int(data.get("turn")) });
    }

    fn end_turn(self, reason: Json<'_>, out: &mut Items) {
        for id in self.approvals.oldest_first() {
            out.tell(Moment::Decision { id: id.json(), outcome: Json::trusted(r#""cancelled""#) });
        }
        for call in self.calls.oldest_first() {
            out.tell(Moment::Result { call: &call, ok: false, content: Content(Json::EMPTY_ARRAY) });
        }
        let [kind, error] = reason.pick(["kind", "error"]);
        let completed = kind.is("completed");
        if kind.is("error") {
            out.tell(Moment::Notice(Severity::Error, string_or_empty(error.get("message"))));
        } else if !completed {
            out.tell(Moment::Notice(Severity::Warning, string_or_empty(kind)));
        }
        out.tell(Moment::TurnEnd { started: self.started.unwrap_or(out.origin.time), completed });
    }

    fn start_step(&mut self, data: Json<'_>, out: &mut Items) {
        self.awaited = Some(data.pick(["turn", "step"]).map(int));
        self.reply.forget();
        out.tell(Moment::StepStart);
    }

    fn end_step(&mut self, out: &mut Items) {
        self.awaited = None;
        self.reply.close(out);
    }

    fn user_message(&mut self, message: Json<'_>, replaces: bool, out: &mut Items) {
        let [id, content] = message.pick(["id", "content"]);
        self.reply.closed();
        out.tell(if replaces || is_context_injection(message) {
            Moment::Context(Content(content))
        } else {
            Moment::User { id: string(id), content: Content(content) }
        });
    }

    fn chunk(&mut self, data: Json<'_>, out: &mut Items) {
        let [turn, step, chunk] = data.pick(["turn", "step", "chunk"]);
        self.reply.chunk([turn, step].map(int), chunk, out);
    }

    fn attempt(&mut self, data: Json<'_>, out: &mut Items) {
        let [turn, step, stream] = data.pick(["turn", "step", "stream"]);
        self.reply.stream([turn, step].map(int), stream, out);
        self.reply.reset(out);
    }

    fn assistant_message(&mut self, data: Json<'_>, out: &mut Items) {
        let [turn, step, stream, message, usage] = data.pick(["turn", "step", "stream", "message", "usage"]);
        let step = [turn, step].map(int);
        self.awaited.take_if(|awaited| *awaited == step);
        self.reply.stream(step, stream, out);
        self.reply.settle(step, message.get("content"), out);
        if usage.is_object() {
            out.tell(Moment::Usage(usage));
        }
        self.reply.close(out);
    }

    fn retry(&mut self, data: Json<'_>, out: &mut Items) {
        self.reply.reset(out);
        self.reply.closed();
        out.tell(Moment::Notice(Severity::Warning, string_or_empty(data.get("failure").get("message"))));
    }

    fn call(&mut self, data: Json<'_>, out: &mut Items) {
        let [id, name, arguments] = data.pick(["callId", "name", "arguments"]);
        let Some(key) = id.text() else { return };
        let name = string(name).or(Json::trusted(r#""tool""#)).to_buf();
        let call =
            Call { id: id.to_buf(), name, arguments: string_or_empty(arguments).to_buf(), time: out.origin.time };
        self.reply.closed();
        out.tell(Moment::Call(&call));
        self.calls.open(key, out.origin.seq, call);
    }

    fn result(&mut self, result: &ToolResult<'_>, out: &mut Items) {
        if let Some(call) = self.calls.take(result.call_id) {
            out.tell(Moment::Result { call: &call, ok: !result.failed, content: Content(result.blocks) });
        }
    }

    fn ask(&mut self, data: Json<'_>, out: &mut Items) {
        let [id, tool, reason, call] = data.pick(["id", "toolName", "reason", "callId"]);
        let Some(key) = id.text() else { return };
        self.approvals.open(key, out.origin.seq, id.to_buf());
        self.reply.closed();
        let (call, waiting) = (self.calls.get(call), self.approvals.len() - 1);
        out.tell(Moment::Ask { id, tool: string(tool), reason: string(reason), call, waiting });
    }

    fn decide(&mut self, data: Json<'_>, out: &mut Items) {
        let [id, outcome] = data.pick(["id", "outcome"]);
        if self.approvals.take(id).is_some() {
            out.tell(Moment::Decision { id, outcome: string_or_empty(outcome) });
        }
    }
}

fn int(json: Json<'_>) -> i64 {
    json.int().unwrap_or(0)
}
