//! Running the command in a home directory of its own, with no other variable than those that a test sets.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use sidelog_testkit::{bare_command, real_path};
use tempfile::TempDir;

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub struct Home {
    folder: TempDir,
    /// The working directory.
    pub project: PathBuf,
    variables: Vec<(String, String)>,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = real_path(folder.path()).join("my project");
        fs::create_dir(&project).unwrap();
        Self { folder, project, variables: Vec::new() }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, lines: &[Value]) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
        path
    }

    pub fn claude_folder(&self) -> String {
        format!(".claude/projects/{}", self.project.to_str().unwrap().replace(|c: char| !c.is_alphanumeric(), "-"))
    }

    /// A session of Claude Code in the working directory.
    pub fn claude(&self, id: &str, prompt: &str) -> PathBuf {
        self.write(&format!("{}/{id}.jsonl", self.claude_folder()), &[claude_prompt(&self.project, prompt)])
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = bare_command(env!("CARGO_BIN_EXE_sidelog"));
        command
            .env(if cfg!(windows) { "UserProfile" } else { "HOME" }, self.folder.path())
            .envs(self.variables.clone());
        command.args(args).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        let (run, text) = (self.command(args).output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Run { status: run.status.code().unwrap(), out: text(run.stdout), err: text(run.stderr) }
    }
}

pub fn claude_prompt(cwd: &Path, text: &str) -> Value {
    json!({"type": "user", "uuid": "u1", "parentUuid": null, "cwd": cwd, "message": {"role": "user", "content": text}})
}
