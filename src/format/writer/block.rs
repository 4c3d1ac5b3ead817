//! The content blocks that readers write.

use std::borrow::Cow;

use crate::json::{Encode, Json, JsonBuf, object};

#[derive(Clone, PartialEq)]
pub enum Block {
    Call(Call),
    Other(JsonBuf),
}

#[derive(Clone, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON string, whose text is what the model wrote.
    pub arguments: JsonBuf,
    /// What to show a person, if the arguments do not tell.
    pub title: Option<String>,
}

impl Block {
    pub fn text(text: impl Encode) -> Self {
        Self::of(object! { "type": "text", "text": text })
    }

    pub fn reasoning(text: impl Encode, signature: Json<'_>) -> Self {
        let signature = signature.unquoted().is_some_and(|written| !written.is_empty()).then_some(signature);
        Self::of(object! { "type": "reasoning", "text": text, "signature": signature })
    }

    pub fn image(media_type: impl Encode, base64: impl Encode) -> Self {
        Self::of(object! { "type": "image", "mediaType": media_type, "data": base64 })
    }

    pub fn image_at(url: &str) -> Self {
        match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((media_type, base64)) => Self::image(media_type, base64),
            None => Self::of(object! { "type": "image", "url": url }),
        }
    }

    /// The words of a text block.
    pub fn words(&self) -> Option<Cow<'_, str>> {
        let Self::Other(block) = self else { return None };
        let [kind, text] = block.json().pick(["type", "text"]);
        if kind.is("text") { text.str() } else { None }
    }

    pub fn is_reasoning(&self) -> bool {
        let Self::Other(block) = self else { return false };
        matches!(block.json().get("type").unquoted(), Some("reasoning" | "redacted-reasoning"))
    }

    /// Takes the signature off a reasoning block.
    pub fn unsign(&mut self) {
        if let Self::Other(block) = self
            && block.json().has("signature")
        {
            *block = block.json().with(&[("signature", &Json::ABSENT)]);
        }
    }

    pub fn of(block: impl Encode) -> Self {
        Self::Other(JsonBuf::of(block))
    }
}

impl Call {
    /// `arguments` is either the model's text or the value that it was parsed into.
    pub fn new(id: Json<'_>, name: &str, arguments: Json<'_>) -> Self {
        let arguments = if arguments.is_string() {
            JsonBuf::of(arguments)
        } else {
            JsonBuf::of(arguments.or(Json::EMPTY_OBJECT).compact())
        };
        Self { id: Self::id(id), name: name.into(), arguments, title: None }
    }

    /// The data of its `tool/call`.
    pub(super) fn started(&self, turn: u64, step: u64) -> impl Encode {
        let Self { id, name, arguments, title } = self;
        object! { "turn": turn, "step": step, "callId": id, "name": name, "arguments": arguments, "title": title }
    }

    /// A call that has no id still pairs with a result that has none.
    pub fn id(id: Json<'_>) -> String {
        id.str().filter(|id| !id.is_empty()).map_or_else(|| "call".into(), String::from)
    }
}

impl Encode for Block {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Call(Call { id, name, arguments, .. }) => {
                object! { "type": "tool-call", "id": id, "name": name, "arguments": arguments }.encode(out);
            }
            Self::Other(block) => block.encode(out),
        }
    }
}
