//! Version 1, which release 1.0 wrote. It is only read.
//!
//! Apart from logs, its handles are those of version 2. A log that is not DeepSeek Harness's has lost its lines: it has
//! the events and the private state of its reader. Those bytes become the log's origin, which every later export
//! carries along, and from which [`resume`] brings one of today's readers to the same point. The types here leave out
//! the fields that follow from the others.

mod acp;
mod claude_code;
mod codex;
mod handle;
mod writer;

pub use handle::{resume, upgrade};
