//! Logs of any supported format, read into the one shape that the other areas know.
//!
//! A format is a [`Reader`](reader::Reader): it is given lines and writes events. The events depend only on the lines,
//! never on how they were batched.

mod acp;
mod claude_code;
mod codex;
mod open_log;
mod reader;
mod recognise;
mod records;
mod writer;

pub use open_log::OpenLog;
pub use reader::Format;
