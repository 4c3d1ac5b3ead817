//! Anthropic Messages.
//!
//! The API reads neighbours with the same role as one message, so most rules look at such a run as a whole. The rules
//! are applied in an order in which no repair breaks a rule that came before it.

mod blocks;
mod conversation;
mod dialect;
mod pairing;
mod stream;

pub use conversation::Messages;
