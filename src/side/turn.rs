//! Reading the turn that a log ends in.

use crate::json::is_blank;
use crate::log::{Event, Events};
use crate::model::Kind;
use crate::model::{Body, Call, Ledger, Message, Part, PartialReply, Role, TypedEvent, text_in};

pub struct OpenCall<'a> {
    pub call: Call<'a>,
    /// It has its `tool/call`, and is not only announced in a message.
    pub started: bool,
}

pub struct FinishedCall<'a> {
    /// `None` for a result that answers no open call.
    pub call: Option<Call<'a>>,
    pub failed: bool,
    pub result: Vec<Part<'a>>,
}

/// The logged part of an open turn.
#[derive(Default)]
pub struct OpenTurn<'a> {
    pub questions: Vec<String>,
    /// What each of its replies said.
    pub replies: Vec<PartialReply>,
    pub finished: Vec<FinishedCall<'a>>,
    /// Those of the current step, whether they have started or not.
    pub open_calls: Ledger<OpenCall<'a>>,
}

impl<'a> OpenTurn<'a> {
    pub fn read(events: Events<'a>, start: &Event<'_>) -> Self {
        let mut turn = Self::default();
        for event in events.select(start.seq, |kind| !matches!(kind, Kind::AssistantChunk | Kind::Other)) {
            let TypedEvent { body, is_replacement, .. } = event.read();
            match body {
                Body::Message { message, .. } if message.is_prompt() => turn.ask(&message),
                // A replacement is an earlier result, pruned, or the pieces of a reply, joined.
                Body::Message { message: Message { role: Role::Result { call_id, failed }, parts, .. }, .. }
                    if !is_replacement =>
                {
                    let call = call_id.text().and_then(|id| turn.open_calls.take(&id)).map(|open| open.call);
                    turn.finished.push(FinishedCall { call, failed, result: parts });
                }
                Body::Reply(reply) if !is_replacement => turn.settle(reply.message.parts),
                Body::Call { call, .. } => turn.open_call(call, true),
                Body::StepEnd => turn.open_calls = Ledger::default(),
                _ => {}
            }
        }
        turn
    }

    fn ask(&mut self, message: &Message<'_>) {
        let question = text_in(&message.parts).into_lossy();
        if !is_blank(&question) {
            self.questions.push(question);
        }
    }

    fn settle(&mut self, parts: Vec<Part<'a>>) {
        let mut reply = PartialReply::default();
        for part in parts {
            match part {
                Part::Call(call) => self.open_call(call, false),
                said => reply.say_part(said),
            }
        }
        self.replies.push(reply);
    }

    fn open_call(&mut self, call: Call<'a>, started: bool) {
        if let Some(id) = call.id.text() {
            self.open_calls.open(&id, OpenCall { call, started });
        }
    }
}

/// Whether a call that started at or after the event `from` is still running. Calls that are only announced do not count.
pub fn has_dangling_tool_call(events: Events<'_>, from: usize) -> bool {
    let from = events.last(&[Kind::StepEnd]).map_or(from, |end| end.seq.max(from));
    let mut running = Ledger::default();
    for event in events.select(from, |kind| matches!(kind, Kind::ToolCall | Kind::ToolResult)) {
        match event.read().body {
            Body::Call { call: Call { id, .. }, .. } if id.is_string() => {
                running.open(&id.text().unwrap_or_default(), ())
            }
            Body::Message { message: Message { role: Role::Result { call_id, .. }, .. }, .. } => {
                call_id.text().and_then(|id| running.take(&id));
            }
            _ => {}
        }
    }
    !running.is_empty()
}

/// Whether the last reply's step is still open, so that those of its calls which have no result are running.
pub fn is_mid_step(events: Events<'_>) -> bool {
    let last = events.last(&[Kind::TurnStart, Kind::TurnEnd, Kind::StepEnd, Kind::AssistantMessage]);
    events.open_turn().is_some() && last.is_some_and(|event| event.kind == Kind::AssistantMessage)
}
