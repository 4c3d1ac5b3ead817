//! The log formats of each host, read into the one shape that the other modules know.
//!
//! A format is a folder that implements [`Format`](crate::log::Format), and a line in [`ALL`]. It has one type for a
//! line, and its reader alone decides which lines are live. Requests and copies are made from what that has found.
//!
//! # In every format
//!
//! **Turns.** If a host does not record that its agent stopped, the turn stays open until the next prompt.
//!
//! **Replies.** Hosts write a response over several lines and do not mark the last. What each line adds is an
//! `assistant/message` of its own, a *piece*. A response's pieces share their message's `id`, all but the first have
//! `"continues":true`, and one has its `usage`, perhaps with no blocks. `log_messages` and side requests join them into
//! one message. DeepSeek Harness does not, so before the last open call is answered, and when a step ends, a
//! replacement holds them joined. To show events yourself, skip an `assistant/message` whose `surfaceOp` is not
//! `append`.
//!
//! **Calls.** A result answers the open call with its id, so ids may be used again. A call that is still unanswered
//! when its step ends gets a failed result with the code `TOOL_OUTCOME_UNKNOWN`. A user message that arrives during a
//! call enters the log after the step's last result. A second `tool/call` for an open call changes it.
//!
//! | Member | Holds |
//! | --- | --- |
//! | `title` of a `tool/call` | What the call does, where its arguments do not say so plainly |
//! | `meta.output` of a `tool/result` | What the tool printed, where the host wrapped or cut that for the model |
//! | `meta.diff` of a `tool/result` | An edit, as a unified diff |
//!
//! **Context.** A user message that the host wrote has the source `{"kind":"plugin","plugin":FORMAT}`. It opens no
//! turn, and may stand between two. If the host sent it in the system's or the developer's role, the source also has
//! `"role":"system"`.
//!
//! **The request.** A `request/header` event holds what the log says of the model, the system prompt and the tools, and
//! is written again when they change. Where the log has no name for a provider or a model, events say `unknown`.
//!
//! | Block | Members |
//! | --- | --- |
//! | `text` | `text` |
//! | `reasoning` | `text`, and `signature` if the provider signed it |
//! | `redacted-reasoning` | `data` |
//! | `tool-call` | `id`, `name`, and `arguments` as a string |
//! | `image` | `mediaType` and base64 `data`, or `url` |
//! | Any other | As the host wrote it |
//!
//! ## Following a log
//!
//! The events depend only on the lines so far, never on where the bytes were cut. A line only adds events, so `kept` is
//! the number that there were before it. There are four exceptions, at which `kept` falls to the start of the first
//! turn that changed, and a host redraws from there:
//!
//! - A rewind: an edited prompt or another branch, a Codex rollback, Gemini CLI's removal or edit of a message, an ACP
//!   `session/load`.
//! - Another session starts in the same file.
//! - A command ends after its call was answered, and that result is amended.
//! - In a tree of lines, one arrives for a turn or step that is over, or comes again with other content.
//!
//! Reading a file takes time linear in its size. Appending a line costs that line and the events that it changes, not
//! the length of the log. Two shapes cost more. A Codex rollback that undoes a compaction rebuilds the whole history.
//! And if more than four terminals take turns in one session, each turn writes its whole branch again.
//!
//! ## Warnings
//!
//! No line is fatal. `log_info` lists what was passed over:
//!
//! | Found | Result |
//! | --- | --- |
//! | A line of unknown type | Skipped, and counted by type |
//! | A line that is not a JSON object, or not UTF-8 | Skipped, and named |
//! | Records glued together, after a torn record, or among NUL bytes | The whole records are read, and the line is named |
//! | Another session, as when logs are concatenated | The last session is read, and the line where it starts is named |
//! | A line whose parent is not in the file | It follows the lines before it, and is named until its parent arrives |
//! | A result that answers no call | Skipped, and named. In a tree, one that comes before its call waits for it |
//! | A message of Claude Code or pi whose `content` cannot be read | What can be read is kept, and the line is named |
//! | A torn last line | Left out until it is complete |
//!
//! A byte-order mark, CRLF and blank lines change nothing.

pub mod acp;
pub mod claude_code;
pub mod codex;
pub mod copilot;
pub mod dsh;
pub mod gemini_cli;
pub mod opencode;
pub mod pi;
pub mod qwen_code;
mod records;
pub mod thread;
pub mod wire;

use crate::error::{ErrorKind, Reason, Result};
use crate::json::clip;
use crate::log::{Format, Formats};
use crate::sessions::SessionWriter;

/// In the order in which they are tried on a line.
pub const ALL: Formats = &[
    &dsh::Dsh,
    &qwen_code::QwenCode,
    &copilot::Copilot,
    &opencode::OpenCode,
    &claude_code::ClaudeCode,
    &codex::Codex,
    &acp::Acp,
    &pi::Pi,
    &gemini_cli::GeminiCli,
    &wire::Wire,
    &thread::SideThread,
];

/// The formats whose agents can resume a fork.
const WRITERS: &[&dyn SessionWriter] = &[
    &claude_code::ClaudeCodeWriter,
    &codex::CodexWriter,
    &pi::PiWriter,
    &opencode::OpenCodeWriter,
    &copilot::CopilotWriter,
    &qwen_code::QwenCodeWriter,
];

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|format| format.name()).collect()
}

pub fn writer_names() -> Vec<&'static str> {
    WRITERS.iter().map(|writer| writer.format()).collect()
}

pub fn named(name: &str) -> Result<&'static dyn Format> {
    let unknown = || format!("no log format is called `{}`; there are {}", clip(name, 40), names().join(", "));
    ALL.iter()
        .copied()
        .find(|format| format.name() == name)
        .ok_or_else(|| ErrorKind::Unsupported.because(unknown()).with_reason(Reason::UnknownFormat))
}

pub fn writer_named(name: &str) -> Result<&'static dyn SessionWriter> {
    WRITERS.iter().copied().find(|writer| writer.format() == name).ok_or_else(|| {
        let why =
            format!("a session cannot be written as `{}`; it can as {}", clip(name, 40), writer_names().join(", "));
        ErrorKind::Unsupported.because(why).with_reason(Reason::UnknownFormat)
    })
}
