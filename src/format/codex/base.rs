//! Finding the rollout that a fork's history starts in.

use std::fs;
use std::path::{Path, PathBuf};

use crate::json::Json;
use crate::log::Base;
use crate::platform;

/// The base that the `session_meta` line of the rollout `path` names. It is looked for beside that file, and then among
/// the sessions and the archived sessions of the Codex home that the file is in.
pub fn base(meta: Json<'_>, path: &Path) -> Option<Base> {
    let [thread, len] = meta.get("payload").get("history_base").pick(["thread_id", "end_byte_offset"]);
    let (ending, len) = (format!("-{}.jsonl", thread.str()?), len.count()?.try_into().ok()?);
    let path = platform::resolve(path).ok()?;
    let is_store = |folder: &&Path| folder.ends_with("sessions") || folder.ends_with("archived_sessions");
    let home = path.ancestors().skip(1).take(4).find(is_store).and_then(Path::parent);
    let in_home =
        || find(&home?.join("sessions"), 3, &ending).or_else(|| find(&home?.join("archived_sessions"), 0, &ending));
    let found = find(path.parent()?, 0, &ending).or_else(in_home)?;
    (found != path).then_some(Base { path: found, len })
}

/// The rollout, plain or compressed, whose name has `ending`, `depth` folders below `folder`.
fn find(folder: &Path, depth: usize, ending: &str) -> Option<PathBuf> {
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    if depth > 0 {
        return entries.find_map(|entry| find(&entry.path(), depth - 1, ending));
    }
    let is_it = |name: &str| name.strip_suffix(".zst").unwrap_or(name).ends_with(ending);
    entries.find(|entry| entry.file_name().to_str().is_some_and(is_it)).map(|entry| entry.path())
}
