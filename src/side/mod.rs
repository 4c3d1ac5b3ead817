//! Side threads: what a child session inherits from a parent that may be in the middle of a turn.
//!
//! A seed is a log that a host can load as it is: no seq is skipped, and no turn, call or queued message is left open.
//! What the seed cannot hold of the open turn goes into a text snapshot. Reading is tolerant and never fails.
//!
//! Messages still in the parent's inbox are cancelled in the seed, or the child would start on them.
//! `build_inheritance` drops members outside the event's envelope; all else keeps its bytes. A snapshot's body has at
//! most 8,000 code points, of which the question and each result take at most 2,000. The calls that are still open
//! survive the cut.
//!
//! `events_needed` names the events that `fork_events` and each thread helper read. Python and Node send only those, so
//! a malformed event elsewhere in the list goes unnoticed.

mod fork;
mod needs;
mod snapshot;
pub mod thread;

pub use fork::{Fork, child_log};
pub use needs::events_needed;
pub use snapshot::{InFlight, describe_unsent, has_dangling_tool_call, is_mid_step, open_turn_snapshot};
pub use thread::{BOUNDARY_PROMPT, INJECTION_PLUGIN, boundary_delivered, boundary_message, is_context_injection};

pub use crate::model::BOUNDARY_PREFIX;
