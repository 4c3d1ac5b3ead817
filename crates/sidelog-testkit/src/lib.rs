//! What sidelog's tests and benchmarks share: the built library behind its exported C functions, golden vectors, the
//! recorded corpus, and timing.

pub mod bench;
mod data;
mod library;

pub use data::{Vector, corpus, root, seeded, vectors};
pub use library::{Context, Failure, Handle, Out, Reply, library_path, pure, symbol};
