//! `sidelog show`.
//!
//! The plugin makes the blocks; this only lays them out. Output is only ever added to, so it suits a pipe and a
//! terminal's scrollback alike, and a log that is followed reads like one that is finished.

mod block;
mod feed;
mod gist;
mod page;
mod screen;
mod source;

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use sidelog_loader::Plugin;

use self::feed::{Feed, Update};
use self::page::Page;
use self::source::Followed;
use crate::input::LogSource;
use crate::{progress, terminal};

/// How long a followed log is left alone between looks.
const PAUSE: Duration = Duration::from_millis(50);

const LAYING_OUT: &str = "Laying out the conversation";

/// Print a log's conversation
#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    log: LogSource,
    /// Keep printing as the log grows
    #[arg(short, long)]
    follow: bool,
    /// Print the display blocks: an array, or with --follow a line for each block whenever it changes
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        if self.follow { self.follow(plugin, out) } else { self.print(plugin, out) }
    }

    fn print(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let (log, _) = self.log.open(plugin)?;
        let mut feed = Feed::new(plugin)?;
        if self.json {
            let blocks = progress::during(LAYING_OUT, || feed.blocks_from(&log, 0))?;
            return Ok(terminal::write_json(out, &blocks.to_string())?);
        }
        let mut page = Page::new(plugin);
        page.write(out, &progress::during(LAYING_OUT, || feed.redo_from(&log, 0))?)?;
        Ok(page.finish(out)?)
    }

    fn follow(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let mut source = Followed::open(&self.log, plugin)?;
        let (mut feed, mut page) = (Feed::new(plugin)?, (!self.json).then(|| Page::new(plugin)));
        let mut updates = progress::during(LAYING_OUT, || feed.redo_from(&source.log, 0))?;
        let ended = loop {
            match &mut page {
                Some(page) => page.write(out, &updates)?,
                None => updates.iter().try_for_each(|update| write_json(out, update))?,
            }
            out.flush()?;
            terminal::pause_unless_closed(PAUSE)?;
            updates = match source.refresh() {
                Ok(Some(growth)) if growth.rewritten => feed.redo_from(&source.log, growth.kept)?,
                Ok(Some(_)) => feed.advance(&source.log)?,
                ended => break ended,
            };
        };
        if let Some(mut page) = page {
            if ended.is_ok() { page.finish(out)? } else { page.end_text(out)? }
        }
        ended.map(drop)
    }
}

fn write_json(out: &mut impl Write, update: &Update<'_>) -> Result<()> {
    let line = match update {
        Update::Block(block, _) => serde_json::to_string(block)?,
        Update::Rewound { offset, .. } => json!({"kind": "rewind", "fromOffset": offset}).to_string(),
    };
    Ok(terminal::write_json(out, &line)?)
}
