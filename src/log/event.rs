//! One event, and the types of event that rules tell apart.

use std::borrow::Cow;

use super::ranges;
use crate::json::{Encode, Json, Obj};

/// The members that an event may have.
pub const ENVELOPE: [&str; 7] = ["type", "seq", "time", "data", "surfaceOp", "sourceEventSeqs", "ignorable"];

macro_rules! kinds {
    ($($kind:ident = $name:literal,)*) => {
        /// An event's `type`. The vocabulary keeps growing, so all the rest is `Other` and passes through.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($kind,)*
            Other,
        }

        impl Kind {
            #[inline]
            pub fn of(name: Json<'_>) -> Self {
                let named = |name: &str| match name {
                    $($name => Some(Self::$kind),)*
                    _ => None,
                };
                name.unquoted().and_then(named).or_else(|| named(&name.str()?)).unwrap_or(Self::Other)
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                    Self::Other => "other",
                }
            }
        }
    };
}

kinds! {
    TurnStart = "turn/start",
    TurnEnd = "turn/end",
    StepStart = "step/start",
    StepEnd = "step/end",
    UserMessage = "user/message",
    SystemMessage = "system/message",
    DeveloperMessage = "developer/message",
    AssistantMessage = "assistant/message",
    AssistantChunk = "assistant/chunk",
    AssistantAttempt = "assistant/attempt",
    ToolCall = "tool/call",
    ToolResult = "tool/result",
    RequestHeader = "request/header",
    Retry = "llm/retry",
    InboxSpliced = "agent/inbox/spliced",
    EndSeed = "session/end-seed",
    Descriptor = "subagent/descriptor",
    PresetSelected = "agent-preset/selected",
    ApprovalAsked = "approval/asked",
    ApprovalDecided = "approval/decided",
    TodoWrite = "todo/write",
}

/// How the text of a line differs from the events it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Several deltas in one row.
    Packed,
    /// Its `sourceEventSeqs` holds ranges.
    Ranged,
    /// It is not an object, or has members outside the envelope, which a seed must not.
    Untidy,
}

#[derive(Clone)]
pub struct Event<'a> {
    pub seq: usize,
    pub kind: Kind,
    pub(super) form: Form,
    pub(super) text: Cow<'a, str>,
}

impl<'a> Event<'a> {
    /// Like [`json`](Self::json), but borrowed from the log. Absent for a chunk that was unpacked from a row.
    pub fn stored(&self) -> Json<'a> {
        if let Cow::Borrowed(text) = self.text { Json::trusted(text) } else { Json::ABSENT }
    }

    pub fn json(&self) -> Json<'_> {
        Json::trusted(&self.text)
    }

    pub fn data(&self) -> Json<'_> {
        self.json().get("data")
    }

    /// A number in the event's data, such as its `turn`, or 0.
    pub fn number(&self, key: &str) -> i64 {
        self.data().get(key).int().unwrap_or(0)
    }

    /// The event with nothing but its envelope.
    pub(super) fn tidied(&self) -> impl Encode {
        Obj(ENVELOPE.into_iter().zip(self.json().pick(ENVELOPE)).collect::<Vec<_>>())
    }
}

/// The event as a host holds it in memory.
impl Encode for Event<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        if self.form == Form::Ranged { ranges::expand(self.json()).encode(out) } else { self.json().encode(out) }
    }
}
