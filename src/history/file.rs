//! A history file under its advisory lock, which every process that uses this library respects.
//!
//! Reading, appending and replacing all go through `LockedFile`, so none can happen without the lock. `Durability`
//! tracks what is still to be synced, and `Recent` keeps a few files open between appends.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::ErrorKind::{InvalidInput, NotFound, Unsupported};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use super::line::{Line, decode, pieces, texts_between_nuls};
use crate::error::{Error, ErrorKind, Result};
use crate::json::Text;
use crate::memory;
use crate::platform::{self, Access, Locked, Unlocked};

/// A line longer than this is measured before it is read, so that refusing it takes no memory.
const LONG_LINE: u64 = 128 << 10;
/// How many copies of a line's text a call may hold at once, on the way to its result.
const COPIES_OF_A_LINE: usize = 4;

pub struct LockedFile {
    locked: Locked,
    pub path: PathBuf,
    /// The most that may be held in memory at once.
    max_bytes: usize,
}

/// A file that is still open for appending, but no longer locked.
pub struct IdleFile {
    unlocked: Unlocked,
    path: PathBuf,
}

/// A line of a file, with its LF if it has one.
pub struct RawLine<'a> {
    pub bytes: &'a [u8],
    pub text: &'a str,
    pub range: Range<u64>,
}

impl LockedFile {
    /// Waits for the lock. `None` means that there is no such file or, when creating, no such directory.
    pub fn open(path: &Path, access: Access, max_bytes: usize) -> Result<Option<Self>> {
        match Locked::open(path, access) {
            Ok(locked) => Ok(Some(Self { locked, path: path.into(), max_bytes })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::io("open", path, &error)),
        }
    }

    /// `None` on a system where files are not kept open.
    pub fn unlock(self) -> Option<IdleFile> {
        Some(IdleFile { unlocked: self.locked.unlock()?, path: self.path })
    }

    /// `None` unless opening the path again would give the same file on the same terms.
    pub fn relock(IdleFile { unlocked, path }: IdleFile, max_bytes: usize) -> Option<Self> {
        Some(Self { locked: unlocked.relock(&path)?, path, max_bytes })
    }

    /// As it was when the lock was taken.
    pub fn metadata(&self) -> &Metadata {
        &self.locked.metadata
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        let len = self.metadata().len();
        if len > self.max_bytes as u64 {
            return Err(self.too_large("the file"));
        }
        let mut bytes = memory::buffer(len as usize)?;
        self.rewound()?.take(len).read_to_end(&mut bytes).map_err(self.failed("read"))?;
        Ok(bytes)
    }

