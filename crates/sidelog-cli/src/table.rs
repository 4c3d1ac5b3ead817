//! One line for each session, as `list` and `search` print them, and the options that choose which.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{MAIN_SEPARATOR, Path};
use std::time::{Duration, UNIX_EPOCH};

use anstyle::Style;
use anyhow::Result;
use sidelog_loader::{KeptThread, Plugin};
use unicode_width::UnicodeWidthStr;

use crate::sessions::{self, Session, State};
use crate::show::screen::Screen;
use crate::{plugin, progress, terminal};

/// How many sessions a person is shown.
const USUAL_LIMIT: usize = 20;
const GAP: &str = "  ";
/// A directory loses its start beyond this, so that the title keeps some room.
const MAX_DIRECTORY_COLUMNS: usize = 24;
/// How much of a random UUID is shown: 32 bits.
const RANDOM_ID_CHARS: usize = 8;
/// How much of any other id. Those of Codex, pi and OpenCode start with a time, so eight characters would fit every
/// session of the same minute. This many have the millisecond, and 12 bits more.
const TIMED_ID_CHARS: usize = 18;

/// The options that choose sessions.
#[derive(clap::Args)]
pub struct Scope {
    /// Take the sessions of every directory, not only this project's
    #[arg(short, long)]
    pub all: bool,
    /// Take only this agent's
    #[arg(long, value_name = "AGENT", value_parser = plugin::listed_agents())]
    agent: Option<String>,
    /// Print only the newest N; 0 is all [default: 20, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

impl Scope {
    /// The sessions of any agent, the latest first.
    pub fn sessions(&self, plugin: &Plugin) -> Result<Vec<Session>> {
        let find = || if self.all { sessions::anywhere(plugin, "") } else { sessions::here(plugin) };
        progress::during("Looking for sessions", find)
    }

    pub fn wants(&self, format: Option<&str>) -> bool {
        self.agent.is_none() || self.agent.as_deref() == format
    }

    /// A program gets all, unless it asks for fewer.
    pub fn limit(&self, is_json: bool) -> usize {
        match self.limit {
            None if !is_json => USUAL_LIMIT,
            None | Some(0) => usize::MAX,
            Some(limit) => limit,
        }
    }

    /// Such as " of codex in this directory".
    pub fn describe(&self) -> String {
        let agent = self.agent.as_ref().map(|agent| format!(" of {agent}")).unwrap_or_default();
        agent + if self.all { "" } else { " in this directory" }
    }
}

/// What a line says of a session or a thread.
pub struct Row<'a> {
    pub id: &'a str,
    agent: &'a str,
    state: (Style, &'static str),
    pub last_active: u64,
    cwd: Option<&'a str>,
    pub title: Option<&'a str>,
    note: &'static str,
}

impl<'a> Row<'a> {
    pub fn of_session(session: &'a Session) -> Self {
        let (style, label) = session.state.label();
        let label = match session.state {
            State::Waiting => "● waiting",
            State::Unknown => "? unknown",
            _ => label,
        };
        let note = match &*session.kind {
            "side" => " (side chat)",
            "unused-fork" => " (unused fork)",
            _ => "",
        };
        let Session { id, format, last_active, cwd, title, .. } = session;
        let (cwd, title) = (cwd.as_deref(), title.as_deref());
        Self { id, agent: format, state: (style, label), last_active: *last_active, cwd, title, note }
    }

    pub fn of_thread(KeptThread { info, last_active, .. }: &'a KeptThread) -> Self {
        Self {
            id: &info.id,
            agent: info.parent.format.as_deref().unwrap_or_default(),
            state: (Style::new().dimmed(), "○ thread"),
            last_active: *last_active,
            cwd: info.parent.cwd.as_deref(),
            title: info.title.as_deref(),
            note: "",
        }
    }
}

/// Rows whose columns line up.
pub struct Table<'a> {
    pub screen: Screen,
    short_ids: HashMap<&'a str, &'a str>,
    has_directory: bool,
    widths: [usize; 5],
}

