//! `sidelog btw`.
//!
//! The plugin keeps the thread, makes each request and reads each reply. This chooses the server, carries the bytes
//! and prints the answer.

mod client;
mod command;
mod endpoint;
mod http;
mod interrupt;
mod printer;
mod route;
mod via;

pub use command::Btw;
