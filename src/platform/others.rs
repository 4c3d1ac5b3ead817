//! What can be seen of other processes, from which a listing works out whether an agent's session is still running.
//! Linux shows them in `/proc`. Other systems show little or nothing, and the answer is then `None`.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// Linux gives user space times in hundredths of a second, whatever its own tick.
const MILLIS_PER_TICK: i64 = 10;

pub struct Process {
    pub id: u64,
    pub parent: u64,
    /// Its program's name, or the title that it has given itself.
    pub name: String,
    /// In milliseconds since 1970.
    pub started: i64,
}

impl Process {
    /// Whether it is the JavaScript program `name`. Such a process has the name of what runs it.
    pub fn runs_script(&self, name: &str) -> bool {
        let is_script = |word: &String| Path::new(word).file_stem().is_some_and(|stem| stem == name);
        let is_runtime = ["node", "bun", "MainThread", name].iter().any(|runtime| self.name.starts_with(runtime));
        is_runtime && self.arguments().iter().filter(|word| !word.starts_with('-')).take(2).any(is_script)
    }

    pub fn arguments(&self) -> Vec<String> {
        let words = fs::read(format!("/proc/{}/cmdline", self.id)).unwrap_or_default();
        String::from_utf8_lossy(&words).split_terminator('\0').map(String::from).collect()
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.id)).ok()
    }
}

/// Every live process. `None` if the system has no `/proc`.
pub fn processes() -> Option<Vec<Process>> {
    let uptime: f64 = has_proc().then(|| fs::read_to_string("/proc/uptime").ok())??.split(' ').next()?.parse().ok()?;
    let boot = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_millis() as i64 - (uptime * 1000.0) as i64;
    let ids = fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Some(ids.filter_map(live).map(|it| Process { started: boot + it.started * MILLIS_PER_TICK, ..it }).collect())
}

/// The process `id`, with its start in ticks since the system's, unless it has ended.
fn live(id: u64) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The fields follow the program's name, which is in brackets and may hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = fields.split_whitespace().collect();
    let (parent, started) = (fields.get(1)?.parse().ok()?, fields.get(19)?.parse().ok()?);
    (fields[0] != "Z").then(|| Process { id, parent, name: name.into(), started })
}

/// Whether the process `pid` is running. `started` is its start in Linux's clock ticks, which distinguishes it from a
/// later process with the same number. `None` if the system does not show that.
pub fn process_lives(pid: u64, started: Option<&str>) -> Option<bool> {
    if has_proc() {
        return Some(live(pid).is_some_and(|it| started.is_none_or(|started| started == it.started.to_string())));
    }
    #[cfg(unix)]
    if !is_in_use(pid) {
        return Some(false);
    }
    None
}

#[cfg(unix)]
fn is_in_use(pid: u64) -> bool {
    let Ok(pid @ 1..) = libc::pid_t::try_from(pid) else { return false };
    // SAFETY: this takes no pointer, and signal 0 is only checked, never sent.
    let status = unsafe { libc::kill(pid, 0) };
    status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

/// Whether `name`, which ends as `pid:[4026531836]` does, is this process's PID namespace. A pid from any other means
/// nothing here. It is true if the namespace cannot be read.
pub fn is_own_pid_namespace(name: &str) -> bool {
    fs::read_link("/proc/self/ns/pid").map_or(true, |own| name.ends_with(&*own.to_string_lossy()))
}

/// By its `file_id`, each file that is locked, with the process that holds it if the kernel says.
pub fn locks() -> Option<HashMap<u64, Option<u64>>> {
    // A line is like `1: FLOCK ADVISORY WRITE 812 fe:00:4097 0 EOF`. The device is left out, because on btrfs and
    // overlayfs it is not the one that the file reports.
    let lock = |line: &str| {
        let mut fields = line.split_whitespace().skip(4);
        let (holder, file) = (fields.next()?, fields.next()?);
        Some((file.rsplit(':').next()?.parse().ok()?, holder.parse().ok()))
    };
    Some(has_proc().then(|| fs::read_to_string("/proc/locks").ok())??.lines().filter_map(lock).collect())
}

fn has_proc() -> bool {
    cfg!(target_os = "linux") && Path::new("/proc/self/stat").exists()
}
