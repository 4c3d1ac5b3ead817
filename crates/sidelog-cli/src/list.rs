//! `sidelog list`.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use anstyle::Style;
use anyhow::Result;
use sidelog_loader::Plugin;

use crate::sessions::{self, Session};
use crate::show::screen::Screen;
use crate::{progress, terminal};

const BOLD: Style = Style::new().bold();

/// List the sessions that coding agents have in this project, newest first
#[derive(clap::Args)]
pub struct List {
    /// List those of every directory
    #[arg(short, long)]
    all: bool,
    /// Print [{format, id, title, cwd, running, state, kind, default, lastActive, path}]
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let find = || if self.all { sessions::anywhere(plugin, "") } else { sessions::here(plugin) };
        let sessions = progress::during("Looking for sessions", find)?;
        if self.json {
            return Ok(terminal::write_json(out, &serde_json::to_string(&sessions)?)?);
        }
        if sessions.is_empty() {
            let scope = if self.all { "" } else { " in this directory; --all lists those of every directory" };
            writeln!(out, "No sessions{scope}.")?;
        }
        let screen = Screen::new();
        for (index, session) in sessions.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            self.write(out, &screen, session)?;
        }
        Ok(())
    }

    /// Only the title is cut to fit, because the id and the paths are there to be copied.
    fn write(&self, out: &mut impl Write, screen: &Screen, session: &Session) -> io::Result<()> {
        let title = session.title.as_deref().unwrap_or("(no prompt yet)");
        let kind = match &*session.kind {
            "side" => " (side chat)  ",
            "unused-fork" => " (unused fork)  ",
            _ => "  ",
        };
        screen.row(out, &[(BOLD, title), (Style::new(), kind), session.state.label()], 0)?;
        let whole = |text: &str| terminal::safe(text).replace('\n', "\\n");
        writeln!(out, "  {}  {}  {}", session.format, whole(&session.id), ago(session.last_active))?;
        let is_elsewhere = |cwd: &&str| self.all || !same_file::is_same_file(cwd, ".").unwrap_or(false);
        if let Some(cwd) = session.cwd.as_deref().filter(is_elsewhere) {
            writeln!(out, "  in {}", whole(cwd))?;
        }
        writeln!(out, "  {}", whole(&session.path.to_string_lossy()))
    }
}

pub fn ago(millis: u64) -> String {
    let minutes = (UNIX_EPOCH + Duration::from_millis(millis)).elapsed().unwrap_or_default().as_secs() / 60;
    match minutes {
        0 => "just now".into(),
        1..60 => terminal::count(minutes, "minute") + " ago",
        60..1440 => terminal::count(minutes / 60, "hour") + " ago",
        _ => terminal::count(minutes / 1440, "day") + " ago",
    }
}
