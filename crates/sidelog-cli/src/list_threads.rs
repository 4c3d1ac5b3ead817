//! `sidelog threads`: lists or deletes the side threads that `btw` has kept. Finding them is in `threads`, which other
//! commands share.

use std::io::{self, Write};

use anstyle::Style;
use anyhow::Result;
use serde_json::{Value, json};
use sidelog_loader::{KeptThread, Plugin, ThreadInfo};

use crate::input::{self, LogSource};
use crate::list::ago;
use crate::show::screen::Screen;
use crate::threads::{describe, here, named, starting_with};
use crate::{sessions, terminal};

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
            (false, false) => (self.log.locate(plugin)?.threads(plugin)?, " of that log"),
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
