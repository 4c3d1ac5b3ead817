//! Folding stream frames into the current attempt of each session.

use std::collections::VecDeque;

use crate::error::Result;
use crate::json::{Array, Encode, Json, JsonBuf, Text, object};
use crate::memory;

/// More tokens than any model writes in one reply.
const DEFAULT_CAP: usize = 1 << 18;
/// A host that never sends `end` must not grow the buffer for ever.
const MAX_SESSIONS: usize = 64;
/// The keys and numbers around a chunk.
const WEIGHT_OF_FIELDS: usize = 100;

pub struct LiveBuffer {
    /// How many of an attempt's newest chunks are kept.
    pub cap: usize,
    /// In the order they started.
    pub attempts: VecDeque<Attempt>,
}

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
