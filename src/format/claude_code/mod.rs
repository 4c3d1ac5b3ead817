//! Claude Code transcripts.
//!
//! File order is not conversation order: each line names its parent, so the lines are read as a tree.

mod context;
mod find;
mod line;
mod reader;
mod request;
mod results;
mod write;

use std::path::{Path, PathBuf};

use self::line::Line;
use self::reader::{ClaudeCodeReader, METADATA_TYPES, NAME, NODE_TYPES};
pub use self::write::ClaudeCodeWriter;
use crate::json::{Json, Record};
use crate::log::{Excerpt, Format, LastRequest, LinesFromEnd, Reader, Resolver, Search, Session, SubAgent};

pub struct ClaudeCode;

impl Format for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("Claude Code")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, session, leaf, snapshot] = line.pick(["type", "sessionId", "leafUuid", "snapshot"]);
        // Other programs use these names too. Qwen Code's lines differ only in what a message or a `system` line holds.
        match kind.unquoted().unwrap_or_default() {
            "user" | "assistant" => is_node(line) && Line::of(line).has_content(),
            "system" => is_node(line) && (line.has("isSidechain") || line.get("subtype").is("compact_boundary")),
            "progress" => is_node(line) && line.has("isSidechain"),
            "attachment" => is_node(line) && line.has("attachment"),
            "summary" => leaf.exists(),
            kind @ ("mode" | "tag") => session.exists() && line.has(kind),
            "result" | "started" => false,
            "api-request-route" => true,
            kind => METADATA_TYPES.contains(&kind) && session.or(leaf).or(snapshot).exists(),
        }
    }

    fn near_miss(&self, line: Json<'_>) -> Option<&'static str> {
        is_node(line).then_some("it is linked like a line of Claude Code's, but has no `message.content` to read")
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

fn is_node(line: Json<'_>) -> bool {
    let [kind, uuid, parent, session] = line.pick(["type", "uuid", "parentUuid", "sessionId"]);
    NODE_TYPES.iter().any(|name| kind.is(name)) && uuid.is_string() && (parent.exists() || session.exists())
}