    pub fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.locked.read_exact_at(bytes, offset).map_err(self.failed("read"))
    }

    /// Hands `each` the lines in order, and reads no further once it breaks.
    pub fn scan<T>(&self, mut each: impl FnMut(RawLine<'_>) -> ControlFlow<T>) -> Result<Option<T>> {
        let mut reader = BufReader::new(self.rewound()?);
        let (mut bytes, mut start, failed) = (Vec::new(), 0, self.failed("read"));
        loop {
            bytes.clear();
            let mut len = reader.by_ref().take(LONG_LINE).read_until(b'\n', &mut bytes).map_err(failed)?;
            if len as u64 == LONG_LINE && !bytes.ends_with(b"\n") {
                len += reader.by_ref().take(self.max_bytes as u64).skip_until(b'\n').map_err(failed)?;
            }
            if len == 0 {
                return Ok(None);
            } else if len > self.max_bytes {
                return Err(self.too_large("a line"));
            } else if len > bytes.len() {
                bytes = memory::buffer(len)?;
                bytes.resize(len, 0);
                self.read_exact_at(&mut bytes, start)?;
            }
            let (text, end) = (decode(&bytes, start == 0)?, start + len as u64);
            memory::room_for(COPIES_OF_A_LINE, text.len())?;
            let line = RawLine { bytes: &bytes, text: text.strip_suffix('\n').unwrap_or(&text), range: start..end };
            if let ControlFlow::Break(found) = each(line) {
                return Ok(Some(found));
            }
            start = end;
        }
    }

    /// Like [`scan`](Self::scan), but a line with NUL bytes comes in [`pieces`].
    pub fn scan_records<T>(&self, mut each: impl FnMut(RawLine<'_>) -> ControlFlow<T>) -> Result<Option<T>> {
        self.scan(|line| {
            if memchr::memchr(0, line.bytes).is_none() {
                return each(line);
            }
            let mut texts = texts_between_nuls(line.text);
            pieces(line.bytes).try_for_each(|piece| {
                let range = line.range.start + piece.start as u64..line.range.start + piece.end as u64;
                each(RawLine { bytes: &line.bytes[piece], text: texts.next().unwrap_or_default(), range })
            })
        })
    }

    /// The first answer that `pick` gives for a readable line.
    pub fn find<T>(&self, mut pick: impl FnMut(&Line<'_>, Range<u64>) -> Option<T>) -> Result<Option<T>> {
        self.scan_records(|raw| {
            let found = Line::parse(raw.text).ok().and_then(|line| pick(&line, raw.range));
            found.map_or(ControlFlow::Continue(()), ControlFlow::Break)
        })
    }

    pub fn first_user_text(&self) -> Result<Option<String>> {
        Ok(self.find(|line, _| line.is_user().then(|| line.trimmed_text()))?.flatten())
    }

    /// Adds `line` in one write, after ending a line that a crash left open. Returns where it ends.
    pub fn append(&self, mut line: Vec<u8>) -> Result<u64> {
        let mut last = [b'\n'];
        if let Some(offset) = self.metadata().len().checked_sub(1) {
            self.read_exact_at(&mut last, offset)?;
        }
        if last != [b'\n'] {
            line.insert(0, b'\n');
        }
        self.locked.append(&line).map_err(self.failed("write"))?;
        Ok(self.metadata().len() + line.len() as u64)
    }

    pub fn shorten(&self, len: u64) -> Result<()> {
        self.locked.file().set_len(len).map_err(self.failed("shorten"))
    }

    /// Puts what `write` writes in the file's place, in one step. A symbolic link stays, and its target is replaced.
    pub fn replace(self, write: impl FnOnce(&Self, &mut dyn Write) -> Result<()>) -> Result<()> {
        let target = self.link_target()?.unwrap_or_else(|| self.path.clone());
        let draft = draft_path(&target);
        remove_if_present(&draft)?;
        let written = self.write_draft(&draft, write);
        let _lock = self.locked.into_lock();
        let rename = || platform::rename(&draft, &target).map_err(|error| Error::io("rewrite", &self.path, &error));
        written.and_then(|()| rename()).inspect_err(|_| drop(platform::remove_file(&draft)))
    }

    /// Deletes the file, and any copy of it that a killed rewind left. Of a symbolic link, the target is emptied.
    pub fn remove(self) -> Result<()> {
        let target = self.link_target()?;
        remove_if_present(&draft_path(target.as_ref().unwrap_or(&self.path)))?;
        if target.is_some() {
            self.shorten(0)?;
        }
        let _lock = self.locked.into_lock();
        remove_if_present(&self.path)
    }

    pub fn link_target(&self) -> Result<Option<PathBuf>> {
        platform::link_target(&self.path).map_err(self.failed("follow"))
    }

    /// Turns an I/O error into one that names this file.
    pub fn failed(&self, action: &str) -> impl Fn(io::Error) -> Error + Copy {
        move |error| Error::io(action, &self.path, &error)
    }

    fn write_draft(&self, path: &Path, write: impl FnOnce(&Self, &mut dyn Write) -> Result<()>) -> Result<()> {
        let failed = self.failed("rewrite");
        let draft = platform::create_private(path).map_err(failed)?;
        let mut out = io::BufWriter::new(&draft);
        write(self, &mut out)?;
        platform::give_to_owner_of(&draft, self.metadata());
        out.flush().and_then(|()| draft.set_permissions(self.metadata().permissions())).map_err(failed)?;
        // Whatever the store's setting: a power cut must not leave the name on a file without its content.
        platform::sync_file(&draft).map_err(failed)
    }

    fn rewound(&self) -> Result<&File> {
        let mut file = self.locked.file();
        file.rewind().map(|()| file).map_err(self.failed("read"))
    }

    fn too_large(&self, what: &str) -> Error {
        let (path, limit) = (self.path.display(), self.max_bytes);
        let message = format_args!("{path}: {what} is too large to read; the limit is {limit} bytes (`maxBytes`)");
        ErrorKind::TooLarge.because(message).in_file(&self.path)
    }
}

/// The temporary file that a rewind writes. Its name is no longer than the file's own, which may be as long as a name
/// can be. Only the lock's holder uses it.
fn draft_path(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!("{}~.tmp", name.strip_suffix(".jsonl").unwrap_or(&name)))
}

fn remove_if_present(path: &Path) -> Result<()> {
    match platform::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", path, &error)),
        _ => Ok(()),
    }
}

