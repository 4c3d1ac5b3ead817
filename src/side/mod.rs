//! Side threads.

mod boundary;

pub use boundary::{BOUNDARY_PREFIX, BOUNDARY_PROMPT, boundary_message};
