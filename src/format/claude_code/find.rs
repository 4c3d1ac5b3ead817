//! Where Claude Code keeps its sessions: `projects/<folder>/<id>.jsonl`. Sub-agents' logs are deeper down.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::log::{Environment, Search, Session};
use crate::platform::process_lives;
use crate::sessions::{Ends, first_record, is_recent};

/// A folder's name is cut here, and then gets a hash.
const MAX_FOLDER_CHARS: usize = 200;

pub fn root(env: Environment<'_>) -> Option<PathBuf> {
    env.path("CLAUDE_CONFIG_DIR").or_else(|| Some(env.home()?.join(".claude")))
}

/// The folder for the sessions of the directory `cwd`.
pub fn folder(env: Environment<'_>, cwd: &Path) -> Option<PathBuf> {
    // Claude Code is JavaScript, so it counts and hashes UTF-16 units.
    let units: Vec<u16> = cwd.to_string_lossy().encode_utf16().collect();
    let letter = |&unit: &u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    let mut name: String = units.iter().take(MAX_FOLDER_CHARS).map(letter).collect();
    if units.len() > MAX_FOLDER_CHARS {
        let hash = units.iter().fold(0i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        name = format!("{name}-{}", base_36(hash.unsigned_abs()));
    }
    Some(root(env)?.join("projects").join(name))
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let Some(root) = root(search.env) else { return Vec::new() };
    let folders = match &search.cwd {
        Some(cwd) => Vec::from_iter(folder(search.env, cwd)),
        None => search.folders(&root.join("projects")),
    };
    let logs: Vec<_> = folders.iter().flat_map(|folder| search.files(folder, "jsonl")).collect();
    let processes = processes(search, &root);
    logs.into_iter().filter_map(|path| session(search, path, &processes)).collect()
}

fn session(search: &mut Search<'_>, path: PathBuf, processes: &HashMap<String, Option<bool>>) -> Option<Session> {
    // Earlier releases kept sub-agents' logs beside the sessions, as `agent-<id>.jsonl`.
    let id = path.file_stem()?.to_str().filter(|id| search.wants_id(id) && !id.starts_with("agent-"))?.to_owned();
    let ends = search.read(&path, Ends::read)?;
    let running = processes.get(&id).is_some_and(|lives| lives.unwrap_or_else(|| is_recent(ends.modified)));
    let cwd = ends.first("cwd").map(PathBuf::from);
    // Every message has a `cwd`, so this file has only bookkeeping.
    if cwd.is_none() && ends.is_whole_file() && !running {
        return None;
    }
    // `/a b` and `/a-b` share a folder. But a log that was moved here from another folder belongs here.
    let started_here = cwd.as_deref().and_then(|cwd| folder(search.env, cwd)).as_deref() == path.parent();
    if started_here && !search.wants_cwd(cwd.as_deref()) {
        return None;
    }
    let title = ends.last("custom-title", "customTitle").or_else(|| ends.last("ai-title", "aiTitle"));
    Some(Session { id, path, cwd, title, running, last_active: ends.modified })
}

/// By session id, whether the process that announced it in `sessions/<pid>.json` lives. A kill leaves that file behind.
fn processes(search: &mut Search<'_>, root: &Path) -> HashMap<String, Option<bool>> {
    let mut processes = HashMap::new();
    for path in search.files(&root.join("sessions"), "json") {
        let record = search.read(&path, first_record).unwrap_or_default();
        let [id, pid, started] = record.json().pick(["sessionId", "pid", "procStart"]);
        let (Some(id), Some(pid)) = (id.str(), pid.count()) else { continue };
        let lives = process_lives(pid, started.str().as_deref());
        if lives != Some(false) {
            processes.insert(id.into_owned(), lives);
        }
    }
    processes
}

fn base_36(number: u32) -> String {
    let higher = if number < 36 { String::new() } else { base_36(number / 36) };
    higher.chars().chain(char::from_digit(number % 36, 36)).collect()
}
