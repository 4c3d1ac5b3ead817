//! Where DeepSeek Harness keeps its sessions: `sessions/--<directory>--/<id>/session[.vN].jsonl[.zstd]`, in `DSH_HOME`
//! or `~/.dsh`. The names were read in its package `dsh-session-persistence-jsonl`.
//!
//! One server runs the sessions of all directories and marks none of them, so nothing is known of a session's process.

use std::path::{Path, PathBuf};

use crate::json::Json;
use crate::log::{Activity, Search, Session, SessionKind};
use crate::model::Kind;
use crate::sessions::{Ends, first_record};
use crate::side::thread::LABEL_PREFIX;

/// The part of a folder's name that stands for the directory is cut here.
const MAX_NAME_CHARS: usize = 251;

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let root = search.env.path("DSH_HOME").or_else(|| Some(search.env.home()?.join(".dsh")));
    let mut projects = root.map(|root| search.folders(&root.join("sessions"))).unwrap_or_default();
    if let Some(project) = &search.project {
        // The folder of a subdirectory has a name that starts as the directory's does.
        let starts: Vec<_> = project.directories().map(|directory| start_of_name(directory).to_lowercase()).collect();
        let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        projects.retain(|folder| starts.iter().any(|start| name(folder).starts_with(start)));
    }
    let folders: Vec<_> = projects.iter().flat_map(|project| search.folders(project)).collect();
    folders.iter().filter_map(|folder| session(search, folder)).collect()
}

fn start_of_name(cwd: &Path) -> String {
    let cwd = cwd.to_string_lossy();
    let escape = |unit: u16| match char::from_u32(unit.into()) {
        Some(plain) if plain.is_ascii_alphanumeric() || "._-".contains(plain) => plain.to_string(),
        _ => format!("~{unit:04X}"),
    };
    let pieces = cwd.split(['/', '\\', ':']).filter(|piece| !piece.is_empty());
    let name = pieces.map(|piece| piece.encode_utf16().map(escape).collect()).collect::<Vec<String>>().join("-");
    let name = name.trim_start_matches('-');
    format!("--{}", &name[..name.len().min(MAX_NAME_CHARS)])
}

/// The format version of the log with the file name `name`.
fn version(name: &str) -> Option<u64> {
    match name.strip_suffix(".zstd").unwrap_or(name).strip_suffix(".jsonl")?.strip_prefix("session")? {
        "" => Some(0),
        mark => mark.strip_prefix(".v")?.parse().ok(),
    }
}

fn session(search: &mut Search<'_>, folder: &Path) -> Option<Session> {
    // A log that is converted to a later version stays beside the new one.
    let logs = search.logs(folder, |name| version(name).is_some()).into_iter();
    let (path, last_active) =
        logs.max_by_key(|(path, time)| (path.file_name().and_then(|name| version(name.to_str()?)), *time))?;
    let header = search.read(&path, first_record)?;
    let [kind, id, cwd, origin] = header.json().pick(["type", "id", "cwd", "origin"]);
    let (id, cwd) = (id.str()?.into_owned(), cwd.str().map(|cwd| PathBuf::from(&*cwd)));
    if !kind.is("session") || !search.wants_id(&id) || !search.wants_cwd(cwd.as_deref()) {
        return None;
    }
    let ends = search.read(&path, Ends::read_decompressed)?;
    let last_data =
        |kind: &'static str| ends.with(kind).rfind(|event| event.get("type").is(kind)).map(|it| it.get("data"));
    let title = last_data("session/title").and_then(|data| data.get("title").str()).map(String::from);
    // Before version 4, a side thread's header is that of a sub-agent.
    let is_side = || {
        title.as_ref().is_some_and(|title| title.starts_with(LABEL_PREFIX))
            || last_data("subagent/descriptor").is_some_and(|data| data.get("provider").is("sidechat"))
    };
    let kind = match origin.str().as_deref() {
        None => SessionKind::Main,
        Some(origin) if origin == "side" || is_side() => SessionKind::Side,
        Some(_) if search.wants_sub_agents() => SessionKind::SubAgent,
        Some(_) => return None,
    };
    Some(Session {
        id,
        path,
        cwd,
        title,
        last_active,
        kind,
        activity: ends.activity(activity_after),
        ..Session::default()
    })
}

fn activity_after(event: Json<'_>) -> Option<Activity> {
    match Kind::of(event.get("type")) {
        Kind::TurnEnd => Some(Activity::Idle),
        Kind::TurnStart | Kind::AssistantMessage | Kind::ToolResult => Some(Activity::Working),
        _ => None,
    }
}
