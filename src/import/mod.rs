//! Logs of any supported format, read into the one shape that the other areas know.
//!
//! A format is a [`Reader`](reader::Reader): it is given lines and writes events. The events depend only on the lines,
//! never on how they were batched.

mod open_log;
mod reader;
mod recognise;

pub use open_log::OpenLog;
pub use reader::Format;
