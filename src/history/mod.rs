//! Conversations on disk: one append-only JSON Lines file for each session.
//!
//! Writers only add lines; turns, merging and collapsing are worked out when reading. Every call opens its file, locks
//! it and closes it again, so a store holds no descriptor and caches nothing that another process could make stale.
//! An append that has returned is in the file, and a rewind is never seen half done.

mod conversation;
mod durability;
mod event;
mod file;
mod line;
mod listing;
mod record;
mod rewind;
mod session;
mod store;
mod summary;

pub use record::{Record, iso_timestamp};
pub use store::History;
pub use summary::summarize_tool_input;
