//! `sidelog btw`.
//!
//! The plugin makes the request and reads the reply. This only carries the bytes between them and the server.

mod answer;
mod client;
mod command;
mod endpoint;
mod exchange;

pub use command::Btw;
