//! Where Claude Code keeps its sessions: `projects/<folder>/<id>.jsonl`, with sub-agents' logs in `<id>/subagents/`.
//!
//! A session that enters a worktree moves to that directory's folder. Each process says in `sessions/<pid>.json` which
//! session it has open, and what it is doing.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::line::Line;
use crate::json::{Json, Record};
use crate::log::{Activity, Environment, Presence, Search, Session, SessionKind, SubAgent, composed, read_small};
use crate::platform::{is_own_pid_namespace, process_lives};
use crate::sessions::Ends;

/// A folder's name is cut here, and then gets a hash.
const MAX_FOLDER_CHARS: usize = 200;
/// The environment variable that names one folder for the sessions of every directory.
const CHOSEN_NAME: &str = "CLAUDE_CODE_PROJECT_DIR_NAME";
const SUB_AGENT: &str = "agent-";
/// The starts of `user` lines that Claude Code writes itself and that get no reply, so the session is idle after one.
const UNANSWERED: [&str; 3] = ["\"[Request interrupted by user", "\"<local-command-", "\"<bash-std"];

/// The presence and activity in each `sessions/<pid>.json`, by the id of its session. A file may have no `status`.
/// `None` if there is no such folder, as with earlier releases.
type Announced = Option<HashMap<String, (Presence, Option<Activity>)>>;

pub fn root(env: Environment<'_>) -> Option<PathBuf> {
    env.path("CLAUDE_CONFIG_DIR").or_else(|| Some(env.home()?.join(".claude")))
}

/// The folder for the sessions of the directory `cwd`.
pub fn folder(env: Environment<'_>, cwd: &Path) -> Option<PathBuf> {
    Some(root(env)?.join("projects").join(env.value(CHOSEN_NAME).unwrap_or_else(|| folder_name(cwd))))
}

