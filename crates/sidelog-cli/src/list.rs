//! `sidelog list`: the coding agents' sessions, one a line. The table and its options are in `table`, which `search`
//! shares.

use std::io::Write;

use anyhow::Result;
use sidelog_loader::Plugin;

use crate::table::{Row, Scope, Table, minutes_since};
use crate::terminal;

/// List the sessions that coding agents have in this project, newest first
///
/// A line has a session's id, its agent, its state, its age, with --all its directory, and its title. The id is
/// shortened, and serves as LOG.
#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    scope: Scope,
    /// Print [{format, id, title, cwd, running, state, kind, default, lastActive, path}]
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let sessions = self.scope.sessions(plugin)?;
        let mut wanted = sessions.iter().filter(|session| self.scope.wants(Some(&session.format)));
        let shown: Vec<_> = wanted.by_ref().take(self.scope.limit(self.json)).collect();
        if self.json {
            return Ok(terminal::write_json(out, &serde_json::to_string(&shown)?)?);
        }
        if shown.is_empty() {
            let hint = if self.scope.all { "" } else { "; --all lists those of every directory" };
            writeln!(out, "No sessions{}{hint}.", self.scope.describe())?;
        }
        let rows: Vec<_> = shown.into_iter().map(Row::of_session).collect();
        let table = Table::new(&rows, sessions.iter().map(|session| &*session.id), self.scope.all);
        rows.iter().try_for_each(|row| table.write(out, row))?;
        if let more @ 1.. = wanted.count() {
            out.flush()?;
            terminal::report("note", format_args!("{more} more; `-n 0` lists all"));
        }
        Ok(())
    }
}

/// A time in milliseconds since 1970, as "5 minutes ago" or the like.
pub fn ago(millis: u64) -> String {
    match minutes_since(millis) {
        0 => "just now".into(),
        minutes @ 1..60 => terminal::count(minutes, "minute") + " ago",
        minutes @ 60..1440 => terminal::count(minutes / 60, "hour") + " ago",
        minutes => terminal::count(minutes / 1440, "day") + " ago",
    }
}
