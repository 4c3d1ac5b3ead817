//! OpenAI Responses.
//!
//! The conversation is one flat list of items, of some forty types and growing. The rules know messages, reasoning, and
//! the calls that a client has to answer; every other item passes through.

mod decode;
mod dialect;
mod encode;
mod item;
mod pairing;
mod rules;
mod stream;
mod traffic;

pub use dialect::Responses;
