//! Where Gemini CLI keeps its sessions: `tmp/<project>/chats/session-*.jsonl`. Sub-agents' logs are deeper down.

use std::io;
use std::path::{Path, PathBuf};

use super::line::Line;
use crate::json::{Json, Record};
use crate::log::{Search, Session};
use crate::model::Author;
use crate::sessions::{Ends, first_record, is_recent, start_of};

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let Some(home) = search.env.path("GEMINI_CLI_HOME").or_else(|| search.env.home()) else { return Vec::new() };
    let mut sessions = Vec::new();
    for project in search.folders(&home.join(".gemini/tmp")) {
        let cwd = search.read(&project.join(".project_root"), |marker| io::read_to_string(start_of(marker)?));
        let cwd = cwd.as_deref().map(|cwd| Path::new(cwd.trim_end_matches(['\r', '\n'])));
        if search.wants_cwd(cwd) {
            let logs = search.files(&project.join("chats"), "jsonl");
            sessions.extend(logs.into_iter().filter_map(|path| session(search, path, cwd)));
        }
    }
    sessions
}

fn session(search: &mut Search<'_>, path: PathBuf, cwd: Option<&Path>) -> Option<Session> {
    let header = search.read(&path, first_record)?;
    let [id, kind] = header.json().pick(["sessionId", "kind"]);
    let id = id.str().filter(|id| search.wants_id(id) && !kind.is("subagent"))?.into_owned();
    let ends = search.read(&path, Ends::read)?;
    // Gemini CLI leaves no mark of its process.
    let running = is_recent(ends.modified) && ends.ends_in_turn(leaves_turn_open);
    Some(Session { id, path, cwd: cwd.map(PathBuf::from), title: None, running, last_active: ends.modified })
}

/// Whether a turn goes on after this record, if it is a message.
fn leaves_turn_open(record: Json<'_>) -> Option<bool> {
    let line = Line::of(record);
    match &*line.kind.str()? {
        "gemini" => Some(line.calls.iter().any(|call| !call.status.is("cancelled"))),
        // A session starts with context in the user's name, before anybody has asked anything.
        "user" => Some(line.author() != Some(Author::Host)),
        _ => None,
    }
}
