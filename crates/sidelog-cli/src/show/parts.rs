//! A log that is too large to read at once, in parts that each start at a compaction.

use std::io::{self, IsTerminal};

use anyhow::Result;
use serde_json::json;
use sidelog_loader::{Log, Plugin};

use crate::input::{LogFile, LogInfo, Part};
use crate::progress;

pub struct Parts<'a> {
    pub file: &'a LogFile,
    pub plugin: &'a Plugin,
}

impl Parts<'_> {
    /// The part that ends at the offset `until`.
    fn open(&self, until: u64) -> Result<(Log, LogInfo)> {
        self.file.open_quietly(self.plugin, &self.file.path, &json!({"from": Part::Tail.name(), "until": until}))
    }

    /// Hands `each` the parts before the offset `until`, the last first, for as long as it wants more.
    pub fn backwards(&self, mut until: u64, mut each: impl FnMut(&Log) -> Result<bool>) -> Result<()> {
        progress::during("Reading the log", || {
            loop {
                let (log, info) = self.open(until)?;
                info.report_warnings();
                match (each(&log)?, info.skipped_bytes) {
                    (true, Some(start)) => until = start,
                    _ => return Ok(()),
                }
            }
        })
    }

    /// Hands `each` all the parts before the offset `until`, in order.
    pub fn forwards(&self, until: u64, mut each: impl FnMut(&Log) -> Result<()>) -> Result<()> {
        // Only a search from the end can tell which compactions no later line undoes.
        let mut ends = vec![until];
        progress::with_share("Searching the log", |done| {
            while let Some(start) = self.open(ends[ends.len() - 1])?.1.skipped_bytes {
                done(until - start, until);
                ends.push(start);
            }
            anyhow::Ok(())
        })?;
        let mut show = |done: &dyn Fn(u64, u64)| {
            for &end in ends.iter().rev() {
                let (log, info) = self.open(end)?;
                info.report_warnings();
                each(&log)?;
                done(end, until);
            }
            Ok(())
        };
        // On a terminal, the conversation going by is the progress.
        if io::stdout().is_terminal() {
            show(&|_, _| ())
        } else {
            progress::with_share("Writing the conversation", show)
        }
    }
}
