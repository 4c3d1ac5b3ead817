//! A log together with what stands above it: the list of formats, and the places at which its views stopped.

use std::ops::Deref;
use std::path::Path;

use crate::error::Result;
use crate::format::wire::Wire;
use crate::log::{Environment, Format, Growth, LogFile, OpenLog};
use crate::recorder::{Credentials, Recorder};
use crate::sessions::Status;
use crate::view::ViewCache;
use crate::{format, platform};

/// The log is lent only for reading, so that no change to it can bypass the cache of views.
pub struct ViewedLog {
    log: OpenLog,
    views: ViewCache,
    /// Those of the last request that was recorded through this handle. They are not part of exported state.
    credentials: Credentials,
    /// The process that was last seen to write the session, by which the one that it goes on in is known.
    known_pid: Option<u64>,
}

impl ViewedLog {
    pub fn new(log: OpenLog) -> Self {
        Self { log, views: ViewCache::default(), credentials: Credentials::default(), known_pid: None }
    }

    pub fn open(file: Option<LogFile>, until: u64, format: Option<&str>, max_bytes: usize) -> Result<Self> {
        OpenLog::open(file, until, format.map(format::named).transpose()?, format::ALL, max_bytes).map(Self::new)
    }

    pub fn append(&mut self, bytes: &[u8], max_bytes: usize) -> Result<Growth> {
        self.log.append(bytes, max_bytes).inspect(|growth| self.views.keep(growth.kept))
    }

    pub fn refresh(&mut self, max_bytes: usize) -> Result<Growth> {
        self.log.refresh(format::ALL, max_bytes).inspect(|growth| self.views.keep(growth.kept))
    }

    /// Opens the wire log at `path` in order to record in it, making the file if there is none.
    pub fn create(path: &Path, max_bytes: usize) -> Result<Self> {
        let file = LogFile::new(path)?;
        file.create()?;
        let mut log = Self::open(Some(file), u64::MAX, Some(Wire.name()), max_bytes)?;
        log.record(max_bytes, |recorder| {
            recorder.reopen();
            Ok(())
        })?;
        Ok(log)
    }

    /// Adds the lines that `work` records to a wire log, by way of its file if it has one.
    ///
    /// A line refers to those before it. So the file is locked meanwhile, and `work` sees what other processes have added.
    pub fn record<R>(
        &mut self,
        max_bytes: usize,
        work: impl FnOnce(&mut Recorder<'_>) -> Result<R>,
    ) -> Result<(R, Growth)> {
        // A log of another format is refused before its file is touched.
        self.recorder()?;
        let file = self.log.file.as_ref().map(LogFile::lock).transpose()?;
        let caught_up = file.as_ref().map(|_| self.refresh(max_bytes)).transpose()?;

        let mut recorder = self.recorder()?;
        let (result, lines) = (work(&mut recorder)?, recorder.into_lines());
        self.log.room_to_append(&lines)?;
        let mut growth = match &file {
            Some(file) if !lines.is_empty() => {
                // Even a write that fails may leave part of a line, which the log has to know of.
                let written = file.append(&lines);
                let growth = self.refresh(max_bytes);
                written.and(growth)
            }
            _ => self.append(&lines, max_bytes),
        }?;
        growth.kept = caught_up.map_or(growth.kept, |before| before.kept.min(growth.kept));
        Ok((result, growth))
    }

    /// What is true of its session now, if that can be looked up with `env`.
    pub fn status(&mut self, env: Option<Environment<'_>>, max_bytes: usize) -> Option<Status> {
        Status::of(&self.log, format::ALL, env.filter(|_| platform::HAS_FILES)?, &mut self.known_pid, max_bytes)
    }

    /// A recorder to ask. Only [`record`](Self::record) keeps what one writes.
    pub fn recorder(&mut self) -> Result<Recorder<'_>> {
        Recorder::of(&self.log, &mut self.credentials)
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub fn log_and_views(&mut self) -> (&OpenLog, &mut ViewCache) {
        (&self.log, &mut self.views)
    }
}

impl Deref for ViewedLog {
    type Target = OpenLog;

    fn deref(&self) -> &OpenLog {
        &self.log
    }
}
