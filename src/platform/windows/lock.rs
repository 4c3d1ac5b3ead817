//! A file under its lock, which is kept in another file.
//!
//! A lock on the file itself would make other programs' reads of it fail. And those who waited for that lock would have
//! the file open, which on many file systems keeps it from being replaced or removed. So each directory has one empty
//! file for locks, in which each name has two bytes. The second is the lock. The first is held while waiting for the
//! second, so that no new reader passes a writer.

#![allow(unsafe_code)]

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, LOCKFILE_EXCLUSIVE_LOCK, LockFileEx, UnlockFile};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::files::{literal, patiently};
use crate::platform::access::Access;

const LOCKS: &str = "sidelog.lock";
/// The offset that makes a write go to the end. A file that is opened for appending instead cannot be shortened.
const AT_END: u64 = u64::MAX;

pub struct Locked {
    /// Before `lock`, so that it is closed first.
    file: File,
    lock: Option<NameLock>,
    pub metadata: Metadata,
}

/// No file is kept open between calls.
pub enum Unlocked {}

impl Locked {
    pub fn open(path: &Path, access: Access) -> io::Result<Self> {
        let path = literal(path);
        let opened = patiently(&[ERROR_SHARING_VIOLATION], || Self::open_once(&path, access));
        // Windows calls these two mistakes "not found" and "access denied".
        opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound if path.ancestors().skip(1).any(Path::is_file) => ErrorKind::NotADirectory.into(),
            ErrorKind::PermissionDenied if path.is_dir() => io::Error::other("it is not a regular file"),
            _ => error,
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Leaves the position where it was, which `seek_read` does not.
    pub fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let mut file = &self.file;
        let position = file.stream_position()?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)?;
        file.seek(SeekFrom::Start(position)).map(drop)
    }

    pub fn append(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.file.seek_write(bytes, AT_END)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => bytes = &bytes[written..],
            }
        }
        Ok(())
    }

    pub fn unlock(self) -> Option<Unlocked> {
        None
    }

    pub fn into_lock(self) -> impl Sized {
        self.lock
    }

    fn open_once(path: &Path, access: Access) -> io::Result<Self> {
        let lock = NameLock::take(path, access)?;
        let mut options = File::options();
        options.read(true).write(access != Access::Read).create(access == Access::Create);
        if lock.is_none() {
            // The directory's first writer may come at any moment, and has to be kept out in another way.
            options.share_mode(FILE_SHARE_READ);
        }
        let file = match options.open(path) {
            Err(error) if access == Access::Remove && error.kind() == ErrorKind::PermissionDenied => File::open(path),
            opened => opened,
        }?;
        Ok(Self { metadata: file.metadata()?, file, lock })
    }
}

impl Unlocked {
    pub fn relock(self, _path: &Path) -> Option<Locked> {
        match self {}
    }
}

struct NameLock {
    locks: File,
    /// The high half of the offset of the name's bytes, of which the low half is `QUEUE` or `LOCK`.
    place: u32,
}

const QUEUE: u32 = 0;
const LOCK: u32 = 1;

impl NameLock {
    /// `None` for a reader of a directory that has had no writer, since reading makes nothing on disk.
    fn take(path: &Path, access: Access) -> io::Result<Option<Self>> {
        let locks_path = path.with_file_name(LOCKS);
        let locks = match File::open(&locks_path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                match access {
                    Access::Read => return Ok(None),
                    Access::Remove | Access::Write => drop(fs::metadata(path)?),
                    Access::Create => {}
                }
                File::options().read(true).append(true).create(true).open(&locks_path)?
            }
            opened => opened?,
        };
        let lock = Self { locks, place: place_of(path) };
        lock.lock_byte(QUEUE, access)?;
        let locked = lock.lock_byte(LOCK, access);
        lock.unlock_byte(QUEUE);
        locked.map(|()| Some(lock))
    }

    fn lock_byte(&self, byte: u32, access: Access) -> io::Result<()> {
        let flags = if access == Access::Read { 0 } else { LOCKFILE_EXCLUSIVE_LOCK };
        let mut at = OVERLAPPED::default();
        (at.Anonymous.Anonymous.Offset, at.Anonymous.Anonymous.OffsetHigh) = (byte, self.place);
        // SAFETY: the handle is open and synchronous, so the call has done with `at` when it returns.
        match unsafe { LockFileEx(self.locks.as_raw_handle(), flags, 0, 1, 0, &mut at) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    fn unlock_byte(&self, byte: u32) {
        // SAFETY: the handle is open, and the call takes no pointer.
        unsafe { UnlockFile(self.locks.as_raw_handle(), byte, self.place, 1, 0) };
    }
}

/// Closing would release the lock too, but only when the system gets round to it.
impl Drop for NameLock {
    fn drop(&mut self) {
        self.unlock_byte(LOCK);
    }
}

/// Names that differ only in case have one place. Others rarely do, and then take turns. A name with `~` never shares
/// one with a name without, because a call may hold one of each.
fn place_of(path: &Path) -> u32 {
    let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
    let name = name.as_encoded_bytes();
    (crc32fast::hash(name) >> 2) << 1 | u32::from(name.contains(&b'~'))
}
