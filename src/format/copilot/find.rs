//! Where Copilot CLI keeps its sessions: `session-state/<id>/events.jsonl`, in `COPILOT_HOME` or `~/.copilot`.
//!
//! Beside the log, `workspace.yaml` has the session's directory and name, and each process that has it open keeps an
//! `inuse.<pid>.lock`. The folders of all projects are mixed, so of another project's only that small file is read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::line::{Line, OUR_SOURCE};
use crate::json::{Json, Record};
use crate::log::{Activity, Environment, Presence, Search, Session, modified, read_small};
use crate::platform::process_lives;
use crate::sessions::{Ends, first_record};

pub const LOG: &str = "events.jsonl";
pub const WORKSPACE: &str = "workspace.yaml";
/// The tools that wait for the person. Their questions are not logged, as those for permission are.
const ASKING_TOOLS: [&str; 2] = ["ask_user", "exit_plan_mode"];
/// How far a process's start, which is reckoned from the system's, may seem to be after the writing of its lock.
const CLOCK_SLACK_MILLIS: i64 = 60_000;

pub fn root(env: Environment<'_>) -> Option<PathBuf> {
    Some(env.path("COPILOT_HOME").or_else(|| Some(env.home()?.join(".copilot")))?.join("session-state"))
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let folders = root(search.env).map(|root| search.folders(&root)).unwrap_or_default();
    folders.iter().filter_map(|folder| session(search, folder)).collect()
}

fn session(search: &mut Search<'_>, folder: &Path) -> Option<Session> {
    let id = folder.file_name()?.to_str().filter(|id| search.wants_id(id))?;
    let workspace = search.read(&folder.join(WORKSPACE), read_small).unwrap_or_default();
    let first_cwd = |search: &mut Search<'_>| {
        let header = search.read(&folder.join(LOG), first_record)?;
        header.json().get("data").get("context").get("cwd").str().map(String::from)
    };
    let cwd = scalar(&workspace, "cwd").or_else(|| first_cwd(search)).map(PathBuf::from);
    if !search.wants_cwd(cwd.as_deref()) {
        return None;
    }
    // A session has no log until its first prompt.
    let (path, last_active) = search.logs(folder, |name| name == LOG).pop()?;
    let ends = search.read(&path, Ends::read)?;
    let (title, presence) = (scalar(&workspace, "name"), presence(search, folder));
    let (kind, activity) = (ends.kind(), activity(&ends));
    Some(Session { id: id.into(), path, first_path: None, cwd, title, last_active, kind, presence, activity })
}

/// The string `key` of a flat YAML mapping, in any of the four styles that Copilot CLI writes, on one line.
fn scalar(yaml: &str, key: &str) -> Option<String> {
    let mut lines = yaml.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))?.trim();
    let is_block = first.starts_with(['|', '>']);
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with(' ')).map(str::trim);
    let pieces: Vec<_> = (!is_block).then_some(first).into_iter().chain(rest).filter(|it| !it.is_empty()).collect();
    let value = pieces.join(" ");
    match value.chars().next()? {
        _ if is_block => Some(value),
        '\'' => Some(value[1..].strip_suffix('\'')?.replace("''", "'")),
        '"' => Json::parse(&value).ok()?.str().map(String::from),
        _ => Some(value).filter(|value| value != "null"),
    }
}

fn presence(search: &mut Search<'_>, folder: &Path) -> Presence {
    let mut presence = Presence::Gone;
    for lock in search.entries(folder) {
        let pid = || lock.file_name()?.to_str()?.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse::<u64>().ok();
        let (Some(pid), Some(written)) = (pid(), pid().and_then(|_| modified(&lock))) else { continue };
        let is_newer = || {
            let process = search.processes().and_then(|all| all.iter().find(|it| it.id == pid));
            process.is_some_and(|it| it.started > written.saturating_add(CLOCK_SLACK_MILLIS))
        };
        presence = match process_lives(pid, None) {
            Some(true) if !is_newer() => return Presence::Alive(Some(pid)),
            None if cfg!(unix) => return Presence::Alive(None),
            None => Presence::Hidden,
            // A process that was killed leaves its lock, but one in another container looks the same.
            Some(_) => Presence::NotFound,
        };
    }
    presence
}

/// Calls run side by side, so one may wait for the person although others have logged their results since.
fn activity(ends: &Ends) -> Activity {
    let (mut settled, mut has_compacted) = (HashSet::new(), false);
    ends.activity(|record| {
        let line = Line::of(record);
        let (data, kind) = (&line.data, line.kind.unquoted()?);
        let id = if kind.starts_with("permission.") { data.get("requestId") } else { data.call_id };
        let is_open = !settled.contains(id.raw());
        match kind {
            "permission.completed" | "tool.execution_complete" => _ = settled.insert(id.raw().to_owned()),
            "permission.requested" if is_open && !data.get("resolvedByHook").is_true() => {
                return Some(Activity::Waiting("permission prompt".into()));
            }
            "tool.execution_start" if is_open && ASKING_TOOLS.iter().any(|tool| data.tool.is(tool)) => {
                return Some(Activity::Waiting("an answer".into()));
            }
            _ if line.is_from_sub_agent() => {}
            "session.compaction_complete" => has_compacted = true,
            "session.compaction_start" if !has_compacted && data.get("trigger").is("manual") => {
                return Some(Activity::Working);
            }
            "tool.user_requested" if is_open => return Some(Activity::Working),
            "user.message" if data.source.is(OUR_SOURCE) => return Some(Activity::Idle),
            // In autopilot, the model ends its work with a call.
            "session.task_complete" => return Some(Activity::Idle),
            "assistant.message" if data.calls.iter().next().is_none() => return Some(Activity::Idle),
            "user.message" | "assistant.message" | "assistant.turn_start" => return Some(Activity::Working),
            "session.resume" if data.get("sessionWasActive").is_true() => {}
            "abort" | "session.error" | "session.resume" | "session.shutdown" => return Some(Activity::Idle),
            _ => {}
        }
        None
    })
}
