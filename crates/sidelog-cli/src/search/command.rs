//! The command's arguments, its threads and its output.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use sidelog_loader::{KeptThread, Plugin};

use super::matches::{Line, Matches, occurrences};
use super::read::Reader;
use super::words::{self, Word};
use crate::sessions::Session;
use crate::show::screen::Screen;
use crate::table::{Row, Scope, Table};
use crate::{progress, terminal, threads};

/// Each may hold a log, so more would raise the bound on memory.
const MAX_WORKERS: usize = 4;
const MATCH: Style = AnsiColor::Red.on_default().bold();

/// Find the sessions and side threads in which all these words occur, newest first
///
/// It searches titles, prompts, replies, tool calls and their results, and ignores case. A word may be part of a longer
/// one. The exit status is 1 if nothing matches.
#[derive(clap::Args)]
pub struct Search {
    /// What to look for. Put `--` before a word that starts with a hyphen
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    /// Print [{format, id, title, cwd, lastActive, path, matches: [{kind, text}]}], with the rest of what list prints
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
enum Candidate<'a> {
    Session(&'a Session),
    Thread(&'a KeptThread),
}

impl Search {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write, verdict: &mut ExitCode) -> Result<()> {
        let (words, limit) = (words::parse(&self.words)?, self.scope.limit(self.json));
        let (sessions, threads) = (self.scope.sessions(plugin)?, self.threads(plugin));
        let all = sessions.iter().map(Candidate::Session).chain(threads.iter().map(Candidate::Thread));
        let mut candidates: Vec<_> = all.clone().filter(|it| self.scope.wants(it.agent())).collect();
        candidates.sort_by_key(|candidate| Reverse(candidate.row().last_active));

        // One more than will be printed tells whether there are more.
        let search = |report: &dyn Fn(u64, u64)| find(plugin, &candidates, &words, limit.saturating_add(1), report);
        let mut found = progress::with_share("Searching", search)?;
        let has_more = found.len() > limit;
        found.truncate(limit);
        if found.is_empty() {
            *verdict = ExitCode::FAILURE;
        }
        if self.json {
            let found: Value = found.iter().map(|(candidate, lines)| candidate.as_json(lines)).collect();
            return Ok(terminal::write_json(out, &found.to_string())?);
        }
        let rows: Vec<_> = found.iter().map(|(candidate, _)| candidate.row()).collect();
        let table = Table::new(&rows, all.map(|candidate| candidate.row().id), self.scope.all);
        for (row, (_, lines)) in rows.iter().zip(&found) {
            table.write(out, row)?;
            lines.iter().try_for_each(|line| write_line(out, &table.screen, line, &words))?;
        }
        out.flush()?;
        if found.is_empty() {
            let hint = if self.scope.all { "" } else { "; --all searches every directory" };
            terminal::report("note", format_args!("no session or thread{} matches{hint}", self.scope.describe()));
        } else if has_more {
            terminal::report("note", "older ones match too; `-n 0` prints all");
        }
        Ok(())
    }

    /// Sessions are searched even where there is no state folder.
    fn threads(&self, plugin: &Plugin) -> Vec<KeptThread> {
        let listed = if self.scope.all { threads::starting_with(plugin, "") } else { threads::here(plugin) };
        listed.inspect_err(|error| terminal::report("warning", error)).unwrap_or_default()
    }
}

/// Those of `candidates` that match, in their order: at least the first `enough`, and none that comes after one that was
/// not searched. `report` is told how many are done, of how many.
fn find<'a>(
    plugin: &Plugin,
    candidates: &[Candidate<'a>],
    words: &[Word],
    enough: usize,
    report: &dyn Fn(u64, u64),
) -> Result<Vec<(Candidate<'a>, Vec<Line>)>> {
    let (next, hits) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
    thread::scope(|scope| {
        let (sender, outcomes) = mpsc::channel();
        for _ in 0..workers {
            let (mut reader, words, sender) = (Reader::new(plugin)?, words.to_vec(), sender.clone());
            let work = move || {
                while hits.load(Relaxed) < enough {
                    let index = next.fetch_add(1, Relaxed);
                    let Some(candidate) = candidates.get(index) else { break };
                    let lines = candidate.search(&mut reader, &words);
                    hits.fetch_add(usize::from(lines.is_some()), Relaxed);
                    let _ = sender.send((index, lines));
                }
            };
            thread::Builder::new().spawn_scoped(scope, work).context("cannot start a thread")?;
        }
        drop(sender);
        let mut found = Vec::new();
        for (done, (index, lines)) in (1..).zip(outcomes) {
            report(done, candidates.len() as u64);
            found.extend(lines.map(|lines| (index, lines)));
        }
        found.sort_by_key(|&(index, _)| index);
        Ok(found.into_iter().map(|(index, lines)| (candidates[index], lines)).collect())
    })
}

impl<'a> Candidate<'a> {
    fn row(self) -> Row<'a> {
        match self {
            Self::Session(session) => Row::of_session(session),
            Self::Thread(thread) => Row::of_thread(thread),
        }
    }

    /// A thread counts as its parent's agent's.
    fn agent(self) -> Option<&'a str> {
        match self {
            Self::Session(session) => Some(&session.format),
            Self::Thread(thread) => thread.info.parent.format.as_deref(),
        }
    }

    /// Its matching lines, if it has every word. One that cannot be read is named, and hides no other.
    fn search(self, reader: &mut Reader<'_>, words: &[Word]) -> Option<Vec<Line>> {
        let (path, format): (&Path, &str) = match self {
            Self::Session(session) => (&session.path, &session.format),
            Self::Thread(thread) => (thread.info.path.as_ref()?, "thread"),
        };
        let mut matches = Matches::new(words, self.row().title);
        if let Err(error) = reader.search(path, format, &mut matches) {
            terminal::report("warning", format_args!("cannot search {}: {error:#}", path.display()));
        }
        matches.finish()
    }

    fn as_json(self, lines: &[Line]) -> Value {
        let mut object = match self {
            Self::Session(session) => json!(session),
            Self::Thread(KeptThread { info, last_active, .. }) => json!({
                "format": "thread", "id": info.id, "title": info.title, "cwd": info.parent.cwd,
                "lastActive": last_active, "path": info.path,
            }),
        };
        object["matches"] = json!(lines);
        object
    }
}

fn write_line(out: &mut impl Write, screen: &Screen, line: &Line, words: &[Word]) -> io::Result<()> {
    let label = format!("  {:<8}", line.kind);
    let (mut parts, mut written) = (vec![(Style::new().dimmed(), label.as_str())], 0);
    for found in occurrences(words, &line.text) {
        let (start, end) = (found.start.max(written), found.end.max(written));
        parts.extend([(Style::new(), &line.text[written..start]), (MATCH, &line.text[start..end])]);
        written = end;
    }
    parts.push((Style::new(), &line.text[written..]));
    screen.row(out, &parts, parts.len() - 1)
}
