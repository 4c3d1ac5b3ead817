//! Writing a session for a coding agent, which `fork --as` and `continue` both do.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sidelog_loader::{Cut, Log, SavedChild};

use crate::terminal::{self, count};
use crate::{sessions, system};

/// A session that its agent can resume now.
pub struct Child {
    saved: SavedChild,
    /// The plugin's result.
    json: Value,
}

impl Child {
    /// Saves the session that the plugin's `options` describe, and has its agent import it if it must.
    pub fn save(log: &Log, mut options: Value) -> Result<Self> {
        options["env"] = sessions::environment();
        let reply = log.save_child(options)?;
        let mut child = Self { saved: reply.parse()?, json: reply.parse()? };
        if let Some(import) = &child.saved.import {
            let imported = child.import(import);
            fs::remove_file(&child.saved.path).with_context(|| format!("cannot remove {}", child.saved.path))?;
            imported?;
            // The session is now rows of a database, which its id names.
            child.json["path"] = Value::Null;
            child.json.as_object_mut().map(|members| members.remove("import"));
        }
        child.saved.cut.iter().for_each(report_cut);
        Ok(child)
    }

    /// The agent's program, set to open the session.
    pub fn command(&self) -> Result<Command> {
        self.installed(&self.saved.command)
    }

    /// The line that opens it in the user's shell.
    pub fn shell_line(&self) -> Result<String> {
        let SavedChild { cwd, command, .. } = &self.saved;
        let is_here = same_file::is_same_file(cwd, ".").unwrap_or(false);
        system::shell_command((!is_here).then_some(cwd), command)
    }

    /// Prints how to open it, for a program or for a person.
    pub fn print(&self, out: &mut impl Write, as_json: bool) -> Result<()> {
        if as_json {
            return Ok(terminal::write_json(out, &self.json.to_string())?);
        }
        match self.saved.import {
            Some(_) => terminal::report("note", format_args!("imported the session {}", self.saved.id)),
            None => terminal::report("note", format_args!("wrote {}", self.saved.path)),
        }
        Ok(writeln!(out, "{}", self.shell_line()?)?)
    }

    /// The command line `words`, with its program found on the PATH, set to run in the session's directory.
    fn installed(&self, words: &[String]) -> Result<Command> {
        let program = system::installed(&words[0]).with_context(|| format!("`{}` is not on the PATH", words[0]))?;
        let mut command = Command::new(program);
        // Some agents trust `PWD` over their real working directory.
        command.args(&words[1..]).current_dir(&self.saved.cwd).env("PWD", &self.saved.cwd);
        Ok(command)
    }

    fn import(&self, words: &[String]) -> Result<()> {
        let name = format!("`{} {}`", words[0], words[1]);
        let mut command = self.installed(words).with_context(|| format!("the session can be saved only by {name}"))?;
        let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
        ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }
}

fn report_cut(&Cut { budget, tokens, shortened, left_out, .. }: &Cut) {
    let shortened = (shortened > 0).then(|| format!("shortened {}", count(shortened, "tool result")));
    let left_out = (left_out > 0).then(|| format!("left out {}", count(left_out, "earlier message")));
    let done = [shortened, left_out].into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let advice = "The first session is whole. If the model takes more, raise --budget";
    terminal::report(
        "warning",
        format_args!("the history may take {tokens} tokens; to fit {budget}, {done}. {advice}"),
    );
}
