//! Where Gemini CLI keeps its sessions: `tmp/<project>/chats/session-*.jsonl`, with sub-agents' logs in a folder there
//! that has the session's id. `.project_root` names the project's directory.
//!
//! Earlier releases wrote `session-*.json`, and named the project's folder by the SHA-256 of its directory.

use std::collections::HashSet;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::json::Json;
use crate::log::{Activity, Search, Session, SessionKind, SubAgent, read_small};
use crate::sessions::{Agents, Ends};

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let Some(home) = search.env.path("GEMINI_CLI_HOME").or_else(|| search.env.home()) else { return Vec::new() };
    let mut logs = Vec::new();
    for project in search.folders(&home.join(".gemini/tmp")) {
        let marked = search.read(&project.join(".project_root"), read_small);
        let is_hashed = |cwd: &PathBuf| project.ends_with(format!("{:x}", Sha256::digest(&*cwd.to_string_lossy())));
        let cwd = marked.map(|cwd| cwd.trim_end_matches(['\r', '\n']).into());
        let cwd: Option<PathBuf> = cwd.or_else(|| search.directories().into_iter().find(is_hashed));
        let mut folders = Vec::from_iter(search.wants_cwd(cwd.as_deref()).then(|| project.join("chats")));
        if let (Some(chats), true) = (folders.first(), search.wants_sub_agents()) {
            folders.extend(search.folders(chats));
        }
        for folder in folders {
            let found = search.logs(&folder, |name| name.ends_with(".jsonl") || name.ends_with(".json"));
            logs.extend(found.into_iter().map(|(path, time)| (path, time, cwd.clone())));
        }
    }
    if logs.is_empty() {
        return Vec::new();
    }
    let mut sessions: Vec<_> =
        logs.into_iter().filter_map(|(path, time, cwd)| session(search, path, time, cwd)).collect();
    // A session that is resumed from an earlier release's file goes on in a new one.
    sessions.sort_by_key(|session| std::cmp::Reverse(session.last_active));
    let mut ids = HashSet::new();
    sessions.retain(|session| ids.insert(session.id.clone()));
    Agents::find(search, |process| process.runs_script("gemini")).assign(&mut sessions);
    sessions
}

fn session(search: &mut Search<'_>, path: PathBuf, last_active: i64, cwd: Option<PathBuf>) -> Option<Session> {
    let ends = search.read(&path, Ends::read)?;
    let first = ends.lines().find(|line| line.contains("\"sessionId\""))?.trim_start_matches('\u{FEFF}');
    // In an indented file, each member of the header has a line of its own.
    let member = format!("{{{}}}", first.trim_end().trim_end_matches(','));
    let [id, kind] = Json::parse(first).or_else(|_| Json::parse(&member)).ok()?.pick(["sessionId", "kind"]);
    let kind = if kind.is("subagent") { SessionKind::SubAgent } else { SessionKind::Main };
    if kind == SessionKind::SubAgent && !search.wants_sub_agents() {
        return None;
    }
    let activity = if path.extension()? == "json" { Activity::Idle } else { activity(&ends) };
    Some(Session { id: id.str()?.into(), path, cwd, last_active, kind, activity, ..Session::default() })
}

/// A call has the status `scheduled` both while it waits for permission and while it runs.
fn activity(ends: &Ends) -> Activity {
    // Results follow a cancelled call, and are not sent.
    let mut has_results = false;
    ends.activity(|record| {
        let [kind, content, calls, rewind, patch] =
            record.pick(["type", "content", "toolCalls", "$rewindTo", "$patch"]);
        let (calls, lead) = (calls.items(), content.items().first().copied().unwrap_or_default());
        let is_open =
            |call: &&Json<'_>| !["success", "error", "cancelled"].iter().any(|end| call.get("status").is(end));
        let open: Vec<_> = calls.iter().filter(is_open).map(|call| call.pick(["name", "args"])).collect();
        let is_context =
            ["<session_context>", "<state_snapshot>"].iter().any(|start| lead.get("text").head(20).starts_with(start));
        Some(match kind.unquoted().unwrap_or_default() {
            "user" if lead.has("functionResponse") => {
                has_results = true;
                return None;
            }
            "user" if is_context => Activity::Idle,
            "user" => Activity::Working,
            "gemini" if open.iter().any(|[name, _]| name.is("ask_user")) => Activity::Waiting("a question".into()),
            "gemini" if !open.is_empty() && !has_results => {
                Activity::Calling(open.iter().filter_map(|[_, args]| Some(args.get("command").str()?.into())).collect())
            }
            "gemini" if calls.iter().any(|call| !call.get("status").is("cancelled")) => Activity::Working,
            "gemini" | "error" => Activity::Idle,
            "info" if content.is("Request cancelled.") => Activity::Idle,
            _ if rewind.exists() || (patch.has("removeIds") && !has_results) => Activity::Idle,
            _ => return None,
        })
    })
}

pub fn sub_agents(session: &Session, search: &mut Search<'_>) -> Vec<SubAgent> {
    let logs = search.entries(&session.path.with_file_name(&session.id));
    logs.into_iter().map(|path| SubAgent { path, call_id: None }).collect()
}