impl<'a> Table<'a> {
    /// `ids` are those of all that was found, shown or not, since a short id must fit no other.
    pub fn new(rows: &[Row<'a>], ids: impl Iterator<Item = &'a str>, has_directory: bool) -> Self {
        let mut table = Self { screen: Screen::new(), short_ids: short_ids(ids), has_directory, widths: [0; 5] };
        for row in rows {
            let cells = table.cells(row);
            table.widths.iter_mut().zip(cells).for_each(|(width, (_, cell))| *width = cell.width().max(*width));
        }
        table
    }

    pub fn write(&self, out: &mut impl Write, row: &Row<'_>) -> io::Result<()> {
        let cells = self.cells(row);
        let columns = cells.iter().zip(self.widths).filter(|&(_, width)| width > 0);
        let padded = |((style, cell), width): (&(Style, String), usize)| {
            (*style, format!("{cell}{}{GAP}", " ".repeat(width.saturating_sub(cell.width()))))
        };
        let columns: Vec<_> = columns.map(padded).collect();
        let mut parts: Vec<_> = columns.iter().map(|(style, cell)| (*style, cell.as_str())).collect();
        parts.extend([(Style::new().bold(), row.title.unwrap_or("(no prompt yet)")), (Style::new(), row.note)]);
        self.screen.row(out, &parts, columns.len())
    }

    fn cells(&self, row: &Row<'_>) -> [(Style, String); 5] {
        let (plain, directory) = (Style::new(), row.cwd.filter(|_| self.has_directory).map(short_directory));
        [
            (plain, terminal::safe_line(self.short_ids.get(row.id).unwrap_or(&row.id))),
            (plain, terminal::safe_line(row.agent)),
            (row.state.0, row.state.1.into()),
            (plain, age(row.last_active)),
            (plain.dimmed(), directory.unwrap_or_default()),
        ]
    }
}

/// The start of each id that serves as LOG. It is long enough to be its own among sessions that were not looked at, and
/// longer where one of `ids` starts the same way.
fn short_ids<'a>(ids: impl Iterator<Item = &'a str>) -> HashMap<&'a str, &'a str> {
    let mut ids: Vec<_> = ids.collect();
    ids.sort_unstable();
    let shorten = |(index, &id): (usize, &&'a str)| {
        let neighbours = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|index| ids.get(index));
        let shared = neighbours.map(|other| id.chars().zip(other.chars()).take_while(|(a, b)| a == b).count()).max();
        let is_random_uuid = id.len() == 36 && id.get(13..15) == Some("-4");
        let least = if is_random_uuid { RANDOM_ID_CHARS } else { TIMED_ID_CHARS };
        let end = id.char_indices().nth(least.max(shared.unwrap_or(0) + 1)).map_or(id.len(), |(end, _)| end);
        (id, &id[..end])
    };
    ids.iter().enumerate().map(shorten).collect()
}

fn short_directory(cwd: &str) -> String {
    let below_home = std::env::home_dir().and_then(|home| Path::new(cwd).strip_prefix(home).ok());
    let whole = terminal::safe_line(&match below_home.map(Path::to_string_lossy) {
        Some(rest) if rest.is_empty() => "~".into(),
        Some(rest) => format!("~{MAIN_SEPARATOR}{rest}"),
        None => cwd.into(),
    });
    if whole.width() <= MAX_DIRECTORY_COLUMNS {
        return whole;
    }
    let ends = whole.char_indices().rev().map(|(start, _)| &whole[start..]);
    format!("…{}", ends.take_while(|end| end.width() < MAX_DIRECTORY_COLUMNS).last().unwrap_or_default())
}

/// Such as "5m", "2h" or "30d".
fn age(millis: u64) -> String {
    match minutes_since(millis) {
        0 => "now".into(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

pub fn minutes_since(millis: u64) -> u64 {
    (UNIX_EPOCH + Duration::from_millis(millis)).elapsed().unwrap_or_default().as_secs() / 60
}
