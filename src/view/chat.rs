//! Updates as a chat page's protocol wants them: inside a turn, and with a start and an end around every text.
//!
//! The AI SDK's stream and AG-UI have this shape in common, and differ only in how they encode it.

use super::call_ids::distinct_id;
use super::update::{Piece, Update, plan_steps};
use crate::display;
use crate::json::{Encode, Json, JsonBuf, Text, object};
use crate::model::{Call, Ending, Outcome, Voice, text_json_in};

pub enum ChatEvent<'a> {
    TurnStart(Id),
    TurnEnd(Id, &'a Ending<'a>),
    StepStart,
    StepEnd,
    Start(Voice, Id),
    Delta(Voice, Id, &'a Text<'a>),
    End(Voice, Id),
    /// The end of a text that a retry has made void.
    Withdrawn(Id),
    /// `message` is the text that the call follows, or else an id that the calls of its step share.
    Call {
        call: Call<'a>,
        title: Json<'a>,
        message: Id,
    },
    Result(Id, Outcome<'a>),
    /// Something that neither protocol has a word for.
    Aside(&'static str, JsonBuf),
}

/// `turn:<seq>`, or `turn:<seq>:<part>` for something in it. The seq is that of the turn's first event.
#[derive(Clone, Copy)]
pub struct Id {
    seq: usize,
    part: u64,
}

/// The turn, step and texts that are open. The end of a turn resets it.
#[derive(Clone, Copy, Default)]
pub struct Chat {
    /// The last id that was given out in the open turn.
    last_id: Option<Id>,
    in_step: bool,
    text: Option<Id>,
    reasoning: Option<Id>,
    /// The `message` that the next call of this step belongs to.
    message: Option<Id>,
}

type Emit<'t> = &'t mut dyn FnMut(ChatEvent<'_>);

impl Chat {
    /// Converts an update of the event `seq`.
    pub fn convert(&mut self, update: Update<'_>, seq: usize, emit: Emit<'_>) {
        // Imported logs have things outside any turn. Words and calls start one; the rest is dropped.
        if self.last_id.is_none() {
            if !matches!(
                update,
                Update::TurnStart { .. } | Update::User { .. } | Update::Piece(_) | Update::Call { .. }
            ) {
                return;
            }
            emit(ChatEvent::TurnStart(*self.last_id.insert(Id { seq, part: 0 })));
        }
        match update {
            Update::StepStart => {
                self.end_step(emit);
                self.in_step = true;
                emit(ChatEvent::StepStart);
            }
            Update::Piece(Piece { block, text, .. }) => self.delta(block.voice, text, emit),
            Update::Close { wiped: false, .. } => self.end_texts(emit),
            Update::Reset => {
                self.end(Voice::Reasoning, emit);
                if let Some(id) = self.text.take() {
                    self.message = None;
                    emit(ChatEvent::Withdrawn(id));
                }
            }
            Update::Call { call, title, replaces, number } => {
                if replaces.is_none() {
                    self.end_texts(emit);
                }
                let message = self.message.unwrap_or_else(|| self.next_id());
                self.message = Some(message);
                let id = distinct_id(call.id, number);
                emit(ChatEvent::Call { call: Call { id: id.json(), ..call }, title, message });
            }
            Update::Result { outcome, number, .. } => {
                let id = distinct_id(outcome.call.id, number);
                let call = Call { id: id.json(), ..outcome.call };
                emit(ChatEvent::Result(self.next_id(), Outcome { call, ..outcome }));
            }
            Update::TurnEnd { ending, .. } => {
                self.end_step(emit);
                let turn = Id { part: 0, ..self.next_id() };
                *self = Self::default();
                emit(ChatEvent::TurnEnd(turn, ending));
            }
            other => aside(other).into_iter().for_each(|(name, data)| emit(ChatEvent::Aside(name, data))),
        }
    }

    /// Reasoning ends when text begins. Text stays open through reasoning, so that a retry can withdraw all of it.
    fn delta(&mut self, voice: Voice, text: &Text<'_>, emit: Emit<'_>) {
        if voice == Voice::Text {
            self.end(Voice::Reasoning, emit);
        }
        let open = *self.open(voice);
        let id = open.unwrap_or_else(|| self.next_id());
        if open.is_none() {
            *self.open(voice) = Some(id);
            self.message = self.text.or(self.message);
            emit(ChatEvent::Start(voice, id));
        }
        emit(ChatEvent::Delta(voice, id, text));
    }

    fn end_step(&mut self, emit: Emit<'_>) {
        self.end_texts(emit);
        self.message = None;
        if std::mem::take(&mut self.in_step) {
            emit(ChatEvent::StepEnd);
        }
    }

    fn end_texts(&mut self, emit: Emit<'_>) {
        self.end(Voice::Reasoning, emit);
        self.end(Voice::Text, emit);
    }

    fn end(&mut self, voice: Voice, emit: Emit<'_>) {
        if let Some(id) = self.open(voice).take() {
            emit(ChatEvent::End(voice, id));
        }
    }

    fn open(&mut self, voice: Voice) -> &mut Option<Id> {
        match voice {
            Voice::Text => &mut self.text,
            Voice::Reasoning => &mut self.reasoning,
        }
    }

    fn next_id(&mut self) -> Id {
        let id = self.last_id.get_or_insert(Id { seq: 0, part: 0 });
        id.part += 1;
        *id
    }
}

/// The name and the value of an update that is sent as a custom event.
fn aside(update: Update<'_>) -> Option<(&'static str, JsonBuf)> {
    Some(match update {
        Update::User { parts, .. } => ("user", JsonBuf::of(object! { "text": text_json_in(parts) })),
        Update::Warning(text) => ("notice", JsonBuf::of(object! { "text": text })),
        Update::Plan(todos) => ("plan", JsonBuf::of(object! { "steps": plan_steps(todos) })),
        Update::Ask { id, tool, reason, call, .. } => {
            let call_id = call.map(|(call, number)| distinct_id(call.id, number));
            ("ask", JsonBuf::of(object! { "id": id, "toolName": tool, "toolCallId": call_id, "reason": reason }))
        }
        Update::Decision { id, outcome } => ("ask-done", JsonBuf::of(object! { "id": id, "outcome": outcome })),
        _ => return None,
    })
}

impl Encode for Id {
    fn encode(&self, out: &mut Vec<u8>) {
        display::Id("turn", self.seq as u64, (self.part > 0).then_some(self.part)).encode(out);
    }
}
