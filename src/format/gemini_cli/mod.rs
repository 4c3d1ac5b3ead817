//! Gemini CLI's chats.
//!
//! A file is a series of changes to a list of messages. A message is written again under its id each time that it gains
//! a call or a result, and other lines edit, remove or reorder earlier ones. `line` parses them, `chat` keeps the list,
//! and `events` writes it out. The rules are those of `loadConversationRecord` and `convertSessionToClientHistory` in
//! release 0.72.0, which `tests/agents/test_gemini_loader.py` runs.

mod chat;
mod events;
mod find;
mod line;
mod reader;

// Qwen Code began as a copy of Gemini CLI, and logs the same parts.
pub use line::{Block, Content, ToolCall, file_diff, keep, outcomes};
pub use reader::GeminiCli;
