//! Codex rollouts.
//!
//! Content comes from `response_item` lines alone, because `event_msg` lines repeat it. Those give only the edges of
//! turns, token counts, rollbacks, and what commands really did.
//! Early releases do not mark turns, so there a prompt starts one.

mod base;
mod commands;
mod compaction;
mod context;
mod find;
mod history;
mod item;
mod reader;
mod request;
mod rollout;
mod write;

pub use reader::{Codex, CodexReader};
pub use rollout::{Checkpoint, Rollout, Turn};
pub use write::CodexWriter;
