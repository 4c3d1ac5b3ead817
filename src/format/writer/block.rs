//! The content blocks that readers write. Their long values stay in the line that had them.

use std::borrow::Cow;

use crate::json::{Array, Encode, Indexed, Json, SharedJson, object};
use crate::log::{Lender, Lent};

#[derive(Clone, PartialEq)]
pub enum Block {
    Text(SharedJson),
    Reasoning { text: SharedJson, signature: SharedJson },
    Image { media_type: SharedJson, base64: SharedJson },
    Call(Call),
    Other(SharedJson),
}

#[derive(Clone, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON string, whose text is what the model wrote.
    pub arguments: SharedJson,
    /// What to show a person, if the arguments do not tell.
    pub title: Option<String>,
}

impl Block {
    pub fn text(text: impl Into<SharedJson>) -> Self {
        Self::Text(text.into())
    }

    pub fn reasoning<'a>(text: impl Into<SharedJson>, signature: impl Into<Indexed<'a>>) -> Self {
        let signature = Some(signature.into()).filter(|it| it.unquoted().is_some_and(|written| !written.is_empty()));
        Self::Reasoning { text: text.into(), signature: signature.unwrap_or_default().into() }
    }

    pub fn image(media_type: impl Into<SharedJson>, base64: impl Into<SharedJson>) -> Self {
        Self::Image { media_type: media_type.into(), base64: base64.into() }
    }

    /// `None` if `url` is not a string.
    pub fn image_at<'a>(url: impl Into<Indexed<'a>>) -> Option<Self> {
        let url = url.into();
        let text = url.str()?;
        Some(match text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            // Borrowed text has no escapes, so its offsets are those of the string as it is written.
            Some((media_type, base64)) if matches!(text, Cow::Borrowed(_)) => {
                Self::image(media_type, SharedJson::from(url).without_start(text.len() - base64.len()))
            }
            Some((media_type, base64)) => Self::image(media_type, base64),
            None => Self::of(object! { "type": "image", "url": &text }),
        })
    }

    /// The words of a text block.
    pub fn words(&self) -> Option<Cow<'_, str>> {
        if let Self::Text(text) = self { text.str() } else { None }
    }

    pub fn is_reasoning(&self) -> bool {
        match self {
            Self::Other(block) => block.indexed().get("type").is("redacted-reasoning"),
            _ => matches!(self, Self::Reasoning { .. }),
        }
    }

    /// Takes the signature off a reasoning block.
    pub fn unsign(&mut self) {
        if let Self::Reasoning { signature, .. } = self {
            *signature = SharedJson::default();
        }
    }

    pub fn of(block: impl Encode) -> Self {
        Self::Other(SharedJson::of(block))
    }
}

impl Call {
    /// `arguments` is either the model's text or the value that it was parsed into.
    pub fn new<'a>(id: Json<'_>, name: &str, arguments: impl Into<Indexed<'a>>) -> Self {
        let arguments = arguments.into().or(Json::EMPTY_OBJECT.into());
        let arguments = if arguments.is_string() { arguments.into() } else { SharedJson::spelling(arguments) };
        Self { id: Self::id(id), name: name.into(), arguments, title: None }
    }

    /// The data of its `tool/call`.
    pub(super) fn started<'a>(&'a self, turn: u64, step: u64, lender: &'a Lender) -> impl Encode {
        let (Self { id, name, title, .. }, arguments) = (self, lender.lend(&self.arguments));
        object! { "turn": turn, "step": step, "callId": id, "name": name, "arguments": arguments, "title": title }
    }

    /// A call that has no id still pairs with a result that has none.
    pub fn id(id: Json<'_>) -> String {
        id.str().filter(|id| !id.is_empty()).map_or_else(|| "call".into(), String::from)
    }
}

/// `blocks` as the content of an event, with their long values as loans.
pub(super) fn content<'a>(blocks: &'a [Block], lender: &'a Lender) -> impl Encode {
    Array(blocks.iter().map(move |block| LentBlock(block, Some(lender))))
}

/// The whole block, with no loans.
impl Encode for Block {
    fn encode(&self, out: &mut Vec<u8>) {
        LentBlock(self, None).encode(out);
    }
}

struct LentBlock<'a>(&'a Block, Option<&'a Lender>);

impl Encode for LentBlock<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let lend = |value| Lent(value, self.1);
        match self.0 {
            Block::Text(text) => object! { "type": "text", "text": lend(text) }.encode(out),
            Block::Reasoning { text, signature } => {
                object! { "type": "reasoning", "text": lend(text), "signature": lend(signature) }.encode(out);
            }
            Block::Image { media_type, base64 } => {
                object! { "type": "image", "mediaType": media_type, "data": lend(base64) }.encode(out);
            }
            Block::Call(Call { id, name, arguments, .. }) => {
                object! { "type": "tool-call", "id": id, "name": name, "arguments": lend(arguments) }.encode(out);
            }
            Block::Other(block) => lend(block).encode(out),
        }
    }
}
