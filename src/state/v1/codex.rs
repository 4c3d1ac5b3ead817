//! The Codex reader's state, as release 1.0 stored it.
//!
//! A rollout's lines cannot be rebuilt exactly from its events. So the events are replayed into today's builder, and
//! the rest of the state, such as the turn and its checkpoints, is copied into today's reader.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::writer::{Mark, WriterState, replay};
use crate::format::codex::{self, CodexReader};
use crate::json::JsonBuf;
use crate::log::{self, Draft, Events, parse_usage};

#[derive(Deserialize)]
pub struct Reader {
    writer: WriterState,
    rollout: Rollout,
    has_meta: bool,
}

#[derive(Deserialize)]
struct Rollout {
    turn: Turn,
    prompted: Vec<Checkpoint>,
    carried: usize,
    total_usage: JsonBuf,
    next_usage: JsonBuf,
}

#[derive(Deserialize)]
enum Turn {
    Unmarked,
    Asked,
    Started(Option<Checkpoint>),
    Aborted(IgnoredAny),
}

#[derive(Deserialize)]
struct Checkpoint {
    mark: Mark,
    carried: usize,
}

impl Reader {
    pub fn resume(self, old: Events<'_>, log: &mut Draft<'_>) -> Box<dyn log::Reader> {
        let (builder, mut marks) = replay(self.writer, old, log);
        let mut checkpoint = |Checkpoint { mark, carried }| {
            Some(codex::Checkpoint { mark: marks.remove(&mark.len)?, carried, items: 0 })
        };
        let Rollout { turn, prompted, carried, total_usage, next_usage } = self.rollout;
        let turn = match turn {
            Turn::Unmarked => codex::Turn::Unmarked,
            Turn::Asked => codex::Turn::Asked,
            Turn::Started(before) => codex::Turn::Started(before.and_then(&mut checkpoint)),
            Turn::Aborted(_) => codex::Turn::Aborted,
        };
        let prompted = prompted.into_iter().filter_map(checkpoint).collect();
        let next_usage = log.keep_usage(parse_usage(next_usage.json()));
        let rollout = codex::Rollout { turn, prompted, carried, total_usage, next_usage, ..codex::Rollout::default() };
        let session = self.has_meta.then(|| log.header().get("id").str().unwrap_or_default().into());
        Box::new(CodexReader { builder, rollout, session, ..CodexReader::default() })
    }
}
