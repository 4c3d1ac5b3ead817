//! Claude Code transcripts.
//!
//! File order is not conversation order: each line names its parent, and a rewind leaves the old branch in the file.
//! Reading a line only adds it to the tree. The events are those of the live branch, brought up to date once a batch.

mod entry;
mod find;
mod graph;
mod reader;
mod record;
mod request;
mod script;
mod transcript;
mod write;

pub use reader::ClaudeCode;
pub use write::ClaudeCodeWriter;
