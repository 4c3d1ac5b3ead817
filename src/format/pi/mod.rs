//! pi sessions.

mod find;
mod write;

pub use write::PiWriter;
