//! Getting changes from the kernel's cache onto the disk, at once or at the next flush.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::io::ErrorKind::{InvalidInput, NotFound, Unsupported};
use std::path::Path;

use crate::error::{Error, Result};
use crate::platform;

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

enum Failure {
    NotTried(Error),
    Lost(Error),
}

/// What has been removed since it changed needs no syncing.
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
