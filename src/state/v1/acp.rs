//! The ACP reader's state, as release 1.0 stored it.
//!
//! The traffic cannot be rebuilt exactly from its events. So the events are replayed into today's builder, and the rest
//! of the state, such as open calls and approvals, is copied into today's reader.

use std::collections::HashMap;

use serde::Deserialize;

use super::writer::{Block, WriterState, replay};
use crate::format::acp::{self, AcpReader};
use crate::json::{JsonBuf, Text};
use crate::log::{self, Draft, Events, IdMap};

#[derive(Deserialize)]
pub struct Reader {
    writer: WriterState,
    connection: Connection,
}

#[derive(Deserialize)]
struct Connection {
    session_id: Option<String>,
    cwd: JsonBuf,
    session: Session,
    pending: Option<Pending>,
    approvals: HashMap<String, Approval>,
    approvals_asked: u64,
    has_warned_of_other_sessions: bool,
}

#[derive(Deserialize)]
struct Pending {
    id: String,
    is_prompt: bool,
    is_shadowed: bool,
}

#[derive(Deserialize)]
struct Approval {
    id: String,
    allowing: Vec<String>,
}

#[derive(Deserialize)]
struct Session {
    calls: HashMap<String, Option<Tool>>,
    text_id: JsonBuf,
    reasoning_id: JsonBuf,
    user_id: JsonBuf,
    user_blocks: Vec<Block>,
    user_text: Text<'static>,
    agent_has_spoken: bool,
}

#[derive(Deserialize)]
struct Tool {
    name: JsonBuf,
    kind: JsonBuf,
    input: JsonBuf,
    content: JsonBuf,
    output: JsonBuf,
}

impl Reader {
    pub fn resume(self, old: Events<'_>, log: &mut Draft<'_>) -> Box<dyn log::Reader> {
        let Connection { session_id, cwd, session, pending, approvals, approvals_asked, has_warned_of_other_sessions } =
            self.connection;
        let approval = |(rpc_id, Approval { id, allowing })| (rpc_id, acp::Approval { id, allowing });
        let connection = acp::Connection {
            session_id,
            cwd,
            session: session.resume(log),
            pending: pending.map(|Pending { id, is_prompt, is_shadowed }| acp::Pending { id, is_prompt, is_shadowed }),
            approvals: approvals.into_iter().map(approval).collect(),
            approvals_asked,
            has_warned_of_other_sessions,
        };
        Box::new(AcpReader { builder: replay(self.writer, old, log).0, connection })
    }
}

impl Session {
    fn resume(self, log: &mut Draft<'_>) -> acp::Session {
        let Self { calls: stored, text_id, reasoning_id, user_id, user_blocks, user_text, agent_has_spoken } = self;
        let mut calls = IdMap::default();
        for (id, open) in stored {
            let tool = open.map(|Tool { name, kind, input, content, output }| {
                let [name, kind, input, content, output] =
                    [name, kind, input, content, output].map(|it| log.span(it.json()));
                Box::new(acp::Tool { name, kind, input, content, output, ..acp::Tool::default() })
            });
            let id = log.derive(id);
            calls.insert(log.texts(), id, tool);
        }
        let user_parts = user_blocks.iter().flat_map(|block| block.keep(log)).collect();
        acp::Session { calls, text_id, reasoning_id, user_id, user_parts, user_text, agent_has_spoken }
    }
}
