//! Side threads that go on and are kept, and the one way to ask in them.
//!
//! A thread is a log of the format `thread`. Like `recorder`, this only writes lines, and learns where the thread stands
//! by reading them back. What is too large for those lines is [`Held`] in memory, and can be made again from the parent.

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
