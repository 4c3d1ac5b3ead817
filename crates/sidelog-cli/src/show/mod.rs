//! `sidelog show`.
//!
//! The plugin makes the blocks; this only lays them out. But for its last rows on a terminal, output is only ever added
//! to, so it suits a pipe and a scrollback alike, and a log that is followed reads like one that is finished.
//! [`Page`] is the layout for a person at a terminal or a pipe, and [`Document`] the one to share.

mod block;
mod commonmark;
mod document;
mod feed;
mod gist;
mod page;
mod pager;
mod parts;
pub mod prose;
pub mod screen;
mod source;
pub mod status;

use std::io::Write;
use std::mem;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use serde_json::value::RawValue;
use sidelog_loader::Plugin;

use self::block::{Block, Change};
use self::document::Document;
use self::feed::{Feed, Update, Viewed, blocks_of};
use self::page::Page;
use self::parts::Parts;
use self::source::Followed;
use self::status::Status;
use crate::input::{self, LogFile, LogSource, Part};
use crate::sessions::Session;
use crate::{progress, system, terminal};

/// How long a followed log is left alone between looks.
const PAUSE: Duration = Duration::from_millis(50);
/// Looking up a session's process costs more than a look at its log.
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

/// A larger log is read in parts, if it has been compacted.
const MAX_WHOLE_BYTES: u64 = 32 << 20;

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
    /// Cut nothing: whole arguments and output, injected context, and the system prompt if the log has it
    #[arg(long)]
    full: bool,
    /// Print a transcript to share, as Markdown. It has no injected context or system prompt, unless with --full
    #[arg(long, conflicts_with_all = ["follow", "json"])]
    markdown: bool,
    /// Print straight to the terminal, and not through SIDELOG_PAGER, PAGER or less
    #[arg(long)]
    no_pager: bool,
}

