//! The session log: its events, an index over them, and the files they come from.
//!
//! Events stay as the text they arrived in, packed rows and seq ranges included, and expand only as they are read.
//! An event's seq is its position. [`Events`] is the one view that every rule reads, whether the text belongs to a
//! [`Store`] or to the input of a single call.
//!
//! [`OpenLog`] is the state behind a log handle. It knows formats only through the [`Format`] trait.

mod base;
mod draft;
mod event;
mod events;
mod excerpt;
mod file;
mod foreign;
mod format;
mod frames;
mod handle;
mod index;
mod intake;
mod last_request;
mod lines;
mod loans;
mod packed;
mod parsed;
mod ranges;
mod recognise;
mod room;
mod saved;
mod search;
mod source;
mod store;
mod warnings;

pub use draft::Draft;
pub use event::{Event, Kind};
pub use events::Events;
pub use excerpt::{Excerpt, Extent, LinesFromEnd};
pub use file::{LogFile, Seen};
pub use format::{Base, Format, Formats, Reader};
pub use handle::{Growth, OpenLog};
pub use index::INBOX_TARGETS;
pub use last_request::{LastRequest, SentRequest, Server};
pub use lines::{Line, Lines};
pub use loans::{Lender, Lent};
pub use packed::{is_packed, timed};
pub use parsed::Parsed;
pub use search::{Environment, Search, Session};
pub use source::Source;
pub use store::{LINE_KEYS, LineRow, Store};
pub use warnings::{Damage, Warnings};
