//! Conversations on disk: one append-only JSON Lines file for each session.
//!
//! A line is never edited, so it is the reader that numbers turns and joins records. Every call locks its file and
//! then learns all it needs from the disk, since another process may have changed anything in between.
//! An append that has returned is in the file, and a rewind is never seen half done.

mod conversation;
mod file;
mod line;
mod record;
mod session;
mod store;
mod summary;

pub use file::Durability;
pub use record::Record;
pub use store::History;
pub use summary::summarize_tool_input;
