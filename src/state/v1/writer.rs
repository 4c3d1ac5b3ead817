//! What the writer that the readers shared had stored, beyond the events that it had written.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::format::writer;
use crate::json::JsonBuf;

#[derive(Deserialize)]
pub struct WriterState {
    pub progress: Progress,
    pub surface: Surface,
}

#[derive(Deserialize)]
pub struct Progress {
    pub at: Position,
    pub request: Request,
    pub reply: Reply,
    /// The data of user messages that were held back until the step's calls were answered.
    pub waiting: Vec<JsonBuf>,
    /// The seq from which the events are the end of a turn that later lines may take back.
    pub ending_seq: Option<usize>,
}

#[derive(Deserialize)]
pub struct Position {
    pub time: i64,
}

#[derive(Deserialize)]
pub struct Request {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub system: JsonBuf,
    pub tools: JsonBuf,
}

/// Changes to the last message that had not reached the log.
#[derive(Deserialize)]
pub struct Reply {
    pub late_usage: Option<JsonBuf>,
    pub late_calls: BTreeMap<usize, Call>,
}

#[derive(Deserialize)]
pub struct Surface {
    pub replacements: Vec<Replacement>,
}

/// The event `seq` took the place of the messages that a model saw from `place` on.
#[derive(Deserialize)]
pub struct Replacement {
    pub seq: usize,
    pub place: usize,
}

/// The point at which the log had `len` events.
#[derive(Deserialize)]
pub struct Mark {
    pub len: usize,
}

#[derive(Deserialize)]
pub enum Block {
    Call(Call),
    Other(JsonBuf),
}

#[derive(Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON string.
    pub arguments: JsonBuf,
}

impl From<Call> for writer::Call {
    fn from(Call { id, name, arguments }: Call) -> Self {
        Self { id, name, arguments: arguments.json().into(), title: None }
    }
}

impl From<Block> for writer::Block {
    fn from(block: Block) -> Self {
        match block {
            Block::Call(call) => Self::Call(call.into()),
            Block::Other(block) => Self::of(block),
        }
    }
}
