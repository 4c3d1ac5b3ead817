//! The store's operations. Each takes `max_bytes`, the most of a file that it may hold in memory.
//!
//! # Listing
//!
//! `history_list` has an entry for each `.jsonl` file that is not empty, the latest changed first. It reads each file
//! only as far as its first user message, which gives the `title`: one line of at most 120 UTF-16 units, or `null`.
//! `sessionId` is `null` for a file that no id leads to, such as `a copy.jsonl`. A file that cannot be read has an
//! `error`; its `title`, `modifiedAt` and `bytes` are `null`, and its `sessionId` comes from its name alone.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::{ControlFlow, Range};
use std::path::Path;

use super::conversation::Conversation;
use super::file::{Durability, LockedFile, Recent};
use super::line::{self, Line, LineType, string};
use super::record::Record;
use super::session::{self, Claim, Claims, SessionFile};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Encode, Json, JsonBuf, Output, Text, object};
use crate::memory;
use crate::platform::{self, Access};

/// About the most that the report of a skipped line takes.
const BYTES_PER_SKIPPED: usize = 256;

pub struct History {
    /// Absolute.
    pub dir: OsString,
    pub durability: Durability,
    recent: Recent,
    claims: Claims,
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
        if platform::HAS_FILES && !Path::new(&dir).has_root() {
            return Err(ErrorKind::BadInput.because("the directory of a stored history is not an absolute path"));
        }
        Ok(Self { dir, durability, recent: Recent::default(), claims: Claims::default() })
    }

    /// A new store with the same directory and setting.
    pub fn reopened(&self) -> Self {
        let durability = Durability::new(self.durability.sync);
        Self { dir: self.dir.clone(), durability, recent: Recent::default(), claims: Claims::default() }
    }

    pub fn append(&mut self, id: &Text<'_>, record: Record, max_bytes: usize) -> Result<()> {
        let resumed = self.recent.take(id).and_then(|idle| session::resume(idle, id, &mut self.claims, max_bytes));
        let SessionFile { file, needs_sid } =
            resumed.map_or_else(|| self.retry_if_out_of_descriptors(|store| store.create(id, max_bytes)), Ok)?;
        let line = record.into_line(needs_sid.then_some(id));
        let stored = file.append(line).and_then(|end| self.changed(&file.path).map(|()| end));
        // If the write or the sync failed, the file is cut back, so that the host can try again without storing the
        // record twice. Failing that, it is only a torn line.
        let end = stored.inspect_err(|_| drop(file.shorten(file.metadata().len())))?;
        if needs_sid {
            self.claims.remember(&file, Claim::By(id.clone().into_owned()), end);
        }
        if let Some(idle) = file.unlock() {
            self.recent.keep(id, idle);
        }
        Ok(())
    }

    pub fn get(&mut self, id: &Text<'_>, max_bytes: usize) -> Result<Output<'static>> {
        // The lock is held only for the read.
        let bytes = self.existing(id, Access::Read, max_bytes)?.map_or(Ok(Vec::new()), |file| file.read_all())?;
        let json = encode_history(id, &line::decode(&bytes, true)?)?;
        drop(bytes);
        memory::room_for(1, json.len())?;
        well_formed(json)
    }

    pub fn first_user_text(&mut self, id: &Text<'_>, max_bytes: usize) -> Result<Option<String>> {
        self.existing(id, Access::Read, max_bytes)?.map_or(Ok(None), |file| file.first_user_text())
    }

    pub fn has_user_source_id(&mut self, id: &Text<'_>, source_id: &Text<'_>, max_bytes: usize) -> Result<bool> {
        let Some(file) = self.existing(id, Access::Read, max_bytes)? else { return Ok(false) };
        let found = file.find(|line, _| (line.is_user() && line.source_id.text()? == *source_id).then_some(()))?;
        Ok(found.is_some())
    }

    /// The lines that [`get`](Self::get) passes over.
    pub fn skipped(&mut self, id: &Text<'_>, max_bytes: usize) -> Result<impl Encode + use<>> {
        let (mut skipped, mut number) = (Vec::new(), 0_u64);
        if let Some(file) = self.existing(id, Access::Read, max_bytes)? {
            let refusal = file.scan(|raw| {
                number += 1;
                let (offset, bytes) = (raw.range.start, raw.bytes.len());
                let entry = |reason| object! { "line": number, "offset": offset, "bytes": bytes, "reason": reason };
                let Some(reason) = line::why_skipped(raw.text) else { return ControlFlow::Continue(()) };
                skipped.push(entry(reason));
                if skipped.len().is_power_of_two()
                    && let Err(error) = memory::room_for_result(skipped.len().saturating_mul(2 * BYTES_PER_SKIPPED))
                {
                    return ControlFlow::Break(error);
                }
                ControlFlow::Continue(())
            })?;
            refusal.map_or(Ok(()), Err)?;
        }
        Ok(skipped)
    }

    pub fn list(&mut self, max_bytes: usize) -> Result<impl Encode + use<>> {
        self.retry_if_out_of_descriptors(|store| session::list(store.dir.as_ref(), max_bytes))
    }

    /// A `turn_index` that is negative or has a fraction names no turn.
    pub fn truncate_from_turn(&mut self, id: &Text<'_>, turn_index: f64, max_bytes: usize) -> Result<Output<'static>> {
        self.release(id);
        let mut rewound = None;
        if turn_index >= 0.0 && turn_index.fract() == 0.0 {
            rewound = self.retry_if_out_of_descriptors(|store| {
                let Some(file) = store.existing(id, Access::Write, max_bytes)? else { return Ok(None) };
                let path = file.link_target()?.unwrap_or_else(|| file.path.clone());
                Ok(rewind(file, turn_index as u64)?.map(|removed_message| (removed_message, path)))
            })?;
        }
        if let Some((_, path)) = &rewound {
            self.changed(path)?;
        }
        rewound.map_or(Ok(Output::of(Json::NULL)), |(removed_message, _)| {
            well_formed(String::from(removed_message).into_bytes())
        })
    }

    pub fn clear(&mut self, id: &Text<'_>, max_bytes: usize) -> Result<()> {
        self.release(id);
        let Some(file) = self.existing(id, Access::Remove, max_bytes)? else { return Ok(()) };
        let (path, target) = (file.path.clone(), file.link_target()?);
        file.remove()?;
        target.map_or(Ok(()), |target| self.changed(&target))?;
        self.retry_if_out_of_descriptors(|store| store.durability.removed(&path))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.retry_if_out_of_descriptors(|store| store.durability.flush())
    }

    fn changed(&mut self, path: &Path) -> Result<()> {
        self.retry_if_out_of_descriptors(|store| store.durability.changed(path))
    }

    /// If `step` runs out of descriptors, closes the files that the store keeps open and runs it again.
    fn retry_if_out_of_descriptors<T>(&mut self, mut step: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match step(self) {
                Err(error) if error.is_out_of_descriptors() && self.recent.close_all() => {}
                result => return result,
            }
        }
    }

    /// Closes the session's file, since the disk cannot free one that is removed or replaced while it is open.
    fn release(&mut self, id: &Text<'_>) {
        self.recent.take(id);
    }

    fn existing(&mut self, id: &Text<'_>, access: Access, max_bytes: usize) -> Result<Option<LockedFile>> {
        let open = |store: &mut Self| session::open(store.dir.as_ref(), id, access, &mut store.claims, max_bytes);
        Ok(self.retry_if_out_of_descriptors(open)?.map(|session| session.file))
    }

    /// Makes the directory whenever it turns out to be missing, since it can be removed at any time.
    fn create(&mut self, id: &Text<'_>, max_bytes: usize) -> Result<SessionFile> {
        let dir = Path::new(&self.dir);
        if let Some(session) = session::open(dir, id, Access::Create, &mut self.claims, max_bytes)? {
            return Ok(session);
        }
        let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
        platform::create_private_dir(dir).map_err(|error| Error::io("create", dir, &error))?;
        missing.into_iter().try_for_each(|made| self.durability.changed(made))?;
        session::open(dir, id, Access::Create, &mut self.claims, max_bytes)?
            .ok_or_else(|| Error::io("create a file in", dir, &io::ErrorKind::NotFound.into()))
    }
}