impl Show {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        if self.follow {
            return self.follow(plugin, out);
        }
        pager::page(!self.json && !self.no_pager, out, |out| self.print(plugin, out))
    }

    fn print(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let file = &self.log.locate(plugin)?;
        let ((log, info), parts) = (file.open(plugin, self.part_of(file))?, Parts { file, plugin });
        let mut feed = Feed::new(self.full);
        if self.json {
            let view = progress::during(LAYING_OUT, || log.view(json!({"as": "blocks", "full": self.full})))?;
            return self.print_json(&parts, info.skipped_bytes, view.parse::<Viewed<_>>()?.items, out);
        }
        let updates = self.tail_of(progress::during(LAYING_OUT, || feed.redo_from(&log, 0))?);
        if self.markdown {
            return self.print_markdown(&parts, info.skipped_bytes, &updates, out);
        }
        let mut page = Page::new(Status::of(&log)?, self.full);
        self.each_earlier(&parts, info.skipped_bytes, updates.len(), |blocks| page.write_part(out, blocks))?;
        page.write(out, &updates)?;
        Ok(page.finish(out)?)
    }

    fn print_markdown(
        &self,
        parts: &Parts<'_>,
        skipped: Option<u64>,
        last: &[Update<'_>],
        out: &mut impl Write,
    ) -> Result<()> {
        let mut document = Document::new(self.full);
        self.each_earlier(parts, skipped, last.len(), |blocks| {
            Ok(blocks.iter().try_for_each(|block| document.write(out, block))?)
        })?;
        for update in last {
            if let Update::Block(block, _) = update {
                document.write(out, block)?;
            }
        }
        Ok(document.finish(out)?)
    }

    fn print_json(
        &self,
        parts: &Parts<'_>,
        skipped: Option<u64>,
        last: Vec<&RawValue>,
        out: &mut impl Write,
    ) -> Result<()> {
        let last = &last[self.tail.map_or(0, |tail| last.len().saturating_sub(tail))..];
        let mut separator = "";
        let mut write = |out: &mut dyn Write, block: &str| {
            write!(out, "{}{}", mem::replace(&mut separator, ","), terminal::safe_json(block))
        };
        write!(out, "[")?;
        self.each_earlier(parts, skipped, last.len(), |blocks| {
            blocks.iter().try_for_each(|block| Ok(write(out, &serde_json::to_string(block)?)?))
        })?;
        last.iter().try_for_each(|block| write(out, block.get()))?;
        Ok(writeln!(out, "]")?)
    }

    /// Offsets count from the start of what is read, so JSON for the whole log is made in parts only if it must be.
    fn part_of(&self, file: &LogFile) -> Part {
        let most = if self.json && self.tail.is_none() { input::MAX_BYTES } else { MAX_WHOLE_BYTES };
        if file.path.metadata().is_ok_and(|found| found.len() > most) { Part::Tail } else { Part::Whole }
    }

    /// For a log that is read in parts, passes `write` the blocks in the first `skipped` bytes, in order: all of them,
    /// or as many as `--tail` still needs after the `shown` blocks of the last part.
    fn each_earlier(
        &self,
        parts: &Parts<'_>,
        skipped: Option<u64>,
        shown: usize,
        mut write: impl FnMut(&[Block]) -> Result<()>,
    ) -> Result<()> {
        match (skipped, self.tail) {
            (Some(until), None) => parts.forwards(until, |log| write(&blocks_of(log, self.full)?)),
            (Some(until), Some(tail)) if shown < tail => {
                let (mut found, mut wanted) = (Vec::new(), tail - shown);
                parts.backwards(until, |log| {
                    let mut blocks = blocks_of(log, self.full)?;
                    blocks.retain(|block| self.json || !block.is_blank());
                    let blocks = blocks.split_off(blocks.len().saturating_sub(wanted));
                    wanted -= blocks.len();
                    found.push(blocks);
                    Ok(wanted > 0)
                })?;
                found.iter().rev().try_for_each(|blocks| write(blocks))
            }
            _ => Ok(()),
        }
    }

    fn follow(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let (mut file, mut page) = (self.log.locate(plugin)?, (!self.json).then(|| Page::new(None, self.full)));
        while let Some(successor) = self.follow_file(plugin, &file, &mut page, out)? {
            file = LogFile::at(successor.path);
        }
        Ok(())
    }

    /// Returns the session to follow next, if the agent has gone on in another and the user named none.
    fn follow_file(
        &self,
        plugin: &Plugin,
        file: &LogFile,
        page: &mut Option<Page>,
        out: &mut impl Write,
    ) -> Result<Option<Session>> {
        let (mut source, mut feed) = (Followed::open(file, plugin, self.part_of(file))?, Feed::new(self.full));
        if let Some(page) = page {
            page.set_status(Status::of(&source.log)?);
        }
        let mut updates = self.tail_of(progress::during(LAYING_OUT, || feed.redo_from(&source.log, 0))?);
        self.each_earlier(&Parts { file, plugin }, source.skipped, updates.len(), |blocks| match page {
            Some(page) => page.write_part(out, blocks),
            None => blocks.iter().try_for_each(|block| write_json(out, &Update::Block(block, Change::New))),
        })?;
        let (mut status_due, mut announced) = (Instant::now(), None);
        let ended = loop {
            match page {
                Some(page) => page.write(out, &updates)?,
                None => updates.iter().try_for_each(|update| write_json(out, update))?,
            }
            // An agent changes its state a moment before or after it writes, so that is read once the log is still.
            if updates.is_empty() && status_due <= Instant::now() {
                status_due = Instant::now() + STATUS_INTERVAL;
                let mut status = Status::of(&source.log)?;
                let successor = status.as_mut().and_then(|status| status.successor.take());
                if let Some(page) = page {
                    page.write_status(out, status, &feed)?;
                }
                if let Some(successor) =
                    successor.filter(|it| announced.replace(it.id.clone()).as_ref() != Some(&it.id))
                {
                    let news = format!("The agent has gone on in {}", successor.describe());
                    match page {
                        Some(page) => page.divide(out, &news)?,
                        None => terminal::report("note", news),
                    }
                    // A program that reads the blocks would take those of the next session for more of this one.
                    if self.log.is_default() && !self.json {
                        return Ok(Some(successor));
                    }
                }
            }
            out.flush()?;
            system::pause_unless_closed(PAUSE)?;
            updates = match source.refresh() {
                Ok(Some(growth)) if growth.rewritten => feed.redo_from(&source.log, growth.kept)?,
                Ok(Some(_)) => feed.advance(&source.log)?,
                ended => break ended,
            };
            if let (Some(page), true) = (&mut *page, updates.iter().any(Update::is_unfinished)) {
                page.set_status(Status::of(&source.log)?);
            }
        };
        if let Some(page) = page {
            if ended.is_ok() { page.finish(out)? } else { page.end_text(out)? }
        }
        ended.map(|_| None)
    }

    /// The last `--tail` of `updates`. Blank blocks count only with `--json`.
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
