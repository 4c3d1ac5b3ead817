//! A file under its `flock`.
//!
//! The kernel lets a new reader join others while a writer waits, so readers that overlap could keep it out for ever.
//! A writer that has to wait therefore puts up a sign: a locked file beside its own, which new readers wait for.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::private_options;
use crate::platform::access::Access;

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

/// Closing is not enough, even where it follows: a child that the host forked shares the lock for as long as it lives.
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

/// The sign decides only who goes first, so a failure to put it up or to read it is no error.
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

/// No longer than a name that ends in `.jsonl`, which may be as long as a name can be.
fn sign_path(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!("{}~.wait", name.rsplit_once('.').map_or(&*name, |(base, _)| base)))
}
