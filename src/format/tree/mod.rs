//! Logs whose lines form a tree: each names its parent, and a rewind leaves the old branch in the file.
//!
//! A format says what each line adds, as [`Entry`] values. Reading a line only puts it in the [`Tree`]. Once a batch,
//! the [`Script`] brings the events up to date with the live branch, so a branch that is dropped again costs nothing.

mod branch;
mod context;
mod entry;
mod script;
mod spans;

pub use context::{LEFT_OUT, Node, Role, context_start};
pub use entry::{Entry, Response, Summarised};
pub use script::Script;
pub use spans::{Links, Parent, Tree, TreeLine};
