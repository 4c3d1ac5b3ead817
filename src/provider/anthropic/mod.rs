//! Anthropic Messages.
//!
//! The API reads neighbours with the same role as one message, so most rules look at such a run as a whole. The rules
//! are applied in an order in which no repair breaks a rule that came before it.

mod block;
mod blocks;
mod decode;
mod dialect;
mod encode;
mod pairing;
mod references;
mod server_tools;
mod stream;
mod thinking;
mod traffic;
mod turns;

pub use dialect::Messages;
