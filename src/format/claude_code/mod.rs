//! Claude Code transcripts.
//!
//! File order is not conversation order: each line names its parent, so the lines are read as a tree.

mod context;
mod find;
mod line;
mod reader;
mod request;
mod write;

use std::path::{Path, PathBuf};

use self::reader::{ClaudeCodeReader, METADATA_TYPES, NAME, NODE_TYPES};
pub use self::write::ClaudeCodeWriter;
use crate::json::Json;
use crate::log::{Excerpt, Format, LastRequest, LinesFromEnd, Reader, Resolver, Search, Session, SubAgent};

pub struct ClaudeCode;

impl Format for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, uuid, session, leaf, snapshot] = line.pick(["type", "uuid", "sessionId", "leafUuid", "snapshot"]);
        let is_one_of = |types: &[&str]| types.iter().any(|name| kind.is(name));
        (is_one_of(&NODE_TYPES) && uuid.is_string() && (line.has("parentUuid") || session.exists()))
            || (is_one_of(&METADATA_TYPES) && session.or(leaf).or(snapshot).exists())
            || kind.is("api-request-route")
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        context::excerpt(&Self, lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(ClaudeCodeReader::new())
    }

    fn last_request(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        reader.as_a().map(|reader| request::last_request(reader, log)).unwrap_or_default()
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        find::moved(path)
    }

    fn sub_agents(
        &self,
        _reader: &dyn Reader,
        _log: Resolver<'_>,
        session: &Session,
        search: &mut Search<'_>,
    ) -> Vec<SubAgent> {
        find::sub_agents(session, search)
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}
