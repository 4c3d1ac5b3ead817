//! What can be sent of a log's conversation, for a dialect to encode.

use super::tree::Node;
use crate::error::{ErrorKind, Reason, Result};
use crate::json::Json;
use crate::model::{Conversation, Image, Message, Part, Role, Tool};

/// The image types that every provider reads.
const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

pub struct Outgoing<'a> {
    /// The members of the request that the caller supplies.
    pub base: Json<'a>,
    pub model: Json<'a>,
    /// The log's limit, if the request is for the log's own model.
    pub max_tokens: Option<u64>,
    /// The instructions that come before everything else.
    pub system: Vec<Json<'a>>,
    pub tools: Vec<Tool<'a>>,
    /// Only a result can have no parts.
    pub messages: Vec<(Role<'a>, Vec<Part<'a>>)>,
}

impl<'a> Outgoing<'a> {
    pub fn of(conversation: Conversation<'a>, base: Json<'a>) -> Result<Self> {
        let model = base.get("model").or(conversation.model.unwrap_or_default());
        if !has_words(model) {
            let why = r#"the log names no model; supply one in `base`, as {"model": NAME}"#;
            return Err(ErrorKind::InvalidArgument.because(why).with_reason(Reason::NoModel));
        }
        let mut messages = conversation.messages.iter().filter_map(sendable).peekable();
        let mut system: Vec<_> = [conversation.system].into_iter().filter(|text| has_words(*text)).collect();
        while let Some((_, parts)) = messages.next_if(|(role, _)| *role == Role::Instructions) {
            system.extend(parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None }));
        }
        let max_tokens = conversation.max_tokens.filter(|_| conversation.model.and_then(Json::str) == model.str());
        Ok(Self { base, model, max_tokens, system, tools: conversation.tools, messages: messages.collect() })
    }
}

fn sendable<'a>(message: &Message<'a>) -> Option<(Role<'a>, Vec<Part<'a>>)> {
    let is_sendable = |part: &Part| match part {
        Part::Text(text) => has_words(*text),
        Part::Image(_) | Part::Other { .. } => message.role != Role::Assistant,
        Part::Reasoning { .. } | Part::RedactedReasoning { .. } | Part::Call(_) => message.role == Role::Assistant,
    };
    let parts: Vec<_> = message.content.parts().filter(is_sendable).collect();
    (matches!(message.role, Role::Result { .. }) || !parts.iter().all(Part::is_reasoning))
        .then_some((message.role, parts))
}

fn has_words(text: Json<'_>) -> bool {
    !Node::from(text).is_blank()
}

/// The picture in `part`, unless the log only refers to it or its type would be refused.
pub fn image_of<'a>(part: &Part<'a>) -> Option<Image<'a>> {
    let Part::Image(block) = part else { return None };
    Image::read(*block).filter(|image| match image {
        Image::Inline { media_type, base64 } => IMAGE_TYPES.contains(&&**media_type) && !base64.is_empty(),
        Image::Url(_) => true,
    })
}

/// The text of `part`, or a note in place of an attachment that cannot be sent.
pub fn text_of<'a>(part: &Part<'a>) -> Option<Node<'a>> {
    match part {
        Part::Text(text) => Some((*text).into()),
        Part::Image(_) => Some("[image left out]".into()),
        Part::Other { kind } => Some(Node::of(format!("[{} left out]", kind.str()?))),
        _ => None,
    }
}
