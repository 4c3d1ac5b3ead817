//! What a log tells of its requests: provider, model, system prompt and tools.

use crate::json::{JsonBuf, object};

/// A name or id that is repeated for each message or call has a bounded length, so that memory stays linear.
pub const MAX_NAME_CHARS: usize = 200;

#[derive(Default)]
pub struct Request {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub system: JsonBuf,
    pub tools: JsonBuf,
    pub repeated: usize,
}

impl Request {
    /// The `source` of an assistant message, which must name a provider and a model.
    pub fn source(&self) -> JsonBuf {
        let [provider, model] = [&self.provider, &self.model].map(|name| name.as_deref().unwrap_or("unknown"));
        JsonBuf::of(object! { "kind": "model", "provider": provider, "model": model })
    }
}
