//! The store's operations. Each takes `max_bytes`, the most of a file that it may hold in memory.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::conversation::Conversation;
use super::durability::Durability;
use super::file::LockedFile;
use super::recent::Recent;
use super::record::Record;
use super::session::{self, SessionFile};
use super::{line, listing, rewind};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Encode, Json, Output, Text, object};
use crate::platform::{self, Access};

pub struct History {
    /// Absolute.
    pub dir: OsString,
    pub durability: Durability,
    recent: Recent,
}

impl History {
    /// Touches nothing on disk: the first append makes the directory.
    pub fn open(dir: &str, sync: bool) -> Result<Self> {
        if dir.is_empty() || dir.contains('\0') {
            return Err(ErrorKind::InvalidArgument.because("`dir` must be a path: not empty, and without NUL"));
        }
        if !platform::HAS_FILES {
            // It is the store's calls that fail, so that a host can open one that it may never use.
            return Self::new(dir.into(), Durability::new(sync));
        }
        let dir = std::path::absolute(dir).map_err(|error| Error::io("open", dir.as_ref(), &error))?;
        Self::new(dir.into(), Durability::new(sync))
    }

    pub fn new(dir: OsString, durability: Durability) -> Result<Self> {
        if platform::HAS_FILES && !Path::new(&dir).is_absolute() {
            return Err(ErrorKind::BadInput.because("the directory of a stored history is not an absolute path"));
        }
        Ok(Self { dir, durability, recent: Recent::default() })
    }

    pub fn append(&mut self, id: &Text<'_>, record: Record, max_bytes: usize) -> Result<()> {
        let resumed = self.recent.take(id).and_then(|idle| session::resume(idle, id, max_bytes));
        let SessionFile { file, needs_sid } = resumed.map_or_else(|| self.create(id, max_bytes), Ok)?;
        let line = record.into_line(needs_sid.then_some(id));
        let stored = file.append(line).and_then(|()| self.durability.changed(&file.path));
        // Taken back, so that the host can try again without storing it twice. Failing that, it is only a torn line.
        stored.inspect_err(|_| drop(file.shorten(file.metadata().len())))?;
        if let Some(idle) = file.unlock() {
            self.recent.keep(id, idle);
        }
        Ok(())
    }

    pub fn get(&self, id: &Text<'_>, max_bytes: usize) -> Result<Output<'static>> {
        // The lock is held only for the read.
        let bytes = self.existing(id, Access::Read, max_bytes)?.map_or(Ok(Vec::new()), |file| file.read_all())?;
        let text = line::decode(&bytes, true);
        let Conversation { events, source_ids, .. } = Conversation::of(&text);
        let history = object! { "sessionId": id, "events": &events, "committedSourceIds": source_ids };
        Ok(well_formed((!events.is_empty()).then_some(history), bytes.len()))
    }

    pub fn first_user_text(&self, id: &Text<'_>, max_bytes: usize) -> Result<Option<String>> {
        self.existing(id, Access::Read, max_bytes)?.map_or(Ok(None), |file| file.first_user_text())
    }

    pub fn has_user_source_id(&self, id: &Text<'_>, source_id: &Text<'_>, max_bytes: usize) -> Result<bool> {
        let Some(file) = self.existing(id, Access::Read, max_bytes)? else { return Ok(false) };
        let found = file.find(|line, _| (line.is_user() && line.source_id.text()? == *source_id).then_some(()))?;
        Ok(found.is_some())
    }

    /// The lines that [`get`](Self::get) passes over.
    pub fn skipped(&self, id: &Text<'_>, max_bytes: usize) -> Result<impl Encode + use<>> {
        let (mut skipped, mut number) = (Vec::new(), 0_u64);
        if let Some(file) = self.existing(id, Access::Read, max_bytes)? {
            file.scan(|raw| {
                number += 1;
                let (offset, bytes) = (raw.range.start, raw.bytes.len());
                let entry = |reason| object! { "line": number, "offset": offset, "bytes": bytes, "reason": reason };
                skipped.extend(line::why_skipped(raw.text).map(entry));
                ControlFlow::<()>::Continue(())
            })?;
        }
        Ok(skipped)
    }

    pub fn list(&self, max_bytes: usize) -> Result<impl Encode + use<>> {
        listing::list(self.dir(), max_bytes)
    }

    /// A `turn_index` that is negative or has a fraction names no turn.
    pub fn truncate_from_turn(&mut self, id: &Text<'_>, turn_index: f64, max_bytes: usize) -> Result<Output<'static>> {
        self.release(id);
        let mut removed = None;
        if turn_index >= 0.0
            && turn_index.fract() == 0.0
            && let Some(file) = self.existing(id, Access::Write, max_bytes)?
        {
            let path = file.link_target()?.unwrap_or_else(|| file.path.clone());
            removed = rewind::rewind(file, turn_index as u64)?;
            if removed.is_some() {
                self.durability.changed(&path)?;
            }
        }
        Ok(well_formed(removed, 0))
    }

    pub fn clear(&mut self, id: &Text<'_>, max_bytes: usize) -> Result<()> {
        self.release(id);
        let Some(file) = self.existing(id, Access::Remove, max_bytes)? else { return Ok(()) };
        let path = file.path.clone();
        file.remove()?;
        self.durability.removed(&path)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.durability.flush()
    }

    /// Closes the session's file, since the disk cannot free one that is removed or replaced while it is open.
    fn release(&mut self, id: &Text<'_>) {
        self.recent.take(id);
    }

    fn dir(&self) -> &Path {
        self.dir.as_ref()
    }

    fn existing(&self, id: &Text<'_>, access: Access, max_bytes: usize) -> Result<Option<LockedFile>> {
        Ok(session::open(self.dir(), id, access, max_bytes)?.map(|session| session.file))
    }

    /// Makes the directory whenever it turns out to be missing, since it can be removed at any time.
    fn create(&mut self, id: &Text<'_>, max_bytes: usize) -> Result<SessionFile> {
        let dir = Path::new(&self.dir);
        if let Some(session) = session::open(dir, id, Access::Create, max_bytes)? {
            return Ok(session);
        }
        let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
        platform::create_private_dir(dir).map_err(|error| Error::io("create", dir, &error))?;
        missing.into_iter().try_for_each(|made| self.durability.changed(made))?;
        session::open(dir, id, Access::Create, max_bytes)?
            .ok_or_else(|| Error::io("create a file in", dir, &io::ErrorKind::NotFound.into()))
    }
}

/// A result with U+FFFD for each half of a character that was stored.
fn well_formed(value: impl Encode, capacity: usize) -> Output<'static> {
    let mut bytes = Vec::with_capacity(capacity);
    value.encode(&mut bytes);
    if let Cow::Owned(mended) = Json::trusted(&line::decode(&bytes, false)).well_formed() {
        return mended.into_bytes().into();
    }
    bytes.into()
}
