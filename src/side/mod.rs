//! Side threads: what a child session inherits from a parent that may be in the middle of a turn.
//!
//! A seed is a log that a host can load as it is: no seq is skipped, and no turn, call or queued message is left open.
//! What the seed cannot hold of the open turn goes into a text snapshot. Reading is tolerant and never fails.

mod boundary;
mod child;
mod fork;
mod in_flight;
mod needs;
mod snapshot;
pub mod thread;
mod turn;

pub use boundary::{BOUNDARY_PROMPT, INJECTION_PLUGIN, boundary_delivered, boundary_message, is_context_injection};
pub use child::child_log;
pub use fork::Fork;
pub use in_flight::InFlight;
pub use needs::events_needed;
pub use snapshot::{describe_unsent, open_turn_snapshot};
pub use turn::{has_dangling_tool_call, is_mid_step};

pub use crate::model::BOUNDARY_PREFIX;
