//! Where Qwen Code keeps its sessions: `projects/<folder>/chats/<id>.jsonl`, with sub-agents' logs in that folder's
//! `subagents/<id>/`.
//!
//! Its terminal interface says in `sessions/<pid>.json` which session it has open. A headless run leaves no mark, so it
//! is found among the processes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::line::Line;
use crate::json::{Json, Record};
use crate::log::{Activity, Environment, Presence, Search, Session, SessionKind, SubAgent, read_small};
use crate::platform::process_lives;
use crate::sessions::{Agents, Ends};

const SUB_AGENT: &str = "agent-";

/// The folder with the settings and the marks of processes.
fn home(env: Environment<'_>) -> Option<PathBuf> {
    env.path("QWEN_HOME").or_else(|| Some(env.home()?.join(".qwen")))
}

/// The folder with a folder for each directory. A setting that is relative counts from the directory `cwd`.
fn projects(env: Environment<'_>, cwd: Option<&Path>) -> Option<PathBuf> {
    let named_in = |folder: PathBuf| {
        let settings = read_small(&folder.join("settings.json")).ok()?;
        env.expand(&Json::parse(&settings).ok()?.get("advanced").get("runtimeOutputDir").str()?)
    };
    let chosen = env.path("QWEN_RUNTIME_DIR").or_else(|| named_in(cwd?.join(".qwen"))).or_else(|| named_in(home(env)?));
    let chosen = chosen.map(|chosen| cwd.map_or(chosen.clone(), |cwd| cwd.join(&chosen)));
    Some(chosen.filter(|chosen| chosen.is_absolute()).or_else(|| home(env))?.join("projects"))
}

/// The folder for the sessions of the directory `cwd`.
pub fn folder(env: Environment<'_>, cwd: &Path) -> Option<PathBuf> {
    Some(projects(env, Some(cwd))?.join(folder_name(cwd)).join("chats"))
}

/// Qwen Code is JavaScript, so each UTF-16 unit that is no ASCII letter or digit becomes a dash.
fn folder_name(cwd: &Path) -> String {
    let letter = |unit: u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    let name: String = cwd.to_string_lossy().encode_utf16().map(letter).collect();
    if cfg!(windows) { name.to_lowercase() } else { name }
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let logs = logs(search);
    if logs.is_empty() {
        return Vec::new();
    }
    let marks = marks(search);
    let headless = headless_agents(search, &marks);
    let sessions = logs.into_iter().filter_map(|(path, time)| session(search, path, time, &marks, &headless));
    let (mut marked, mut unmarked): (Vec<_>, Vec<_>) = sessions.partition(|it| it.presence != Presence::NotFound);
    headless.assign(&mut unmarked);
    marked.append(&mut unmarked);
    marked
}

fn logs(search: &mut Search<'_>) -> Vec<(PathBuf, i64)> {
    let (env, directories) = (search.env, search.directories());
    let roots = directories.iter().map(|cwd| Some(&**cwd)).chain([None]).filter_map(|cwd| projects(env, cwd));
    let mut folders: Vec<_> = roots.collect::<HashSet<_>>().iter().flat_map(|root| search.folders(root)).collect();
    if search.project.is_some() {
        // The folder of a subdirectory has a name that starts as the directory's does.
        let starts: Vec<_> = directories.iter().map(|directory| folder_name(directory).to_lowercase()).collect();
        let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        folders.retain(|folder| starts.iter().any(|start| name(folder).starts_with(start)));
    }
    let mut logs = Vec::new();
    for folder in folders {
        let of_sub_agents = search.wants_sub_agents().then(|| search.folders(&folder.join("subagents")));
        for folder in of_sub_agents.into_iter().flatten().chain([folder.join("chats")]) {
            // `<id>.ledger.jsonl` is no session.
            logs.extend(search.logs(&folder, |name| name.strip_suffix(".jsonl").is_some_and(|it| !it.contains('.'))));
        }
    }
    logs
}

