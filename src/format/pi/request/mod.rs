//! pi's last request. pi logs a conversation that is the same for every API, and makes each request from it anew.
//!
//! `context` finds what pi would send, and a file for each API spells it as pi does for a model with default settings.

mod chat;
mod context;
mod entries;
mod messages;
mod rebuild;
mod responses;

pub use rebuild::last_request;
