//! Where Codex keeps its threads: `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`.
//!
//! Each rewind goes on in a new file, `rollout-<time>-<thread>_<file id>.jsonl`, whose history starts in an earlier
//! one. Old files may be compressed to `.jsonl.zst`, or moved to `archived_sessions`. A process holds a lock on
//! `thread-writer-locks/<thread>.lock` for each thread that it has open.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::commands::commands_in;
use super::line::{Item, Line};
use super::reader::CodexReader;
use crate::json::{Json, Record, utf8};
use crate::log::{
    Activity, Base, Environment, Presence, Resolver, Search, Session, SessionKind, SubAgent, modified, open_regular,
    read_small,
};
use crate::sessions::{Ends, first_record};
use crate::{clock, platform};

const SESSIONS: &str = "sessions";
const ARCHIVE: &str = "archived_sessions";
/// Folders are named after the local date, which is less than a day from that in UTC.
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
/// Only ids and a time come before a header's `cwd`.
const EARLY_BYTES: usize = 1024;

/// The parts of a rollout's file name.
struct Name<'a> {
    thread: &'a str,
    /// Empty for a thread's first file. Later ones have ids that rise with time.
    file: &'a str,
    is_compressed: bool,
}

impl<'a> Name<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let plain = name.strip_suffix(".zst");
        let stem = plain.unwrap_or(name).strip_suffix(".jsonl")?;
        let ids =
            stem.strip_prefix("rollout-").and_then(|rest| rest.get("2026-03-01T10-00-00-".len()..)).unwrap_or(stem);
        let (thread, file) = ids.split_once('_').unwrap_or((ids, ""));
        Some(Self { thread, file, is_compressed: plain.is_some() })
    }

    fn of(path: &'a Path) -> Option<Self> {
        Self::parse(path.file_name()?.to_str()?)
    }
}

/// Sorts a thread's files from the first to the one that is written now.
fn order(path: &Path) -> (String, bool, bool) {
    let is_archived = path.parent().is_some_and(|folder| folder.ends_with(ARCHIVE));
    Name::of(path).map(|name| (name.file.into(), !name.is_compressed, !is_archived)).unwrap_or_default()
}

pub fn root(env: Environment<'_>) -> Option<PathBuf> {
    env.path("CODEX_HOME").or_else(|| Some(env.home()?.join(".codex")))
}

/// `config.toml`, if it gives OpenAI's server another URL. The rollout says `openai` all the same.
pub fn redirecting_settings(env: Environment<'_>) -> Option<PathBuf> {
    let path = root(env)?.join("config.toml");
    // Any mention counts, even in a profile that is not in use. A wrong yes costs the user a flag, where a wrong no
    // would send the conversation to another server than the agent's.
    let redirects = |line: &str| {
        let line = line.trim_start().replace(['"', '\''], "");
        !line.starts_with('#') && ["openai_base_url", "model_providers.openai]"].iter().any(|key| line.contains(key))
    };
    (path.exists() && read_small(&path).map_or(true, |text| text.lines().any(redirects))).then_some(path)
}

/// The server that Codex would start a thread on. `None` if its settings cannot be read.
pub fn default_provider(env: Environment<'_>) -> Option<String> {
    Some(setting(env, "model_provider")?.as_ref().map_or(Some("openai"), toml::Value::as_str)?.into())
}

/// The value of `key` in `config.toml` or in the profile that it selects, if it is set. `None` if that cannot be read.
pub fn setting(env: Environment<'_>, key: &str) -> Option<Option<toml::Value>> {
    let path = root(env).filter(|_| platform::HAS_FILES)?.join("config.toml");
    let settings: toml::Table = if path.exists() { read_small(&path).ok()?.parse().ok()? } else { toml::Table::new() };
    let of_profile = || settings.get("profiles")?.get(settings.get("profile")?.as_str()?)?.get(key);
    Some(of_profile().or(settings.get(key)).cloned())
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let Some(root) = root(search.env) else { return Vec::new() };
    let mut folders = vec![root.join(SESSIONS)];
    for _level in ["year", "month", "day"] {
        folders = folders.iter().flat_map(|folder| search.folders(folder)).collect();
    }
    // The earliest releases have no folders for days.
    folders.extend([SESSIONS, ARCHIVE].map(|name| root.join(name)).into_iter().filter(|folder| folder.is_dir()));
    let mut threads = BTreeMap::<String, Vec<_>>::new();
    for (path, time) in folders.iter().flat_map(|day| search.logs(day, |name| Name::parse(name).is_some())) {
        threads
            .entry(Name::of(&path).map(|name| name.thread.into()).unwrap_or_default())
            .or_default()
            .push((path, time));
    }
    let mut sessions: Vec<_> = threads.into_values().filter_map(|files| session(search, files)).collect();
    if sessions.is_empty() {
        return sessions;
    }

    let (mut names, locks) =
        (search.read(&root.join("session_index.jsonl"), names).unwrap_or_default(), platform::locks());
    let marks = root.join("thread-writer-locks");
    for session in &mut sessions {
        session.title = names.remove(&session.id);
        // To try the lock would take it for a moment, and a Codex that wanted it just then would be refused its own
        // thread. A kill leaves the file behind, but not the lock.
        let lock = open_regular(&marks.join(format!("{}.lock", session.id)));
        session.presence = match (lock.and_then(|file| platform::file_id(&file)), &locks) {
            (Err(_), _) if marks.is_dir() => Presence::Gone,
            // Earlier releases take no lock.
            (Err(_), _) => Presence::NotFound,
            (Ok(_), None) => Presence::Hidden,
            (Ok(file), Some(locks)) => locks.get(&file).map_or(Presence::Gone, |&pid| Presence::Alive(pid)),
        };
    }
    sessions
}

