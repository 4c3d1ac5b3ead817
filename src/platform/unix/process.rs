//! This process, its clock, and what can be seen of others.

#![allow(unsafe_code)]

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

pub use std::process::id as process_id;

pub fn now() -> SystemTime {
    SystemTime::now()
}

/// `started` is the process's start in Linux's clock ticks, which tells it from a later one that was given the same
/// number. `None` if the system does not tell.
pub fn process_lives(pid: u64, started: Option<&str>) -> Option<bool> {
    let Ok(stat) = fs::read(format!("/proc/{pid}/stat")) else {
        let is_gone = Path::new("/proc/self/stat").exists() || !is_in_use(pid);
        return is_gone.then_some(false);
    };
    // The fields follow the program's name, which is in brackets and may hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, start) = (*fields.first()?, *fields.get(19)?);
    Some(state != "Z" && started.is_none_or(|started| started == start))
}

fn is_in_use(pid: u64) -> bool {
    let Ok(pid @ 1..) = libc::pid_t::try_from(pid) else { return false };
    // SAFETY: this takes no pointer, and signal 0 is only checked, never sent.
    let status = unsafe { libc::kill(pid, 0) };
    status == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

/// The `file_id` of each file that some process has locked. Only Linux lists them.
pub fn locked_file_ids() -> Option<HashSet<u64>> {
    // A line is like `1: FLOCK ADVISORY WRITE 812 fe:00:4097 0 EOF`. The device is left out, because on btrfs and
    // overlayfs it is not the one that the file reports.
    let inode = |line: &str| line.split_whitespace().nth(5)?.rsplit(':').next()?.parse().ok();
    fs::read_to_string("/proc/locks").ok().map(|list| list.lines().filter_map(inode).collect())
}
