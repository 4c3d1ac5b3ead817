//! A log that is still being written, to a file, to a pipe or to OpenCode's database.

use std::collections::BTreeSet;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use sidelog_loader::{Log, Plugin, Reason};
use tempfile::NamedTempFile;

use crate::input::{self, LogFile, LogInfo, Part};
use crate::opencode::{Address, Watch};
use crate::{progress, system, terminal};

/// Describing a log takes longer the longer it is, so it is not asked for its warnings at every look.
const WARNING_INTERVAL: Duration = Duration::from_secs(2);

pub struct Followed {
    pub log: Log,
    /// How much of the file came before what was first read.
    pub skipped: Option<u64>,
    name: String,
    events: u64,
    pipe: Option<Pipe>,
    rows: Option<Watch>,
    /// The warnings that were printed, so that each is printed once.
    reported: BTreeSet<String>,
    warnings_due: Instant,
}

/// The plugin recognises and decompresses files only, so a thread copies a pipe to one as it fills.
struct Pipe {
    copy: NamedTempFile,
    /// `None` once the pipe has ended.
    copier: Option<JoinHandle<Result<()>>>,
}

#[derive(Deserialize)]
pub struct Growth {
    events: u64,
    /// How many of the first events are as they were.
    pub kept: u64,
    /// Whether that is fewer than there were.
    #[serde(skip)]
    pub rewritten: bool,
}

impl Followed {
    pub fn open(source: &LogFile, plugin: &Plugin, part: Part) -> Result<Self> {
        let pipe = source.is_stream().then(|| Pipe::start(source)).transpose()?;
        let mut rows = Address::of(&source.path).as_ref().map(Watch::open).transpose()?;
        let (log, info) = match &mut rows {
            Some(rows) => progress::during("Reading the log", || source.open_rows(plugin, &rows.changes()?))?,
            None => source.open_copy(plugin, pipe.as_ref().map_or(&source.path, |pipe| pipe.copy.path()), part)?,
        };
        let (name, reported, warnings_due) = (input::name(&source.path), BTreeSet::new(), Instant::now());
        Ok(Self { log, skipped: info.skipped_bytes, name, events: info.events, pipe, rows, reported, warnings_due })
    }

    /// Reads what the log has gained. `None` once a pipe has ended and all of it was read.
    pub fn refresh(&mut self) -> Result<Option<Growth>> {
        if let Some(pipe) = &mut self.pipe {
            if pipe.copier.is_none() {
                return self.warn(json!({})).map(|()| None);
            }
            let finished = pipe.copier.take_if(|copier| copier.is_finished());
            finished.map_or(Ok(()), |copier| copier.join().expect("copying does not panic"))?;
        }
        let changes = self.rows.as_mut().map(Watch::changes).transpose()?;
        let growth: Growth = match changes.map_or_else(|| self.log.refresh(), |rows| self.log.append(&rows[..])) {
            // A file that is being replaced can be missing for a moment.
            Err(error) if error.reason() == Reason::Io => {
                self.report(format!("{error}; still waiting for it"));
                Growth { events: self.events, kept: self.events, rewritten: false }
            }
            refreshed => refreshed.with_context(|| self.name.clone())?.parse()?,
        };
        if self.warnings_due <= Instant::now() {
            self.warnings_due = Instant::now() + WARNING_INTERVAL;
            // An unfinished line is to be expected, and the counts of skipped lines would be reported at each change.
            self.warn(json!({"lasting": true}))?;
        }
        let rewritten = growth.kept < std::mem::replace(&mut self.events, growth.events);
        Ok(Some(Growth { rewritten, ..growth }))
    }

    fn warn(&mut self, which: Value) -> Result<()> {
        let info: LogInfo = self.log.info_with(which)?.parse()?;
        info.warnings.into_iter().for_each(|warning| self.report(warning));
        Ok(())
    }

    fn report(&mut self, warning: String) {
        if self.reported.insert(warning.clone()) {
            terminal::report("warning", warning);
        }
    }
}

impl Pipe {
    fn start(source: &LogFile) -> Result<Self> {
        let copy = system::scratch_file().context("cannot make a temporary file")?;
        let (path, mut end) = (source.path.clone(), copy.as_file().try_clone()?);
        Ok(Self { copy, copier: Some(thread::spawn(move || input::copy(&path, &mut end))) })
    }
}
