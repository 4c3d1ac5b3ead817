//! Gemini CLI's chats.
//!
//! A file is a series of changes to a list of messages. A message is written again under its id each time that it gains
//! a call or a result, and other lines edit, remove or reorder earlier ones. `line` parses them, `chat` keeps the list,
//! and `events` writes it out. The rules are those of `loadConversationRecord` and `convertSessionToClientHistory` in
//! release 0.72.0, which `tests/agents/test_gemini_loader.py` runs.
//!
//! # How the lines are read
//!
//! The changes are applied as the CLI's own loader applies them. Earlier releases' `session-*.json`, one indented
//! object, gives the same log.
//!
//! | Line | Becomes |
//! | --- | --- |
//! | `user` | A prompt, or results and any steering typed with them. With `displayContent`, that is the prompt, and what the CLI added is context. So are an editor's state and a `!` command |
//! | `gemini` | A reply with its thoughts, its calls and their results. A command has failed if the CLI added an exit code or a signal to its output |
//! | `error`; the notice of a cancelled request | The end of the turn as `error`; as `interrupted` |
//! | An id again, `$patch.updates` | That message or result has the new content. The same content in another shape changes no event |
//! | `$patch.removeIds`, `$patch.orderIds`, `$set.messages` | Those messages are removed or moved, or the list is replaced |
//! | A summary in place of the earlier messages | A compaction. What it summarises is still shown, and the copies of the last turns are not shown twice |
//! | `$rewindTo` | That message and all after it are removed, as after Esc or a declined call |
//!
//! **Unlike a resumed CLI,** sidelog keeps `<hook_context>` and prompts that start with `/` or `?` until a line removes
//! them, since the running model has them. It leaves out two replies that the CLI makes up: the thanks for a summary,
//! and the note that a response was interrupted.
//!
//! **Not in a chat:** the system prompt, tools, thought signatures, the working directory, and the end of a background
//! command. Nor is the end of a turn: a reply is first written without its calls, so a chat's last turn stays open.
//!
//! **Dropped:** other `info` and `warning` messages.
//!
//! # Sources
//!
//! The changes to the list follow the loader named above. The other rows were observed in chats that the program wrote.
//! It is tested on sessions of release 0.72.0 with a scripted model, and against its loader on generated chats.

mod chat;
mod events;
mod find;
mod line;
mod reader;

// Qwen Code began as a copy of Gemini CLI, and logs the same parts.
pub use line::{Block, Content, ToolCall, file_diff, keep, outcomes};
pub use reader::GeminiCli;