/// The live processes that have said which session they have open, by the id of that. A kill leaves a file behind.
fn marks(search: &mut Search<'_>) -> HashMap<String, Presence> {
    let files = home(search.env).map(|home| search.entries(&home.join("sessions"))).unwrap_or_default();
    let mark = |path: &PathBuf| {
        let text = read_small(path).ok().filter(|_| path.extension().is_some_and(|it| it == "json"))?;
        let [id, pid, started] = Json::parse(&text).ok()?.pick(["sessionId", "pid", "procStart"]);
        // `procStart` is the id of the system's boot, a colon, and the process's start.
        let (pid, started) = (pid.count()?, started.unquoted().and_then(|it| it.rsplit(':').next()));
        let presence = match process_lives(pid, started) {
            Some(true) => Presence::Alive(Some(pid)),
            Some(false) => return None,
            None if cfg!(unix) => Presence::Alive(None),
            None => Presence::Hidden,
        };
        Some((id.str()?.into(), presence))
    };
    files.iter().filter_map(mark).collect()
}

/// The `qwen` processes that have no mark. The `qwen` script starts the program as its child, so a mark also accounts
/// for the ancestors of its process.
fn headless_agents(search: &Search<'_>, marks: &HashMap<String, Presence>) -> Agents {
    let parents: HashMap<_, _> = search.processes().into_iter().flatten().map(|it| (it.id, it.parent)).collect();
    let mut marked = HashSet::new();
    for &presence in marks.values() {
        let mut next = if let Presence::Alive(pid) = presence { pid } else { None };
        while let Some(pid) = next.filter(|&pid| marked.insert(pid)) {
            next = parents.get(&pid).copied();
        }
    }
    Agents::find(search, |process| !marked.contains(&process.id) && process.runs_script("qwen"))
}

fn session(
    search: &mut Search<'_>,
    path: PathBuf,
    last_active: i64,
    marks: &HashMap<String, Presence>,
    headless: &Agents,
) -> Option<Session> {
    let name = path.file_stem()?.to_str()?;
    let (id, is_sub_agent) = name.strip_prefix(SUB_AGENT).map_or((name, false), |id| (id, true));
    if !search.wants_id(id) && !headless.may_have_written(last_active) {
        return None;
    }
    let ends = search.read(&path, Ends::read)?;
    let cwd = ends.with("\"cwd\"").find_map(|line| line.get("cwd").str()).map(|cwd| PathBuf::from(&*cwd));
    if !search.wants_cwd(cwd.as_deref()) {
        return None;
    }
    let owner = if is_sub_agent { path.parent()?.file_name()?.to_str()? } else { id };
    let presence = marks.get(owner).copied().unwrap_or_default();
    let title = ends.with("custom_title").rev().find_map(|line| line.get("systemPayload").get("customTitle").str());
    let kind = match ends.kind() {
        _ if is_sub_agent => SessionKind::SubAgent,
        // A command such as `/help` makes a log too.
        _ if ends.is_whole_file() && ends.with("\"parts\"").next().is_none() => SessionKind::Empty,
        kind => kind,
    };
    let (id, title, activity) = (id.into(), title.map(String::from), ends.activity(activity_after));
    Some(Session { id, path, first_path: None, cwd, title, last_active, kind, presence, activity })
}

/// A call that waits for permission is logged as one that runs.
fn activity_after(record: Json<'_>) -> Option<Activity> {
    let line = Line::of(record);
    let calls: Vec<_> = line.message.calls().collect();
    Some(match line.kind.unquoted()? {
        "assistant" if calls.is_empty() => Activity::Idle,
        "assistant" if calls.iter().any(|it| it.name.is("ask_user_question")) => Activity::Waiting("a question".into()),
        "assistant" => {
            Activity::Calling(calls.iter().filter_map(|it| Some(it.arguments.get("command").str()?.into())).collect())
        }
        "tool_result" if line.is_cancelled_result() => Activity::Idle,
        "user" if !line.is_typed() && !line.subtype.exists() => Activity::Idle,
        "user" | "tool_result" => Activity::Working,
        _ if line.subtype.is("rewind") || line.final_error().is_some() => Activity::Idle,
        _ if line.payload.get("info").get("triggerReason").is("manual") => Activity::Idle,
        _ => return None,
    })
}

pub fn sub_agents(session: &Session, search: &mut Search<'_>) -> Vec<SubAgent> {
    let folder = session.path.parent().map(|chats| chats.with_file_name("subagents").join(&session.id));
    let logs = folder.map(|folder| search.entries(&folder)).unwrap_or_default().into_iter();
    let with_call = |path: PathBuf| {
        let meta = read_small(&path.with_extension("meta.json")).unwrap_or_default();
        SubAgent { call_id: Json::parse(&meta).unwrap_or_default().get("toolUseId").str().map(String::from), path }
    };
    logs.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).map(with_call).collect()
}
