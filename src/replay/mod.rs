//! Web events: a bounded bus that numbers them, the backlog for a client that reconnects, and SSE frames.
//!
//! No client sees a silent hole. It gets every event once and in order, or learns what it missed. Events are
//! carried as they were written, so types and members that this release does not know pass through.

mod bus;
mod event;
mod fanout;
mod sse;
mod turn;

pub use bus::{Bus, MAX_BUFFERED};
pub use event::{Epoch, WebEvent, coalesce};
pub use fanout::{Fanout, QueueLimits, SubscriptionIndex};
pub use sse::{ResumePoint, frames};
