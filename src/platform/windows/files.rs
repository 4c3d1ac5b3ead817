//! Files, their names and their locks. Who may read a new file follows from its directory.
//!
//! A lock on the file itself would make other programs' reads of it fail. And those who waited for that lock would have
//! the file open, which on many file systems keeps it from being replaced or removed. So each directory has one empty
//! file for locks, in which each name has two bytes. The second is the lock. The first is held while waiting for the
//! second, so that no new reader passes a writer.

#![allow(unsafe_code)]

use std::ffi::OsString;
pub use std::fs::create_dir_all as create_private_dir;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, PathBuf, Prefix};
use std::thread;
use std::time::Duration;

// Without the `\\?\` that the standard library adds, and that the paths which agents record do not have.
pub use dunce::canonicalize as resolve;
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, ERROR_TOO_MANY_OPEN_FILES, INVALID_HANDLE_VALUE, WIN32_ERROR,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_READ, FindClose, FindFirstFileW,
    GetFileInformationByHandle, LOCKFILE_EXCLUSIVE_LOCK, LockFileEx, UnlockFile, WIN32_FIND_DATAW,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use crate::platform::access::Access;

/// The errors for a name whose file someone has open. The second is also that for a lack of permission.
const IN_USE: [WIN32_ERROR; 2] = [ERROR_SHARING_VIOLATION, ERROR_ACCESS_DENIED];

pub fn private_options() -> OpenOptions {
    OpenOptions::new()
}

pub fn create_private(path: &Path) -> io::Result<File> {
    File::create_new(literal(path))
}

pub fn give_to_owner_of(_file: &File, _original: &Metadata) {}

pub fn file_id(file: &File) -> io::Result<u64> {
    let mut about = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: `file` keeps the handle open, and `about` is valid for writing.
    if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut about) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(u64::from(about.nFileIndexHigh) << 32 | u64::from(about.nFileIndexLow))
}

pub fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    let path = literal(path);
    path.is_symlink().then(|| resolve(path)).transpose()
}

pub fn has_exact_case(path: &Path) -> io::Result<bool> {
    let wide: Vec<u16> = literal(path).as_os_str().encode_wide().chain([0]).collect();
    let mut found = WIN32_FIND_DATAW::default();
    // SAFETY: `wide` ends in NUL, `found` is valid for writing, and the search is closed only if it was opened.
    unsafe {
        let search = FindFirstFileW(wide.as_ptr(), &mut found);
        if search == INVALID_HANDLE_VALUE {
            return Err(io::Error::last_os_error());
        }
        FindClose(search);
    }
    let stored = found.cFileName.split(|&unit| unit == 0).next().map(OsString::from_wide);
    Ok(stored.as_deref() == path.file_name())
}

pub fn exists(path: &Path) -> io::Result<bool> {
    fs::exists(literal(path))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(&IN_USE, || fs::rename(literal(from), literal(to)))
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    patiently(&IN_USE, || fs::remove_file(literal(path)))
}

pub fn sync_path(path: &Path) -> io::Result<io::Result<()>> {
    let path = literal(path);
    let open = || File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(&path);
    if path.is_dir() {
        // Not every user may open a directory for this, and not every file system can sync one.
        let _ = open().and_then(|dir| dir.sync_all());
        return Ok(Ok(()));
    }
    Ok(patiently(&IN_USE, open)?.sync_all())
}

pub fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    is_one_of(error, &[ERROR_TOO_MANY_OPEN_FILES])
}

pub fn path_from_bytes(bytes: Vec<u8>) -> Option<OsString> {
    String::from_utf8(bytes).ok().map(OsString::from)
}

/// An absolute `path` in the form that Windows takes as it is written. In any other, `nul.jsonl` is a device.
pub(super) fn literal(path: &Path) -> PathBuf {
    let mut parts = path.components();
    let Some(Component::Prefix(prefix)) = parts.next() else { return path.into() };
    let mut literal = match prefix.kind() {
        Prefix::Disk(letter) => PathBuf::from(format!(r"\\?\{}:\", char::from(letter))),
        Prefix::UNC(server, share) => [r"\\?\UNC".as_ref(), server, share].join(r"\".as_ref()).into(),
        _ => return path.into(),
    };
    literal.extend(parts);
    literal
}

/// Tries for about two seconds while the error is one of `passing`. Virus scanners and indexers open files for a
/// moment, and keep others from them meanwhile.
pub(super) fn patiently<T>(passing: &[WIN32_ERROR], mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for pause in 1..64 {
        match attempt() {
            Err(error) if is_one_of(&error, passing) => thread::sleep(Duration::from_millis(pause)),
            result => return result,
        }
    }
    attempt()
}

fn is_one_of(error: &io::Error, codes: &[WIN32_ERROR]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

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

/// The lock on one file name, held as a byte range of the directory's `sidelog.lock`.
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
