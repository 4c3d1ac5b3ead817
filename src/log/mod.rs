//! The session log: its events, an index over them, and the files they come from.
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
mod packed;
mod ranges;
mod store;
mod upgrade;
mod warnings;

pub use dsh::DshReader;
pub use event::{Event, Kind};
pub use events::{Events, Parsed};
pub use file::{Gain, LogFile};
pub use index::INBOX_TARGETS;
pub use lines::{Line, Lines};
pub use packed::timed;
pub use store::{Draft, Store};
pub use warnings::Warnings;
