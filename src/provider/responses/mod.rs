//! OpenAI Responses.
//!
//! The conversation is one flat list of items, of some forty types and growing. The rules know messages, reasoning, and
//! the calls that a client has to answer; every other item passes through.

mod conversation;
mod dialect;
mod rules;
mod stream;

pub use conversation::Responses;
