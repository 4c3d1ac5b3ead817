//! Codex rollouts.
//!
//! Content comes from `response_item` lines alone, because `event_msg` lines repeat it. Those give only the edges of
//! turns, token counts, rollbacks, and what commands really did.
//! Early releases do not mark turns, so there a prompt starts one.

mod commands;
mod context;
mod find;
mod line;
mod reader;
mod request;
mod rollout;
mod write;

use std::path::{Path, PathBuf};

use self::line::NAME;
pub use self::reader::CodexReader;
use self::reader::is_bare_header;
pub use self::rollout::{Checkpoint, Rollout, Turn};
pub use self::write::CodexWriter;
use crate::json::Json;
use crate::log::{
    Base, Environment, Excerpt, Format, LastRequest, LinesFromEnd, Reader, Resolver, Search, Session, SubAgent,
};

pub struct Codex;

impl Format for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("Codex")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, payload, record_type] = line.pick(["type", "payload", "record_type"]);
        let types = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
        (payload.is_object() && types.iter().any(|name| kind.is(name)))
            || record_type.is("state")
            || is_bare_header(line)
    }

    fn redirecting_settings(&self, _name: &str, env: Environment<'_>) -> Option<PathBuf> {
        find::redirecting_settings(env)
    }

    fn base(&self, first_line: Json<'_>, path: &Path) -> Option<Base> {
        find::base(first_line, path)
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        context::excerpt(lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(CodexReader::default())
    }

    fn last_request(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        reader.as_a().map(|reader| request::last_request(reader, log)).unwrap_or_default()
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        find::moved(path)
    }

    fn sub_agents(
        &self,
        reader: &dyn Reader,
        log: Resolver<'_>,
        session: &Session,
        _search: &mut Search<'_>,
    ) -> Vec<SubAgent> {
        reader.as_a().map(|reader| find::sub_agents(reader, log, session)).unwrap_or_default()
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}
