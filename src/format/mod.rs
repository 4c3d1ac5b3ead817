//! The log formats of each host, read into the one shape that the other areas know.
//!
//! A format is a folder that implements [`Format`](crate::log::Format), and a line in [`ALL`]. It has one type
//! for a line, and its reader alone decides which lines are live. Requests and copies are made from what that has found.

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
