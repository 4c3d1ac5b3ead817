//! The log formats of each host, read into the one shape that the other areas know.
//!
//! A format is a folder that implements [`Format`](crate::log::Format), and a line in [`ALL`]. Those whose lines are
//! not events share `records`, which finds the JSON on a line, and `writer`, which keeps the events valid.

pub mod acp;
pub mod child;
pub mod claude_code;
pub mod codex;
pub mod dsh;
pub mod find;
pub mod gemini_cli;
pub mod native;
pub mod pi;
mod records;
mod tree;
pub mod wire;
pub mod writer;

use self::child::SessionWriter;
use crate::error::{ErrorKind, Reason, Result};
use crate::json::clip;
use crate::log::{Format, Formats};

/// In the order in which they are tried on a line.
pub const ALL: Formats =
    &[&dsh::Dsh, &claude_code::ClaudeCode, &codex::Codex, &acp::Acp, &pi::Pi, &gemini_cli::GeminiCli, &wire::Wire];

/// The formats whose agents can resume a fork.
const WRITERS: &[&dyn SessionWriter] = &[&claude_code::ClaudeCodeWriter, &codex::CodexWriter, &pi::PiWriter];

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|format| format.name()).collect()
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
        let names: Vec<_> = WRITERS.iter().map(|writer| writer.format()).collect();
        let why = format!("a session cannot be written as `{}`; it can as {}", clip(name, 40), names.join(", "));
        ErrorKind::Unsupported.because(why).with_reason(Reason::UnknownFormat)
    })
}