/// The session of a thread's `files`, each with the time when it was last written.
fn session(search: &mut Search<'_>, mut files: Vec<(PathBuf, i64)>) -> Option<Session> {
    files.sort_by_cached_key(|(path, _)| order(path));
    let (path, last_active) = files.pop()?;
    if search.project.is_some() && early_cwd(&path).is_some_and(|cwd| !search.wants_cwd(Some(&cwd))) {
        return None;
    }
    let header = search.read(&path, first_record)?;
    // In the earliest releases the header is not wrapped.
    let meta = header.json().get("payload").or(header.json());
    let [id, cwd, thread_source, source, base] = meta.pick(["id", "cwd", "thread_source", "source", "history_base"]);
    let id = id.str().filter(|id| search.wants_id(id))?.into_owned();
    let is_sub_agent = thread_source.is("subagent") || source.has("subagent");
    let began_in = cwd.str().map(|cwd| PathBuf::from(&*cwd));
    if (is_sub_agent && !search.wants_sub_agents()) || !search.wants_cwd(began_in.as_deref()) {
        return None;
    }
    // Only a thread that has long been left alone is compressed.
    let ends = if Name::of(&path)?.is_compressed { Ends::default() } else { search.read(&path, Ends::read)? };
    let context = ends.with("turn_context").rfind(|line| line.get("type").is("turn_context"));
    let [cwd, policy] = context.unwrap_or_default().get("payload").pick(["cwd", "approval_policy"]);
    let kind = match is_sub_agent {
        true => SessionKind::SubAgent,
        false if thread_source.is("tui_side_chat") => SessionKind::Side,
        false => ends.kind(),
    };
    let first_path = files.into_iter().next().map(|(first, _)| first).filter(|_| base.is_object());
    let (cwd, activity) =
        (cwd.str().map(|cwd| PathBuf::from(&*cwd)).or(began_in), activity(&ends, !policy.is("never")));
    Some(Session { id, path, first_path, cwd, last_active, kind, activity, ..Session::default() })
}

