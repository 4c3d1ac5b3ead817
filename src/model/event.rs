//! What an event of a log means. A [`Json`] field is a string, if the log is sound.

use super::content::Call;
use super::message::{Message, Role};
use super::stream::{EmbeddedStream, StreamEvent};
use super::tool::ResultNotes;
use crate::json::Json;
use crate::live::LiveChunk;
use crate::log::Kind;

pub struct TypedEvent<'a> {
    pub time: i64,
    /// It stands in for earlier messages, as a summary or a pruned result does.
    pub is_replacement: bool,
    pub body: Body<'a>,
    data: Json<'a>,
}

pub enum Body<'a> {
    TurnStart {
        turn: i64,
    },
    TurnEnd(Ending<'a>),
    StepStart(Step),
    StepEnd,
    /// Any message but the assistant's.
    Message(Message<'a>),
    Reply {
        step: Step,
        message: Message<'a>,
        stream: EmbeddedStream<'a>,
        usage: Option<Usage<'a>>,
    },
    Chunk(Step, StreamEvent<'a>),
    /// A request that failed, with what it had streamed.
    Attempt(Step, EmbeddedStream<'a>),
    Retry {
        message: Json<'a>,
    },
    /// The call starts to run.
    Call(Call<'a>),
    Asked(Approval<'a>),
    Decided {
        id: Json<'a>,
        outcome: Json<'a>,
    },
    /// An array of todos.
    Plan(Json<'a>),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Step {
    pub turn: i64,
    pub step: i64,
}

pub enum Ending<'a> {
    Completed,
    Error {
        message: Json<'a>,
    },
    /// Interrupted, aborted and the like.
    Stopped {
        kind: Json<'a>,
    },
}

/// A request for permission to run a tool.
#[derive(Clone, Copy)]
pub struct Approval<'a> {
    pub id: Json<'a>,
    pub tool: Json<'a>,
    pub reason: Json<'a>,
    pub call_id: Json<'a>,
}

#[derive(Clone, Copy)]
pub struct Usage<'a>(Json<'a>);

/// A chunk that the host has published outside the log.
pub struct LiveEvent<'a> {
    /// `None` if it does not name one.
    pub step: Option<Step>,
    pub time: i64,
    pub event: StreamEvent<'a>,
}

impl<'a> TypedEvent<'a> {
    #[inline]
    pub fn read(kind: Kind, event: Json<'a>) -> Self {
        let [time, data, op] = event.pick(["time", "data", "surfaceOp"]);
        Self { time: int(time), is_replacement: op.get("op").is("replace"), body: Body::read(kind, data), data }
    }

    /// The host's own words for a [`Body::Call`].
    pub fn title(&self) -> Json<'a> {
        self.data.get("title")
    }

    /// What a tool's result says besides its message.
    pub fn result_notes(&self) -> ResultNotes<'a> {
        ResultNotes::read(self.data.get("meta"))
    }
}

impl<'a> Body<'a> {
    pub(super) fn read(kind: Kind, data: Json<'a>) -> Self {
        match kind {
            Kind::TurnStart => Self::TurnStart { turn: int(data.get("turn")) },
            Kind::TurnEnd => Self::TurnEnd(Ending::read(data.get("reason"))),
            Kind::StepStart => Self::StepStart(Step::of(data.pick(["turn", "step"]))),
            Kind::StepEnd => Self::StepEnd,
            Kind::UserMessage => Self::Message(Message::read(Role::User, data)),
            Kind::SystemMessage | Kind::DeveloperMessage => {
                Self::Message(Message::read(Role::Instructions, data.get("message")))
            }
            Kind::ToolResult => {
                let [message, error] = data.pick(["message", "error"]);
                Self::Message(Message::read_result(message, error.exists()))
            }
            Kind::AssistantMessage => {
                let [turn, step, message, stream, usage] = data.pick(["turn", "step", "message", "stream", "usage"]);
                let (message, usage) =
                    (Message::read(Role::Assistant, message), usage.is_object().then_some(Usage(usage)));
                Self::Reply { step: Step::of([turn, step]), message, stream: EmbeddedStream(stream), usage }
            }
            Kind::AssistantChunk => {
                let [turn, step, chunk] = data.pick(["turn", "step", "chunk"]);
                StreamEvent::of_chunk(chunk).map_or(Self::Other, |event| Self::Chunk(Step::of([turn, step]), event))
            }
            Kind::AssistantAttempt => {
                let [turn, step, stream] = data.pick(["turn", "step", "stream"]);
                Self::Attempt(Step::of([turn, step]), EmbeddedStream(stream))
            }
            Kind::Retry => Self::Retry { message: data.get("failure").get("message") },
            Kind::ToolCall => {
                let [id, name, arguments] = data.pick(["callId", "name", "arguments"]);
                Self::Call(Call { id, name, arguments })
            }
            Kind::ApprovalAsked => {
                let [id, tool, reason, call_id] = data.pick(["id", "toolName", "reason", "callId"]);
                Self::Asked(Approval { id, tool, reason, call_id })
            }
            Kind::ApprovalDecided => {
                let [id, outcome] = data.pick(["id", "outcome"]);
                Self::Decided { id, outcome }
            }
            Kind::TodoWrite => Self::Plan(data.get("todos")),
            _ => Self::Other,
        }
    }

    pub fn message(&self) -> Option<Message<'a>> {
        if let Self::Message(message) | Self::Reply { message, .. } = self { Some(*message) } else { None }
    }
}

impl Step {
    fn of([turn, step]: [Json<'_>; 2]) -> Self {
        Self { turn: int(turn), step: int(step) }
    }

    pub fn of_live(live: &LiveChunk<'_>) -> Option<Self> {
        Some(Self { turn: live.turn.int()?, step: live.step.int()? })
    }
}

impl<'a> Ending<'a> {
    fn read(reason: Json<'a>) -> Self {
        let [kind, error] = reason.pick(["kind", "error"]);
        match kind.str().as_deref() {
            Some("completed") => Self::Completed,
            Some("error") => Self::Error { message: error.get("message") },
            _ => Self::Stopped { kind },
        }
    }
}

impl Usage<'_> {
    /// The tokens of the whole input, cached or not, and those of the output.
    pub fn tokens(self) -> (i64, i64) {
        let counts = self.0.pick(["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"]);
        let [input, read, written, output] = counts.map(int);
        (input + read + written, output)
    }
}

impl<'a> LiveEvent<'a> {
    pub fn read(live: &LiveChunk<'a>) -> Option<Self> {
        Some(Self { step: Step::of_live(live), time: int(live.time), event: StreamEvent::of_chunk(live.chunk)? })
    }
}

fn int(json: Json<'_>) -> i64 {
    json.int().unwrap_or(0)
}
