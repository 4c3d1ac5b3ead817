//! The conversation, typed: messages, their parts, tool calls, and the events of a log and of a stream.
//!
//! Every format is read into these types, and every provider's request is decoded into them and encoded from them.
//! Forks, views and requests match on them, fold a reply in flight with [`PartialReply`], and pair calls with results
//! in a [`Ledger`].

mod diff;
mod event;
mod ledger;
mod message;
mod stream;
mod tool;

pub use diff::{file_diff, hunks};
pub use event::{
    Approval, Body, Ending, EndingOf, Kind, LiveEvent, MessageId, Reply, Settings, Step, TypedEvent, Usage,
};
pub use ledger::{Ledger, Pairing};
pub use message::{
    Author, BOUNDARY_PREFIX, Call, CallOf, Conversation, HAND_OVER_PREFIX, Image, ImageOf, Message, MessageOf, Part,
    PartOf, Role, RoleOf, Tool, data_url, is_boundary, is_closing_note, text_in, text_json_in,
};
pub use stream::{Chunk, EmbeddedStream, PartKind, PartialPart, PartialReply, Place, StreamEvent, Voice, timed};
pub use tool::{Outcome, Progress, ResultNotes, headline};