fn folder_name(cwd: &Path) -> String {
    // Claude Code is JavaScript, so it counts and hashes UTF-16 units.
    let units: Vec<u16> = composed(cwd).encode_utf16().collect();
    let letter = |&unit: &u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    let name: String = units.iter().take(MAX_FOLDER_CHARS).map(letter).collect();
    if units.len() <= MAX_FOLDER_CHARS {
        return name;
    }
    let hash = units.iter().fold(0i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    format!("{name}-{}", base_36(hash.unsigned_abs()))
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let Some(root) = root(search.env) else { return Vec::new() };
    let mut folders = search.folders(&root.join("projects"));
    if let Some(project) = &search.project {
        // The folder of a subdirectory has a name that starts with that of the directory's.
        let start = |directory| folder_name(directory).to_lowercase().chars().take(MAX_FOLDER_CHARS).collect();
        let starts: Vec<String> = project.directories().map(start).collect();
        let is_wanted = |name: &str| {
            starts.iter().any(|start| name.to_lowercase().starts_with(start))
                || search.env.value(CHOSEN_NAME).as_deref() == Some(name)
        };
        folders.retain(|folder| name_of(folder).is_some_and(is_wanted));
    }
    let (announced, mut sessions) = (announced(search, &root), Vec::new());
    for folder in folders {
        let mut logs = search.logs(&folder, |name| name.ends_with(".jsonl"));
        for parent in if search.wants_sub_agents() { search.folders(&folder) } else { Vec::new() } {
            logs.extend(search.logs(&parent.join("subagents"), |name| name.ends_with(".jsonl")));
        }
        sessions.extend(logs.into_iter().filter_map(|(path, time)| session(search, &folder, path, time, &announced)));
    }
    sessions
}

fn session(
    search: &mut Search<'_>,
    folder: &Path,
    path: PathBuf,
    last_active: i64,
    announced: &Announced,
) -> Option<Session> {
    // Earlier releases kept sub-agents' logs beside the sessions.
    let name = path.file_stem()?.to_str()?;
    let (id, is_sub_agent) = name.strip_prefix(SUB_AGENT).map_or((name, false), |id| (id, true));
    if !search.wants_id(id) || (is_sub_agent && !search.wants_sub_agents()) {
        return None;
    }
    let ends = search.read(&path, Ends::read)?;
    let parent = ends.with("sessionId").next().and_then(|line| line.get("sessionId").str()).filter(|_| is_sub_agent);
    let unannounced = (announced.as_ref().map_or(Presence::NotFound, |_| Presence::Gone), None);
    let (presence, announced_activity) =
        announced.as_ref().and_then(|all| all.get(parent.as_deref().unwrap_or(id))).cloned().unwrap_or(unannounced);
    let (cwd, is_folders) = working_directory(&ends, folder);
    // Every message has a `cwd`, so this file has only bookkeeping.
    if cwd.is_none() && ends.is_whole_file() && !matches!(presence, Presence::Alive(_)) {
        return None;
    }
    // `/a b` and `/a-b` share a folder. But a log that a person has moved here from another folder belongs here.
    let is_moved_here = !is_folders && search.directories().iter().any(|it| name_of(folder) == Some(&folder_name(it)));
    if !search.wants_cwd(cwd.as_deref()) && !is_moved_here {
        return None;
    }
    let activity = match (announced_activity, ends.activity(activity_after)) {
        (Some(announced_activity), _) if !is_sub_agent => announced_activity,
        // The process has one `status` for its main agent and all sub-agents. Only a sub-agent that has a call open can
        // be the one that waits.
        (Some(Activity::Waiting(what)), Activity::Calling(_)) => Activity::Waiting(what),
        (Some(Activity::Idle), _) => Activity::Idle,
        (Some(_), Activity::Calling(_)) => Activity::Working,
        (_, logged) => logged,
    };
    let title = ends.last("custom-title", "customTitle").or_else(|| ends.last("ai-title", "aiTitle"));
    let kind = if is_sub_agent { SessionKind::SubAgent } else { ends.kind() };
    Some(Session { id: id.into(), path, first_path: None, cwd, title, last_active, kind, presence, activity })
}

/// The directory that the session works in, and whether that is the one that its `folder` is named after. A line's
/// `cwd` follows each `cd` of the agent's shell, so it may be below that one.
fn working_directory(ends: &Ends, folder: &Path) -> (Option<PathBuf>, bool) {
    let cwd_of = |line: Json<'_>| line.get("cwd").str().map(|cwd| PathBuf::from(&*cwd));
    let (first, last) = (ends.with("\"cwd\"").find_map(cwd_of), ends.with("\"cwd\"").rev().find_map(cwd_of));
    let relocated = ends.last("relocated", "relocatedCwd").map(PathBuf::from);
    let mut candidates =
        relocated.iter().chain(&first).map(PathBuf::as_path).chain(last.iter().flat_map(|it| it.ancestors()));
    let named = candidates.find(|cwd| name_of(folder) == Some(&folder_name(cwd))).map(PathBuf::from);
    let is_folders = named.is_some();
    (named.or(relocated).or(first), is_folders)
}

/// What the session is doing if `record` is its last line, or `None` if an earlier line has to decide.
fn activity_after(record: Json<'_>) -> Option<Activity> {
    let line = Line::of(record);
    let has_call = line.message.content.iter().any(|block| block.kind.is("tool_use"));
    match line.kind.unquoted()? {
        "system" if line.subtype.is("turn_duration") => Some(Activity::Idle),
        "assistant" if has_call => Some(Activity::Calling(Vec::new())),
        "assistant" if line.message.stop_reason.is("tool_use") => Some(Activity::Working),
        "assistant" => Some(Activity::Idle),
        "user" if line.is_meta.is_true() || line.is_summary.is_true() => None,
        "user" if UNANSWERED.iter().any(|start| line.message.content.raw().contains(start)) => Some(Activity::Idle),
        "user" => Some(Activity::Working),
        _ => None,
    }
}

/// Reads `sessions/<pid>.json`. A killed process leaves its file behind, so each `pid` is checked.
fn announced(search: &mut Search<'_>, root: &Path) -> Announced {
    let (mut announced, folder) = (HashMap::new(), Some(root.join("sessions")).filter(|it| it.is_dir())?);
    let files = search.entries(&folder).into_iter();
    for path in files.filter(|path| path.extension().is_some_and(|it| it == "json") && path.is_file()) {
        let text = search.read(&path, read_small).unwrap_or_default();
        let keys = ["sessionId", "pid", "procStart", "pidDomain", "status", "waitingFor"];
        let [id, pid, started, domain, status, waiting_for] = Json::parse(&text).unwrap_or_default().pick(keys);
        let (Some(id), Some(pid)) = (id.str(), pid.count()) else { continue };
        let presence = match process_lives(pid, started.str().as_deref()) {
            Some(true) => Presence::Alive(Some(pid)),
            // The number of a process in another container means nothing here.
            Some(false) if domain.str().is_some_and(|domain| !is_own_pid_namespace(&domain)) => Presence::NotFound,
            Some(false) => Presence::Gone,
            // The number is in use, but the system does not say since when.
            None if cfg!(unix) => Presence::Alive(None),
            None => Presence::Hidden,
        };
        let activity = match status.unquoted() {
            Some("busy") => Some(Activity::Working),
            // With `shell`, it takes prompts while a command runs in the background.
            Some("idle" | "shell") => Some(Activity::Idle),
            Some("waiting") => Some(Activity::Waiting(waiting_for.str().unwrap_or("an answer".into()).into())),
            _ => None,
        };
        if !matches!(announced.get(&*id), Some((Presence::Alive(_), _))) {
            announced.insert(id.into(), (presence, activity));
        }
    }
    Some(announced)
}

/// The file that has taken the place of `path`, if its session has moved to another directory's folder.
pub fn moved(path: &Path) -> Option<PathBuf> {
    let projects = path.parent()?.parent().filter(|projects| projects.ends_with("projects") && !path.exists())?;
    let name = path.file_name()?;
    fs::read_dir(projects).ok()?.flatten().map(|folder| folder.path().join(name)).find(|path| path.is_file())
}

pub fn sub_agents(session: &Session, search: &mut Search<'_>) -> Vec<SubAgent> {
    let logs = search.entries(&session.path.with_extension("").join("subagents")).into_iter();
    let with_call = |path: PathBuf| {
        let meta = read_small(&path.with_extension("meta.json")).unwrap_or_default();
        let call_id = Json::parse(&meta).unwrap_or_default().get("toolUseId").str().map(String::from);
        SubAgent { path, call_id }
    };
    logs.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).map(with_call).collect()
}

fn name_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

fn base_36(number: u32) -> String {
    let higher = if number < 36 { String::new() } else { base_36(number / 36) };
    higher.chars().chain(char::from_digit(number % 36, 36)).collect()
}
