//! Turning what another host recorded into the events of a version 0 session log.
//!
//! Readers say what happened; the writer numbers turns and steps, and keeps the log valid whatever order they say it
//! in. A step ends only with all its calls answered, and no user message comes between a call and its result.
//!
//! These formats spread one model response over several lines and do not mark the last. So the latest message, and a
//! turn's end that later lines may undo, are provisional: [`Writer::flush`] writes them, and a change takes them back.
//! The events after a flush do not depend on the flushes before it.

mod appender;
mod block;
mod ending;
mod header;
mod model;
mod reply;
mod request;
mod turns;
mod user;

pub use appender::set_header;
pub use block::{Block, Call};
pub use ending::Ending;
pub use request::MAX_NAME_CHARS;
pub use turns::{Mark, Writer, WriterState};
pub use user::{Author, NO_SUMMARY};
