//! What the writer that the readers shared had stored, beyond the events that it had written.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;

use crate::json::{JsonBuf, object};
use crate::log::{Draft, parse_parts};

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

impl Block {
    /// The indexes of its parts in `log`.
    pub fn keep(&self, log: &mut Draft<'_>) -> Range<u32> {
        let block = match self {
            Self::Call(it) => &JsonBuf::of(
                object! { "type": "tool-call", "id": &it.id, "name": &it.name, "arguments": &it.arguments },
            ),
            Self::Other(block) => block,
        };
        log.keep_parts(parse_parts(JsonBuf::of([block]).json())).indexes()
    }
}
