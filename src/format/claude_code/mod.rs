//! Claude Code transcripts.
//!
//! File order is not conversation order: each line names its parent, so the lines are read as a tree.

mod blocks;
mod context;
mod entry;
mod find;
mod reader;
mod record;
mod request;
mod shapes;
mod transcript;
mod user;
mod write;

pub use reader::ClaudeCode;
pub use write::ClaudeCodeWriter;
