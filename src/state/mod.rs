//! Exporting a context's handles and importing them into another, perhaps of a later release.
//!
//! What is stored is declared in one module for each version, apart from the types that do the work, so those are
//! free to change. A stored type never changes once it is released. State holds only ordered maps, so equal contexts
//! export equal bytes. Importing touches no file, and checks whatever the rules take for granted.
//!
//! # Adding state
//!
//! The current version is in `src/state/v2/`. A new kind of handle is a line in `src/context/handle.rs`, and does not
//! compile until `src/state/` stores it. Store what was put in, not what was made of it, and keep maps ordered.
//!
//! To store something else, add a version: a module with the types that differ, a conversion from the version before, a
//! higher `STATE_VERSION`, and a fixture, which `tests/state/main.rs` says how to make.
//!
//! A fixture has scripts of calls and the state that a release exported after each call. The tests import each state,
//! finish the script, and compare every answer with a run that had no swap. Once a release has corrected how a script
//! is read, only the conversation's words are compared. Another test drops and blanks each stored field in turn, and
//! fails if no answer changes. It lists the fields of version 1 that follow from others and are not read.

mod envelope;
mod v1;
mod v2;

pub use envelope::{STATE_VERSION, export, import};
