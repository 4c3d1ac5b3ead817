//! Writing a `request/header` whenever the model or its instructions change.

use std::sync::Arc;

use super::request::{Instructions, Request};
use super::state::{Phase, Writer};
use crate::json::{Json, JsonBuf, object};
use crate::log::Kind;

/// Every header repeats the system prompt and the tools. Past this many bytes of them, a change gets no header.
const MAX_REPEATED: usize = 64 << 20;

impl Writer<'_, '_> {
    /// Describes the request that the next reply answers.
    pub fn set_request(&mut self, request: &Arc<Request>) {
        self.state.request.clone_from(request);
    }

    pub fn set_provider(&mut self, provider: &str) {
        self.request_mut().provider = Request::name(provider);
    }

    /// `tools` is a list of `{name, description, parameters}`. Either may be absent.
    pub fn set_instructions(&mut self, system: Json<'_>, tools: JsonBuf) {
        self.request_mut().instructions = Arc::new(Instructions { system: system.to_buf(), tools });
    }

    /// The instructions, to change one part of them.
    pub fn instructions_mut(&mut self) -> &mut Instructions {
        Arc::make_mut(&mut self.request_mut().instructions)
    }

    /// Names the model of the messages that follow.
    pub fn set_model(&mut self, model: Option<&str>) {
        self.request_mut().model = model.and_then(Request::name);
        if self.state.at.phase == Phase::InStep && self.state.ending.is_none() && self.state.reply.id.is_empty() {
            self.announce_request();
        }
    }

    fn request_mut(&mut self) -> &mut Request {
        Arc::make_mut(&mut self.state.request)
    }

    /// Logs a `request/header` if the model is known, and the last header says something else.
    pub(super) fn announce_request(&mut self) {
        let (request, at) = (&self.state.request, &mut self.state.at);
        if request.model.is_none() || at.announced_bytes > MAX_REPEATED {
            return;
        }
        let before = at.announced.replace(request.clone());
        if before == at.announced {
            return;
        }
        let Request { provider, model, api, instructions } = &**request;
        let config = object! { "provider": provider.as_deref().unwrap_or("unknown"), "model": model, "api": api };
        let header = object! { "config": config, "system": &instructions.system, "tools": &instructions.tools };
        let reason = if before.is_some() { "change" } else { "initial" };
        self.appender.push(Kind::RequestHeader, at.time, object! { "header": header, "reason": reason });
        at.announced_bytes += instructions.bytes();
    }
}
