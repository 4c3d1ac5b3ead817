//! Where pi keeps its sessions: `sessions/--<directory>--/<time>_<id>.jsonl`, or all in one folder that the user names,
//! by a variable or as `sessionDir` in the project's settings or their own.

use std::path::{Path, PathBuf};

use super::line::Line;
use crate::json::{Json, Record};
use crate::log::{Activity, Environment, Search, Session, read_small};
use crate::platform;
use crate::sessions::{Agents, Ends, first_record};

/// The folder for the sessions of the directory `cwd`.
pub fn folder(env: Environment<'_>, cwd: &Path) -> Option<PathBuf> {
    let chosen = chosen_folder(env, Some(cwd)).map(|chosen| cwd.join(chosen));
    chosen.or_else(|| Some(root(env)?.join("sessions").join(format!("{}--", start_of_name(cwd)))))
}

/// The folder that the user has named for all sessions, if any. It may be relative to the working directory.
fn chosen_folder(env: Environment<'_>, cwd: Option<&Path>) -> Option<PathBuf> {
    let named_in = |folder: PathBuf| {
        let settings = read_small(&folder.join("settings.json")).ok()?;
        env.expand(&Json::parse(&settings).ok()?.get("sessionDir").str().filter(|path| !path.is_empty())?)
    };
    env.path("PI_CODING_AGENT_SESSION_DIR").or_else(|| named_in(cwd?.join(".pi"))).or_else(|| named_in(root(env)?))
}

fn start_of_name(cwd: &Path) -> String {
    let cwd = cwd.to_string_lossy();
    format!("--{}", cwd.strip_prefix(['/', '\\']).unwrap_or(&cwd).replace(['/', '\\', ':'], "-"))
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let (env, directories) = (search.env, search.directories());
    let mut folders = root(env).map(|root| search.folders(&root.join("sessions"))).unwrap_or_default();
    if search.project.is_some() {
        // The folder of a subdirectory has a name that starts as the directory's does.
        let starts: Vec<_> = directories.iter().map(|directory| start_of_name(directory).to_lowercase()).collect();
        let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        folders.retain(|folder| starts.iter().any(|start| name(folder).starts_with(start)));
    }
    let of_projects = directories.iter().filter_map(|cwd| Some(cwd.join(chosen_folder(env, Some(cwd))?)));
    for chosen in of_projects.chain(chosen_folder(env, None).filter(|chosen| chosen.is_absolute())) {
        folders.extend((!folders.contains(&chosen)).then_some(chosen));
    }
    let logs: Vec<_> = folders.iter().flat_map(|folder| search.logs(folder, |name| name.ends_with(".jsonl"))).collect();
    if logs.is_empty() {
        return Vec::new();
    }
    let agents = Agents::find(search, |process| process.name == "pi");
    let mut sessions: Vec<_> =
        logs.into_iter().filter_map(|(path, time)| session(search, path, time, &agents)).collect();
    agents.assign(&mut sessions);
    sessions
}

/// `models.json`, if it gives the built-in provider `name` another URL, or cannot be read. Replies keep that name.
pub fn redirecting_settings(name: &str, env: Environment<'_>) -> Option<PathBuf> {
    let path = root(env)?.join("models.json");
    let redirects = |text: String| match Json::parse(&text) {
        Ok(models) => models.get("providers").get(name).raw().contains("baseUrl"),
        // pi allows comments in it.
        Err(_) => text.contains("baseUrl") && text.contains(&format!("\"{name}\"")),
    };
    (path.exists() && read_small(&path).map_or(true, redirects)).then_some(path)
}

/// Whether the settings for `cwd` have pi keep images from its provider.
pub fn blocks_images(env: Environment<'_>, cwd: Option<&Path>) -> bool {
    let set_in = |folder: PathBuf| {
        Json::parse(&read_small(&folder.join("settings.json")).ok()?).ok()?.get("images").get("blockImages").bool()
    };
    cwd.and_then(|cwd| set_in(cwd.join(".pi"))).or_else(|| set_in(root(env)?)).unwrap_or(false)
}

/// The context window of the default model, if the user has described that in `models.json`.
pub fn context_window(env: Environment<'_>) -> Option<u64> {
    let root = root(env).filter(|_| platform::HAS_FILES)?;
    let [settings, models] = ["settings.json", "models.json"].map(|name| read_small(&root.join(name)).ok());
    let (settings, models) = (settings?, models?);
    let [provider, model] = Json::parse(&settings).ok()?.pick(["defaultProvider", "defaultModel"]).map(Json::str);
    let (models, model) = (Json::parse(&models).ok()?.get("providers").get(&provider?).get("models"), model?);
    models.items().into_iter().find(|it| it.get("id").is(&model))?.get("contextWindow").count()
}

fn root(env: Environment<'_>) -> Option<PathBuf> {
    env.path("PI_CODING_AGENT_DIR").or_else(|| Some(env.home()?.join(".pi/agent")))
}

fn session(search: &mut Search<'_>, path: PathBuf, last_active: i64, agents: &Agents) -> Option<Session> {
    let header = search.read(&path, first_record)?;
    let [kind, id, cwd] = header.json().pick(["type", "id", "cwd"]);
    let (id, cwd) = (id.str()?.into_owned(), cwd.str().map(|cwd| PathBuf::from(&*cwd)));
    let is_wanted = search.wants_id(&id) || agents.may_have_written(last_active);
    if !kind.is("session") || !is_wanted || !search.wants_cwd(cwd.as_deref()) {
        return None;
    }
    let ends = search.read(&path, Ends::read)?;
    let (title, kind, activity) = (ends.last("session_info", "name"), ends.kind(), ends.activity(activity_after));
    Some(Session { id, path, cwd, title, last_active, kind, activity, ..Session::default() })
}

/// What the session is doing if `record` is its last line. An open call may be running or waiting: an extension may
/// hold it back until the person allows it, and nothing of that is logged.
fn activity_after(record: Json<'_>) -> Option<Activity> {
    let Line { kind, message, .. } = Line::of(record);
    match message.role.or(kind).unquoted()? {
        "assistant" if message.stop_reason.is("toolUse") => {
            let commands = message.content.iter().filter_map(|call| Some(call.arguments.get("command").str()?.into()));
            Some(Activity::Calling(commands.collect()))
        }
        "user" | "toolResult" => Some(Activity::Working),
        "assistant" | "branch_summary" => Some(Activity::Idle),
        "custom_message" if record.get("customType").is("sidelog") => Some(Activity::Idle),
        _ => None,
    }
}