fn encode_history(id: &Text<'_>, file: &str) -> Result<Vec<u8>> {
    let conversation = Conversation::of(file)?;
    let Conversation { events, source_ids, .. } = &conversation;
    // A byte of the id takes at most six as an escape, and the three keys take less than a hundred.
    let mut json = memory::buffer(conversation.encoded_len() + 6 * id.as_bytes().len() + 100)?;
    let history = object! { "sessionId": id, "events": events, "committedSourceIds": source_ids };
    (!events.is_empty()).then_some(history).encode(&mut json);
    Ok(json)
}

/// A result with U+FFFD for each half of a character that was stored.
fn well_formed(json: Vec<u8>) -> Result<Output<'static>> {
    if let Cow::Owned(mended) = Json::trusted(&line::decode(&json, false)?).well_formed() {
        return Ok(mended.into_bytes().into());
    }
    Ok(json.into())
}

/// Removes the user line `turn_index`, everything after it, and the edit markers that wait for it. Returns that line's
/// `text`, `ts` and `attachments`, or `None` if there is no such line.
fn rewind(file: LockedFile, turn_index: u64) -> Result<Option<JsonBuf>> {
    let (mut turn, mut markers) = (0, Vec::<Range<u64>>::new());
    let found = file.find(|line, range| {
        match line.line_type()? {
            LineType::User if turn == turn_index => {
                let removed_message =
                    object! { "text": string(line.text), "ts": line.ts, "attachments": line.attachments };
                return Some((range.start, JsonBuf::of(removed_message)));
            }
            LineType::User => {
                turn += 1;
                markers.clear();
            }
            LineType::EditMarker => markers.push(range),
            _ => {}
        }
        None
    })?;
    let Some((mut cut, removed_message)) = found else { return Ok(None) };
    while let Some(adjoining) = markers.pop_if(|marker| marker.end == cut) {
        cut = adjoining.start;
    }
    if markers.is_empty() {
        file.shorten(cut)?;
    } else {
        file.replace(|file, out| copy_kept(file, cut, &markers, out))?;
    }
    Ok(Some(removed_message))
}

/// Copies the lines before `cut`, except `markers`. If one of those claimed the file, the next readable line does.
fn copy_kept(file: &LockedFile, cut: u64, markers: &[Range<u64>], out: &mut dyn Write) -> Result<()> {
    let mut sid = if let Claim::By(sid) = Claim::on(file)? { Some(sid) } else { None };
    let mut markers = markers.iter().peekable();
    let copied = file.scan_records(|raw| {
        if raw.range.start >= cut {
            return ControlFlow::Break(Ok(()));
        } else if markers.next_if_eq(&&raw.range).is_some() {
            return ControlFlow::Continue(());
        }
        let mut bytes = Cow::Borrowed(raw.bytes);
        if sid.is_some()
            && let Ok(line) = Line::parse(raw.text)
            && let Some(sid) = sid.take().filter(|sid| line.sid.text().as_ref() != Some(sid))
        {
            bytes = (String::from(line.json.with(&[("sid", &sid)])) + "\n").into_bytes().into();
        }
        out.write_all(&bytes).map_or_else(|error| ControlFlow::Break(Err(error)), ControlFlow::Continue)
    })?;
    copied.unwrap_or(Ok(())).map_err(file.failed("rewrite"))
}
