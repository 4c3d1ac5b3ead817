//! Whose turn it is: which handle records a conversation now, and whether its process is still alive.
//!
//! The log says that a turn is open, but not whether anyone will end it. So whoever records one holds a lock on a file
//! beside the log's, `<log>.turn`, which the system lets go when the process dies. The lock is a shared one, so that a
//! new build can take it in a swap before the old one lets go. It is tested and removed only under the log's own lock.

use std::fs::{File, TryLockError};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::format::wire::session::Session;
use crate::platform;

/// One handle's claim to be the recorder of the current turn.
#[derive(Default)]
pub struct Claim {
    /// The session's `claims` when this handle last began a turn or recorded a request.
    pub number: Option<u64>,
    lock: Option<File>,
}

impl Claim {
    /// Whether this handle was the last to begin a turn or to record a request.
    pub fn is_latest(&self, session: &Session) -> bool {
        self.number == Some(session.claims)
    }

    /// Takes the lock for the log at `log`, unless this handle has it. Only with `may_create` is any file made.
    pub fn hold(&mut self, log: &Path, may_create: bool) -> Result<()> {
        if self.lock.is_none() {
            let path = lock_path(log);
            let file = platform::private_options().read(true).write(true).create(may_create).open(&path);
            let file = file.and_then(|file| file.lock_shared().map(|()| file));
            self.lock = Some(file.map_err(|error| Error::io("lock", &path, &error))?);
        }
        Ok(())
    }

    pub fn let_go(&mut self) {
        self.lock = None;
    }

    /// Lets go once the turn is over. The file is removed because a child that the host has forked shares the lock.
    pub fn remove(&mut self, log: &Path) {
        self.let_go();
        let _ = platform::remove_file(lock_path(log).as_path());
    }
}

/// Whether any handle, in any process, holds the lock for the log at `log`.
pub fn is_held(log: &Path) -> Result<bool> {
    let path = lock_path(log);
    let failed = |error| Error::io("lock", &path, &error);
    let file = match platform::private_options().read(true).write(true).open(&path) {
        Err(error) if error.kind() == NotFound => return Ok(false),
        opened => opened.map_err(failed)?,
    };
    match file.try_lock() {
        Ok(()) => file.unlock().map(|()| false).map_err(failed),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(failed(error)),
    }
}

/// Two processes may reach one log by different links.
fn lock_path(log: &Path) -> PathBuf {
    let mut path = platform::resolve(log).unwrap_or_else(|_| log.into()).into_os_string();
    path.push(".turn");
    path.into()
}
