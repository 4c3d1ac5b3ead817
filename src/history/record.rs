//! The eight kinds of append, and the line that each one stores.

use crate::clock;
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, Json, JsonBuf, Text, clip};

/// Where a key of a stored line gets its value.
#[derive(Clone, Copy)]
enum Source {
    /// This JSON text.
    Fixed(&'static str),
    /// The option of the key's name, which must be a string.
    String,
    /// Likewise, from the option of another name.
    StringFrom(&'static str),
    /// A string if it is given.
    OptionalString,
    /// A string, empty unless it is given.
    StringOrEmpty,
    Bool,
    /// Any value, but there must be one.
    Any,
    OptionalAny,
    /// The caller's time, unchecked, or else the current one.
    Time,
    Now,
}

/// Each record's name in a call, and the keys of its line in order.
const LAYOUTS: [(&str, &[(&str, Source)]); 8] = {
    use Source::*;
    [
        (
            "user",
            &[
                ("type", Fixed(r#""user""#)),
                ("text", String),
                ("ts", Time),
                ("attachments", OptionalAny),
                ("agentMessage", OptionalString),
                ("sourceId", OptionalString),
            ],
        ),
        ("userPrompt", &[("type", Fixed(r#""debug-user-prompt""#)), ("agentMessage", String), ("ts", Time)]),
        (
            "assistant",
            &[
                ("type", Fixed(r#""assistant""#)),
                ("text", String),
                ("ts", Time),
                ("attachments", OptionalAny),
                ("noticeLevel", OptionalAny),
                ("noticeAction", OptionalAny),
            ],
        ),
        (
            "tool",
            &[
                ("type", Fixed(r#""tool""#)),
                ("toolName", String),
                ("toolInput", StringOrEmpty),
                ("ts", Time),
                ("toolUseId", OptionalString),
                ("fullInput", OptionalAny),
            ],
        ),
        (
            "toolResult",
            &[
                ("type", Fixed(r#""debug-tool-result""#)),
                ("toolUseId", String),
                ("text", StringFrom("content")),
                ("isError", Bool),
                ("ts", Time),
            ],
        ),
        (
            "interactionCreated",
            &[
                ("type", Fixed(r#""interaction""#)),
                ("id", String),
                ("kind", Any),
                ("status", Fixed(r#""pending""#)),
                ("payload", Any),
                ("text", String),
                ("ts", Time),
            ],
        ),
        (
            "interactionResolved",
            &[
                ("type", Fixed(r#""interaction""#)),
                ("id", String),
                ("status", Any),
                ("result", OptionalAny),
                ("resolvedVia", Any),
                ("text", String),
                ("ts", Time),
            ],
        ),
        (
            "editMarker",
            // A rewind hands back whatever `ts` the removed line had, or none, and that must be usable here.
            &[("type", Fixed(r#""edit-marker""#)), ("originalText", String), ("originalTs", OptionalAny), ("ts", Now)],
        ),
    ]
};

/// A checked record: its line up to the closing brace, since the store may have a last key to add.
pub struct Record(Vec<u8>);

impl Record {
    /// The record called `name`, with the values of the object `opts`.
    pub fn new(name: &str, opts: Json<'_>) -> Result<Self> {
        let Some((_, layout)) = LAYOUTS.iter().find(|(known, _)| *known == name) else {
            let (known, name) = (LAYOUTS.map(|(known, _)| known).join(", "), clip(name, 40));
            return Err(
                ErrorKind::InvalidArgument.because(format_args!("`record` must be one of {known}, not {name:?}"))
            );
        };
        let members = opts.members();
        let option = |name: &str| members.iter().rfind(|(key, _)| key.is(name)).map_or(Json::ABSENT, |member| member.1);
        let mut line = Vec::with_capacity(opts.raw().len() + 128);
        for &(key, source) in *layout {
            let name = if let Source::StringFrom(name) = source { name } else { key };
            let checked = source.check(name, option(name));
            let value = checked.map_err(|error| error.within("opts").into_kind(ErrorKind::InvalidArgument))?;
            let now = (matches!(source, Source::Time | Source::Now) && value.is_nullish())
                .then(|| JsonBuf::of(clock::iso(clock::now())));
            let value = now.as_ref().map_or(value, JsonBuf::json);
            if value.exists() {
                line.push(if line.is_empty() { b'{' } else { b',' });
                key.encode(&mut line);
                line.push(b':');
                line.extend_from_slice(value.compact().as_bytes());
            }
        }
        Ok(Self(line))
    }

    /// The finished line, which names its session if there is a `sid`.
    pub(super) fn into_line(self, sid: Option<&Text<'_>>) -> Vec<u8> {
        let Self(mut line) = self;
        if let Some(sid) = sid {
            line.extend_from_slice(br#","sid":"#);
            sid.encode(&mut line);
        }
        line.extend_from_slice(b"}\n");
        line
    }
}

impl Source {
    /// The value to store when the option `name` is `given`. What would read back as empty text is refused.
    fn check<'a>(self, name: &str, given: Json<'a>) -> Result<Json<'a>> {
        match self {
            Self::Fixed(json) => Ok(Json::trusted(json)),
            Self::Now => Ok(Json::ABSENT),
            Self::Time | Self::OptionalAny => Ok(given),
            Self::Any => given.required(name),
            Self::Bool => given.required::<bool>(name).map(|_| given),
            Self::OptionalString if given.is_nullish() => Ok(given),
            Self::StringOrEmpty if given.is_nullish() => Ok(Json::trusted(r#""""#)),
            Self::String | Self::StringFrom(_) | Self::OptionalString | Self::StringOrEmpty => {
                if given.is_string() {
                    Ok(given)
                } else {
                    Err(given.mismatch(name, "a string"))
                }
            }
        }
    }
}
