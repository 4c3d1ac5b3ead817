//! What the writer knows: where it is in the log, and what the open step holds.

use std::collections::HashMap;
use std::sync::Arc;

use super::appender::{EventAppender, Surface};
use super::block::Block;
use super::ending::Ending;
use super::request::Request;
use crate::json::{JsonBuf, Text};
use crate::model::Voice;

/// What a writer knows between calls.
#[derive(Default)]
pub struct WriterState {
    pub(super) progress: Progress,
    pub(super) surface: Surface,
}

pub struct Writer<'a, 'd> {
    pub(super) state: &'a mut Progress,
    pub(super) appender: EventAppender<'a, 'd>,
    /// The time of the line being read.
    pub(super) now: i64,
}

#[derive(Default)]
pub(super) struct Progress {
    pub at: Position,
    pub request: Arc<Request>,
    pub reply: Reply,
    /// The reply of the step that ended last, in case more of it follows.
    pub last_reply: Reply,
    pub open_calls: HashMap<String, OpenCall>,
    pub answered_calls: HashMap<String, AnsweredCall>,
    /// User messages that are held back until the open calls are answered.
    pub waiting: Vec<UserMessage>,
    /// How the turn will end, once it is closed.
    pub ending: Option<Ending>,
}

#[derive(Clone, Default)]
pub(super) struct Position {
    pub turn: u64,
    pub step: u64,
    pub phase: Phase,
    /// The last thing in the turn is a message that calls no tool.
    pub answered: bool,
    /// The time of the last thing that happened.
    pub time: i64,
    pub messages: u64,
    /// What the last `request/header` said, and how many bytes of instructions the headers have held in all.
    pub announced: Option<Arc<Request>>,
    pub announced_bytes: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    BetweenTurns,
    BetweenSteps,
    InStep,
}

/// The model's response in the open step.
#[derive(Default)]
pub(super) struct Reply {
    /// Empty until the model has spoken.
    pub id: String,
    /// The request that it answers.
    pub request: Arc<Request>,
    /// Text that is in the log as chunks, and not yet in a piece.
    pub streamed: Vec<(Voice, Text<'static>)>,
    pub run: Run,
    /// A piece of it is in the log.
    pub is_logged: bool,
    pub usage: Usage,
    /// How often it has been joined because a call changed.
    pub early_joins: usize,
}

/// The blocks of a reply since it last had all its calls answered.
#[derive(Default)]
pub(super) struct Run {
    pub blocks: Vec<Block>,
    /// How many of the blocks are in the log.
    pub logged: usize,
    /// The seqs of the pieces that hold those.
    pub pieces: Vec<usize>,
    /// The reply had pieces before this run.
    pub continues: bool,
    /// A call is no longer as its piece has it.
    pub is_amended: bool,
}

#[derive(Default)]
pub(super) enum Usage {
    #[default]
    Unknown,
    /// Later lines may have higher counts.
    SoFar(JsonBuf),
    Final(JsonBuf),
    Logged,
}

#[derive(Default)]
pub(super) struct OpenCall {
    /// Its place in the run's blocks.
    pub index: usize,
    pub amendments: usize,
    /// What it has put out ahead of its result.
    pub early_output: Vec<Block>,
}

pub(super) struct AnsweredCall {
    /// The seq of its first result.
    pub place: usize,
    pub extensions: usize,
}

/// Who wrote a user message.
#[derive(Clone, Copy)]
pub enum Author {
    Person,
    /// The host of this name, as context for the model.
    Host(&'static str),
    /// That host again, in the system's or the developer's role.
    System(&'static str),
}

pub(super) struct UserMessage {
    pub id: String,
    pub author: Author,
    pub blocks: Vec<Block>,
}

/// A point to go back to. The default is the empty log.
#[derive(Clone, Default)]
pub struct Mark {
    pub(super) at: Position,
    pub(super) len: usize,
}
