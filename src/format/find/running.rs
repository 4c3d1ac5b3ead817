//! Whether an agent is still there. Where the system does not tell, the answers are `None`.

use std::collections::HashSet;
use std::path::Path;

use crate::{clock, platform};

/// How long an agent that gives no other sign may leave its log alone, and still count as running.
const RECENT_MILLIS: i64 = 10 * 60 * 1000;

pub fn is_recent(modified: i64) -> bool {
    clock::now().saturating_sub(modified) < RECENT_MILLIS
}

/// The files that are locked, from the kernel's list. To try a lock instead would take it for a moment, and an agent
/// that wanted it just then would be refused its own session.
pub struct Locks(Option<HashSet<u64>>);

impl Locks {
    pub fn read() -> Self {
        Self(platform::locked_file_ids())
    }

    pub fn is_held(&self, path: &Path) -> Option<bool> {
        let Ok(file) = platform::private_options().read(true).open(path) else { return Some(false) };
        Some(self.0.as_ref()?.contains(&platform::file_id(&file).ok()?))
    }
}
