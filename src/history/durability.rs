//! Getting changes from the kernel's cache onto the disk, at once or at the next flush.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::error::{Error, Result};
use crate::platform;

pub struct Durability {
    /// Whether each change is synced before its call returns.
    pub sync: bool,
    /// The files and directories that the next flush must sync.
    pub unsynced: BTreeSet<OsString>,
}

impl Durability {
    pub fn new(sync: bool) -> Self {
        Self { sync, unsynced: BTreeSet::new() }
    }

    /// Notes a change to `path` and to its name. Another process may have made that name without syncing it.
    pub fn changed(&mut self, path: &Path) -> Result<()> {
        for path in path.ancestors().take(2) {
            if self.sync {
                sync(path)?;
            } else if !self.unsynced.contains(path.as_os_str()) {
                self.unsynced.insert(path.into());
            }
        }
        Ok(())
    }

    pub fn removed(&mut self, path: &Path) -> Result<()> {
        self.changed(path)?;
        self.unsynced.remove(path.as_os_str());
        Ok(())
    }

    /// Syncs all that it can. What fails stays due, and the first failure is the result.
    pub fn flush(&mut self) -> Result<()> {
        let mut failure = None;
        self.unsynced.retain(|path| sync(path.as_ref()).map_err(|error| _ = failure.get_or_insert(error)).is_err());
        failure.map_or(Ok(()), Err)
    }
}

/// What has been removed since it changed needs no syncing.
fn sync(path: &Path) -> Result<()> {
    match platform::sync_path(path).flatten() {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io("sync", path, &error)),
        _ => Ok(()),
    }
}
