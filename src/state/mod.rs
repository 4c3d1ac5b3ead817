//! Exporting a context's handles and importing them into another, perhaps of a later release.
//!
//! What is stored is declared in one module for each version, apart from the types that do the work, so those are
//! free to change. A stored type never changes once it is released. State holds only ordered maps, so equal contexts
//! export equal bytes. Importing touches no file, and checks whatever the rules take for granted.

mod envelope;
mod v1;
mod v2;

pub use envelope::{STATE_VERSION, export, import};
