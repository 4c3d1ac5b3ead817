//! A log together with what stands above it: the list of formats, and the places at which its views stopped.

use std::ops::Deref;
use std::path::Path;

use crate::error::{Error, Result};
use crate::format::thread::Saved;
use crate::format::wire::Wire;
use crate::log::{Environment, Format, Growth, LogFile, OpenLog};
use crate::recorder::{Credentials, Recorder};
use crate::sessions::Status;
use crate::thread::{Held, Parent, Thread};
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
    /// Empty unless it is a side thread.
    pub held: Held,
}

impl ViewedLog {
    pub fn new(log: OpenLog) -> Self {
        Self {
            log,
            views: ViewCache::default(),
            credentials: Credentials::default(),
            known_pid: None,
            held: Held::default(),
        }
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

    /// Adds the lines that `work` records to a wire log.
    pub fn record<R>(
        &mut self,
        max_bytes: usize,
        work: impl FnOnce(&mut Recorder<'_>) -> Result<R>,
    ) -> Result<(R, Growth)> {
        // A log of another format is refused before its file is touched.
        self.recorder()?;
        self.add_lines(max_bytes, |log| {
            let mut recorder = log.recorder()?;
            Ok((work(&mut recorder)?, recorder.into_lines()))
        })
    }

    /// Adds the lines that `work` writes to a side thread. The first make its file, if it is to have one.
    pub fn in_thread<R>(
        &mut self,
        parent: Option<Parent<'_>>,
        max_bytes: usize,
        work: impl FnOnce(&mut Thread<'_>) -> Result<R>,
    ) -> Result<R> {
        Saved::of(&self.log)?;
        let (result, _) = self.add_lines(max_bytes, |Self { log, held, .. }| {
            let mut thread = Thread::of(log, held, parent, max_bytes)?;
            let (result, lines) = (work(&mut thread)?, thread.into_lines());
            let Some(path) = held.path.as_ref().filter(|_| !lines.is_empty()) else { return Ok((result, lines)) };
            let folder = path.parent().unwrap_or(path);
            platform::create_private_dir(folder).map_err(|error| Error::io("create", folder, &error))?;
            let (file, earlier) = (LogFile::new(path)?, log.source.lines().flat_map(|line| [line.bytes, b"\n"]));
            file.create()?;
            let written = file.lock()?.append(&earlier.chain([&*lines]).collect::<Vec<_>>().concat());
            written.inspect_err(|_| _ = platform::remove_file(path))?;
            (log.file, held.path) = (Some(file), None);
            Ok((result, Vec::new()))
        })?;
        if self.log.file.as_ref().is_some_and(|file| file.seen.is_none()) {
            self.refresh(max_bytes)?;
        }
        Ok(result)
    }

    /// Adds the lines that `work` makes, by way of the log's file if it has one.
    ///
    /// A line refers to those before it. So the file is locked meanwhile, and `work` sees what other processes have added.
    fn add_lines<R>(
        &mut self,
        max_bytes: usize,
        work: impl FnOnce(&mut Self) -> Result<(R, Vec<u8>)>,
    ) -> Result<(R, Growth)> {
        let file = self.log.file.as_ref().map(LogFile::lock).transpose()?;
        let caught_up = file.as_ref().map(|_| self.refresh(max_bytes)).transpose()?;

        let (result, lines) = work(self)?;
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

    pub fn as_parent(&self) -> Parent<'_> {
        Parent { log: &self.log, credentials: &self.credentials }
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
