//! `sidelog threads`, and finding the side threads that `btw` has kept in the user's state folder.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::Style;
use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use sidelog_loader::{Error, KeptThread, Plugin, Reason, Thread, ThreadInfo};

use crate::input::{self, LogFile, LogSource};
use crate::list::ago;
use crate::sessions::{self, MAX_CANDIDATES};
use crate::show::screen::Screen;
use crate::terminal;

/// List the side threads that btw has kept, newest first, or delete one
#[derive(clap::Args)]
#[command(mut_arg("log", |log| log.required(false).help("Only the threads of this log or session [default: this project's]")))]
pub struct Threads {
    #[command(flatten)]
    log: LogSource,
    /// List those of every directory
    #[arg(short, long, conflicts_with = "log")]
    all: bool,
    /// Print [{id, title, questions, lastActive, path, parent: {format, id, path, cwd}}]
    #[arg(long)]
    json: bool,
    /// Delete the thread that has this id, or whose id starts so
    #[arg(long, value_name = "ID", conflicts_with_all = ["log", "all", "json"])]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    delete: Option<String>,
}

impl Threads {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        if let Some(id) = &self.delete {
            let thread = named(plugin, id)?.info;
            plugin.delete_thread(json!({"env": sessions::environment(), "id": thread.id}))?;
            return Ok(writeln!(out, "Deleted {}", describe(&thread))?);
        }
        let (threads, scope) = match (self.all, self.log.is_default()) {
            (true, _) => (starting_with(plugin, "")?, ""),
            (false, true) => (here(plugin)?, " in this project; --all lists those of every directory"),
            (false, false) => (of_log(plugin, &self.log.locate(plugin)?)?, " of that log"),
        };
        if self.json {
            return Ok(terminal::write_json(out, &threads.iter().map(as_json).collect::<Value>().to_string())?);
        }
        if threads.is_empty() {
            writeln!(out, "No threads{scope}.")?;
        }
        let screen = Screen::new();
        for (index, thread) in threads.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            self.write(out, &screen, thread)?;
        }
        Ok(())
    }

    fn write(&self, out: &mut impl Write, screen: &Screen, thread: &KeptThread) -> io::Result<()> {
        let ThreadInfo { id, title, parent, .. } = &thread.info;
        screen.row(out, &[(Style::new().bold(), title.as_deref().unwrap_or_default())], 0)?;
        let mut line = |text: String| writeln!(out, "  {}", terminal::safe(&text).replace('\n', "\\n"));
        line(format!("{id}  {}  {}", terminal::count(thread.questions, "question"), ago(thread.last_active)))?;
        let name = parent.id.clone().or(parent.path.as_deref().map(input::name));
        line(format!("of {} {}", parent.format.as_deref().unwrap_or("the log"), name.unwrap_or_default()))?;
        parent.cwd.iter().filter(|_| self.all).try_for_each(|cwd| line(format!("in {cwd}")))
    }
}

fn as_json(thread: &KeptThread) -> Value {
    let ThreadInfo { id, title, path, parent, .. } = &thread.info;
    let parent = json!({"format": parent.format, "id": parent.id, "path": parent.path, "cwd": parent.cwd});
    json!({
        "id": id, "title": title, "questions": thread.questions, "lastActive": thread.last_active, "path": path,
        "parent": parent,
    })
}

/// The threads of the working directory's project, the latest first.
pub fn here(plugin: &Plugin) -> Result<Vec<KeptThread>> {
    list(plugin, json!({"cwd": "."}))
}

/// The threads that forked from `file`, the latest first. Its id finds them after the agent has moved it.
pub fn of_log(plugin: &Plugin, file: &LogFile) -> Result<Vec<KeptThread>> {
    list(plugin, json!({"parent": input::utf8(&file.path)?, "parentId": file.session_id}))
}

/// The threads of every directory whose id starts with `start`, the latest first.
pub fn starting_with(plugin: &Plugin, start: &str) -> Result<Vec<KeptThread>> {
    list(plugin, json!({"id": start}))
}

/// The one thread whose id starts with `start`.
pub fn named(plugin: &Plugin, start: &str) -> Result<KeptThread> {
    let mut threads = starting_with(plugin, start)?;
    if threads.len() > 1 {
        let line = |thread: &KeptThread| format!("\n  {}", describe(&thread.info));
        let candidates: String = threads.iter().take(MAX_CANDIDATES).map(line).collect();
        let more = if threads.len() > MAX_CANDIDATES { "\n  …" } else { "" };
        bail!("{} threads have an id that starts with {start}; give more of it:{candidates}{more}", threads.len());
    }
    threads.pop().with_context(|| format!("no thread's id starts with {start}; `sidelog threads --all` lists them"))
}

fn list(plugin: &Plugin, mut input: Value) -> Result<Vec<KeptThread>> {
    input["env"] = sessions::environment();
    let listed = plugin.list_threads(input).map_err(|error| match error.reason() {
        // The plugin's own words are about its argument `dir`.
        Reason::InvalidArgument => anyhow!("there is no state folder, since neither HOME nor XDG_STATE_HOME is set"),
        _ => error.into(),
    })?;
    listed.warnings.iter().for_each(|warning| terminal::report("warning", warning));
    Ok(listed.threads)
}

pub fn describe(thread: &ThreadInfo) -> String {
    terminal::safe_line(&format!("{} “{}”", thread.id, thread.title.as_deref().unwrap_or_default()))
}

/// Tells standard error how to ask `thread` more, if it is kept.
pub fn report_how_to_go_on(thread: &Thread) {
    if let Ok(ThreadInfo { id, path: Some(_), .. }) = thread.describe() {
        terminal::report("thread", format_args!("go on with `sidelog btw QUESTION --thread {id}`"));
    }
}

/// Fails, with the way out, unless there is a state folder that a thread could be kept in.
pub fn ensure_folder(plugin: &Plugin) -> Result<()> {
    // No id starts so, and thus no thread is read.
    starting_with(plugin, "-").map(drop).map_err(cannot_keep)
}

/// An error of a call that writes a thread, with the way out if it is about the state folder.
pub fn not_kept(error: Error) -> anyhow::Error {
    if error.reason() == Reason::Io { cannot_keep(error) } else { error.into() }
}

fn cannot_keep(why: impl Display) -> anyhow::Error {
    anyhow!("cannot keep the thread: {why}. Set XDG_STATE_HOME to a folder that you can write, or ask with --no-save")
}
