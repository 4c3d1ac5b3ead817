//! What can be sent of a conversation, for a dialect to encode.

use std::borrow::Cow;

use super::profile::Profile;
use super::tree::Node;
use crate::json::Json;
use crate::model::{Conversation, Message, Part, Role, Tool, data_url};

/// The image types that every provider reads.
const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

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

pub enum Picture<'a> {
    Inline { media_type: Cow<'a, str>, base64: Cow<'a, str> },
    Url(Json<'a>),
}

impl<'a> Outgoing<'a> {
    pub fn of(conversation: Conversation<'a>, model: Json<'a>, base: Json<'a>, profile: &'static Profile) -> Self {
        let mut messages = conversation.messages.into_iter().filter_map(sendable).peekable();
        let mut system = Vec::new();
        while let Some(Message { parts, .. }) = messages.next_if(|message| message.role == Role::Instructions) {
            system.extend(parts.iter().filter_map(Part::words));
        }
        let max_tokens = conversation.max_tokens.filter(|_| conversation.model.and_then(Json::str) == model.str());
        Self { base, profile, model, max_tokens, system, tools: conversation.tools, messages: messages.collect() }
    }
}

fn sendable(mut message: Message<'_>) -> Option<Message<'_>> {
    let from_model = message.role == Role::Assistant;
    message.parts.retain(|part| match part {
        Part::Text(text) => !Node::from(*text).is_blank(),
        Part::Image(_) | Part::Data(_) | Part::Other { .. } => !from_model,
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
        Part::Other { kind, .. } => Some(Node::of(format!("[{} left out]", kind.str()?))),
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
