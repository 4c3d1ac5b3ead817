//! OpenAI Chat Completions, and the servers that imitate it.
//!
//! Each message is put right by itself first. Pairing calls with results then only moves and adds whole messages.

mod decode;
mod dialect;
mod encode;
mod messages;
mod pairing;
mod stream;
mod streamed_calls;
mod templates;
mod traffic;

pub use dialect::ChatCompletions;
