//! OpenAI Chat Completions, and the servers that imitate it.
//!
//! Each message is put right by itself first. Pairing calls with results then only moves and adds whole messages.

mod conversation;
mod dialect;
mod rules;
mod stream;

pub use conversation::ChatCompletions;
