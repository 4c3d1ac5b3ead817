//! Where pi keeps its sessions: `sessions/--<directory>--/<time>_<id>.jsonl`, or all in one folder that the user names.

use std::path::{Path, PathBuf};

use super::line::Line;
use crate::json::{Json, Record};
use crate::log::{Environment, Search, Session};
use crate::sessions::{Ends, first_record, is_recent, settings};

const CHOSEN_FOLDER: &str = "PI_CODING_AGENT_SESSION_DIR";

/// The folder for the sessions of the directory `cwd`.
pub fn folder(env: Environment<'_>, cwd: &Path) -> Option<PathBuf> {
    let cwd = cwd.to_string_lossy();
    let name = cwd.strip_prefix(['/', '\\']).unwrap_or(&cwd).replace(['/', '\\', ':'], "-");
    env.path(CHOSEN_FOLDER).or_else(|| Some(root(env)?.join("sessions").join(format!("--{name}--"))))
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let folders = match (&search.cwd, search.env.path(CHOSEN_FOLDER)) {
        (Some(cwd), _) => Vec::from_iter(folder(search.env, cwd)),
        (None, Some(chosen)) => vec![chosen],
        (None, None) => root(search.env).map(|root| search.folders(&root.join("sessions"))).unwrap_or_default(),
    };
    let logs: Vec<_> = folders.iter().flat_map(|folder| search.files(folder, "jsonl")).collect();
    logs.into_iter().filter_map(|path| session(search, path)).collect()
}

/// `models.json`, if it gives the built-in provider `name` another URL, or cannot be read. Replies keep that name.
pub fn redirecting_settings(name: &str, env: Environment<'_>) -> Option<PathBuf> {
    let path = root(env)?.join("models.json");
    let redirects = |text: String| match Json::parse(&text) {
        Ok(models) => models.get("providers").get(name).raw().contains("baseUrl"),
        // pi allows comments in it.
        Err(_) => text.contains("baseUrl") && text.contains(&format!("\"{name}\"")),
    };
    settings(&path)?.map_or(true, redirects).then_some(path)
}

fn root(env: Environment<'_>) -> Option<PathBuf> {
    env.path("PI_CODING_AGENT_DIR").or_else(|| Some(env.home()?.join(".pi/agent")))
}

fn session(search: &mut Search<'_>, path: PathBuf) -> Option<Session> {
    let header = search.read(&path, first_record)?;
    let [kind, id, cwd] = header.json().pick(["type", "id", "cwd"]);
    let (id, cwd) = (id.str()?.into_owned(), cwd.str().map(|cwd| PathBuf::from(&*cwd)));
    if !kind.is("session") || !search.wants_id(&id) || !search.wants_cwd(cwd.as_deref()) {
        return None;
    }
    let ends = search.read(&path, Ends::read)?;
    // pi leaves no mark of its process.
    let running = is_recent(ends.modified) && ends.ends_in_turn(leaves_turn_open);
    Some(Session { id, path, cwd, title: ends.last("session_info", "name"), running, last_active: ends.modified })
}

/// Whether a turn goes on after this record, if it is a message.
fn leaves_turn_open(record: Json<'_>) -> Option<bool> {
    let message = Line::of(record).message;
    match &*message.role.str()? {
        "assistant" => Some(message.stop_reason.is("toolUse")),
        "user" | "toolResult" => Some(true),
        _ => None,
    }
}
