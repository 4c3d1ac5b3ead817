//! A history file under its advisory lock, which every process that uses this library respects.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::line::{Line, decode};
use crate::error::{Error, ErrorKind, Result};

/// A line longer than this is measured before it is read, so that refusing it takes no memory.
const LONG_LINE: u64 = 1 << 20;

/// What a file is opened for. Only readers share the lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Remove,
    Write,
    /// Like `Write`, making the file if there is none.
    Create,
}

pub struct LockedFile {
    file: Arc<File>,
    pub path: Arc<Path>,
    /// As it was when the lock was taken.
    pub metadata: Metadata,
    /// The most that may be held in memory at once.
    max_bytes: usize,
}

/// A file that is still open for appending, but no longer locked.
pub struct IdleFile {
    file: Arc<File>,
    path: Arc<Path>,
    metadata: Metadata,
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
        match open_locked(path, access) {
            Ok((file, metadata)) => Ok(Some(Self { file: file.into(), path: path.into(), metadata, max_bytes })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::io("open", path, &error)),
        }
    }

    pub fn unlock(self) -> IdleFile {
        IdleFile { file: self.file.clone(), path: self.path.clone(), metadata: self.metadata.clone() }
    }

    /// `None` unless opening the path again would give the same file on the same terms.
    pub fn relock(IdleFile { file, path, metadata: before }: IdleFile, max_bytes: usize) -> Option<Self> {
        let metadata = lock_if_named(&file, &before, &path, Access::Write).ok()??;
        let terms = |metadata: &Metadata| (metadata.mode(), metadata.uid(), metadata.gid());
        Some(Self { file, path, metadata, max_bytes }).filter(|locked| terms(&locked.metadata) == terms(&before))
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        let len = self.metadata.len();
        let mut bytes = Vec::new();
        if len > self.max_bytes as u64 || bytes.try_reserve_exact(len as usize).is_err() {
            return Err(self.too_large("the file"));
        }
        self.rewound()?.take(len).read_to_end(&mut bytes).map_err(self.failed("read"))?;
        Ok(bytes)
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
                bytes.resize(len, 0);
                self.file.read_exact_at(&mut bytes, start).map_err(failed)?;
            }
            let (text, end) = (decode(&bytes, start == 0), start + len as u64);
            let line = RawLine { bytes: &bytes, text: text.strip_suffix('\n').unwrap_or(&text), range: start..end };
            if let ControlFlow::Break(found) = each(line) {
                return Ok(Some(found));
            }
            start = end;
        }
    }

    /// The first answer that `pick` gives for a readable line.
    pub fn find<T>(&self, mut pick: impl FnMut(&Line<'_>, Range<u64>) -> Option<T>) -> Result<Option<T>> {
        self.scan(|raw| {
            let found = Line::parse(raw.text).ok().and_then(|line| pick(&line, raw.range));
            found.map_or(ControlFlow::Continue(()), ControlFlow::Break)
        })
    }

    pub fn first_user_text(&self) -> Result<Option<String>> {
        Ok(self.find(|line, _| line.is_user().then(|| line.trimmed_text()))?.flatten())
    }

    /// Adds `line` in one write, after ending a line that a crash left open.
    pub fn append(&self, mut line: Vec<u8>) -> Result<()> {
        let mut last = [b'\n'];
        if let Some(offset) = self.metadata.len().checked_sub(1) {
            self.file.read_at(&mut last, offset).map_err(self.failed("read"))?;
        }
        if last != [b'\n'] {
            line.insert(0, b'\n');
        }
        (&*self.file).write_all(&line).map_err(self.failed("write"))
    }

    pub fn shorten(&self, len: u64) -> Result<()> {
        self.file.set_len(len).map_err(self.failed("shorten"))
    }

    /// Puts what `write` writes in the file's place, in one step.
    pub fn replace(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let (draft, failed) = (self.draft_path(), self.failed("rewrite"));
        remove_if_present(&draft)?;
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft).map_err(failed)?;
        let mut out = io::BufWriter::new(&file);
        let replaced = write(&mut out).and_then(|()| {
            // Only root may give a file away, and only root's rewind would otherwise lock the owner out.
            let _ = fchown(&file, Some(self.metadata.uid()), Some(self.metadata.gid()));
            out.flush().and_then(|()| file.set_permissions(self.metadata.permissions())).map_err(failed)?;
            // Whatever the store's setting: a power cut must not leave the name on a file without its content.
            file.sync_all().and_then(|()| fs::rename(&draft, &self.path)).map_err(failed)
        });
        replaced.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Deletes the file, and any copy of it that a killed rewind left.
    pub fn remove(&self) -> Result<()> {
        remove_if_present(&self.draft_path())?;
        remove_if_present(&self.path)
    }

    /// Turns an I/O error into one that names this file.
    pub fn failed(&self, action: &str) -> impl Fn(io::Error) -> Error + Copy {
        move |error| Error::io(action, &self.path, &error)
    }

    /// No longer than the file's own name, which may be as long as a name can be. Only the lock's holder uses it.
    fn draft_path(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.path.with_file_name(format!("{}~.tmp", name.strip_suffix(".jsonl").unwrap_or(&name)))
    }

    fn rewound(&self) -> Result<&File> {
        (&*self.file).rewind().map(|()| &*self.file).map_err(self.failed("read"))
    }

    fn too_large(&self, what: &str) -> Error {
        let (path, limit) = (self.path.display(), self.max_bytes);
        let message = format_args!("{path}: {what} is too large to read; the limit is {limit} bytes (`maxBytes`)");
        ErrorKind::TooLarge.because(message).in_file(&self.path)
    }
}

/// Closing is not enough, even where it follows: a child that the host forked shares the lock for as long as it lives.
impl Drop for LockedFile {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// Options for reading that never wait for the other end of a pipe.
pub fn reading() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(libc::O_NONBLOCK);
    options
}

fn open_locked(path: &Path, access: Access) -> io::Result<(File, Metadata)> {
    let mut options = reading();
    options.append(matches!(access, Access::Write | Access::Create)).create(access == Access::Create).mode(0o600);
    loop {
        let file = options.open(path)?;
        let opened = file.metadata()?;
        if !opened.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if let Some(metadata) = lock_if_named(&file, &opened, path, access)? {
            return Ok((file, metadata));
        }
    }
}

/// Locks `file` if `path` still leads to it. The lock's last holder may have removed it or put another in its place.
fn lock_if_named(file: &File, opened: &Metadata, path: &Path, access: Access) -> io::Result<Option<Metadata>> {
    let locked = if access == Access::Read { file.lock_shared() } else { file.lock() };
    let missed = match locked.and_then(|()| fs::metadata(path)) {
        Ok(named) if (named.dev(), named.ino()) == (opened.dev(), opened.ino()) => return Ok(Some(named)),
        Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::Interrupted) => Err(error),
        _ => Ok(None),
    };
    file.unlock().and(missed)
}

fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", path, &error)),
        _ => Ok(()),
    }
}
