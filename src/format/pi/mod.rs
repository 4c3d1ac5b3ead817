//! The sessions of the pi coding agent.
//!
//! After a header, each line is an entry that names its parent, so the lines are read as a tree. A response is one
//! line. The system prompt and the tools are messages too, of which later ones patch the first.
//!
//! # How the lines are read
//!
//! Entries form a tree through `parentId`, and the conversation is the last entry and its ancestors. A result stays
//! with its call, even if a compaction or an edit was logged between them.
//!
//! | Entry | Becomes |
//! | --- | --- |
//! | `message`: `system` | The system prompt and the tools, or a change to them, which the next reply's header has |
//! | `message`: `user` | A prompt. One that directly follows a result steers the running turn |
//! | `message`: `assistant` | A reply, whose `stopReason` may end the turn. One that was aborted or failed keeps its text but not its calls. Signatures are kept only from Anthropic's API |
//! | `message`: `toolResult` | A result, with `details.patch` as its diff |
//! | `message`: `bashExecution`; `custom_message`; `branch_summary` | Context, in the words that pi sends |
//! | `compaction` | Its summary replaces the messages before `firstKeptEntryId` |
//! | `context_edit` | Its target, a prompt, a reply or a result, gets other content or is taken from the model |
//!
//! **Dropped:** labels, names, settings and extensions' own data.
//!
//! **Unlike pi,** the events keep the text of a reply that broke off, and leave out a result whose call an edit or a
//! compaction took away. If an extension has a compaction keep every message, its summary comes last; if it keeps what
//! an earlier one summarised, that does not come back. A request that is rebuilt for pi's own API has the messages that
//! pi would send.
//!
//! # Sources
//!
//! The rows follow pi's own `SessionManager`, which `tests/agents/test_loaders.py` runs beside this reader. It is
//! tested on sessions of release 1.11.0 with a scripted model, and on sessions generated through its `SessionManager`,
//! against its own loader and requests.

mod excerpt;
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
        excerpt::excerpt(lines)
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
