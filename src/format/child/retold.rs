//! A conversation as any agent can take it over.
//!
//! It has no reasoning, which only the provider that sealed it accepts, and none of the first agent's instructions,
//! since the next has its own. Each call holds its result, so that no writer can part them.

use std::collections::HashSet;

use crate::json::{Json, JsonBuf, is_blank, object};
use crate::model::{Call, Content, Ledger, Message, Part, Role};
use crate::provider::{Missing, NO_OUTPUT, Picture, fresh_id, plain};

/// The longest name of a tool, and the longest id of a call, that every provider takes.
const MAX_NAME: usize = 64;
const MAX_ID: usize = 40;

pub enum Said {
    /// What a person wrote.
    Prompt(Vec<Piece>),
    /// What the first agent added: a summary, an attached file, a notice.
    Context(Vec<Piece>),
    Reply {
        texts: Vec<String>,
        calls: Vec<AnsweredCall>,
    },
}

pub enum Piece {
    /// Never blank.
    Text(String),
    Image {
        media_type: String,
        base64: String,
    },
}

pub struct AnsweredCall {
    /// No other call in the conversation has it.
    pub id: String,
    pub name: String,
    /// An object.
    pub input: JsonBuf,
    /// Never empty.
    pub output: Vec<Piece>,
    pub failed: bool,
}

/// The calls of the last reply that have no result yet, if its step is still open.
pub fn running_calls<'a>(messages: &[Message<'a>], is_mid_step: bool) -> Vec<Call<'a>> {
    let Some(last_reply) = reply_in_progress(messages, is_mid_step) else { return Vec::new() };
    let mut ledger = Ledger::default();
    calls_in(messages[last_reply].content).for_each(|call| ledger.open(&call.id.text().unwrap_or_default(), call));
    for message in &messages[last_reply..] {
        if let Role::Result { call_id, .. } = message.role {
            ledger.take(&call_id.text().unwrap_or_default());
        }
    }
    ledger.waiting().copied().collect()
}

fn reply_in_progress(messages: &[Message<'_>], is_mid_step: bool) -> Option<usize> {
    messages.iter().rposition(|message| message.role == Role::Assistant).filter(|_| is_mid_step)
}

pub fn retell(messages: &[Message<'_>], is_mid_step: bool) -> Vec<Said> {
    let in_progress = reply_in_progress(messages, is_mid_step);
    let mut retelling = Retelling::default();
    for (index, message) in messages.iter().enumerate() {
        match message.role {
            Role::Instructions => {}
            Role::User if message.is_agent_instructions() => {}
            Role::User if message.is_context() => retelling.add(Said::Context, message.content),
            Role::User => retelling.add(Said::Prompt, message.content),
            Role::Assistant => {
                let missing = if Some(index) == in_progress { Missing::Running } else { Missing::Unknown };
                retelling.add_reply(message.content, missing);
            }
            Role::Result { call_id, failed } => retelling.add_result(call_id, message.content, failed),
        }
    }
    retelling.said
}

#[derive(Default)]
struct Retelling {
    said: Vec<Said>,
    /// For each call that has no result: the index of its reply in `said`, and its own among that reply's calls.
    waiting: Ledger<(usize, usize)>,
    ids: HashSet<String>,
}

impl Retelling {
    fn add(&mut self, said: fn(Vec<Piece>) -> Said, content: Content<'_>) {
        let pieces = pieces(content);
        if !pieces.is_empty() {
            self.said.push(said(pieces));
        }
    }

    /// Its calls start with a result that gives `missing` as the reason for having none.
    fn add_reply(&mut self, content: Content<'_>, missing: Missing) {
        let text_of = |part| if let Part::Text(text) = part { words(text) } else { None };
        let texts: Vec<_> = content.parts().filter_map(text_of).collect();
        // A call that an earlier reply left unanswered must not take the result of a new one with the same id.
        self.waiting = Ledger::default();
        let mut calls = Vec::new();
        for call in calls_in(content) {
            self.waiting.open_another(&call.id.text().unwrap_or_default(), (self.said.len(), calls.len()));
            calls.push(AnsweredCall {
                id: self.unused_id(&call.id.str().unwrap_or_default()),
                name: plain(&call.name.str().unwrap_or_default(), MAX_NAME),
                input: input_of(call),
                output: vec![Piece::Text(missing.placeholder().into())],
                failed: false,
            });
        }
        if !texts.is_empty() || !calls.is_empty() {
            self.said.push(Said::Reply { texts, calls });
        }
    }

    fn add_result(&mut self, call_id: Json<'_>, content: Content<'_>, failed: bool) {
        let place = self.waiting.take(&call_id.text().unwrap_or_default());
        let Some((reply, index)) = place else { return self.add(Said::Context, content) };
        if let Said::Reply { calls, .. } = &mut self.said[reply] {
            let output = Some(pieces(content)).filter(|pieces| !pieces.is_empty());
            calls[index].output = output.unwrap_or_else(|| vec![Piece::Text(NO_OUTPUT.into())]);
            calls[index].failed = failed;
        }
    }

    fn unused_id(&mut self, id: &str) -> String {
        let is_usable = plain(id, MAX_ID) == id && !self.ids.contains(id);
        let id = if is_usable { id.into() } else { fresh_id(id, self.ids.len(), &|id| self.ids.contains(id)) };
        self.ids.insert(id.clone());
        id
    }
}

fn calls_in(content: Content<'_>) -> impl Iterator<Item = Call<'_>> {
    content.parts().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
}

fn input_of(call: Call<'_>) -> JsonBuf {
    let written = call.arguments.str().unwrap_or_default();
    match Json::parse(&written) {
        Ok(object) if object.is_object() => Json::trusted(&object.well_formed()).to_buf(),
        _ if is_blank(&written) => Json::EMPTY_OBJECT.to_buf(),
        _ => JsonBuf::of(object! { "input": written }),
    }
}

fn words(text: Json<'_>) -> Option<String> {
    text.str().filter(|text| !is_blank(text)).map(String::from)
}

fn pieces(content: Content<'_>) -> Vec<Piece> {
    let left_out = |kind: &str| Some(Piece::Text(format!("[{kind} left out]")));
    let piece = |part| match part {
        Part::Text(text) => words(text).map(Piece::Text),
        Part::Data(value) => Some(Piece::Text(value.compact().into())),
        Part::Image(_) => match Picture::of(&part) {
            Some(Picture::Inline { media_type, base64 }) => {
                Some(Piece::Image { media_type: media_type.into(), base64: base64.into() })
            }
            Some(Picture::Url(url)) => Some(Piece::Text(format!("[image at {}]", url.str()?))),
            None => left_out("image"),
        },
        Part::Other { kind } => left_out(&kind.str()?),
        Part::Reasoning { .. } | Part::RedactedReasoning { .. } | Part::Call(_) => None,
    };
    content.parts().filter_map(piece).collect()
}
