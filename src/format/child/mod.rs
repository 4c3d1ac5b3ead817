//! A fork as a session that a coding agent resumes.
//!
//! Into the agent that wrote the log, its own lines are copied, so that nothing is lost and the child's first request
//! starts with the parent's last. Into another, the conversation is retold from the typed model. Either way, each call
//! that is running gets a result that says so, and the boundary comes last.

mod ids;
mod retold;
mod save;
mod session;
mod writer;

pub use ids::new_uuid;
pub use retold::{AnsweredCall, Piece, Said};
pub use session::{ChildOptions, ChildSession};
pub use writer::{JsonLines, NewSession, SessionWriter};
