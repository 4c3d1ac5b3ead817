//! Claude Code's last request, from its own record of it.
//!
//! An `api-request` line has the parameters and the cache marks, and names the rest by hash: a shape, which is the
//! system prompt and the tools, and a list of messages, most of which it shares with an earlier request.

mod hashes;
mod later;
mod rebuild;

pub use rebuild::{lacks_lines, last_request};
