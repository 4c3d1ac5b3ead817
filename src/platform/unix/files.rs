//! Files, their names and their owners.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

pub use std::fs::{canonicalize as resolve, exists, remove_file, rename};

/// Options that make a new file for its owner alone, and never wait for the other end of a pipe.
pub fn private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NONBLOCK);
    options
}

/// Fails if the name is taken.
pub fn create_private(path: &Path) -> io::Result<File> {
    private_options().write(true).create_new(true).open(path)
}

/// Makes its parents too.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Only root may give a file away, and only a file that root made would otherwise lock the owner out.
pub fn give_to_owner_of(file: &File, original: &Metadata) {
    let _ = fchown(file, Some(original.uid()), Some(original.gid()));
}

/// A number that tells the file from another that takes its name.
pub fn file_id(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.ino())
}

/// The file that `path` leads to, if it is a symbolic link.
pub fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    path.is_symlink().then(|| resolve(path)).transpose()
}

/// False if the disk ignores case, and the file that `path` leads to was named in other case. The name must have a
/// letter in lower case.
pub fn is_spelled_exactly(path: &Path) -> io::Result<bool> {
    let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { return Ok(true) };
    let ignores_case = dir.join(name.to_ascii_uppercase()).symlink_metadata().is_ok();
    if !ignores_case {
        return Ok(true);
    }
    // Apple's `realpath` gives each name as it is stored. Elsewhere only the directory tells.
    if cfg!(target_vendor = "apple") && !path.is_symlink() {
        return Ok(resolve(path)?.file_name() == Some(name));
    }
    for entry in fs::read_dir(dir)? {
        if entry?.file_name() == name {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The outer error is from opening the file or directory. The inner is from syncing it, and may mean that data is lost.
pub fn sync_path(path: &Path) -> io::Result<io::Result<()>> {
    Ok(sync_file(&private_options().read(true).open(path)?))
}

/// On Apple's systems `sync_all` is `F_FULLFSYNC`, which empties the drive's cache too, but which network disks refuse.
pub fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| {
        let is_refused = matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL));
        // SAFETY: `file` keeps the descriptor open.
        let is_synced = cfg!(target_vendor = "apple") && is_refused && unsafe { libc::fsync(file.as_raw_fd()) } == 0;
        if is_synced { Ok(()) } else { Err(error) }
    })
}

pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// The reverse of `as_encoded_bytes`. `None` if this system cannot have such a path.
pub fn path_from_bytes(bytes: Vec<u8>) -> Option<OsString> {
    Some(OsString::from_vec(bytes))
}
