//! The smallest inputs for the faults that the targets in `fuzz/` look for.

mod logs;
mod requests;
mod state;
mod threads;
