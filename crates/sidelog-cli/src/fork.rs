//! `sidelog fork`: reports what a side thread would inherit from a log. With `--output` it also writes the fork as a
//! DeepSeek Harness log, and with `--as` it saves it as a coding agent's session instead.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;
use serde_json::{Value, json};
use sidelog_loader::{Fork as Forked, Log, Plugin};
use tempfile::NamedTempFile;

use crate::child::Child;
use crate::input::{self, LogInfo, LogSource, Part};
use crate::plugin;
use crate::terminal::{self, count};

/// Show what a side thread would inherit from a log, or make it a session that a coding agent resumes
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("child").args(["agent", "output"]), mut_arg("log", input::optional))]
pub struct Fork {
    #[command(flatten)]
    log: LogSource,
    /// Fork as if the log had only its first N events
    #[arg(long, value_name = "N")]
    at: Option<u64>,
    /// Write the side thread as a session of this agent, and print the command that resumes it
    #[arg(long = "as", value_name = "AGENT", value_parser = plugin::writable_agents())]
    agent: Option<String>,
    /// That session's title
    #[arg(long, requires = "agent", conflicts_with = "output")]
    title: Option<String>,
    /// Print {seed, snapshot}; with --as, {id, path, cwd, command}
    #[arg(long)]
    json: bool,
    /// Also write the side thread's log, for DeepSeek Harness to load; compressed if CHILD ends in .zstd
    #[arg(short, long, value_name = "CHILD")]
    output: Option<PathBuf>,
    /// Replace CHILD if it exists
    #[arg(long, requires = "output", conflicts_with = "agent")]
    force: bool,
    /// The side thread's session id [default: a new one]
    #[arg(long, requires = "child")]
    id: Option<String>,
}

impl Fork {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let file = self.log.locate(plugin)?;
        let part = if self.agent.is_some() { Part::for_a_model(self.at) } else { Part::Whole };
        let (log, info) = file.open(plugin, part)?;
        if let Some(agent) = &self.agent {
            let options = json!({"as": agent, "at": self.at, "id": self.id, "title": self.title});
            return Child::save(&log, options)?.print(out, self.json);
        }
        let forked = log.fork(json!({"at": self.at}))?.parse()?;
        if let Some(path) = &self.output {
            self.write_child(&log, &file.path, path)?;
        }
        if self.json {
            let events = log.events(json!({"to": self.at}))?;
            terminal::write_json(out, &plugin.build_inheritance(format!(r#"{{"events":{events}}}"#))?.to_string())?;
        } else {
            self.give_account(&info, &forked, out)?;
        }
        Ok(())
    }

    /// Prints the fork's summary for a person: the inherited events, the open turn and the snapshot.
    fn give_account(&self, info: &LogInfo, forked: &Forked, out: &mut impl Write) -> io::Result<()> {
        let Forked { keep, append, snapshot, .. } = forked;
        let append: Vec<Value> =
            append.iter().map(|event| serde_json::from_str(event.get())).collect::<Result<_, _>>()?;
        let at = self.at.unwrap_or(info.events);
        let cut = if at < info.events { format!(", forked after {at}") } else { String::new() };
        writeln!(out, "Parent     {} ({}){cut}", count(info.events, "event"), info.format)?;
        let added =
            if append.is_empty() { String::new() } else { format!(", and {} added to end cleanly", append.len()) };
        writeln!(out, "Inherited  {}{added}", count(*keep, "event"))?;

        let turn = if *keep < at {
            format!("cut off ({}), because a tool call has no result yet", count(at - keep, "event"))
        } else if append.iter().any(|event| event["type"] == "turn/end") {
            "kept, and closed as interrupted".into()
        } else {
            "none".into()
        };
        writeln!(out, "Open turn  {turn}")?;
        let queued: u64 = append.iter().filter_map(|event| event["data"]["removedCount"].as_u64()).sum();
        if queued > 0 {
            writeln!(
                out,
                "Inbox      {} cancelled, so the thread does not take up the parent's work",
                count(queued, "queued message")
            )?;
        }
        if let Some(path) = &self.output {
            writeln!(out, "Child log  {}", terminal::safe(&input::name(path)))?;
        }
        match snapshot {
            Some(snapshot) => {
                writeln!(out, "Snapshot   what the thread is told about the rest\n")?;
                terminal::write_indented(out, "    ", snapshot)
            }
            None => writeln!(out, "Snapshot   none; the inherited events hold everything"),
        }
    }

    fn write_child(&self, log: &Log, parent: &Path, path: &Path) -> Result<()> {
        ensure!(!input::is_stdin(path), "the child's log cannot go to standard output; give -o a file");
        let parent = if input::is_stdin(parent) { Handle::stdin().ok() } else { file_at(parent) };
        let is_parent = parent.is_some() && parent == file_at(path);
        ensure!(!is_parent, "{} is the log being forked; give -o another path", path.display());
        ensure!(!path.exists() || path.is_file(), "{} is not a regular file; give -o another path", path.display());
        let child = log.child(json!({"at": self.at, "id": self.id}))?;
        match save(child.as_bytes(), path, self.force) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                bail!("{} exists; give -o another path, or replace it with --force", path.display())
            }
            saved => saved.with_context(|| format!("cannot write {}", path.display())),
        }
    }
}

/// The identity of the file at `path`, if it is a regular one. Opening a pipe again would wait for a writer.
fn file_at(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Writes beside `path` and then renames, so that a failure leaves no half of a log there.
fn save(lines: &[u8], path: &Path, replaces: bool) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    if path.extension().is_some_and(|extension| extension == "zstd") {
        // DeepSeek Harness reads the header from a Zstandard frame of its own.
        let (header, events) = lines.split_at(lines.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
        compressor.include_checksum(true)?;
        [header, events].into_iter().try_for_each(|frame| file.write_all(&compressor.compress(frame)?))?;
    } else {
        file.write_all(lines)?;
    }
    file.as_file().sync_all()?;
    if replaces { file.persist(path) } else { file.persist_noclobber(path) }?;
    Ok(())
}
