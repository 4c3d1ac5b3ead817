//! Building a log's typed events from what a format's reader has parsed. The rules for turns, steps and calls live here
//! once, so that every format's events are valid in the same way.
//!
//! A format whose lines are in the order of the conversation drives the [`Builder`] itself. In the others each line
//! names its parent, and a rewind leaves the old branch in the file. Those put what each line adds, as [`Entry`]
//! values, in a [`Tree`], which alone decides which branch is live. Once a batch, the [`BranchWriter`] has the builder
//! bring the events up to date with that branch, so a branch that is dropped again costs nothing.

mod branch_writer;
mod events;
mod excerpt_start;
mod tree;

pub use branch_writer::BranchWriter;
pub use events::{Builder, BuilderState, Ending, LoggedResult, Mark, NO_SUMMARY, failure};
pub use excerpt_start::{LEFT_OUT, Landmark, Link, context_start};
pub use tree::{Chaining, Entry, NewLine, Parent, Response, Summarised, Tree};
