//! The eight kinds of append, and the line that each one stores.
//!
//! One table, `LAYOUTS`, gives each record's keys in the order of the on-disk format, and how each is checked.
//!
//! | `record` | `opts` | Purpose |
//! | --- | --- | --- |
//! | `user` | `text, ts?, attachments?, agentMessage?, sourceId?` | Starts a turn. `sourceId` lets a host recognise a message that it has already stored |
//! | `userPrompt` | `agentMessage, ts?` | What the agent was really sent for the latest user message |
//! | `assistant` | `text, ts?, attachments?, noticeLevel?, noticeAction?` | A reply, whole or so far |
//! | `tool` | `toolName, toolInput?, ts?, toolUseId?, fullInput?` | A tool call: `toolInput` is a summary, `fullInput` any JSON |
//! | `toolResult` | `toolUseId, content, isError, ts?` | That call's result |
//! | `interactionCreated` | `id, kind, payload, text, ts?` | A question or a plan that waits for the user |
//! | `interactionResolved` | `id, status, result?, resolvedVia, text, ts?` | Its outcome |
//! | `editMarker` | `originalText, originalTs?` | Marks the next user message as an edit |
//!
//! `text`, `content`, `agentMessage`, `originalText`, `toolName`, `toolInput`, `toolUseId`, `sourceId` and `id` are
//! strings, and `isError` is a boolean. Another type, or a missing option without `?`, is `INVALID_ARGUMENT`. The other
//! values are stored unchecked. `ts` defaults to the current time, as in `2026-03-01T10:00:00.000Z`, and never decides
//! the order.

use super::line::LineType;
use crate::clock;
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, Json, JsonBuf, Text, clip};

/// A member of a stored line. Most take their value from the option that has their key.
#[derive(Clone, Copy)]
enum Member {
    String(&'static str),
    /// A string if it is given.
    OptionalString(&'static str),
    /// A string, empty unless it is given.
    StringOrEmpty(&'static str),
    Bool(&'static str),
    /// Any value, but there must be one.
    Any(&'static str),
    OptionalAny(&'static str),
    /// `text`: the option `content`, which must be a string.
    Content,
    /// `status`, which is `"pending"`.
    Pending,
    /// `ts`: the caller's time, unchecked, or else the current one.
    Time,
    /// `ts`: the current time.
    Now,
}

/// Each record's name in a call, the type of its line, and the members that follow that, in order.
const LAYOUTS: [(&str, LineType, &[Member]); 8] = {
    use LineType::*;
    use Member::*;
    const ATTACHMENTS: Member = OptionalAny("attachments");
    const TEXT: Member = String("text");
    [
        ("user", User, &[TEXT, Time, ATTACHMENTS, OptionalString("agentMessage"), OptionalString("sourceId")]),
        ("userPrompt", UserPrompt, &[String("agentMessage"), Time]),
        ("assistant", Assistant, &[TEXT, Time, ATTACHMENTS, OptionalAny("noticeLevel"), OptionalAny("noticeAction")]),
        (
            "tool",
            Tool,
            &[
                String("toolName"),
                StringOrEmpty("toolInput"),
                Time,
                OptionalString("toolUseId"),
                OptionalAny("fullInput"),
            ],
        ),
        ("toolResult", ToolResult, &[String("toolUseId"), Content, Bool("isError"), Time]),
        ("interactionCreated", Interaction, &[String("id"), Any("kind"), Pending, Any("payload"), TEXT, Time]),
        (
            "interactionResolved",
            Interaction,
            &[String("id"), Any("status"), OptionalAny("result"), Any("resolvedVia"), TEXT, Time],
        ),
        // A rewind hands back whatever `ts` the removed line had, or none, and that must be usable here.
        ("editMarker", EditMarker, &[String("originalText"), OptionalAny("originalTs"), Now]),
    ]
};

/// A checked record: its line up to the closing brace, since the store may have a last key to add.
pub struct Record(Vec<u8>);

impl Record {
    /// The record called `name`, with the values of the object `opts`.
    pub fn new(name: &str, opts: Json<'_>) -> Result<Self> {
        let Some((_, line_type, layout)) = LAYOUTS.iter().find(|(known, ..)| *known == name) else {
            let (known, name) = (LAYOUTS.map(|(known, ..)| known).join(", "), clip(name, 40));
            return Err(
                ErrorKind::InvalidArgument.because(format_args!("`record` must be one of {known}, not {name:?}"))
            );
        };
        let members = opts.members();
        let option = |name: &str| members.iter().rfind(|(key, _)| key.is(name)).map_or(Json::ABSENT, |member| member.1);
        let mut line = Vec::with_capacity(opts.raw().len() + 128);
        line.extend_from_slice(br#"{"type":"#);
        line_type.encode(&mut line);
        for member in *layout {
            let (key, value) =
                member.read(option).map_err(|error| error.within("opts").into_kind(ErrorKind::InvalidArgument))?;
            let now = (matches!(member, Member::Time | Member::Now) && value.is_nullish())
                .then(|| JsonBuf::of(clock::iso(clock::now())));
            let value = now.as_ref().map_or(value, JsonBuf::json);
            if value.exists() {
                line.push(b',');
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

impl Member {
    /// Its key, and the value to store. What would read back as empty text is refused.
    fn read<'a>(self, option: impl Fn(&str) -> Json<'a>) -> Result<(&'static str, Json<'a>)> {
        Ok(match self {
            Self::OptionalString(key) if option(key).is_nullish() => (key, option(key)),
            Self::StringOrEmpty(key) if option(key).is_nullish() => (key, Json::EMPTY_STRING),
            Self::String(key) | Self::OptionalString(key) | Self::StringOrEmpty(key) => (key, option(key).quoted(key)?),
            Self::Bool(key) => option(key).required::<bool>(key).map(|_| (key, option(key)))?,
            Self::Any(key) => (key, option(key).required(key)?),
            Self::OptionalAny(key) => (key, option(key)),
            Self::Content => ("text", option("content").quoted("content")?),
            Self::Pending => ("status", Json::trusted(r#""pending""#)),
            Self::Time => ("ts", option("ts")),
            Self::Now => ("ts", Json::ABSENT),
        })
    }
}
