//! `sidelog show`.
//!
//! The plugin makes the blocks; this only lays them out. Output is only ever added to, so it suits a pipe and a
//! terminal's scrollback alike, and a log that is followed reads like one that is finished.

mod block;
mod feed;
mod gist;
mod page;
pub mod screen;
mod source;

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use serde_json::value::RawValue;
use sidelog_loader::Plugin;

use self::feed::{Feed, Update};
use self::page::Page;
use self::source::Followed;
use crate::input::{self, LogSource};
use crate::{progress, system, terminal};

/// How long a followed log is left alone between looks.
const PAUSE: Duration = Duration::from_millis(50);

const LAYING_OUT: &str = "Laying out the conversation";

/// Print a log's conversation
#[derive(clap::Args)]
#[command(mut_arg("log", input::optional))]
pub struct Show {
    #[command(flatten)]
    log: LogSource,
    /// Keep printing as the log grows
    #[arg(short, long)]
    follow: bool,
    /// Start with the last N entries: messages, tool calls and the like
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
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
            let blocks: Vec<&RawValue> = blocks.parse()?;
            let first = self.tail.map_or(0, |tail| blocks.len().saturating_sub(tail));
            return Ok(terminal::write_json(out, &serde_json::to_string(&blocks[first..])?)?);
        }
        let mut page = Page::new();
        page.write(out, &self.tail_of(progress::during(LAYING_OUT, || feed.redo_from(&log, 0))?))?;
        Ok(page.finish(out)?)
    }

    fn follow(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let mut source = Followed::open(&self.log.locate(plugin)?, plugin)?;
        let (mut feed, mut page) = (Feed::new(plugin)?, (!self.json).then(Page::new));
        let mut updates = self.tail_of(progress::during(LAYING_OUT, || feed.redo_from(&source.log, 0))?);
        let ended = loop {
            match &mut page {
                Some(page) => page.write(out, &updates)?,
                None => updates.iter().try_for_each(|update| write_json(out, update))?,
            }
            out.flush()?;
            system::pause_unless_closed(PAUSE)?;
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

    fn tail_of<'a>(&self, mut updates: Vec<Update<'a>>) -> Vec<Update<'a>> {
        let Some(tail) = self.tail else { return updates };
        updates.retain(|update| self.json || matches!(update, Update::Block(block, _) if !block.is_blank()));
        updates.split_off(updates.len().saturating_sub(tail))
    }
}

fn write_json(out: &mut impl Write, update: &Update<'_>) -> Result<()> {
    let line = match update {
        Update::Block(block, _) => serde_json::to_string(block)?,
        Update::Rewound { offset, .. } => json!({"kind": "rewind", "fromOffset": offset}).to_string(),
    };
    Ok(terminal::write_json(out, &line)?)
}
