//! The sessions of the pi coding agent.
//!
//! After a header, each line is an entry that names its parent, so the lines are read as a tree. A response is one
//! line. The system prompt and the tools are messages too, of which later ones patch the first.

mod context;
mod entry;
mod find;
mod prompt;
mod reader;
mod request;
mod write;

pub use reader::Pi;
pub use write::PiWriter;
