//! Where Codex keeps its sessions: `sessions/<year>/<month>/<day>/rollout-<time>-<id>.jsonl`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::json::{Json, utf8};
use crate::log::{Base, Environment, Search, Session};
use crate::sessions::{Locks, first_record, is_recent, settings};
use crate::{clock, platform};

pub fn root(env: Environment<'_>) -> Option<PathBuf> {
    env.path("CODEX_HOME").or_else(|| Some(env.home()?.join(".codex")))
}

/// `config.toml`, if it gives OpenAI's server another URL. The rollout says `openai` all the same.
pub fn redirecting_settings(env: Environment<'_>) -> Option<PathBuf> {
    let path = root(env)?.join("config.toml");
    // It errs towards yes, as for a profile that is not in use: that costs the user a flag, and no would cost a leak.
    let redirects = |line: &str| {
        let line = line.trim_start().replace(['"', '\''], "");
        !line.starts_with('#') && ["openai_base_url", "model_providers.openai]"].iter().any(|key| line.contains(key))
    };
    settings(&path)?.map_or(true, |text| text.lines().any(redirects)).then_some(path)
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let Some(root) = root(search.env) else { return Vec::new() };
    let mut folders = vec![root.join("sessions")];
    for _level in ["year", "month", "day"] {
        folders = folders.iter().flat_map(|folder| search.folders(folder)).collect();
    }
    let logs: Vec<_> = folders.iter().flat_map(|day| search.files(day, "jsonl")).collect();
    let mut sessions: Vec<_> = logs.into_iter().filter_map(|path| session(search, path)).collect();

    let (names, locks) = (search.read(&root.join("session_index.jsonl"), names).unwrap_or_default(), Locks::read());
    for session in &mut sessions {
        session.title = names.get(&session.id).cloned();
        // A kill leaves the file behind, but not its lock.
        let lock = root.join("thread-writer-locks").join(format!("{}.lock", session.id));
        session.running = locks.is_held(&lock).unwrap_or_else(|| is_recent(session.last_active));
    }
    sessions
}

fn session(search: &mut Search<'_>, path: PathBuf) -> Option<Session> {
    let header = search.read(&path, first_record)?;
    // In the earliest releases the header is not wrapped.
    let meta = header.json().get("payload").or(header.json());
    let [id, cwd, thread_source, source] = meta.pick(["id", "cwd", "thread_source", "source"]);
    let (id, cwd) = (id.str()?.into_owned(), cwd.str().map(|cwd| PathBuf::from(&*cwd)));
    let is_subagent = thread_source.is("subagent") || source.has("subagent");
    if is_subagent || !search.wants_id(&id) || !search.wants_cwd(cwd.as_deref()) {
        return None;
    }
    let last_active = clock::millis_of(search.read(&path, |path| path.metadata()?.modified())?);
    Some(Session { id, path, cwd, title: None, running: false, last_active })
}

/// The latest name of each session that has one.
fn names(index: &Path) -> io::Result<HashMap<String, String>> {
    let mut names = HashMap::new();
    for line in BufReader::new(File::open(index)?).split(b'\n') {
        let line = line?;
        let entry = utf8(&line).and_then(Json::parse).unwrap_or(Json::ABSENT);
        if let [Some(id), Some(name)] = entry.pick(["id", "thread_name"]).map(Json::str) {
            names.insert(id.into(), name.into());
        }
    }
    Ok(names)
}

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
