//! OpenAI Chat Completions, and the servers that imitate it.
//!
//! Each message is put right by itself first. Pairing calls with results then only moves and adds whole messages.

mod from_log;
mod messages;
mod pairing;
mod stream;

pub use from_log::body_of;
pub use stream::accumulate;

use super::Request;

pub fn apply_rules(request: &mut Request<'_>) {
    request.messages.retain_mut(|message| messages::repair(message, &mut request.report));
    pairing::pair(request);
}
