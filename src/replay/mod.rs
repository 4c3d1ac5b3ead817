//! Web events: a bounded bus that numbers them, the backlog for a client that reconnects, and SSE frames.
//!
//! No client sees a silent hole. It gets every event once and in order, or is told what it missed. Events are
//! carried as they were written, so types and members that this release does not know pass through.

mod backlog;
mod bus;
mod coalesce;
mod delivery;
mod epoch;
mod event;
mod fanout;
mod sse;
mod subscriptions;
mod turn;

pub use bus::{Bus, MAX_BUFFERED};
pub use coalesce::coalesce;
pub use delivery::Batch;
pub use epoch::Epoch;
pub use event::WebEvent;
pub use fanout::{Fanout, QueueLimits};
pub use sse::{Frames, ResumePoint};
pub use subscriptions::SubscriptionIndex;
