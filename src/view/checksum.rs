//! The ids of a stream. Each names a place in a view, and has running checksums of all the events before it.
//!
//! They depend on the events alone, so an id is good in any process that reads the same log. Results are summed apart
//! from the rest, because that of a background command changes when the command ends, and nothing else has moved then.

use crc32fast::Hasher;

use super::emit::SEQ_SHIFT;
use crate::error::Result;
use crate::json::to_size;
use crate::log::{Event, Events};
use crate::memory;
use crate::model::{Body, Kind};

/// The sums up to and including each event, by its seq.
#[derive(Default)]
pub struct Checksums(Vec<Sums>);

#[derive(Clone, Copy, Default)]
struct Sums {
    /// A CRC of the events, in which a result counts only as being there.
    events: u32,
    /// The sum of each result's CRC, and in `results_by_seq` of each CRC times its seq. If one result changes, the
    /// second sum moves by its seq times as much as the first, which identifies that result.
    results: u32,
    results_by_seq: u32,
}

/// The position that a client's id names. The events before it are as the client saw them, except perhaps for tool
/// results.
#[derive(Clone, Copy)]
pub struct Place {
    /// The offset of the first item that the client lacks.
    pub next: u64,
    /// How much `results` and `results_by_seq` have changed since the id was made.
    moved: [u32; 2],
}

impl Checksums {
    /// Adds the events that the log has gained.
    pub fn read(&mut self, events: Events<'_>) -> Result<()> {
        memory::room_for(2, events.weight_from(self.0.len()))?;
        for event in events.since(self.0.len()) {
            let sums = self.0.last().copied().unwrap_or_default().after(&event);
            memory::push_tightly(&mut self.0, sums);
        }
        Ok(())
    }

    pub fn keep(&mut self, kept: usize) {
        self.0.truncate(kept);
    }

    /// The id of the place before the offset `next`.
    pub fn id(&self, next: u64) -> String {
        self.before(next).map_or("0".into(), |Sums { events, results, results_by_seq }| {
            format!("{next}-{events:x}-{results:x}-{results_by_seq:x}")
        })
    }

    /// `None` for an id from another log, or from before a rewind.
    pub fn place(&self, id: &str) -> Option<Place> {
        if id == "0" {
            return Some(Place { next: 0, moved: [0; 2] });
        }
        let mut fields = id.splitn(4, '-');
        let next = fields.next()?.parse().ok()?;
        let (now, mut sum) = (self.before(next)?, || u32::from_str_radix(fields.next()?, 16).ok());
        let (events, moved) = (sum()?, [now.results.wrapping_sub(sum()?), now.results_by_seq.wrapping_sub(sum()?)]);
        (events == now.events).then_some(Place { next, moved })
    }

    fn before(&self, next: u64) -> Option<Sums> {
        self.0.get(to_size(next.checked_sub(1)? >> SEQ_SHIFT)).copied()
    }
}

impl Sums {
    fn after(mut self, event: &Event<'_>) -> Self {
        let (text, mut events) = (event.text(), Hasher::new_with_initial(self.events));
        let bytes = text.json().raw().as_bytes();
        match (event.kind == Kind::ToolResult).then(|| event.read()) {
            None => events.update(bytes),
            Some(result) => {
                events.update(b"result");
                // No view shows a replacement, which changes along with the result that it replaces.
                if let (false, Body::Message { notes, .. }) = (result.is_replacement, result.body) {
                    // DeepSeek Harness's line stays as it is when its job ends, so `progress` has to be part of the
                    // CRC.
                    let mut hasher = Hasher::new_with_initial(notes.progress as u32);
                    hasher.update(bytes);
                    let crc = hasher.finalize();
                    self.results = self.results.wrapping_add(crc);
                    self.results_by_seq = self.results_by_seq.wrapping_add(crc.wrapping_mul(event.seq as u32));
                }
            }
        }
        Self { events: events.finalize(), ..self }
    }
}

impl Place {
    pub fn is_unchanged(self) -> bool {
        self.moved == [0; 2]
    }

    /// The seqs of the results before it that may have changed: the one that did, or all if several did.
    pub fn changed_results(self, events: Events<'_>) -> Vec<usize> {
        if self.is_unchanged() {
            return Vec::new();
        }
        let before = events.until(to_size((self.next - 1) >> SEQ_SHIFT) + 1);
        let all: Vec<_> = before.select(0, |kind| kind == Kind::ToolResult).map(|result| result.seq).collect();
        let explains = |seq: &usize| self.moved[0].wrapping_mul(*seq as u32) == self.moved[1];
        if all.iter().any(explains) { all.into_iter().filter(explains).collect() } else { all }
    }
}
