//! One event, and the types of event that rules tell apart.

use std::borrow::Cow;

use super::loans::Loans;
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
    /// It is an outline, whose long values are loans.
    Outline,
}

#[derive(Clone)]
pub struct Event<'a> {
    pub seq: usize,
    pub kind: Kind,
    pub(super) form: Form,
    pub(super) text: Cow<'a, str>,
    /// For an outline: the store's loans, and where it is among them.
    pub(super) loans: Option<(&'a Loans, usize)>,
}

impl<'a> Event<'a> {
    /// Like [`json`](Self::json), but borrowed from the log. Absent for a chunk that was unpacked from a row.
    pub fn stored(&self) -> Json<'a> {
        match (&self.text, self.loans) {
            (Cow::Borrowed(outline), Some((loans, offset))) => Json::trusted(loans.whole(outline, offset)),
            (Cow::Borrowed(text), None) => Json::trusted(text),
            (Cow::Owned(_), _) => Json::ABSENT,
        }
    }

    pub fn json(&self) -> Json<'_> {
        if self.loans.is_some() { self.stored() } else { self.outline() }
    }

    /// The event, in which any long value of its content may be an empty string. It costs no copy of those.
    pub fn outline(&self) -> Json<'_> {
        Json::trusted(&self.text)
    }

    pub fn data(&self) -> Json<'_> {
        self.json().get("data")
    }

    /// A number in the event's data, such as its `turn`, or 0.
    pub fn number(&self, key: &str) -> i64 {
        self.outline().get("data").get(key).int().unwrap_or(0)
    }

    /// The event with nothing but its envelope.
    pub(super) fn tidied(&self) -> impl Encode {
        Obj(ENVELOPE.into_iter().zip(self.json().pick(ENVELOPE)).collect::<Vec<_>>())
    }
}

/// The event as a host holds it in memory.
impl Encode for Event<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.loans {
            Some((loans, offset)) => loans.write_whole(&self.text, offset, out),
            None if self.form == Form::Ranged => ranges::expand(self.json()).encode(out),
            None => self.json().encode(out),
        }
    }
}
