//! Turning what another host recorded into the events of a version 0 session log.
//!
//! Readers say what happened; the writer numbers turns and steps, and keeps the log valid whatever order they say it
//! in. A step ends only with all its calls answered, and no user message comes between a call and its result.
//!
//! The writer only appends, unless it is told to [`rewind`](Writer::rewind). Hosts spread one model response over
//! several lines and do not mark the last, so what each line adds is an `assistant/message` of its own, a *piece*. The
//! events depend on where lines end, and never on where batches of lines do.

mod appender;
mod block;
mod calls;
mod ending;
mod header;
mod outcome;
mod reply;
mod request;
mod state;
mod turns;
mod user;

pub use appender::set_header;
pub use block::{Block, Call};
pub use ending::Ending;
pub use outcome::{Outcome, file_diff, replacing_hunk};
pub use request::{Instructions, MAX_NAME_CHARS, Request};
pub use state::{Author, Mark, Writer, WriterState};
pub use user::NO_SUMMARY;
