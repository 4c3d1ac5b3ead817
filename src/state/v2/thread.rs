//! What a side thread's handle holds beside its lines, without any credentials.
//!
//! The lines are stored as any log's are. This adds the parent's handle, the path to save to, the last answered request
//! and the bytes of a reply in flight, so that a swap can fall in the middle of an answer.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::value::{StoredPath, json};
use crate::context::ViewedLog;
use crate::error::Result;
use crate::format::thread::Saved;
use crate::provider;
use crate::thread::{self, Held};

#[derive(Serialize, Deserialize)]
pub struct Thread {
    parent: Option<u64>,
    path: Option<StoredPath>,
    answered: Option<Body>,
    reply: Option<Reply>,
}

#[derive(Serialize, Deserialize)]
struct Body {
    exchange: u64,
    provider: String,
    json: String,
    lacks_credentials: bool,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    request: Body,
    status: Option<u64>,
    bytes: ByteBuf,
}

impl Thread {
    pub fn of(log: &ViewedLog) -> Option<Self> {
        let Held { parent, path, answered, reply, question: _ } = Saved::of(log).ok().and(Some(&log.held))?;
        let reply = reply.as_ref().map(|it| Reply {
            request: Body::of(&it.request),
            status: it.status,
            bytes: it.bytes_without_credentials().into(),
        });
        Some(Self {
            parent: *parent,
            path: path.as_ref().map(StoredPath::of),
            answered: answered.as_ref().map(Body::of),
            reply,
        })
    }

    pub fn restore(self) -> Result<Held> {
        let restore = |Reply { request, status, bytes }| {
            let mut reply = thread::Reply::to(request.restore()?);
            reply.take(status, &bytes);
            Result::Ok(reply)
        };
        Ok(Held {
            parent: self.parent,
            path: self.path.map(StoredPath::restore).transpose()?.map(Into::into),
            answered: self.answered.map(Body::restore).transpose()?,
            reply: self.reply.map(restore).transpose()?,
            question: None,
        })
    }
}

impl Body {
    fn of(body: &thread::Body) -> Self {
        let thread::Body { exchange, dialect, json, lacks_credentials } = body.without_credentials();
        Self { exchange, provider: dialect.name().into(), json: json.json().raw().into(), lacks_credentials }
    }

    fn restore(self) -> Result<thread::Body> {
        let Self { exchange, provider, json: text, lacks_credentials } = self;
        Ok(thread::Body { exchange, dialect: provider::named(&provider)?, json: json(&text)?, lacks_credentials })
    }
}
