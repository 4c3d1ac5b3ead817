//! Writing a session for a coding agent, which `fork --as` and `continue` both do.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sidelog_loader::{Log, SavedChild};

use crate::{sessions, system};

/// Saves the session that the plugin's `options` describe. The JSON is the plugin's result.
pub fn save(log: &Log, mut options: Value) -> Result<(SavedChild, Value)> {
    options["env"] = sessions::environment();
    let saved = log.save_child(options)?;
    let (child, mut json): (SavedChild, Value) = (saved.parse()?, saved.parse()?);
    if let Some(import) = &child.import {
        let imported = run_import(import, &child.cwd);
        fs::remove_file(&child.path).with_context(|| format!("cannot remove {}", child.path))?;
        imported?;
        json["path"] = Value::Null;
        json.as_object_mut().map(|members| members.remove("import"));
    }
    Ok((child, json))
}

/// The installed program that `words` name, with its arguments, to be run in `cwd`.
pub fn command(words: &[String], cwd: &str) -> Result<Command> {
    let program = system::installed(&words[0]).with_context(|| format!("`{}` is not on the PATH", words[0]))?;
    let mut command = Command::new(program);
    command.args(&words[1..]).current_dir(cwd);
    Ok(command)
}

fn run_import(words: &[String], cwd: &str) -> Result<()> {
    let name = format!("`{} {}`", words[0], words[1]);
    let output = command(words, cwd)?.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
