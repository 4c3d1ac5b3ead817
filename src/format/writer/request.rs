//! What a log tells of its requests: provider, model, system prompt and tools.

use std::sync::Arc;

use crate::json::{Encode, JsonBuf, first, object};

/// A name or id that is repeated for each message or call has a bounded length, so that memory stays linear.
pub const MAX_NAME_CHARS: usize = 200;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub provider: Option<String>,
    pub model: Option<String>,
    /// The host's name for the protocol that the provider speaks.
    pub api: Option<String>,
    pub instructions: Arc<Instructions>,
}

/// Either member may be absent.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Instructions {
    /// A string.
    pub system: JsonBuf,
    /// A list of `{name, description, parameters}`.
    pub tools: JsonBuf,
}

impl Request {
    /// `name` as a request may hold it.
    pub fn name(name: &str) -> Option<String> {
        (!name.is_empty()).then(|| first(name, MAX_NAME_CHARS).into())
    }

    /// The `source` of an assistant message, which must name a provider and a model.
    pub(super) fn source(&self) -> impl Encode {
        let [provider, model] = [&self.provider, &self.model].map(|name| name.as_deref().unwrap_or("unknown"));
        object! { "kind": "model", "provider": provider, "model": model }
    }
}

impl Instructions {
    pub fn bytes(&self) -> usize {
        self.system.json().raw().len() + self.tools.json().raw().len()
    }
}
