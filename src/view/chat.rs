//! Moments as a chat page's protocol wants them: inside a turn, and with a start and an end around every text.
//!
//! The AI SDK's stream and AG-UI have this shape in common, and differ only in their words.

use super::moment::{Moment, Piece, Severity, todo};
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

/// What is open. The end of a turn leaves it as new.
#[derive(Clone, Copy, Default)]
pub struct Chat {
    /// The last id that was given out in the open turn.
    last_id: Option<Id>,
    in_step: bool,
    text: Option<Id>,
    reasoning: Option<Id>,
    message: Option<Id>,
}

type Tell<'t> = &'t mut dyn FnMut(ChatEvent<'_>);

impl Chat {
    /// Takes in a moment of the event `seq`.
    pub fn hear(&mut self, moment: Moment<'_>, seq: usize, tell: Tell<'_>) {
        // Imported logs have things outside any turn. Words and calls start one; the rest can go unsaid.
        if self.last_id.is_none() {
            if !matches!(
                moment,
                Moment::TurnStart { .. } | Moment::User { .. } | Moment::Piece(_) | Moment::Call { .. }
            ) {
                return;
            }
            tell(ChatEvent::TurnStart(*self.last_id.insert(Id { seq, part: 0 })));
        }
        match moment {
            Moment::StepStart => {
                self.end_step(tell);
                self.in_step = true;
                tell(ChatEvent::StepStart);
            }
            Moment::Piece(Piece { block, text, .. }) => self.say(block.voice, text, tell),
            Moment::Close { wiped: false, .. } => self.end_texts(tell),
            Moment::Reset => {
                self.end(Voice::Reasoning, tell);
                if let Some(id) = self.text.take() {
                    self.message = None;
                    tell(ChatEvent::Withdrawn(id));
                }
            }
            Moment::Call { call, title, replaces, namesakes } => {
                if replaces.is_none() {
                    self.end_texts(tell);
                }
                let message = self.message.unwrap_or_else(|| self.next_id());
                self.message = Some(message);
                let id = distinct_id(call, namesakes);
                tell(ChatEvent::Call { call: Call { id: id.json(), ..call }, title, message });
            }
            Moment::Result { outcome, namesakes, .. } => {
                let id = distinct_id(outcome.call, namesakes);
                let call = Call { id: id.json(), ..outcome.call };
                tell(ChatEvent::Result(self.next_id(), Outcome { call, ..outcome }));
            }
            Moment::TurnEnd { ending, .. } => {
                self.end_step(tell);
                let turn = Id { part: 0, ..self.next_id() };
                *self = Self::default();
                tell(ChatEvent::TurnEnd(turn, ending));
            }
            other => aside(other).into_iter().for_each(|(name, data)| tell(ChatEvent::Aside(name, data))),
        }
    }

    /// Reasoning ends when text begins. Text stays open through reasoning, so that a retry can withdraw all of it.
    fn say(&mut self, voice: Voice, text: &Text<'_>, tell: Tell<'_>) {
        if voice == Voice::Text {
            self.end(Voice::Reasoning, tell);
        }
        let open = *self.open(voice);
        let id = open.unwrap_or_else(|| self.next_id());
        if open.is_none() {
            *self.open(voice) = Some(id);
            self.message = self.text.or(self.message);
            tell(ChatEvent::Start(voice, id));
        }
        tell(ChatEvent::Delta(voice, id, text));
    }

    fn end_step(&mut self, tell: Tell<'_>) {
        self.end_texts(tell);
        self.message = None;
        if std::mem::take(&mut self.in_step) {
            tell(ChatEvent::StepEnd);
        }
    }

    fn end_texts(&mut self, tell: Tell<'_>) {
        self.end(Voice::Reasoning, tell);
        self.end(Voice::Text, tell);
    }

    fn end(&mut self, voice: Voice, tell: Tell<'_>) {
        if let Some(id) = self.open(voice).take() {
            tell(ChatEvent::End(voice, id));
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

/// Some servers number their calls afresh in each reply, and a page would take two with one id for the same call.
fn distinct_id(call: Call<'_>, namesakes: usize) -> JsonBuf {
    match namesakes {
        0 => call.id.to_buf(),
        _ => JsonBuf::of(format!("{}_{}", call.id.str().unwrap_or_default(), namesakes + 1)),
    }
}

fn aside(moment: Moment<'_>) -> Option<(&'static str, JsonBuf)> {
    Some(match moment {
        Moment::User { parts, .. } => ("user", JsonBuf::of(object! { "text": text_json_in(parts) })),
        Moment::Notice(Severity::Warning, text) => ("notice", JsonBuf::of(object! { "text": text })),
        Moment::Plan(todos) => {
            ("plan", JsonBuf::of(object! { "steps": todos.items().into_iter().map(todo).collect::<Vec<_>>() }))
        }
        Moment::Ask { id, tool, reason, call, .. } => {
            let call_id = call.map(|call| call.id);
            ("ask", JsonBuf::of(object! { "id": id, "toolName": tool, "toolCallId": call_id, "reason": reason }))
        }
        Moment::Decision { id, outcome } => ("ask-done", JsonBuf::of(object! { "id": id, "outcome": outcome })),
        _ => return None,
    })
}

impl Encode for Id {
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"\"turn:");
        self.seq.encode(out);
        if self.part > 0 {
            out.push(b':');
            self.part.encode(out);
        }
        out.push(b'"');
    }
}
