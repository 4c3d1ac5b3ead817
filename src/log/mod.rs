//! The session log: its lines, the typed events that point into them, and the files they come from.
//!
//! [`OpenLog`] is the state behind a log handle. It cuts a file into lines, keeps each in its [`Source`], and hands it
//! to the format's [`Reader`], which adds typed records through a [`Draft`]. It knows formats only by the [`Format`]
//! trait. [`Events`] is the one view that every rule reads. An event's seq is its position.
//!
//! DeepSeek Harness's lines are already events, so those are kept as they are and parsed when they are read: see `dsh`.
//!
//! Two words recur. A *batch* is the lines of one append or refresh. `kept` is how many of the first events a batch has
//! left unchanged: a rewind in the agent takes events back, and whoever has cached or shown the later ones must drop
//! them.

mod decode;
mod dsh;
mod events;
mod excerpt;
mod file;
mod foreign;
mod format;
mod handle;
mod lines;
mod project;
mod reading;
mod recognise;
mod search;
mod source;
mod store;
mod surface;
mod timeline;

pub use decode::{FrameDecoder, decode, is_compressed};
pub use dsh::{DshLines, INBOX_TARGETS, LINE_KEYS, LineRow, Parsed, is_packed, parse_data, parse_parts, parse_usage};
pub use events::{Event, Events};
pub use excerpt::{Excerpt, Extent, LinesFromEnd, parse_line};
pub use file::{LogFile, Seen};
pub use foreign::{modified, open_regular, read_small};
pub use format::{Base, Damage, Format, Formats, LastRequest, Reader, SentRequest, Server, Warnings, Withheld};
pub use handle::{Growth, OpenLog};
pub use lines::{Line, Lines};
pub use project::{Project, composed};
pub use reading::Reading;
pub use search::{Activity, Environment, Presence, Search, Session, SessionKind, SubAgent};
pub use source::{IdMap, Source, Span};
pub use store::{Draft, MAX_NAME_CHARS, Store};
pub use surface::Surface;
pub use timeline::{
    Instructions, InstructionsId, Outcome, OutcomeId, Parts, Record, RecordBody, Replacement, Request, RequestId,
    Resolver, Timeline, UsageId,
};
