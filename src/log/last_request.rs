//! What a log tells of the last request that its agent sent.

use crate::error::Error;
use crate::json::{Json, JsonBuf, clip};

#[derive(Default)]
pub struct LastRequest {
    /// The API that the agent speaks, by its name as a `provider`.
    pub provider: Option<&'static str>,
    /// Where the agent last sent the conversation, if the log says.
    pub server: Option<Server>,
    /// `None` if the log cannot give it, so that a request has to be made from the events.
    pub sent: Option<SentRequest>,
    /// Sentences on how a request to that API will differ from the agent's own.
    pub missing: Vec<String>,
    /// The number under which a host recorded it.
    pub exchange: Option<u64>,
    /// Why no side request may be made from the log.
    pub refusal: Option<Error>,
}

pub struct Server {
    /// What the agent calls it, such as `ollama` or `bedrock`.
    pub name: String,
    /// It is that of the API's maker. Many others speak the same API, and what went to them must not go to the maker.
    pub is_makers: bool,
}

impl Server {
    /// `makers` is the agent's name for the maker's own server.
    pub fn named(name: Json<'_>, makers: &str) -> Option<Self> {
        Some(Self { name: clip(&name.str()?, 80).into(), is_makers: name.is(makers) })
    }
}

#[derive(Default)]
pub struct SentRequest {
    /// With its cache marks. One that is rebuilt has no `stream`, which is the asker's choice.
    pub body: JsonBuf,
    /// The messages or items that the log has after it: the response, its results, and whatever followed them.
    pub later: Vec<JsonBuf>,
    /// The HTTP headers without which the body would be refused.
    pub headers: Vec<(&'static str, String)>,
    /// Whether compaction has left a summary in it that only this API can read.
    pub has_sealed_summary: bool,
    /// The payloads of a response that is still streaming. It goes before `later`.
    pub streaming: Vec<JsonBuf>,
    /// The server found fault with it.
    pub was_rejected: bool,
}

impl LastRequest {
    pub fn rebuilt(provider: &'static str, sent: SentRequest, missing: Vec<String>) -> Self {
        Self { provider: Some(provider), sent: Some(sent), missing, ..Self::default() }
    }

    /// `cause` is a clause, such as "the log has no record of it".
    pub fn lost(provider: Option<&'static str>, cause: &str) -> Self {
        let sentence =
            format!("The agent's own request cannot be rebuilt, so its prompt cache will not hold: {cause}.");
        Self { provider, missing: vec![sentence], ..Self::default() }
    }
}
