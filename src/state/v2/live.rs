//! A live buffer.

use serde::{Deserialize, Serialize};

use super::value::{json, restore_all};
use crate::error::Result;
use crate::json::{Text, to_size};
use crate::live::{self, LiveBuffer};

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Live<'a> {
    cap: u64,
    attempts: Vec<Attempt<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Attempt<'a> {
    session: Text<'static>,
    id: Text<'static>,
    turn: u64,
    step: u64,
    next_index: u64,
    chunks: Vec<Chunk<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Chunk<'a> {
    index: u64,
    time: u64,
    chunk: &'a str,
}

impl<'a> Live<'a> {
    pub fn of(LiveBuffer { cap, attempts }: &'a LiveBuffer) -> Self {
        let chunk = |&live::Chunk { index, time, ref chunk }: &'a _| Chunk { index, time, chunk: chunk.json().raw() };
        let attempts =
            attempts.iter().map(|&live::Attempt { ref session, ref id, turn, step, next_index, ref chunks }| {
                let chunks = chunks.iter().map(chunk).collect();
                Attempt { session: session.clone(), id: id.clone(), turn, step, next_index, chunks }
            });
        Self { cap: *cap as u64, attempts: attempts.collect() }
    }

    pub fn restore(self) -> Result<LiveBuffer> {
        let chunk = |Chunk { index, time, chunk }| Ok(live::Chunk { index, time, chunk: json(chunk)? });
        let attempts = restore_all(self.attempts, |Attempt { session, id, turn, step, next_index, chunks }| {
            Ok(live::Attempt { session, id, turn, step, next_index, chunks: restore_all(chunks, chunk)? })
        })?;
        Ok(LiveBuffer { cap: to_size(self.cap), attempts })
    }
}
