//! A log's raw lines, for a host that keeps them in a store of its own.

use serde::Deserialize;

use crate::json::{FromReply, parse};
use crate::{Reply, Result};

/// The result of [`Log::lines`](crate::Log::lines).
#[derive(Debug)]
pub struct Lines {
    /// How many lines the whole log has: the `from` of the next call.
    pub total: u64,
    reply: Reply,
    start: usize,
}

impl Lines {
    /// The lines, each with its LF, as [`Log::append`](crate::Log::append) takes them.
    pub fn as_bytes(&self) -> &[u8] {
        &self.reply.as_bytes()[self.start..]
    }
}

impl FromReply for Lines {
    fn from_reply(reply: Reply) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            lines: u64,
        }
        let head = reply.as_bytes().split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let (total, start) = (parse::<Head>(head)?.lines, head.len());
        Ok(Self { total, reply, start })
    }
}