/// The header's `cwd`, if it is plain from the first few bytes. A rollout's folder does not tell its project, so a
/// listing has to look into every one, and the rest of that line is tens of kilobytes of instructions.
fn early_cwd(path: &Path) -> Option<PathBuf> {
    let mut start = [0; EARLY_BYTES];
    let len = open_regular(path).and_then(|mut file| file.read(&mut start)).ok()?;
    let (_, payload) = start[..len].utf8_chunks().next()?.valid().split_once(r#""payload":{"#)?;
    // After a brace, the key could be another object's.
    let (_, rest) = payload.split_once(r#""cwd":"#).filter(|(before, _)| !before.contains(['{', '}']))?;
    serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
}

/// Codex logs nothing when it asks for permission, so if it `may_ask`, an open call may be waiting for that.
fn activity(ends: &Ends, may_ask: bool) -> Activity {
    let mut answered = HashSet::new();
    ends.activity(|record| {
        let Line { kind, payload, .. } = Line::of(record);
        match (kind.unquoted()?, payload.kind.unquoted()?) {
            ("event_msg", "task_complete" | "turn_complete" | "turn_aborted") => Some(Activity::Idle),
            ("event_msg", "task_started" | "turn_started") => Some(Activity::Working),
            ("response_item", _) => match payload.item()? {
                Item::Output { .. } => answered.insert(payload.call_id.raw().to_owned()).then_some(None)?,
                Item::Call(call) if answered.contains(call.id.raw()) => None,
                Item::Call(call) if call.name.is("request_user_input") => Some(Activity::Waiting("a question".into())),
                Item::Call(call) if may_ask => Some(Activity::Calling(commands_in(&call.arguments_text()))),
                Item::Call(_) | Item::Prompt => Some(Activity::Working),
                // In releases that mark no turns, a reply that nothing follows is the end of one.
                Item::Reply if payload.get("phase").is("commentary") || !answered.is_empty() => Some(Activity::Working),
                Item::Reply => Some(Activity::Idle),
                _ => None,
            },
            _ => None,
        }
    })
}

/// The latest name of each thread that has one.
fn names(index: &Path) -> io::Result<HashMap<String, String>> {
    let mut names = HashMap::new();
    for line in BufReader::new(open_regular(index)?).split(b'\n') {
        let line = line?;
        let entry = utf8(&line).and_then(Json::parse).unwrap_or(Json::ABSENT);
        if let [Some(id), Some(name)] = entry.pick(["id", "thread_name"]).map(Json::str) {
            names.insert(id.into(), name.into());
        }
    }
    Ok(names)
}

/// The base that the `session_meta` line of the rollout `path` names, by the id at the end of its name.
pub fn base(meta: Json<'_>, path: &Path) -> Option<Base> {
    let [id, len] = meta.get("payload").get("history_base").pick(["thread_id", "end_byte_offset"]);
    let (id, len, path) = (id.str()?, len.count()?.try_into().ok()?, platform::resolve(path).ok()?);
    let is_it = |name: &Name<'_>| if name.file.is_empty() { name.thread == id } else { name.file == id };
    latest(&path, None, is_it).filter(|found| *found != path).map(|path| Base { path, len })
}

/// The file that the thread of `path` goes on in, after a rewind, or once `path` has been compressed or archived.
pub fn moved(path: &Path) -> Option<PathBuf> {
    let (own, written) = (Name::of(path)?, modified(path));
    latest(path, written, |name| {
        name.thread == own.thread && (name.file > own.file || (written.is_none() && name.file == own.file))
    })
}

pub fn sub_agents(reader: &CodexReader, log: Resolver<'_>, session: &Session) -> Vec<SubAgent> {
    let calls: HashMap<_, _> = reader
        .rollout
        .sub_agents
        .iter()
        .map(|ids| ids.map(|id| log.json(id).str()))
        .filter_map(|[call, thread]| Some((thread?, call)))
        .collect();
    let began = log.json(reader.meta).get("timestamp").str().and_then(|time| clock::parse(&time));
    let files = (!calls.is_empty())
        .then(|| rollouts(&session.path, began.filter(|_| !log.json(reader.meta).has("history_base"))));
    let of_file = |path: PathBuf| {
        let call_id = calls.get(Name::of(&path)?.thread)?.as_deref().map(String::from);
        Some(SubAgent { path, call_id })
    };
    files.into_iter().flatten().filter_map(of_file).collect()
}

/// The latest of the rollouts near `path` whose name `is_wanted`.
fn latest(path: &Path, since: Option<i64>, is_wanted: impl Fn(&Name<'_>) -> bool) -> Option<PathBuf> {
    let wanted = rollouts(path, since).into_iter().filter(|it| Name::of(it).is_some_and(|name| is_wanted(&name)));
    wanted.filter(|it| it.is_file()).max_by_key(|it| order(it))
}

/// The files beside `path`, and those of the Codex home that it is in. With `since`, the days before that time and the
/// archive are passed over.
fn rollouts(path: &Path, since: Option<i64>) -> Vec<PathBuf> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_store = |folder: &&Path| folder.ends_with(SESSIONS) || folder.ends_with(ARCHIVE);
    let mut folders = Vec::new();
    if let Some(home) = path.ancestors().skip(1).take(4).find(is_store).and_then(Path::parent) {
        let date = since.map(|time| clock::iso(time - DAY_MILLIS)).unwrap_or_default();
        let (mut earliest, mut parts) = (home.join(SESSIONS), date.split(['-', 'T']));
        folders.push(earliest.clone());
        for _level in ["year", "month", "day"] {
            earliest.extend(parts.next());
            folders = folders.iter().flat_map(|folder| entries(folder)).filter(|it| *it >= earliest).collect();
        }
        folders.extend(since.is_none().then(|| home.join(ARCHIVE)));
    }
    folders.extend(path.parent().map(PathBuf::from).filter(|beside| !folders.contains(beside)));
    folders.iter().flat_map(|folder| entries(folder)).collect()
}
