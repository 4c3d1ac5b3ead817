//! What only OpenCode's settings files have: the user's default model, and whether a provider points at another URL.
//!
//! A converted fork needs the model in order to be resumed. The rows name a redirected provider like the maker's own,
//! so without the second a side request could go to another server than the agent's.

use std::path::{Path, PathBuf};

use crate::json::Json;
use crate::log::{Environment, read_small};
use crate::platform;

/// The names of settings files, in order of precedence.
const NAMES: [&str; 3] = ["opencode.jsonc", "opencode.json", "config.json"];
/// Where an administrator's settings are.
const MANAGED: [&str; 3] = ["/etc/opencode", "/Library/Application Support/opencode", r"C:\ProgramData\opencode"];
const INLINE: &str = "OPENCODE_CONFIG_CONTENT";

/// Where some settings are, and their text.
type Settings = (PathBuf, String);

pub fn state_folder(env: Environment<'_>) -> Option<PathBuf> {
    env.path("XDG_STATE_HOME").filter(|it| it.is_absolute()).or_else(|| env.expand("~/.local/state"))
}

/// The provider and the model that a new session in `directory` would have. A session goes on with the model of its
/// last prompt, and `opencode run` fails if there is no such model.
pub fn default_model(env: Environment<'_>, directory: &Path) -> Option<[String; 2]> {
    let named = inline(env).into_iter().chain(of_project(directory)).chain(of_user(env)).find_map(|(_, text)| {
        model_in(&text)?.split_once('/').map(|(provider, model)| [provider, model].map(String::from))
    });
    named.or_else(|| {
        let (_, text) = read(state_folder(env)?.join("opencode/model.json"))?;
        let [provider, model] = Json::parse(&text).ok()?.get("recent").items().first()?.pick(["providerID", "modelID"]);
        Some([provider.str()?.into(), model.str()?.into()])
    })
}

/// The top-level `model` in the settings `text`. A file with comments is no JSON, and there a member counts as
/// top-level if it is indented as the first one is.
fn model_in(text: &str) -> Option<String> {
    if let Ok(settings) = Json::parse(text) {
        return settings.get("model").str().map(String::from);
    }
    let mut members = text.lines().filter_map(|line| line.split_once('"')).filter(|(it, _)| it.trim().is_empty());
    let (indent, _) = members.clone().next()?;
    members
        .find_map(|(its, rest)| Some(rest.strip_prefix("model\"").filter(|_| its == indent)?.split('"').nth(1)?.into()))
}

pub fn redirecting_for_user(provider: &str, env: Environment<'_>) -> Option<PathBuf> {
    first_redirecting(provider, inline(env).into_iter().chain(of_user(env)))
}

pub fn redirecting_in_project(provider: &str, directory: &Path) -> Option<PathBuf> {
    first_redirecting(provider, of_project(directory))
}

/// The first file that mentions both `provider` and a key that can redirect one. The test is loose on purpose: it errs
/// on the side of asking the user.
fn first_redirecting(provider: &str, mut settings: impl Iterator<Item = Settings>) -> Option<PathBuf> {
    let has = |text: &str, key: &str| text.contains(&format!("\"{key}\""));
    let found = settings.find(|(_, it)| has(it, provider) && ["baseURL", "api", "npm"].iter().any(|key| has(it, key)));
    found.map(|(path, _)| path)
}

fn inline(env: Environment<'_>) -> Option<Settings> {
    Some((INLINE.into(), env.value(INLINE)?))
}

fn of_project(directory: &Path) -> impl Iterator<Item = Settings> {
    let folders = directory.ancestors().flat_map(|folder| [folder.join(".opencode"), folder.into()]);
    folders.flat_map(|folder| [folder.join(NAMES[0]), folder.join(NAMES[1])]).filter_map(read)
}

fn of_user(env: Environment<'_>) -> impl Iterator<Item = Settings> {
    let config = env.path("XDG_CONFIG_HOME").or_else(|| env.expand("~/.config")).map(|it| it.join("opencode"));
    let own = [env.path("OPENCODE_CONFIG_DIR"), env.expand("~/.opencode"), config].into_iter().flatten();
    let folders = MANAGED.map(PathBuf::from).into_iter().filter(|it| it.is_absolute()).chain(own);
    let files = folders.flat_map(|folder| NAMES.map(|name| folder.join(name)));
    env.path("OPENCODE_CONFIG").into_iter().chain(files).filter_map(read)
}

fn read(path: PathBuf) -> Option<Settings> {
    let text = platform::HAS_FILES.then(|| read_small(&path))?.ok()?;
    Some((path, text))
}
