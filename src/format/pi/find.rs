//! Where pi keeps its sessions: `sessions/--<directory>--/<time>_<id>.jsonl`, or all in one folder that the user names.

use std::path::{Path, PathBuf};

use crate::log::Environment;

const CHOSEN_FOLDER: &str = "PI_CODING_AGENT_SESSION_DIR";

/// The folder for the sessions of the directory `cwd`.
pub fn folder(env: Environment<'_>, cwd: &Path) -> Option<PathBuf> {
    let cwd = cwd.to_string_lossy();
    let name = cwd.strip_prefix(['/', '\\']).unwrap_or(&cwd).replace(['/', '\\', ':'], "-");
    env.path(CHOSEN_FOLDER).or_else(|| Some(root(env)?.join("sessions").join(format!("--{name}--"))))
}

fn root(env: Environment<'_>) -> Option<PathBuf> {
    env.path("PI_CODING_AGENT_DIR").or_else(|| Some(env.home()?.join(".pi/agent")))
}
