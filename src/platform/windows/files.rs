//! Files and their names. Who may read a new file follows from its directory.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, PathBuf, Prefix};
use std::time::Duration;
use std::{io, thread};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, ERROR_TOO_MANY_OPEN_FILES, INVALID_HANDLE_VALUE, WIN32_ERROR,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FindClose, FindFirstFileW, GetFileInformationByHandle,
    WIN32_FIND_DATAW,
};

// Without the `\\?\` that the standard library adds, and that the paths which agents record do not have.
pub use dunce::canonicalize as resolve;
pub use std::fs::create_dir_all as create_private_dir;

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

pub fn is_spelled_exactly(path: &Path) -> io::Result<bool> {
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
