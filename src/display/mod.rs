//! Transcript events, the chunks that store them, and the two folds that read them: ordered blocks for people, and
//! grouped lists for programs.
//!
//! A consumer that stores every block a result names holds exactly the projection's blocks. Strings stay as they were
//! written from input to output; only one that may hold half of a character is ever decoded.

mod block;
mod event;
mod projection;
mod view;

pub use block::{Block, Id, Record, RecordKind, Slot, StreamedText, TextBlock};
pub(crate) use event::words;
pub use event::{
    Body, Choice, ChoiceKind, Event, Message, Mode, Policy, Request, Resolution, Role, ToolCall, ToolResult,
    encode_event, parse_chunk,
};
pub use projection::Projection;
pub use view::View;
