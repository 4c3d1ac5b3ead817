//! The state behind a log handle: the log, with the cache of its views and what a recorder or a side thread holds.
//!
//! `log` may not import `format`, `view`, `recorder` or `thread`, so they meet here. Every change to the log goes
//! through this type, which passes the new `kept` on to the views.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Reason, Result, require_files};
use crate::format::thread::Saved;
use crate::format::wire::Wire;
use crate::log::{Environment, Format, Growth, LogFile, OpenLog};
use crate::recorder::{Claim, Credentials, Recorder, is_held};
use crate::sessions::Status;
use crate::thread::{Held, Parent, Thread};
use crate::view::ViewCache;
use crate::{format, platform};

/// The log is lent only for reading, so that no change to it can bypass the cache of views.
pub struct ViewedLog {
    log: OpenLog,
    views: ViewCache,
    /// The credentials of the last request that was recorded through this handle. They are not part of exported state.
    credentials: Credentials,
    /// The URL path of the last request whose API was not recognised. A path may hold a key, so this is not exported
    /// either.
    pub unread_path: Option<String>,
    pub role: Role,
    pub claim: Claim,
    /// The process that was last seen to write the session. If it moves on to another session, this is how `status`
    /// finds that one.
    known_pid: Option<u64>,
    /// Empty unless it is a side thread.
    pub held: Held,
}

/// What a handle may do to its log's file without being given anything to record.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Reader,
    /// It ends the turn of a process that has died.
    Recorder,
    /// The same, but the file may not be there yet.
    AwaitsFile,
}

