//! The events of a log, typed. Every format's events are read as these, so that forks, views and requests need not know
//! the format. Values are spans of the log. A [`Json`] field is a string, if the log is well formed.

use super::message::{Call, Message};
use super::stream::{EmbeddedStream, StreamEvent};
use super::tool::ResultNotes;
use crate::json::{Encode, Json, JsonCow};
use crate::live::LiveChunk;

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

impl Kind {
    /// Whether events of this kind are what a model is sent.
    pub fn is_message(self) -> bool {
        use Kind::{AssistantMessage, DeveloperMessage, SystemMessage, ToolResult, UserMessage};
        matches!(self, UserMessage | AssistantMessage | ToolResult | SystemMessage | DeveloperMessage)
    }
}

/// One event of a log, parsed.
pub struct TypedEvent<'a> {
    pub time: i64,
    /// The turn and the step that it names. Either is 0 if it names none.
    pub step: Step,
    /// It stands in for earlier messages, as a summary or a pruned result does.
    pub is_replacement: bool,
    pub body: Body<'a>,
}

/// What an event holds, by its kind.
pub enum Body<'a> {
    TurnStart,
    TurnEnd(Ending<'a>),
    StepStart,
    StepEnd,
    /// Any message but the assistant's. Only a result has `notes`.
    Message {
        id: MessageId<Json<'a>>,
        message: Message<'a>,
        notes: ResultNotes<'a>,
    },
    Reply(Reply<'a>),
    Chunk(StreamEvent<'a>),
    /// A request that failed, with what it had streamed.
    Attempt(EmbeddedStream<'a>),
    Retry {
        message: Json<'a>,
    },
    /// The call starts to run. `title` is the host's own words for it, if it has any.
    Call {
        call: Call<'a>,
        title: Json<'a>,
    },
    Settings(Settings<'a>),
    Asked(Approval<'a>),
    Decided {
        id: Json<'a>,
        outcome: Json<'a>,
    },
    /// An array of todos.
    Plan(Json<'a>),
    Other,
}

/// A response of the model, or a piece of one.
pub struct Reply<'a> {
    pub id: MessageId<Json<'a>>,
    pub message: Message<'a>,
    /// Absent if the log does not name it.
    pub model: Json<'a>,
    /// It is a later piece of the last reply that has its id.
    pub continues: bool,
    pub stream: EmbeddedStream<'a>,
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MessageId<V> {
    /// The log's own.
    Given(V),
    /// For a log that gives it none: its number among the messages.
    Numbered(u32),
}

/// How the requests that follow are made.
#[derive(Default)]
pub struct Settings<'a> {
    pub provider: Json<'a>,
    pub model: Json<'a>,
    pub max_tokens: Option<u64>,
    pub system: JsonCow<'a>,
    /// The name, the description and the schema of each.
    pub tools: Vec<[Json<'a>; 3]>,
}

/// A position in a session: a turn, and within it a step, which is one reply of the model with its calls' results.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Step {
    pub turn: i64,
    pub step: i64,
}

pub type Ending<'a> = EndingOf<Json<'a>>;

/// Why a turn ended.
#[derive(Clone, Copy, PartialEq)]
pub enum EndingOf<V> {
    Completed,
    /// It was left unfinished, as by a crash or by a new prompt.
    Interrupted,
    /// The user stopped it.
    Cancelled,
    MaxTokens,
    Blocked,
    /// With the error's message.
    Error(V),
    /// With the host's word for it.
    Other(V),
}

/// A request for permission to run a tool.
#[derive(Clone, Copy)]
pub struct Approval<'a> {
    pub id: Json<'a>,
    pub tool: Json<'a>,
    pub reason: Json<'a>,
    pub call_id: Json<'a>,
}

/// The tokens of one request. `input` leaves out those that were read from the cache or written to it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub input: i64,
    pub output: i64,
    pub cache_read: Option<i64>,
    pub cache_write: Option<i64>,
}

/// A chunk that the host has published outside the log.
pub struct LiveEvent<'a> {
    /// `None` if it does not name one.
    pub step: Option<Step>,
    pub time: i64,
    pub event: StreamEvent<'a>,
}

impl<'a> Body<'a> {
    pub fn into_message(self) -> Option<Message<'a>> {
        if let Self::Message { message, .. } | Self::Reply(Reply { message, .. }) = self { Some(message) } else { None }
    }
}

impl<V> MessageId<V> {
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> MessageId<W> {
        match self {
            Self::Given(id) => MessageId::Given(convert(id)),
            Self::Numbered(number) => MessageId::Numbered(number),
        }
    }
}

impl Encode for MessageId<Json<'_>> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Given(id) => id.encode(out),
            Self::Numbered(number) => format!("message-{number}").encode(out),
        }
    }

    fn is_absent(&self) -> bool {
        matches!(self, Self::Given(id) if !id.is_string())
    }
}

impl Step {
    pub fn of_live(live: &LiveChunk<'_>) -> Option<Self> {
        Some(Self { turn: live.turn.int()?, step: live.step.int()? })
    }
}

impl<V> EndingOf<V> {
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> EndingOf<W> {
        match self {
            Self::Completed => EndingOf::Completed,
            Self::Interrupted => EndingOf::Interrupted,
            Self::Cancelled => EndingOf::Cancelled,
            Self::MaxTokens => EndingOf::MaxTokens,
            Self::Blocked => EndingOf::Blocked,
            Self::Error(message) => EndingOf::Error(convert(message)),
            Self::Other(word) => EndingOf::Other(convert(word)),
        }
    }
}

impl<'a> Ending<'a> {
    /// The ending that hosts call `word`.
    pub fn named(word: Json<'a>, error: Json<'a>) -> Self {
        let known = [Self::Completed, Self::Interrupted, Self::Cancelled, Self::MaxTokens, Self::Blocked];
        known.into_iter().chain([Self::Error(error)]).find(|it| it.word().same_text(word)).unwrap_or(Self::Other(word))
    }

    pub fn word(self) -> Json<'a> {
        Json::trusted(match self {
            Self::Completed => r#""completed""#,
            Self::Interrupted => r#""interrupted""#,
            Self::Cancelled => r#""aborted""#,
            Self::MaxTokens => r#""max-tokens""#,
            Self::Blocked => r#""blocked""#,
            Self::Error(_) => r#""error""#,
            Self::Other(word) => word.raw(),
        })
    }
}

impl Usage {
    /// `None` unless the first two are counts.
    pub fn of([input, output, cache_read, cache_write]: [Json<'_>; 4]) -> Option<Self> {
        let count = |json: Json<'_>| json.int().filter(|&count| count >= 0);
        let (cache_read, cache_write) = (count(cache_read), count(cache_write));
        Some(Self { input: count(input)?, output: count(output)?, cache_read, cache_write })
    }

    /// Subtracts `cache_read` from `input`, for a provider that counts it there too.
    pub fn without_cached(self) -> Self {
        Self { input: (self.input - self.cache_read.unwrap_or(0)).max(0), ..self }
    }

    /// The tokens of the whole input, cached or not.
    pub fn whole_input(self) -> i64 {
        self.input + self.cache_read.unwrap_or(0) + self.cache_write.unwrap_or(0)
    }
}

impl<'a> LiveEvent<'a> {
    pub fn read(live: &LiveChunk<'a>) -> Option<Self> {
        let (step, time) = (Step::of_live(live), live.time.int().unwrap_or(0));
        Some(Self { step, time, event: StreamEvent::of_chunk(live.chunk)? })
    }
}
