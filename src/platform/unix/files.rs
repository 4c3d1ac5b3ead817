//! Files: their names, their owners and their locks.
//!
//! The kernel lets a new reader join others while a writer waits, so readers that overlap could keep it out for ever.
//! A writer that has to wait therefore puts up a sign: a locked file beside its own, which new readers wait for.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, TryLockError};
pub use std::fs::{canonicalize as resolve, exists, remove_file, rename};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::platform::access::Access;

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

/// Gives `file` the owner of `original`, so that a rewrite by root does not lock the owner out. A failure is ignored:
/// only root may give a file away, and only root needs to.
pub fn give_to_owner_of(file: &File, original: &Metadata) {
    let _ = fchown(file, Some(original.uid()), Some(original.gid()));
}

/// A number that distinguishes the file from another that takes its name.
pub fn file_id(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.ino())
}

/// The file that `path` leads to, if it is a symbolic link.
pub fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    path.is_symlink().then(|| resolve(path)).transpose()
}

/// False if the disk ignores case, and the file that `path` leads to was named in other case. The name must have a
/// letter in lower case.
pub fn has_exact_case(path: &Path) -> io::Result<bool> {
    let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { return Ok(true) };
    let ignores_case = dir.join(name.to_ascii_uppercase()).symlink_metadata().is_ok();
    if !ignores_case {
        return Ok(true);
    }
    // Apple's `realpath` gives each name as it is stored. Elsewhere the directory has to be listed.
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

/// An open file under its `flock`, which is released when this is dropped.
pub struct Locked {
    file: Arc<File>,
    /// As it was when the lock was taken.
    pub metadata: Metadata,
}

/// A file that is still open for appending, but no longer locked.
pub struct Unlocked {
    file: Arc<File>,
    metadata: Metadata,
}

impl Locked {
    /// Waits for the lock. A writer waits only for the readers that came before it.
    pub fn open(path: &Path, access: Access) -> io::Result<Self> {
        // Even to remove a file it is opened for writing, without which NFS refuses an exclusive lock.
        let mut options = private_options();
        options.read(true).append(access != Access::Read).create(access == Access::Create);
        let lock = |file: &File| lock_fairly(file, path, access);
        match Self::open_with(&options, path, &lock) {
            Err(error) if access == Access::Remove && error.kind() == ErrorKind::PermissionDenied => {
                Self::open_with(options.append(false), path, &lock)
            }
            opened => opened,
        }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(bytes, offset)
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.file().write_all(bytes)
    }

    /// `None` on a system where a file that is kept open would be in the way of others.
    pub fn unlock(self) -> Option<Unlocked> {
        Some(Unlocked { file: self.file.clone(), metadata: self.metadata.clone() })
    }

    /// Holds the lock until it is dropped, in a way that lets the file be replaced or removed meanwhile.
    pub fn into_lock(self) -> impl Sized {
        self
    }

    fn open_with(options: &OpenOptions, path: &Path, lock: &dyn Fn(&File) -> io::Result<()>) -> io::Result<Self> {
        loop {
            let file = options.open(path)?;
            let metadata = file.metadata()?;
            if !metadata.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            if let Some(locked) = (Unlocked { file: file.into(), metadata }).lock_if_named(path, lock)? {
                return Ok(locked);
            }
        }
    }
}

/// Unlocks explicitly. Closing would not do: a child that the host forked shares the descriptor, and so would keep the
/// lock for as long as it lives.
impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

impl Unlocked {
    /// `None` unless opening `path` again would give the same file on the same terms.
    pub fn relock(self, path: &Path) -> Option<Locked> {
        let terms = |metadata: &Metadata| (metadata.mode(), metadata.uid(), metadata.gid());
        let before = terms(&self.metadata);
        let locked = self.lock_if_named(path, &|file| lock_fairly(file, path, Access::Write)).ok()?;
        locked.filter(|locked| terms(&locked.metadata) == before)
    }

    /// `None` if `path` no longer leads to the file: the lock's last holder may have removed or replaced it.
    fn lock_if_named(self, path: &Path, lock: &dyn Fn(&File) -> io::Result<()>) -> io::Result<Option<Locked>> {
        let Self { file, metadata: opened } = self;
        let missed = match lock(&file).and_then(|()| fs::metadata(path)) {
            Ok(metadata) if (metadata.dev(), metadata.ino()) == (opened.dev(), opened.ino()) => {
                return Ok(Some(Locked { file, metadata }));
            }
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Interrupted) => Err(error),
            _ => Ok(None),
        };
        file.unlock().and(missed)
    }
}

/// Locks `file`, with a waiting writer ahead of new readers. The sign decides only who goes first, so a failure to put
/// it up or to read it is no error.
fn lock_fairly(file: &File, path: &Path, access: Access) -> io::Result<()> {
    if access == Access::Read {
        drop(Locked::open_with(&sign_options(), &sign_path(path), &File::lock_shared));
        return file.lock_shared();
    }
    // A removal always puts up the sign, so as to take down one that a killed writer left.
    if access != Access::Remove {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            tried => return Ok(tried?),
        }
    }
    let sign_path = sign_path(path);
    let sign = Locked::open_with(sign_options().write(true).create(true), &sign_path, &File::lock);
    let locked = file.lock();
    if sign.is_ok() {
        let _ = fs::remove_file(&sign_path);
    }
    locked
}

fn sign_options() -> OpenOptions {
    let mut options = private_options();
    options.read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW);
    options
}

/// The sign's file. Its name is no longer than one that ends in `.jsonl`, which may be as long as a name can be.
fn sign_path(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!("{}~.wait", name.rsplit_once('.').map_or(&*name, |(base, _)| base)))
}
