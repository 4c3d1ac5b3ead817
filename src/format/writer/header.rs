//! Writing a `request/header` whenever the model changes.

use super::request::MAX_NAME_CHARS;
use super::turns::{Phase, Writer};
use crate::json::{Json, JsonBuf, first, object};
use crate::log::Kind;

/// Every header repeats the system prompt and the tools. Past this many bytes of them, a new model gets no header.
const MAX_REPEATED: usize = 64 << 20;

impl Writer<'_, '_> {
    pub fn set_provider(&mut self, provider: &str) {
        self.state.request.provider = name(provider);
    }

    /// `tools` is a list of `{name, description, parameters}`. Either may be absent.
    pub fn set_instructions(&mut self, system: Json<'_>, tools: JsonBuf) {
        (self.state.request.system, self.state.request.tools) = (system.to_buf(), tools);
    }

    /// Names the model of the messages that follow.
    pub fn set_model(&mut self, model: Option<&str>) {
        self.state.request.model = model.and_then(name);
        if self.state.at.phase == Phase::InStep && self.state.ending.is_none() && !self.state.reply.has_begun() {
            self.announce_request();
        }
    }

    /// Logs a `request/header` if the model is known, and is not the one that the last header named.
    pub(super) fn announce_request(&mut self) {
        let (request, at) = (&mut self.state.request, &mut self.state.at);
        if request.model.is_none() || request.model == at.announced || request.repeated > MAX_REPEATED {
            return;
        }
        let config = object! { "provider": request.provider.as_deref().unwrap_or("unknown"), "model": &request.model };
        let header = object! { "config": config, "system": &request.system, "tools": &request.tools };
        let reason = if at.announced.is_some() { "change" } else { "initial" };
        self.appender.push(Kind::RequestHeader, at.time, object! { "header": header, "reason": reason });
        request.repeated += request.system.json().raw().len() + request.tools.json().raw().len();
        at.announced.clone_from(&request.model);
    }
}

fn name(name: &str) -> Option<String> {
    (!name.is_empty()).then(|| first(name, MAX_NAME_CHARS).into())
}
