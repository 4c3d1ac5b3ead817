//! The deltas of a model request that is still streaming, which newer hosts publish outside the log.
//!
//! A session's chunks are always a gapless run of one attempt: text with a hole in it is worse than no text.

mod buffer;

pub use buffer::{Attempt, Chunk, LiveBuffer};

use crate::error::Result;
use crate::json::{Args, Array, Encode, Json, object};

/// A chunk as [`LiveBuffer`] returns it, and as hosts pass it back.
#[derive(Clone, Copy)]
pub struct LiveChunk<'a> {
    pub attempt_id: Json<'a>,
    pub turn: Json<'a>,
    pub step: Json<'a>,
    pub index: Json<'a>,
    pub time: Json<'a>,
    pub chunk: Json<'a>,
}

impl<'a> LiveChunk<'a> {
    /// A call's optional `live` argument.
    pub fn argument(args: &Args<'a>) -> Result<Vec<Self>> {
        Ok(Self::read_all(args.optional("live")?.unwrap_or_default()))
    }

    /// How many chunks the buffer's cap has dropped before these.
    pub fn missed(chunks: &[Self]) -> u64 {
        chunks.first().and_then(|first| first.index.count()).unwrap_or(0)
    }

    pub fn read_all(chunks: Vec<Json<'a>>) -> Vec<Self> {
        let read = |json: Json<'a>| {
            let [attempt_id, turn, step, index, time, chunk] =
                json.pick(["attemptId", "turn", "step", "index", "time", "chunk"]);
            Self { attempt_id, turn, step, index, time, chunk }
        };
        chunks.into_iter().map(read).collect()
    }
}

/// The chunks as rows that sort after the durable event `tail_seq`.
pub fn rows(chunks: &[LiveChunk<'_>], tail_seq: i64) -> impl Encode {
    Array(chunks.iter().zip(tail_seq + 1..).map(|(live, seq)| {
        let LiveChunk { attempt_id, turn, step, index, time, chunk } = *live;
        let data = object! { "attemptId": attempt_id, "turn": turn, "step": step, "index": index, "chunk": chunk };
        object! { "type": "assistant/live-chunk", "seq": seq, "time": time, "data": data }
    }))
}
