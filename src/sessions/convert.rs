//! Converting a conversation into a form that any agent can take over, for a `SessionWriter` to encode.
//!
//! It has no reasoning, which only the provider that signed it accepts, and none of the first agent's instructions,
//! since the next has its own. A reply has its text and then its calls, and their results follow it in that order.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::json::{Json, JsonCow, is_blank, object};
use crate::model::{Author, Call, CallOf, ImageOf, Ledger, Message, MessageOf, Part, PartOf, Role, RoleOf};
use crate::provider::{Missing, NO_OUTPUT, Picture, fresh_id, plain};

/// The longest name of a tool, and the longest id of a call, that every provider takes.
const MAX_NAME: usize = 64;
const MAX_ID: usize = 40;

/// A message after conversion. Its `parts` are never empty.
pub type ConvertedMessage<'a> = MessageOf<JsonCow<'a>>;
/// Text that is not blank, a picture as data, or a call with an id of its own and an object for its arguments.
pub type ConvertedPart<'a> = PartOf<JsonCow<'a>>;

/// The calls of the last reply that have no result yet, if its step is still open.
pub fn running_calls<'a>(messages: &[Message<'a>], is_mid_step: bool) -> Vec<Call<'a>> {
    let Some(last_reply) = reply_in_progress(messages, is_mid_step) else { return Vec::new() };
    let mut ledger = Ledger::default();
    messages[last_reply].calls().for_each(|call| ledger.open(&call.id.text().unwrap_or_default(), *call));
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

/// `missing` is why the calls of a step that is still open have no result.
pub fn convert_messages<'a>(
    messages: &[Message<'a>],
    is_mid_step: bool,
    missing: Missing,
) -> Vec<ConvertedMessage<'a>> {
    let in_progress = reply_in_progress(messages, is_mid_step);
    let mut conversion = Conversion { converted: Vec::with_capacity(messages.len()), ..Conversion::default() };
    for (index, message) in messages.iter().enumerate() {
        match message.role {
            Role::Instructions => {}
            Role::User if message.author == Author::HostInstructions => {}
            Role::User => {
                conversion.add(if message.is_prompt() { Author::Person } else { Author::Host }, &message.parts)
            }
            Role::Assistant => {
                conversion.add_reply(message, if Some(index) == in_progress { missing } else { Missing::Unknown });
            }
            Role::Result { call_id, failed } => conversion.add_result(call_id, &message.parts, failed),
        }
    }
    conversion.converted
}

/// A side thread's questions, each with its answer.
pub fn convert_answers(answers: &[[String; 2]]) -> Vec<ConvertedMessage<'static>> {
    let turn = |[question, answer]: &[String; 2]| {
        let prompt = ConvertedMessage { role: RoleOf::User, author: Author::Person, parts: vec![text(question)] };
        [prompt, ConvertedMessage::new(RoleOf::Assistant, vec![text(answer)])]
    };
    answers.iter().flat_map(turn).collect()
}

#[derive(Default)]
struct Conversion<'a> {
    converted: Vec<ConvertedMessage<'a>>,
    /// For each call that has no result: the index in `converted` of its placeholder.
    waiting: Ledger<usize>,
    ids: HashSet<Cow<'a, str>>,
}

impl<'a> Conversion<'a> {
    fn add(&mut self, author: Author, parts: &[Part<'a>]) {
        let parts = convert_parts(parts);
        if !parts.is_empty() {
            self.converted.push(ConvertedMessage { role: RoleOf::User, author, parts });
        }
    }

    /// Adds `reply`, and for each call a placeholder that gives `missing` as the reason. `add_result` replaces it if
    /// the real result follows.
    fn add_reply(&mut self, reply: &Message<'a>, missing: Missing) {
        // A call that an earlier reply left unanswered must not take the result of a new one with the same id.
        self.waiting = Ledger::default();
        let (start, mut parts) =
            (self.converted.len(), Vec::from_iter(reply.parts.iter().filter_map(|it| words(it.words()?))));
        for &call in reply.calls() {
            self.waiting.open_another(&call.id.text().unwrap_or_default(), self.converted.len() + 1);
            let (id, name) =
                (self.unused_id(call.id), JsonCow::of(plain(&call.name.str().unwrap_or_default(), MAX_NAME)));
            let role = RoleOf::Result { call_id: id.clone(), failed: false };
            self.converted.push(ConvertedMessage::new(role, vec![text(missing.placeholder())]));
            parts.push(PartOf::Call(CallOf { id, name, arguments: input_of(call) }));
        }
        if !parts.is_empty() {
            self.converted.insert(start, ConvertedMessage::new(RoleOf::Assistant, parts));
        }
    }

    fn add_result(&mut self, call_id: Json<'_>, parts: &[Part<'a>], has_failed: bool) {
        let place = self.waiting.take(&call_id.text().unwrap_or_default());
        let Some(result) = place.map(|place| &mut self.converted[place]) else { return self.add(Author::Host, parts) };
        result.parts =
            Some(convert_parts(parts)).filter(|parts| !parts.is_empty()).unwrap_or_else(|| vec![text(NO_OUTPUT)]);
        if let RoleOf::Result { failed, .. } = &mut result.role {
            *failed = has_failed;
        }
    }

    /// `given`, if every provider takes it and no earlier call has it. Otherwise a fresh id.
    fn unused_id(&mut self, given: Json<'a>) -> JsonCow<'a> {
        let id = given.str().unwrap_or_default();
        if plain(&id, MAX_ID) == id && self.ids.insert(id.clone()) {
            return given.mended();
        }
        let id = fresh_id(&id, self.ids.len(), &|id| self.ids.contains(id));
        self.ids.insert(id.clone().into());
        JsonCow::of(id)
    }
}

/// The arguments of `call` as an object.
pub fn input_of(call: Call<'_>) -> JsonCow<'_> {
    let whole = |object: Json<'_>| Json::trusted(&object.well_formed()).to_buf().into();
    if call.arguments.is_object() {
        return whole(call.arguments);
    }
    let written = call.arguments.str().unwrap_or_default();
    match Json::parse(&written) {
        Ok(object) if object.is_object() => whole(object),
        _ if is_blank(&written) => Json::EMPTY_OBJECT.into(),
        _ => JsonCow::of(object! { "input": written }),
    }
}

pub fn text(text: &str) -> ConvertedPart<'static> {
    PartOf::Text(JsonCow::of(text))
}

fn words(text: Json<'_>) -> Option<ConvertedPart<'_>> {
    text.has_words().then(|| PartOf::Text(text.mended()))
}

fn convert_parts<'a>(parts: &[Part<'a>]) -> Vec<ConvertedPart<'a>> {
    let left_out = |kind: &str| Some(text(&format!("[{kind} left out]")));
    let convert = |part: &Part<'a>| match *part {
        Part::Text(text) => words(text),
        Part::Data(value) => Some(text(&value.compact())),
        Part::Image(_) => match Picture::of(part) {
            Some(Picture::Inline { media_type, base64 }) => {
                let (media_type, base64) = (JsonCow::of(media_type), JsonCow::of(base64));
                Some(PartOf::Image(ImageOf { media_type, base64, url: JsonCow::default() }))
            }
            Some(Picture::Url(url)) => Some(text(&format!("[image at {}]", url.str()?))),
            None => left_out("image"),
        },
        Part::Other { kind, .. } => left_out(&kind.str()?),
        Part::Reasoning { .. } | Part::RedactedReasoning { .. } | Part::Call(_) => None,
    };
    parts.iter().filter_map(convert).collect()
}
