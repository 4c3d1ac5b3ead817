//! The sessions of the pi coding agent.
//!
//! After a header, each line is an entry that names its parent, so the lines are read as a tree. A response is one
//! line. The system prompt and the tools are messages too, of which later ones patch the first.

mod context;
mod find;
mod line;
mod reader;
mod request;
mod write;

use std::path::{Path, PathBuf};

use self::reader::{NAME, PiReader};
pub use self::write::PiWriter;
use crate::json::Json;
use crate::log::{Environment, Excerpt, Format, LastRequest, LinesFromEnd, Reader, Resolver, Search, Session};

pub struct Pi;

impl Format for Pi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("pi")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, id, time, cwd, parent, message] =
            line.pick(["type", "id", "timestamp", "cwd", "parentId", "message"]);
        let is_header = || kind.is("session") && time.is_string() && (cwd.is_string() || line.has("version"));
        // Copilot CLI, for one, links its lines by the same names.
        let is_message = || kind.is("message") && parent.exists() && message.has("role") && message.has("content");
        id.is_string() && (is_header() || is_message())
    }

    fn near_miss(&self, line: Json<'_>) -> Option<&'static str> {
        let cause =
            "it is linked like an entry of pi's, but is no message that can be read, and follows no `session` header";
        (line.has("id") && line.has("parentId")).then_some(cause)
    }

    fn redirecting_settings(&self, name: &str, env: Environment<'_>) -> Option<PathBuf> {
        find::redirecting_settings(name, env)
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        context::excerpt(lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(PiReader::starting_at(0..0))
    }

    fn last_request(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        reader.as_a().map(|reader| request::last_request(reader, log, false)).unwrap_or_default()
    }

    fn last_request_without_images(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        reader.as_a().map(|reader| request::last_request(reader, log, true)).unwrap_or_default()
    }

    fn blocks_images(&self, env: Environment<'_>, cwd: Option<&Path>) -> bool {
        find::blocks_images(env, cwd)
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}
