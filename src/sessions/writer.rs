//! What a format needs to do for its agent to resume a fork.
//!
//! `child.rs` decides what the new session holds, and saves it. A `SessionWriter` supplies only what differs between
//! agents: the lines, the file's path, and the command that resumes it.

use std::path::{Path, PathBuf};

use uuid::{Builder, Uuid};

use super::convert::ConvertedMessage;
use crate::json::Encode;
use crate::log::{Environment, Reader, Resolver};
use crate::model::Call;
use crate::platform;
use crate::provider::Missing;

/// What agents that take any model assume of one that they do not know.
pub const USUAL_CONTEXT_WINDOW: u64 = 128_000;

pub trait SessionWriter: Sync {
    /// The name of the format that it writes.
    fn format(&self) -> &'static str;

    /// A copy of the lines that `parent` has read, with a result for each call that is `running`. `None` if they are in
    /// another format, or if the agent could not resume such a copy.
    fn copy(
        &self,
        session: &NewSession<'_>,
        parent: &dyn Reader,
        log: Resolver<'_>,
        running: &[Call<'_>],
    ) -> Option<JsonLines>;

    /// Encodes `conversation` as this agent's lines, where the parent's own cannot be copied.
    fn convert(&self, session: &NewSession<'_>, conversation: &[ConvertedMessage<'_>]) -> JsonLines;

    /// Where the agent will look for it. `None` if `env` names neither a home nor the agent's own folder.
    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf>;

    /// A UUID as the agent formats a session's id.
    fn id(&self, uuid: Uuid) -> String {
        uuid.to_string()
    }

    /// The program and arguments that take the file at `path` in, for an agent that does not read it where it is.
    fn import(&self, _path: &str) -> Option<Vec<String>> {
        None
    }

    /// Further files in the folder of the session's own, by name, which are written before it.
    fn companions(&self, _session: &NewSession<'_>) -> Vec<(&'static str, Vec<u8>)> {
        Vec::new()
    }

    /// A line that gives the session its title, and the file to add it to, for an agent that keeps titles apart.
    fn title_line(&self, _session: &NewSession<'_>, _env: Environment<'_>) -> Option<(PathBuf, JsonLines)> {
        None
    }

    /// How many tokens the agent's model takes. Where its settings do not say, the least that is usual for that agent.
    fn context_window(&self, _env: Option<Environment<'_>>) -> u64 {
        USUAL_CONTEXT_WINDOW
    }

    /// The program and arguments that resume it, when run in its working directory.
    fn command(&self, session: &NewSession<'_>, path: &str) -> Vec<String>;
}

/// All that a writer needs to know of the session besides the parent's history.
pub struct NewSession<'a> {
    pub id: String,
    pub cwd: String,
    /// Now, in milliseconds since 1970 and in ISO 8601.
    pub time: i64,
    pub timestamp: String,
    pub title: String,
    /// The text of the message that ends the parent's history: a side thread's boundary, or a hand-over's note.
    pub closing_note: String,
    /// A side thread's questions and answers, which follow `closing_note`.
    pub turns: Vec<ConvertedMessage<'static>>,
    pub parent_path: Option<&'a Path>,
    /// Why the parent's open calls have no result.
    pub missing: Missing,
    /// The variables that say where the agent's settings are, if the host gave them.
    pub env: Option<Environment<'a>>,
}

#[derive(Default)]
pub struct JsonLines(pub Vec<u8>);

impl JsonLines {
    pub fn push(&mut self, line: impl Encode) {
        line.encode(&mut self.0);
        self.0.push(b'\n');
    }
}

pub fn new_uuid() -> Uuid {
    let [high, low] = [platform::random(), platform::random()].map(u128::from);
    Builder::from_random_bytes((high << 64 | low).to_be_bytes()).into_uuid()
}
