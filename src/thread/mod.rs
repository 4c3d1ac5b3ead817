//! Side threads that go on and are kept, and the one way to ask in them.
//!
//! A thread is a log of the format `thread`. Like `recorder`, this only writes lines, and learns where the thread
//! stands by reading them back. Request bodies are too large for those lines, so they are [`Held`] in memory, and can
//! be rebuilt from the parent.
//!
//! # Follow-ups
//!
//! A follow-up starts with the thread's last request, in any process and however far the parent has gone on. With
//! `catchUp`, the thread forks again from where the parent is now. It then takes along each question and the text of
//! its answer, but not its tool calls. A follow-up to another provider does the same from the old fork.
//!
//! The file has no copy of the parent. A new process reads the parent's file up to the fork, makes the first request
//! again, and compares its checksum. That can differ, if a release has corrected a reader or the request had a
//! credential in its body. The follow-up is then made as for another provider, and `missing` says so. If the parent is
//! gone or has been rewritten, the thread can still be read, and asking fails with the reason `no-parent`.
//!
//! A thread takes one question at a time. A new one, from any process, ends the one in flight, whose next read fails
//! with the reason `superseded`. A thread survives a hot swap, also in the middle of an answer.

mod parent;
mod reply;
mod request;
mod store;
mod turn;

pub use parent::{Parent, with_child};
pub use reply::Reply;
pub use request::Body;
pub use store::{Folder, describe};
pub use turn::{Held, Thread, first_lines};
