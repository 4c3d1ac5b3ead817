//! The conversation, typed: messages, their parts, tool calls and the events of a stream.
//!
//! This is the only place that knows how a log spells them. Forks, views and requests match on these types, fold a
//! reply in flight with [`PartialReply`], and pair calls with results in a [`Ledger`]. Every value borrows the span that
//! it was read from, and reading is tolerant: a wrong shape is empty, never an error.

mod content;
mod conversation;
mod diff;
mod event;
mod ledger;
mod message;
mod reply;
mod stream;
mod surface;
mod tool;

pub use content::{Call, CallBuf, Content, Image, Part};
pub use conversation::{Conversation, Tool, Utterance};
pub use event::{Approval, Body, Ending, LiveEvent, Step, TypedEvent, Usage};
pub use ledger::{Ledger, Pairing};
pub use message::{BOUNDARY_PREFIX, Message, Role};
pub use reply::{PartialPart, PartialReply};
pub use stream::{EmbeddedStream, PartKind, Place, StreamEvent, Voice};
pub use surface::Surface;
pub use tool::{Outcome, ResultNotes, headline};
