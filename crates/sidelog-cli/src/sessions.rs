//! Lists the coding agents' sessions through the plugin, adding the rows of OpenCode's database, and picks the one that
//! an id names or that is meant by default.

use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sidelog_loader::Plugin;

use crate::{opencode, system, terminal};

/// How many of the sessions or threads that an ambiguous id fits are named.
pub const MAX_CANDIDATES: usize = 10;
const MAX_TITLE_CHARS: usize = 60;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub format: String,
    pub id: String,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub running: bool,
    pub state: State,
    /// "main", "side", "empty", "unused-fork" or "sub-agent".
    pub kind: String,
    /// Whether it is the session to use when none is named.
    pub default: bool,
    pub last_active: u64,
    pub path: PathBuf,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Working,
    Waiting,
    Idle,
    Ended,
    Unknown,
}

#[derive(Deserialize)]
struct Listing {
    sessions: Vec<Session>,
    warnings: Vec<String>,
}

/// The variables of this process, in which the plugin looks for the agents' folders.
pub fn environment() -> Value {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((system::variable_name(name.into_string().ok()?), value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).collect()
}

/// The sessions of the working directory's project, the latest first.
pub fn here(plugin: &Plugin) -> Result<Vec<Session>> {
    list(plugin, json!({"env": environment(), "cwd": "."}))
}

/// The sessions of every directory whose id starts with `start`, the latest first.
pub fn anywhere(plugin: &Plugin, start: &str) -> Result<Vec<Session>> {
    list(plugin, json!({"env": environment(), "id": start}))
}

/// The session that is meant when none is named. Standard error is told which it is.
pub fn current(plugin: &Plugin) -> Result<Session> {
    let sessions = here(plugin)?;
    let running = sessions.iter().filter(|session| session.running && session.kind == "main").count();
    let none = match sessions.len() {
        0 => "no agent has a session in this directory; give a log, or an id from `sidelog list --all`",
        _ => "this directory has only side chats, unused forks and empty sessions; give an id from `sidelog list`",
    };
    let chosen = sessions.into_iter().find(|session| session.default).context(none)?;
    let why = match running {
        0 => "the latest here".into(),
        1 => "running here".into(),
        _ => format!("one of {running} that are running here"),
    };
    terminal::report("session", format_args!("{} ({why})", chosen.describe()));
    Ok(chosen)
}

/// The one session whose id is `start`, or starts with it.
pub fn named(plugin: &Plugin, start: &str) -> Result<Session> {
    let mut sessions = anywhere(plugin, start)?;
    if sessions.is_empty() {
        // A project's own settings may name a folder that is found only from there.
        sessions = list(plugin, json!({"env": environment(), "cwd": ".", "id": start}))?;
    }
    if sessions.iter().any(|session| session.id == start) {
        sessions.retain(|session| session.id == start);
    }
    if sessions.len() > 1 {
        let line = |session: &Session| format!("\n  {}\n    {}", session.describe(), session.path.display());
        let candidates: String = sessions.iter().take(MAX_CANDIDATES).map(line).collect();
        let more = if sessions.len() > MAX_CANDIDATES { "\n  …" } else { "" };
        bail!(
            "{} sessions have an id that starts with {start}; give more of it, or a path:{candidates}{more}",
            sessions.len()
        );
    }
    let unknown = || format!("cannot read {start}: there is no such file, and no session's or thread's id starts so");
    sessions.pop().with_context(unknown)
}

fn list(plugin: &Plugin, mut input: Value) -> Result<Vec<Session>> {
    match opencode::rows_to_list(plugin, &input) {
        Ok(rows) => input["rows"] = rows.into(),
        // The other agents' sessions are still worth having.
        Err(error) => terminal::report("warning", format_args!("{error:#}")),
    }
    let Listing { sessions, warnings } = plugin.list_sessions(input)?.parse()?;
    warnings.iter().for_each(|warning| terminal::report("warning", warning));
    Ok(sessions)
}

impl State {
    /// Its mark and its name, and how those look.
    pub fn label(self) -> (Style, &'static str) {
        match self {
            Self::Working => (AnsiColor::Green.on_default(), "● working"),
            Self::Waiting => (AnsiColor::Yellow.on_default().bold(), "● waiting for you"),
            Self::Idle => (Style::new(), "○ idle"),
            Self::Ended => (Style::new().dimmed(), "○ ended"),
            Self::Unknown => (AnsiColor::Yellow.on_default(), "? state unknown"),
        }
    }
}

impl AsRef<Path> for Session {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Session {
    pub fn describe(&self) -> String {
        let title = self.title.as_deref().map(|title| format!(" “{}”", shortened(title))).unwrap_or_default();
        format!("{} {}{title}", self.format, self.id)
    }
}

fn shortened(title: &str) -> String {
    title.char_indices().nth(MAX_TITLE_CHARS).map_or(title.into(), |(end, _)| format!("{}…", &title[..end]))
}
