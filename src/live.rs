//! The deltas of a model request that is still streaming, which newer hosts publish outside the log.
//!
//! A session's chunks are always a gapless run of one attempt. A chunk that is out of order drops its attempt, because
//! text with a hole in it is worse than no text.
//!
//! A buffer keeps the current attempt of 64 sessions, and the newest `cap` chunks of each: by default 262,144, which is
//! more than any model writes in one reply. Where the cap has dropped the start of a reply, a snapshot or a side
//! request says so in the text, and a view in `missed`. The text of a failed attempt is in none of them.
//! `live_events_of` turns chunks into rows for a client; real events will reuse their seqs, so never advance a cursor
//! from them.

use std::collections::VecDeque;

use crate::error::Result;
use crate::json::{Args, Array, Encode, Json, JsonBuf, Text, object};
use crate::memory;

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

/// More tokens than any model writes in one reply.
const DEFAULT_CAP: usize = 1 << 18;
/// A host that never sends `end` must not grow the buffer for ever.
const MAX_SESSIONS: usize = 64;
/// About how many bytes the keys and numbers around a chunk take as JSON.
const WEIGHT_OF_FIELDS: usize = 100;

pub struct LiveBuffer {
    /// How many of an attempt's newest chunks are kept.
    pub cap: usize,
    /// In the order they started.
    pub attempts: VecDeque<Attempt>,
}

/// One try at a model request, with its newest chunks. A retry is a new attempt, which replaces the session's last.
pub struct Attempt {
    pub session: Text<'static>,
    pub id: Text<'static>,
    pub turn: u64,
    pub step: u64,
    pub next_index: u64,
    pub chunks: VecDeque<Chunk>,
}

pub struct Chunk {
    pub index: u64,
    pub time: u64,
    pub chunk: JsonBuf,
}

impl Attempt {
    /// About how many bytes its chunks are written in.
    fn weight(&self) -> usize {
        self.chunks.iter().map(|held| held.chunk.json().raw().len() + self.id.as_bytes().len() + WEIGHT_OF_FIELDS).sum()
    }
}

impl LiveBuffer {
    pub fn new(cap: Option<usize>) -> Self {
        Self { cap: cap.unwrap_or(DEFAULT_CAP), attempts: VecDeque::new() }
    }

    /// Takes in one frame. Those that make no sense are ignored.
    pub fn push(&mut self, session: &Text<'_>, frame: Json<'_>) {
        let [kind, id, turn, step, index, time, chunk] =
            frame.pick(["type", "attemptId", "turn", "step", "index", "time", "chunk"]);
        match (kind.str().as_deref(), id.text(), turn.count().zip(step.count())) {
            (Some("end"), ..) => self.forget(session),
            (Some("start"), Some(id), Some((turn, step))) => self.start(session, id, turn, step),
            (Some("chunk"), Some(id), _) => self.store(session, &id, index, time, chunk),
            _ => {}
        }
    }

    /// The chunks of the session's attempt, oldest first.
    pub fn chunks(&self, session: &Text<'_>) -> Result<impl Encode> {
        let attempt = self.attempts.iter().find(|attempt| attempt.session == *session);
        memory::room_for_result(attempt.map_or(0, Attempt::weight))?;
        Ok(Array(attempt.into_iter().flat_map(|Attempt { id, turn, step, chunks, .. }| {
            chunks.iter().map(move |Chunk { index, time, chunk }| {
                object! { "attemptId": id, "turn": turn, "step": step, "index": index, "time": time, "chunk": chunk }
            })
        })))
    }

    fn forget(&mut self, session: &Text<'_>) {
        self.attempts.retain(|attempt| attempt.session != *session);
    }

    fn start(&mut self, session: &Text<'_>, id: Text<'_>, turn: u64, step: u64) {
        self.forget(session);
        if self.attempts.len() >= MAX_SESSIONS {
            self.attempts.pop_front();
        }
        let (session, id) = (session.clone().into_owned(), id.into_owned());
        self.attempts.push_back(Attempt { session, id, turn, step, next_index: 0, chunks: VecDeque::new() });
    }

    fn store(&mut self, session: &Text<'_>, id: &Text<'_>, index: Json<'_>, time: Json<'_>, chunk: Json<'_>) {
        let Some(attempt) = self.attempts.iter_mut().find(|attempt| attempt.session == *session && attempt.id == *id)
        else {
            return;
        };
        let Some(index) = index.count().filter(|&index| index == attempt.next_index && chunk.is_object()) else {
            return self.forget(session);
        };
        attempt.next_index += 1;
        attempt.chunks.push_back(Chunk { index, time: time.count().unwrap_or(0), chunk: chunk.to_buf() });
        if attempt.chunks.len() > self.cap {
            attempt.chunks.pop_front();
        }
    }
}
