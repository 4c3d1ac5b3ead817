//! What can be sent of a conversation, for a dialect to encode.
//!
//! A conversation from a log or from another provider may have results far from their calls, blank text, and parts that
//! no request can hold. They are dealt with once here, so that each `Convert::encode` only has to write its API's
//! shapes.

use std::borrow::Cow;
use std::collections::HashMap;

use super::hosted;
use super::profile::Profile;
use super::tree::Node;
use crate::json::Json;
use crate::model::{Conversation, Message, Part, Role, Tool, data_url};

/// The image types that every provider reads.
const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

/// A conversation that is ready to be encoded, with the settings of its request.
pub struct Outgoing<'a> {
    /// The members of the request that the caller supplies.
    pub base: Json<'a>,
    pub profile: &'static Profile,
    pub model: Json<'a>,
    /// The conversation's limit, if the request is for its own model.
    pub max_tokens: Option<u64>,
    /// The instructions that come before everything else.
    pub system: Vec<Json<'a>>,
    pub tools: Vec<Tool<'a>>,
    /// Only a result can have no parts.
    pub messages: Vec<Message<'a>>,
}

/// An image in a form that a request can carry.
pub enum Picture<'a> {
    Inline { media_type: Cow<'a, str>, base64: Cow<'a, str> },
    Url(Json<'a>),
}

impl<'a> Outgoing<'a> {
    pub fn of(conversation: Conversation<'a>, model: Json<'a>, base: Json<'a>, profile: &'static Profile) -> Self {
        let mut messages = in_steps(conversation.messages).filter_map(sendable).peekable();
        let mut system = Vec::new();
        while let Some(Message { parts, .. }) = messages.next_if(|message| message.role == Role::Instructions) {
            system.extend(parts.iter().filter_map(Part::words));
        }
        let max_tokens = conversation.max_tokens.filter(|_| conversation.model.and_then(Json::str) == model.str());
        Self { base, profile, model, max_tokens, system, tools: conversation.tools, messages: messages.collect() }
    }
}

/// One message for each reply, and straight after it one for each result of its calls, which is the only order that
/// every provider takes. Responses has an item for each part of a reply, and lets a call have several outputs, anywhere
/// after it.
fn in_steps(messages: Vec<Message<'_>>) -> impl Iterator<Item = Message<'_>> {
    /// The latest calls with one id. There are several where Gemini has only the tool's name for one.
    #[derive(Default)]
    struct Called {
        step: usize,
        open: usize,
        last_result: usize,
    }
    let (mut steps, mut calls) = (Vec::<Vec<Message>>::new(), HashMap::<Cow<str>, Called>::new());
    let mut is_in_reply = false;
    for mut message in messages {
        let is_reply = message.role == Role::Assistant;
        let continues = std::mem::replace(&mut is_in_reply, is_reply) && is_reply;
        let step = steps.len() - usize::from(continues);
        for id in message.calls().filter(|_| is_reply).filter_map(|call| call.id.str()) {
            let called = calls.entry(id).or_default();
            *called = Called { step, open: if called.step == step { called.open + 1 } else { 1 }, last_result: 0 };
        }
        let id = if let Role::Result { call_id, .. } = message.role { call_id.str() } else { None };
        match id.and_then(|id| calls.get_mut(&id)) {
            Some(called) if called.open == 0 => steps[called.step][called.last_result].parts.append(&mut message.parts),
            Some(called) => {
                (called.open, called.last_result) = (called.open - 1, steps[called.step].len());
                steps[called.step].push(message);
            }
            None if continues => steps[step][0].parts.append(&mut message.parts),
            None => steps.push(vec![message]),
        }
    }
    steps.into_iter().flatten()
}

/// `message` without the parts that its role cannot send. `None` if at most reasoning is left, unless it is a result.
fn sendable(mut message: Message<'_>) -> Option<Message<'_>> {
    let from_model = message.role == Role::Assistant;
    // Only Gemini takes a picture in a reply.
    for picture in message.parts.iter_mut().filter(|part| from_model && part.image().is_some()) {
        *picture = Part::Text(Json::trusted(r#""[generated image left out]""#));
    }
    message.parts.retain(|part| match part {
        Part::Text(text) => !Node::from(*text).is_blank(),
        Part::Image(_) | Part::Data(_) => !from_model,
        Part::Other { kind, .. } => !from_model || hosted::is_hosted(*kind),
        Part::Reasoning { .. } | Part::RedactedReasoning { .. } | Part::Call(_) => from_model,
    });
    (matches!(message.role, Role::Result { .. }) || !message.parts.iter().all(Part::is_reasoning)).then_some(message)
}

impl<'a> Picture<'a> {
    /// The picture in `part`, unless the log only refers to it or its type would be refused.
    pub fn of(part: &Part<'a>) -> Option<Self> {
        let Part::Image(image) = part else { return None };
        if image.is_on_the_web() {
            return Some(Self::Url(image.url));
        }
        let [media_type, base64] = image.inline()?;
        (IMAGE_TYPES.contains(&&*media_type) && !base64.is_empty()).then_some(Self::Inline { media_type, base64 })
    }

    pub fn into_url(self) -> Node<'a> {
        match self {
            Self::Inline { media_type, base64 } => Node::of(data_url(&media_type, &base64)),
            Self::Url(url) => url.into(),
        }
    }
}

/// The text of `part`, or a note in place of an attachment that cannot be sent.
pub fn text_of<'a>(part: &Part<'a>) -> Option<Node<'a>> {
    match part {
        Part::Text(text) => Some((*text).into()),
        Part::Data(value) => Some(Node::of(value.compact())),
        Part::Image(_) => Some("[image left out]".into()),
        Part::Other { kind, block } => {
            hosted::note(*kind, *block).or_else(|| Some(format!("[{} left out]", kind.str()?))).map(Node::of)
        }
        _ => None,
    }
}

/// The texts as one string, with a blank line between them.
pub fn joined<'a>(texts: impl IntoIterator<Item = Node<'a>>) -> Node<'a> {
    let mut texts: Vec<_> = texts.into_iter().collect();
    if texts.len() == 1 {
        texts.remove(0)
    } else {
        Node::of(texts.iter().map(Node::str).collect::<Vec<_>>().join("\n\n"))
    }
}

/// The text of `parts` as one string, unless they hold a picture: then a list, whose items `text` and `picture` write.
pub fn string_or_list<'a>(
    parts: &[Part<'a>],
    text: fn(Node<'a>) -> Node<'a>,
    picture: fn(Node<'a>) -> Node<'a>,
) -> Node<'a> {
    if parts.iter().all(|part| Picture::of(part).is_none()) {
        return joined(parts.iter().filter_map(text_of));
    }
    let write = |part| Picture::of(part).map(|it| picture(it.into_url())).or_else(|| text_of(part).map(text));
    Node::list(parts.iter().filter_map(write))
}