/// Which of a store's changes have yet to be synced to the disk.
pub struct Durability {
    /// Whether each change is synced before its call returns.
    pub sync: bool,
    /// The files and directories that the next flush must sync.
    pub unsynced: BTreeSet<OsString>,
    /// Those that the disk failed to sync. The kernel may then drop what it could not write, and reports that only
    /// once, so a later success would prove nothing.
    pub lost: BTreeSet<OsString>,
}

impl Durability {
    pub fn new(sync: bool) -> Self {
        Self { sync, unsynced: BTreeSet::new(), lost: BTreeSet::new() }
    }

    /// Notes a change to `path` and to its name. Another process may have made that name without syncing it.
    pub fn changed(&mut self, path: &Path) -> Result<()> {
        for path in path.ancestors().take(2) {
            if self.sync {
                sync(path).map_err(|(Failure::NotTried(error) | Failure::Lost(error))| error)?;
            } else if !self.unsynced.contains(path.as_os_str()) {
                self.unsynced.insert(path.into());
            }
        }
        Ok(())
    }

    pub fn removed(&mut self, path: &Path) -> Result<()> {
        self.changed(path)?;
        self.unsynced.remove(path.as_os_str());
        self.lost.remove(path.as_os_str());
        Ok(())
    }

    /// Syncs all that it can. What could not be tried stays due, and the first failure is the result.
    pub fn flush(&mut self) -> Result<()> {
        let mut first = None;
        self.unsynced.retain(|path| match sync(path.as_ref()) {
            Ok(()) => false,
            Err(Failure::NotTried(error)) => {
                first.get_or_insert(error);
                true
            }
            Err(Failure::Lost(error)) => {
                first.get_or_insert(error);
                self.lost.insert(path.clone());
                false
            }
        });
        first.or_else(|| self.lost.last().map(|path| lost_earlier(path.as_ref()))).map_or(Ok(()), Err)
    }
}

/// Why a sync failed. `NotTried` can be tried again; after `Lost`, the kernel may have dropped the data.
enum Failure {
    NotTried(Error),
    Lost(Error),
}

/// Syncs a file or a directory. One that has been removed since it changed needs no syncing.
fn sync(path: &Path) -> std::result::Result<(), Failure> {
    let failed = |error| Error::io("sync", path, &error);
    match platform::sync_path(path) {
        Ok(Ok(())) => Ok(()),
        Err(error) if error.kind() == NotFound => Ok(()),
        Ok(Err(error)) if !matches!(error.kind(), InvalidInput | Unsupported) => Err(Failure::Lost(failed(error))),
        Ok(Err(error)) | Err(error) => Err(Failure::NotTried(failed(error))),
    }
}

fn lost_earlier(path: &Path) -> Error {
    let cause = "an earlier sync failed, so changes may be lost; check the file, and open a new store";
    Error::io("sync", path, &io::Error::other(cause))
}

const MAX_OPEN: usize = 8;

/// The last `MAX_OPEN` files that a store appended to, kept open so that the next append need not open them again.
#[derive(Default)]
pub struct Recent {
    /// The process that opened them. After a fork, a lock on one of these would not keep parent and child apart.
    process: u32,
    /// By session, the latest used first.
    files: VecDeque<(Text<'static>, IdleFile)>,
}

impl Recent {
    pub fn take(&mut self, id: &Text<'_>) -> Option<IdleFile> {
        let process = platform::process_id();
        if self.process != process {
            *self = Self { process, files: VecDeque::new() };
        }
        let place = self.files.iter().position(|(session, _)| session == id)?;
        self.files.remove(place).map(|(_, file)| file)
    }

    /// Closes them all. False if there were none.
    pub fn close_all(&mut self) -> bool {
        self.files.drain(..).len() > 0
    }

    pub fn keep(&mut self, id: &Text<'_>, file: IdleFile) {
        self.files.truncate(MAX_OPEN - 1);
        self.files.push_front((id.clone().into_owned(), file));
    }
}
