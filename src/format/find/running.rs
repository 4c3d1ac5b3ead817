//! Whether an agent is still there, as far as Linux's `/proc` tells. Where there is none, the answers are `None`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::clock;

/// How long an agent that gives no other sign may leave its log alone, and still count as running.
const RECENT_MILLIS: i64 = 10 * 60 * 1000;

pub fn is_recent(modified: i64) -> bool {
    clock::now().saturating_sub(modified) < RECENT_MILLIS
}

/// `started` is the process's start in clock ticks, which tells it from a later one that was given the same number.
pub fn process_lives(pid: u64, started: Option<&str>) -> Option<bool> {
    let Ok(stat) = fs::read(format!("/proc/{pid}/stat")) else {
        return Path::new("/proc/self/stat").exists().then_some(false);
    };
    // The fields follow the program's name, which is in brackets and may hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, start) = (*fields.first()?, *fields.get(19)?);
    Some(state != "Z" && started.is_none_or(|started| started == start))
}

/// The inodes that are locked, from the kernel's list. To try a lock instead would take it for a moment, and an agent
/// that wanted it just then would be refused its own session.
pub struct Locks(Option<BTreeSet<u64>>);

impl Locks {
    pub fn read() -> Self {
        // A line is like `1: FLOCK ADVISORY WRITE 812 fe:00:4097 0 EOF`. The device is not compared, because on btrfs
        // and overlayfs it is not the one that the file reports.
        let inode = |line: &str| line.split_whitespace().nth(5)?.rsplit(':').next()?.parse().ok();
        Self(fs::read_to_string("/proc/locks").ok().map(|list| list.lines().filter_map(inode).collect()))
    }

    pub fn is_held(&self, path: &Path) -> Option<bool> {
        let Ok(file) = path.metadata() else { return Some(false) };
        Some(self.0.as_ref()?.contains(&file.ino()))
    }
}
