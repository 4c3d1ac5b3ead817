//! What a message holds.

use std::borrow::Cow;

use crate::json::{Json, JsonBuf, Text};

/// A string, or a list of blocks.
#[derive(Clone, Copy, Default)]
pub struct Content<'a>(pub Json<'a>);

/// One block of content. Text stays the JSON string that it was written as.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Text(Json<'a>),
    Reasoning {
        text: Json<'a>,
        signature: Json<'a>,
    },
    RedactedReasoning {
        data: Json<'a>,
    },
    Call(Call<'a>),
    Image(Image<'a>),
    /// A tool's output that is a value, not text.
    Data(Json<'a>),
    /// A block of a type that no rule knows.
    Other {
        kind: Json<'a>,
    },
}

/// A tool call. Each member is a string, if the log is sound.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub id: Json<'a>,
    pub name: Json<'a>,
    /// The text that the model wrote, which need not be JSON. Some providers give the object that it spells instead.
    pub arguments: Json<'a>,
}

/// A [`Call`] that outlives its span.
pub struct CallBuf([JsonBuf; 3]);

/// A picture, as data or as a URL. A log that only refers to it has neither.
#[derive(Clone, Copy, Default)]
pub struct Image<'a> {
    pub media_type: Json<'a>,
    pub base64: Json<'a>,
    pub url: Json<'a>,
}

impl<'a> Content<'a> {
    pub fn parts(self) -> impl Iterator<Item = Part<'a>> {
        let whole = self.0.is_string().then_some(Part::Text(self.0));
        whole.into_iter().chain(self.0.items().into_iter().filter_map(Part::read))
    }

    /// The text parts, joined by newlines.
    pub fn text(self) -> Text<'a> {
        let mut texts = self.parts().filter_map(|part| if let Part::Text(text) = part { text.text() } else { None });
        let mut joined = texts.next().unwrap_or_default();
        for text in texts {
            joined.push(&"\n".into());
            joined.push(&text);
        }
        joined
    }

    /// The text that the content starts with, whatever the type of its first block.
    pub fn lead(self) -> Text<'a> {
        let first = self.0.items().first().copied().unwrap_or(self.0);
        first.text().or_else(|| first.get("text").text()).unwrap_or_default()
    }

    /// How many pictures it has, if any.
    pub fn images(self) -> Option<usize> {
        Some(self.parts().filter(|part| matches!(part, Part::Image(_))).count()).filter(|&count| count > 0)
    }

    pub fn has_blocks(self) -> bool {
        self.0.raw().strip_prefix('[').is_some_and(|rest| !rest.trim_ascii_start().starts_with(']'))
    }
}

impl<'a> Part<'a> {
    fn read(block: Json<'a>) -> Option<Self> {
        let [kind, text, signature, data, id, name, arguments] =
            block.pick(["type", "text", "signature", "data", "id", "name", "arguments"]);
        Some(match &*kind.str()? {
            "text" => Self::Text(text),
            "reasoning" => Self::Reasoning { text, signature },
            "redacted-reasoning" => Self::RedactedReasoning { data },
            "tool-call" => Self::Call(Call { id, name, arguments }),
            "image" => {
                let [media_type, url] = block.pick(["mediaType", "url"]);
                Self::Image(Image { media_type, base64: data, url })
            }
            _ => Self::Other { kind },
        })
    }

    pub fn is_reasoning(&self) -> bool {
        matches!(self, Self::Reasoning { .. } | Self::RedactedReasoning { .. })
    }
}

impl<'a> Call<'a> {
    /// The call as it is shown: always with a name, and with arguments that are a string.
    pub fn shown(self) -> Self {
        let string_or = |json: Json<'a>, fallback| if json.is_string() { json } else { Json::trusted(fallback) };
        Self { id: self.id, name: string_or(self.name, r#""tool""#), arguments: string_or(self.arguments, r#""""#) }
    }

    pub fn to_buf(self) -> CallBuf {
        CallBuf([self.id, self.name, self.arguments].map(Json::to_buf))
    }

    /// The arguments as a value, or as the string they are if they do not parse.
    pub fn input(self) -> JsonBuf {
        let written = self.arguments.str().unwrap_or_default();
        Json::parse(&written).unwrap_or(self.arguments).to_buf()
    }
}

impl CallBuf {
    pub fn call(&self) -> Call<'_> {
        let [id, name, arguments] = self.0.each_ref().map(JsonBuf::json);
        Call { id, name, arguments }
    }
}

impl<'a> Image<'a> {
    pub fn at(url: Json<'a>) -> Self {
        Self { url, ..Self::default() }
    }

    /// Its media type and its data, even if they are written as a `data:` URL.
    pub fn inline(self) -> Option<[Cow<'a, str>; 2]> {
        let Some(url) = self.url.str() else { return Some([self.media_type.str()?, self.base64.str()?]) };
        let (media_type, base64) = url.strip_prefix("data:")?.split_once(";base64,")?;
        Some([media_type.to_owned().into(), base64.to_owned().into()])
    }

    pub fn is_on_the_web(self) -> bool {
        self.url.str().is_some_and(|url| url.starts_with("https://") || url.starts_with("http://"))
    }
}