impl ViewedLog {
    pub fn new(log: OpenLog) -> Self {
        Self {
            log,
            views: ViewCache::default(),
            credentials: Credentials::default(),
            unread_path: None,
            role: Role::Reader,
            claim: Claim::default(),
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

    /// Reads what the file has gained. A handle that records also ends the turn of a process that has died.
    pub fn refresh(&mut self, max_bytes: usize) -> Result<Growth> {
        if !self.has_its_file() {
            return self.append(&[], max_bytes);
        }
        let growth = self.read_on(max_bytes)?;
        if self.role == Role::Reader || !self.recorder().is_ok_and(|it| it.session().is_busy() && !it.has_turn()) {
            return Ok(growth);
        }
        let (_, ended) = self.end_orphaned_turn(max_bytes)?;
        Ok(Growth { kept: growth.kept.min(ended.kept), ..ended })
    }

    fn read_on(&mut self, max_bytes: usize) -> Result<Growth> {
        self.log.refresh(format::ALL, max_bytes).inspect(|growth| self.views.keep(growth.kept))
    }

    /// Opens the wire log at `path` in order to record in it. If there is none, `role` says when it is made.
    pub fn create(path: &Path, role: Role, max_bytes: usize) -> Result<Self> {
        require_files()?;
        let mut log = Self { role, ..Self::open(None, u64::MAX, Some(Wire.name()), max_bytes)? };
        let file = log.log.file.insert(LogFile::new(path)?);
        if role == Role::Recorder {
            file.create()?;
        }
        log.refresh(max_bytes)?;
        Ok(log)
    }

    /// Makes the file that the log has waited for, and its folder.
    pub fn make_file(&mut self) -> Result<()> {
        if let (false, Some(file)) = (self.has_its_file(), &self.log.file) {
            let folder = file.path().parent().unwrap_or(file.path());
            platform::create_private_dir(folder).map_err(|error| Error::io("create", folder, &error))?;
            file.create()?;
        }
        Ok(())
    }

    /// False while the log waits for a file that no process has made.
    fn has_its_file(&mut self) -> bool {
        let is_missing = |file: &LogFile| file.path().try_exists().is_ok_and(|exists| !exists);
        if self.role == Role::AwaitsFile && !self.log.file.as_ref().is_some_and(is_missing) {
            self.role = Role::Recorder;
        }
        self.role != Role::AwaitsFile
    }

    fn path(&self) -> Option<PathBuf> {
        self.log.file.as_ref().map(|file| file.path().into())
    }

    /// Begins a turn of the host's, unless one is running.
    pub fn begin_turn(&mut self, max_bytes: usize) -> Result<Growth> {
        self.recorder()?;
        self.make_file()?;
        let (_, ended) = self.end_orphaned_turn(max_bytes)?;
        let (_, begun) = self.record(max_bytes, |recorder| {
            let session = recorder.session();
            if session.scope.is_some() || (session.is_busy() && !recorder.has_turn()) {
                let why = "a turn of this conversation is still running; wait for its end, or ask a side question";
                return Err(ErrorKind::InvalidArgument.because(why).with_reason(Reason::ConversationBusy));
            }
            recorder.begin();
            Ok(())
        })?;
        Ok(Growth { kept: ended.kept.min(begun.kept), ..begun })
    }

    /// Ends an open turn that another handle began, unless that handle's lock is still held. A log with no file has no
    /// such lock: there the host guarantees that nobody else is recording.
    pub fn end_orphaned_turn(&mut self, max_bytes: usize) -> Result<((), Growth)> {
        let path = self.path();
        self.record(max_bytes, |recorder| {
            let is_anothers = recorder.session().is_busy() && !recorder.has_turn();
            if is_anothers && path.as_deref().map(is_held).transpose()? != Some(true) {
                recorder.end_orphaned();
            }
            Ok(())
        })
    }

    /// Adds the lines that `work` records to a wire log.
    pub fn record<R>(
        &mut self,
        max_bytes: usize,
        work: impl FnOnce(&mut Recorder<'_>) -> Result<R>,
    ) -> Result<(R, Growth)> {
        // A log of another format is refused before its file is touched.
        self.recorder()?;
        let recorded = self.add_lines(max_bytes, |log| {
            if !log.recorder()?.has_turn() {
                // The open turn is not this handle's. If it kept its lock from an earlier turn, others would take that
                // as a sign that this turn's recorder is alive.
                log.claim.let_go();
            }
            let claimed = log.claim.number;
            let mut recorder = log.recorder()?;
            let (result, lines) = (work(&mut recorder)?, recorder.into_lines());
            if let Some(path) = log.path().filter(|_| log.claim.number != claimed) {
                log.claim.hold(&path, true)?;
            }
            Ok((result, lines))
        });
        if recorded.as_ref().is_err_and(|error| error.kind() == ErrorKind::Io) {
            // The turn cannot be recorded, nor perhaps ended, so others have to be able to take it for dead.
            self.claim = Claim::default();
        }
        recorded
    }

    /// Takes the lock again after a swap, if the handle had it.
    pub fn resume_turn(&mut self) -> Result<()> {
        let has_open_turn = self.recorder().is_ok_and(|it| it.has_turn() && it.session().is_busy());
        self.path().filter(|_| has_open_turn).map_or(Ok(()), |path| self.claim.hold(&path, false))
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
            self.read_on(max_bytes)?;
        }
        Ok(result)
    }

    /// Adds the lines that `work` makes, by way of the log's file if it has one.
    ///
    /// A line refers to those before it. So the file is locked meanwhile, and `work` sees what other processes have
    /// added.
    fn add_lines<R>(
        &mut self,
        max_bytes: usize,
        work: impl FnOnce(&mut Self) -> Result<(R, Vec<u8>)>,
    ) -> Result<(R, Growth)> {
        let has_its_file = self.has_its_file();
        let file = self.log.file.as_ref().filter(|_| has_its_file).map(LogFile::lock).transpose()?;
        let caught_up = file.as_ref().map(|_| self.read_on(max_bytes)).transpose()?;

        let (result, lines) = work(self)?;
        self.log.room_to_append(&lines)?;
        let mut growth = match &file {
            Some(file) if !lines.is_empty() => {
                // Even a write that fails may leave part of a line, which the log has to know of.
                let written = file.append(&lines);
                let growth = self.read_on(max_bytes);
                written.and(growth)
            }
            None if !lines.is_empty() && self.lines.unfinished().is_some() => {
                self.append(&[b"\n", &*lines].concat(), max_bytes)
            }
            _ => self.append(&lines, max_bytes),
        }?;
        if let Some(path) = self.path().filter(|_| !lines.is_empty())
            && self.recorder().is_ok_and(|it| !it.session().is_busy())
        {
            self.claim.remove(&path);
        }
        growth.kept = caught_up.map_or(growth.kept, |before| before.kept.min(growth.kept));
        Ok((result, growth))
    }

    /// What is true of its session now, if that can be looked up with `env`.
    pub fn status(&mut self, env: Option<Environment<'_>>, max_bytes: usize) -> Option<Status> {
        Status::of(&self.log, format::ALL, env.filter(|_| platform::HAS_FILES)?, &mut self.known_pid, max_bytes)
    }

    /// A recorder for queries, or an error if this is not a wire log. Only [`record`](Self::record) keeps the lines
    /// that one writes.
    pub fn recorder(&mut self) -> Result<Recorder<'_>> {
        Recorder::of(&self.log, &mut self.credentials, &mut self.claim)
    }

    pub fn as_parent(&self) -> Parent<'_> {
        Parent { log: &self.log, credentials: &self.credentials, unread_path: self.unread_path.as_deref() }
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
