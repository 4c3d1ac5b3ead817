//! The session log: its events, an index over them, the files they come from, and what a model sees of them.
//!
//! Events stay as the text they arrived in, packed rows and seq ranges included, and expand only as they are read.
//! An event's seq is its position. [`Events`] is the one view that every rule reads, whether the text belongs to a
//! [`Store`] or to the input of a single call.

mod dsh;
mod event;
mod events;
mod file;
mod frames;
mod index;
mod lines;
mod message;
mod packed;
mod ranges;
mod store;
mod surface;
mod upgrade;
mod warnings;

pub use dsh::DshReader;
pub use event::{Event, Kind};
pub use events::{Events, Parsed};
pub use file::{Gain, LogFile};
pub use index::INBOX_TARGETS;
pub use lines::{Line, Lines};
pub use message::{Delta, ToolResult, is_failed_finish, texts};
pub use packed::stream_chunks;
pub use store::{Draft, Store};
pub use surface::{Message, messages};
pub use warnings::Warnings;
