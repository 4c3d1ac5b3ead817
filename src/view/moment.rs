//! What happens in a conversation, before any view has put it into words.
//!
//! A [`Json`] field is a string unless it says otherwise. Whatever is costly to work out is left to the view that
//! needs it.

use crate::history::summarize_tool_input;
use crate::json::{Json, JsonBuf, Text};
use crate::log;

pub enum Moment<'a> {
    TurnStart {
        turn: i64,
    },
    StepStart,
    /// A person's message, with its id if it has one.
    User {
        id: Json<'a>,
        content: Content<'a>,
    },
    /// A message that the host wrote in the user's place.
    Context(Content<'a>),
    Piece(Piece<'a>),
    /// The end of the text block that a display has open. If it is `wiped`, its text is taken back.
    Close {
        block: Block,
        wiped: bool,
    },
    /// The partial reply is void.
    Reset,
    /// The whole text of a reply.
    Reply(&'a Text<'a>),
    /// A usage object.
    Usage(Json<'a>),
    Call(&'a Call),
    Result {
        call: &'a Call,
        ok: bool,
        content: Content<'a>,
    },
    /// `call` is the open call that it is about, and `waiting` counts the other open approvals.
    Ask {
        id: Json<'a>,
        tool: Json<'a>,
        reason: Json<'a>,
        call: Option<&'a Call>,
        waiting: usize,
    },
    Decision {
        id: Json<'a>,
        outcome: Json<'a>,
    },
    /// An array of todos.
    Plan(Json<'a>),
    Notice(Severity, Json<'a>),
    /// `started` is the time of the `turn/start`.
    TurnEnd {
        started: i64,
        completed: bool,
    },
}

/// The one outcome of an approval that lets the call run, and the one that refuses it. Any other cancels it.
pub const ALLOWED: &str = "allowed-once";
pub const REJECTED: &str = "rejected";

#[derive(Clone, Copy)]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Copy)]
pub enum Voice {
    Reply,
    Reasoning,
}

/// The number of a turn, and of a step in it.
pub type Step = [i64; 2];

/// The pieces that a display joins into one text block.
#[derive(Clone, Copy)]
pub struct Block {
    pub voice: Voice,
    pub step: Step,
}

/// Some more of what the model is saying. It is never empty.
pub struct Piece<'a> {
    pub block: Block,
    pub text: &'a Text<'a>,
    /// The length of the reasoning shown so far, this piece included, in UTF-16 units.
    pub reasoning_units: usize,
}

/// The blocks of a message or a result.
#[derive(Clone, Copy)]
pub struct Content<'a>(pub Json<'a>);

impl<'a> Content<'a> {
    pub fn text(self) -> Text<'a> {
        self.0.text().unwrap_or_else(|| log::texts(self.0))
    }

    pub fn images(self) -> usize {
        self.0.items().into_iter().filter(|block| block.get("type").is("image")).count()
    }
}

pub struct Call {
    pub id: JsonBuf,
    pub name: JsonBuf,
    /// The string that the model wrote, which need not be JSON.
    pub arguments: JsonBuf,
    pub time: i64,
}

impl Call {
    /// The arguments as a value, or as the string they are if they do not parse.
    pub fn input(&self) -> JsonBuf {
        let written = self.arguments.json().str().unwrap_or_default();
        Json::parse(&written).map_or_else(|_| self.arguments.clone(), Json::to_buf)
    }

    pub fn summary(&self) -> String {
        summarize_tool_input(self.input().json())
    }
}

/// `json` if it is a string, else absent.
pub fn string(json: Json<'_>) -> Json<'_> {
    if json.is_string() { json } else { Json::ABSENT }
}

/// `json` if it is a string, else the empty one.
pub fn string_or_empty(json: Json<'_>) -> Json<'_> {
    string(json).or(Json::trusted(r#""""#))
}
