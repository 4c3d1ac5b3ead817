//! Finding the side threads that `btw` has kept in the user's state folder.

use std::fmt::Display;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use sidelog_loader::{Error, KeptThread, Plugin, Reason, Thread, ThreadInfo};

use crate::sessions::{self, MAX_CANDIDATES};
use crate::terminal;

/// The threads of the working directory's project, the latest first.
pub fn here(plugin: &Plugin) -> Result<Vec<KeptThread>> {
    list(plugin, json!({"cwd": "."}))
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

/// Those that `input` picks, as the plugin's `thread_list` takes it.
pub fn list(plugin: &Plugin, mut input: Value) -> Result<Vec<KeptThread>> {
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

/// Prints the command that continues `thread` on standard error, if the thread is kept.
pub fn report_how_to_go_on(thread: &Thread) {
    if let Ok(ThreadInfo { id, path: Some(_), .. }) = thread.describe() {
        terminal::report("thread", format_args!("go on with `sidelog btw QUESTION --thread {id}`"));
    }
}

/// Fails, with advice, unless there is a state folder that a thread could be kept in.
pub fn ensure_folder(plugin: &Plugin) -> Result<()> {
    // No id starts with "-", so this checks the folder without reading any thread.
    starting_with(plugin, "-").map(drop).map_err(cannot_keep)
}

/// Converts the error of a call that writes a thread. An I/O error gains advice about the state folder.
pub fn not_kept(error: Error) -> anyhow::Error {
    if error.reason() == Reason::Io { cannot_keep(error) } else { error.into() }
}

fn cannot_keep(why: impl Display) -> anyhow::Error {
    anyhow!("cannot keep the thread: {why}. Set XDG_STATE_HOME to a folder that you can write, or ask with --no-save")
}
