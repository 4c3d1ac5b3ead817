//! What happens in a conversation, before any view has rendered it.
//!
//! A [`Json`] field is a string unless it says otherwise. Whatever is costly to work out is left to the view that
//! needs it.

use crate::history::summarize_tool_input;
use crate::json::{Array, Encode, Json, Text, object};
use crate::model::{Call, Ending, MessageId, Outcome, Part, Step, Usage, Voice};

pub enum Update<'a> {
    TurnStart {
        turn: i64,
    },
    StepStart,
    /// A person's message, with its id if it has one.
    User {
        id: MessageId<Json<'a>>,
        parts: &'a [Part<'a>],
    },
    /// A message that the host wrote in the user's place. If it `is_compaction`, it is the first of those that a
    /// compaction has left in the place of earlier ones.
    Context {
        parts: &'a [Part<'a>],
        is_compaction: bool,
    },
    /// The system prompt of the requests that follow, or a system or developer message.
    Instructions(&'a [Part<'a>]),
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
    Usage(Usage),
    /// `title` is the host's own words for it, if any. ACP fills a call in while it runs: this one then `replaces`
    /// the open call that has its id.
    Call {
        call: Call<'a>,
        title: Json<'a>,
        replaces: Option<Call<'a>>,
        /// It counts from 1 among the calls that have its id, as far back as the view's client remembers them.
        number: usize,
    },
    /// `started` is the time of the call.
    Result {
        outcome: Outcome<'a>,
        title: Json<'a>,
        number: usize,
        started: i64,
    },
    /// `call` is the open call that it is about, with its number, and `waiting` counts the other open approvals.
    Ask {
        id: Json<'a>,
        tool: Json<'a>,
        reason: Json<'a>,
        call: Option<(Call<'a>, usize)>,
        waiting: usize,
    },
    Decision {
        id: Json<'a>,
        outcome: Json<'a>,
    },
    /// An array of todos.
    Plan(Json<'a>),
    Warning(Json<'a>),
    Error(Json<'a>),
    /// `started` is the time of the `turn/start`.
    TurnEnd {
        started: i64,
        ending: &'a Ending<'a>,
    },
}

/// The one outcome of an approval that lets the call run, and the one that refuses it. Any other cancels it.
pub const ALLOWED: &str = "allowed-once";
pub const REJECTED: &str = "rejected";

/// The pieces that a display joins into one text block.
#[derive(Clone, Copy)]
pub struct Block {
    pub voice: Voice,
    pub step: Step,
}

/// Some more of the model's text or reasoning. It is never empty.
pub struct Piece<'a> {
    pub block: Block,
    pub text: &'a Text<'a>,
    /// The length of the reasoning shown so far, this piece included, in UTF-16 units.
    pub reasoning_units: usize,
}

/// A call's arguments on one short line.
pub fn summary(call: Call<'_>) -> String {
    summarize_tool_input(call.input().json())
}

/// How many of `parts` are pictures, if any are.
pub fn image_count(parts: &[Part<'_>]) -> Option<usize> {
    Some(parts.iter().filter_map(Part::image).count()).filter(|&count| count > 0)
}

/// The steps of a plan, from an array of todos.
pub fn plan_steps(todos: Json<'_>) -> impl Encode {
    let steps = todos.items().into_iter().map(|todo| todo.pick(["content", "status"]).map(string_or_empty));
    Array(steps.map(|[text, state]| object! { "text": text, "state": state }))
}

/// `json` if it is a string, else the empty one.
pub fn string_or_empty(json: Json<'_>) -> Json<'_> {
    json.if_string().or(Json::EMPTY_STRING)
}
