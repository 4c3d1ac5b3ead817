//! Messages and their parts, in no host's or provider's terms.
//!
//! Each type is generic over how it holds a JSON value, so that there is only one of each. A log stores them over its
//! spans, rules read them over [`Json`], and a fork, which has to make up some values, holds them over [`JsonCow`].
//! Text stays the JSON string that it was written as, so most of it is never decoded.

use std::borrow::Cow;

use data_url::DataUrl;

use crate::json::{Encode, Json, JsonBuf, JsonCow, Text};

/// How the message that separates a side thread from its parent's history starts.
pub const BOUNDARY_PREFIX: &str = "Side conversation boundary";
/// How the message that gives a session's work to another agent starts.
pub const HAND_OVER_PREFIX: &str = "Hand-over of this session from";

pub type Message<'a> = MessageOf<Json<'a>>;
pub type Role<'a> = RoleOf<Json<'a>>;
pub type Part<'a> = PartOf<Json<'a>>;
pub type Call<'a> = CallOf<Json<'a>>;
pub type Image<'a> = ImageOf<Json<'a>>;

/// All that a model is given.
#[derive(Default)]
pub struct Conversation<'a> {
    pub model: Option<Json<'a>>,
    /// The limit on a reply that went with that model.
    pub max_tokens: Option<u64>,
    pub tools: Vec<Tool<'a>>,
    /// The system prompt comes first, as instructions.
    pub messages: Vec<Message<'a>>,
}

/// A tool that the model may call.
pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: Json<'a>,
    /// A JSON Schema.
    pub parameters: Json<'a>,
}

pub struct MessageOf<V> {
    pub role: RoleOf<V>,
    /// Meaningful only for the role `User`.
    pub author: Author,
    pub parts: Vec<PartOf<V>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RoleOf<V> {
    /// A system or developer message.
    Instructions,
    User,
    Assistant,
    /// What came of the call `call_id`.
    Result {
        call_id: V,
        failed: bool,
    },
}

/// Who wrote a message in the user's role.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Person,
    /// The host, as context for the model: a summary, an attached file, a notice.
    Host,
    /// The host, about itself or its model. Another agent that takes the conversation over must not get it.
    HostInstructions,
    /// The message is a side thread's boundary.
    Boundary,
}

/// One block of a message's content.
#[derive(Clone, Copy, PartialEq)]
pub enum PartOf<V> {
    Text(V),
    Reasoning {
        text: V,
        signature: V,
    },
    RedactedReasoning {
        data: V,
    },
    Call(CallOf<V>),
    Image(ImageOf<V>),
    /// A tool's output that is a value, not text.
    Data(V),
    /// A block of a type that no rule knows. `block` is all of it, if that is kept.
    Other {
        kind: V,
        block: V,
    },
}

/// A tool call.
#[derive(Clone, Copy, PartialEq)]
pub struct CallOf<V> {
    pub id: V,
    pub name: V,
    /// The text that the model wrote, which need not be JSON, or the object that its host or provider parsed that into.
    pub arguments: V,
}

/// A picture, as data or as a URL. A log that only refers to it has neither.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ImageOf<V> {
    pub media_type: V,
    pub base64: V,
    pub url: V,
}

impl<'a> Tool<'a> {
    /// A tool of which only the name is known.
    pub fn named(name: Cow<'a, str>) -> Self {
        Self { name, description: Json::ABSENT, parameters: Json::trusted(r#"{"type":"object"}"#) }
    }

    pub fn new(name: Json<'a>, description: Json<'a>, parameters: Json<'a>) -> Option<Self> {
        let named = Self::named(name.str()?);
        Some(Self { description, parameters: parameters.or(named.parameters), ..named })
    }
}

impl<V> MessageOf<V> {
    pub fn new(role: RoleOf<V>, parts: Vec<PartOf<V>>) -> Self {
        Self { role, author: Author::Person, parts }
    }

    pub fn calls(&self) -> impl Iterator<Item = &CallOf<V>> + Clone {
        self.parts.iter().filter_map(|part| if let PartOf::Call(call) = part { Some(call) } else { None })
    }
}

impl Message<'_> {
    /// Whether it holds a person's own words.
    pub fn is_prompt(&self) -> bool {
        self.role == Role::User && self.author == Author::Person
    }
}

/// Whether a message whose first block has the string `lead` is a boundary.
pub fn is_boundary(lead: Json<'_>) -> bool {
    lead.head(BOUNDARY_PREFIX.len()).starts_with(BOUNDARY_PREFIX)
}

/// Whether it is a boundary or a hand-over. Some agents log these like a prompt, but no person typed them.
pub fn is_closing_note(lead: Json<'_>) -> bool {
    is_boundary(lead) || lead.head(HAND_OVER_PREFIX.len()).starts_with(HAND_OVER_PREFIX)
}

/// The text parts among `parts`, joined by newlines.
pub fn text_in<'a>(parts: &[Part<'a>]) -> Text<'a> {
    Text::join(parts.iter().filter_map(|part| part.words()?.text()), "\n")
}

/// The same as a JSON string, which one part already is.
pub fn text_json_in<'a>(parts: &[Part<'a>]) -> JsonCow<'a> {
    match parts {
        [Part::Text(only)] if only.is_string() => only.canonical(),
        _ => JsonCow::of(text_in(parts)),
    }
}

impl<V> PartOf<V> {
    pub fn is_reasoning(&self) -> bool {
        matches!(self, Self::Reasoning { .. } | Self::RedactedReasoning { .. })
    }

    /// The same part, with each value held another way.
    #[inline]
    pub fn map<W>(self, mut convert: impl FnMut(V) -> W) -> PartOf<W> {
        match self {
            Self::Text(text) => PartOf::Text(convert(text)),
            Self::Reasoning { text, signature } => {
                PartOf::Reasoning { text: convert(text), signature: convert(signature) }
            }
            Self::RedactedReasoning { data } => PartOf::RedactedReasoning { data: convert(data) },
            Self::Call(call) => PartOf::Call(call.map(convert)),
            Self::Image(ImageOf { media_type, base64, url }) => {
                PartOf::Image(ImageOf { media_type: convert(media_type), base64: convert(base64), url: convert(url) })
            }
            Self::Data(value) => PartOf::Data(convert(value)),
            Self::Other { kind, block } => PartOf::Other { kind: convert(kind), block: convert(block) },
        }
    }
}

impl<'a> Part<'a> {
    /// A text part, if `text` is a string.
    pub fn text(text: Json<'a>) -> Option<Self> {
        text.is_string().then_some(Self::Text(text))
    }

    /// A reasoning part, if `text` is a string.
    pub fn reasoning(text: Json<'a>, signature: Json<'a>) -> Option<Self> {
        text.is_string().then_some(Self::Reasoning { text, signature })
    }

    /// A block of which only the type is kept.
    pub fn other(kind: Json<'a>) -> Self {
        Self::Other { kind, block: Json::ABSENT }
    }

    /// The string of a text part.
    pub fn words(&self) -> Option<Json<'a>> {
        if let Self::Text(text) = self { Some(*text) } else { None }
    }

    /// The picture that it is. One whose source no rule knows has no members.
    pub fn image(&self) -> Option<Image<'a>> {
        match self {
            Self::Image(image) => Some(*image),
            Self::Other { kind, .. } if kind.is("image") => Some(Image::default()),
            _ => None,
        }
    }
}

impl<V> CallOf<V> {
    #[inline]
    pub fn map<W>(self, mut convert: impl FnMut(V) -> W) -> CallOf<W> {
        CallOf { id: convert(self.id), name: convert(self.name), arguments: convert(self.arguments) }
    }
}

impl CallOf<JsonBuf> {
    pub fn borrowed(&self) -> Call<'_> {
        Call { id: self.id.json(), name: self.name.json(), arguments: self.arguments.json() }
    }
}

impl<'a> Call<'a> {
    /// The call as it is shown: always with a name, and with arguments that are a string or an object.
    pub fn shown(self) -> Self {
        let name = if self.name.is_string() { self.name } else { Json::trusted(r#""tool""#) };
        let is_usable = self.arguments.is_string() || self.arguments.is_object();
        Self { id: self.id, name, arguments: if is_usable { self.arguments } else { Json::EMPTY_STRING } }
    }

    /// The arguments as the text that a model would write.
    pub fn arguments_text(self) -> Cow<'a, str> {
        if self.arguments.is_object() { self.arguments.compact() } else { self.arguments.str().unwrap_or_default() }
    }

    /// The same as a JSON string.
    pub fn arguments_string(self) -> JsonCow<'a> {
        if self.arguments.is_object() { JsonCow::of(self.arguments.compact()) } else { self.arguments.into() }
    }

    /// The arguments as a value, or as the string they are if they do not parse.
    pub fn input(self) -> JsonCow<'a> {
        if self.arguments.is_object() {
            return JsonCow::trusted(self.arguments.compact());
        }
        let written = self.arguments.str().unwrap_or_default();
        Json::parse(&written).map_or(self.arguments.into(), |input| input.to_buf().into())
    }
}

impl<'a> Image<'a> {
    pub fn at(url: Json<'a>) -> Self {
        Self { url, ..Self::default() }
    }

    pub fn of(media_type: Json<'a>, base64: Json<'a>) -> Self {
        Self { media_type, base64, url: Json::ABSENT }
    }

    /// Its media type and its data, even if they are written as a `data:` URL.
    pub fn inline(self) -> Option<[Cow<'a, str>; 2]> {
        let Some(mut url) = self.url.str() else { return Some([self.media_type.str()?, self.base64.str()?]) };
        // The data stays in Base64, which is how every provider takes it, so only the URL's head is parsed.
        let head = &url[..=url.find(',')?];
        let (parsed, start) = (DataUrl::process(head).ok()?, head.len());
        let media_type = format!("{}/{}", parsed.mime_type().type_, parsed.mime_type().subtype);
        head.to_ascii_lowercase().ends_with(";base64,").then_some(())?;
        match &mut url {
            Cow::Borrowed(url) => *url = &url[start..],
            Cow::Owned(url) => url.replace_range(..start, ""),
        }
        Some([media_type.into(), url])
    }

    pub fn is_on_the_web(self) -> bool {
        ["https://", "http://"].iter().any(|scheme| self.url.head(scheme.len()).starts_with(scheme))
    }

    /// `{mediaType, data}` or `{url}`, after the member `type` if that is given.
    pub fn encoded(self, kind: Option<&'static str>) -> impl Encode {
        let (media_type, data, url): (JsonCow, JsonCow, JsonCow) = match self.url.is_string().then(|| self.inline()) {
            None => (self.media_type.into(), self.base64.into(), JsonCow::default()),
            Some(Some([media_type, data])) => (JsonCow::of(media_type), JsonCow::of(data), JsonCow::default()),
            Some(None) => (JsonCow::default(), JsonCow::default(), self.url.mended()),
        };
        crate::json::object! { "type": kind, "mediaType": media_type, "data": data, "url": url }
    }
}

/// The `data:` URL of a picture.
pub fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}
