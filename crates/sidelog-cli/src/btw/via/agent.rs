//! The installed program of a session's agent: finding it, checking its version and running it on a fork. Each agent's
//! flags and protocol are in its own file, and this one dispatches to them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::process::{Ending, Process, Scratch};
use super::words::AnswerText;
use super::{claude_code, codex, copilot, pi, qwen_code};
use crate::system;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    ClaudeCode,
    Codex,
    Pi,
    Copilot,
    QwenCode,
}

pub struct Agent {
    pub kind: Kind,
    pub name: &'static str,
    program: PathBuf,
    /// The parent's working directory, if this machine has it.
    pub cwd: Option<PathBuf>,
    /// The user's choice, in place of the parent's.
    pub model: Option<String>,
    timeout: Duration,
}

/// The parent's history, the boundary and the thread's turns, as an agent takes them.
pub enum Conversation {
    /// The lines of a session in the agent's own format.
    Session(String),
    /// The same, for an agent that resumes only by id: it is saved in the folder that [`Agent::folder_variable`] names.
    Saved { id: String, lines: String },
    /// For Codex. `server` is the parent's provider.
    Request { server: Option<String>, request: codex::Request },
}

impl Agent {
    /// The agent that writes logs of `format`. Nothing is run.
    pub fn find(format: &str, cwd: Option<&Path>, model: Option<String>, timeout: Duration) -> Result<Self> {
        let (kind, name, program) = match format {
            "claude-code" => (Kind::ClaudeCode, "Claude Code", "claude"),
            "codex" => (Kind::Codex, "Codex", "codex"),
            "pi" => (Kind::Pi, "pi", "pi"),
            "copilot" => (Kind::Copilot, "Copilot CLI", "copilot"),
            "qwen-code" => (Kind::QwenCode, "Qwen Code", "qwen"),
            "opencode" => bail!("--via agent cannot keep OpenCode from starting MCP servers and saving the question"),
            _ => bail!(
                "--via agent takes a session of Claude Code, Codex, pi, Copilot CLI or Qwen Code, and this log's format \
                 is {format}"
            ),
        };
        let program = system::installed(program)
            .with_context(|| format!("--via agent needs {name}, and `{program}` is not on the PATH"))?;
        let cwd = cwd.filter(|cwd| cwd.is_absolute() && cwd.is_dir()).map(Path::to_owned);
        Ok(Self { kind, name, program, cwd, model, timeout })
    }

    /// The variable that moves the agent's sessions, if it cannot be given one as a file.
    pub fn folder_variable(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Copilot => Some(copilot::FOLDER_VARIABLE),
            Kind::QwenCode => Some(qwen_code::FOLDER_VARIABLE),
            Kind::ClaudeCode | Kind::Codex | Kind::Pi => None,
        }
    }

    /// Refuses a release older than the agent's `OLDEST`, which may ignore a flag that keeps it read-only. For Codex,
    /// the reply to `thread/start` is checked instead.
    pub fn check_version(&self) -> Result<()> {
        let oldest = match self.kind {
            Kind::ClaudeCode => claude_code::OLDEST,
            Kind::Pi => pi::OLDEST,
            Kind::Copilot => copilot::OLDEST,
            Kind::QwenCode => qwen_code::OLDEST,
            Kind::Codex => return Ok(()),
        };
        let scratch = Scratch::new(self.timeout)?;
        let cwd = self.cwd.clone().unwrap_or_else(|| scratch.folder().into());
        let process = self.start(scratch, &cwd, &["--version".into()])?;
        process.end_input();
        let numbers = |word: &str| word.split(['.', '-']).map_while(|it| it.parse().ok()).collect::<Vec<u32>>();
        while let Some(line) = process.next_line()? {
            if let Some(word) = line.split_whitespace().find(|word| numbers(word).len() >= 3) {
                let (name, needed) = (self.name, oldest.map(|number| number.to_string()).join("."));
                ensure!(numbers(word)[..3] >= oldest[..], "--via agent needs {name} {needed}, not {word}; update it");
                return Ok(());
            }
        }
        Err(process.failure().context(format!("cannot tell which release of {} this is", self.name)))
    }

    /// The command that would ask, with `FORK` for the path or the id of the session.
    pub fn command_line(&self, conversation: &Conversation) -> Result<String> {
        let words =
            [vec![self.program.display().to_string()], self.arguments(conversation, Path::new("FORK"))].concat();
        system::shell_command(self.directory(conversation).as_deref().and_then(Path::to_str), &words)
    }

    /// Passes the answer to `emit` as it comes. `conversation` is given the private folder of this run.
    pub fn ask(
        &self,
        conversation: impl FnOnce(&Path) -> Result<Conversation>,
        question: &str,
        emit: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let (scratch, mut words) = (Scratch::new(self.timeout)?, AnswerText::new(emit));
        let conversation = &conversation(scratch.folder())?;
        // Never fall back on this process's working directory: the agent would read the settings of a project that it
        // was not trusted in.
        let cwd = self.directory(conversation).unwrap_or_else(|| scratch.folder().into());
        let fork = if let Conversation::Session(lines) = conversation { scratch.hold(lines)? } else { PathBuf::new() };
        if let (Kind::Copilot, Conversation::Saved { lines, .. }) = (self.kind, conversation) {
            copilot::check_server(lines)?;
        }
        let process = self.start(scratch, &cwd, &self.arguments(conversation, &fork))?;
        match conversation {
            Conversation::Request { server, request } => {
                codex::ask(&process, &cwd, server.as_deref(), request, &mut words)?;
            }
            Conversation::Session(_) if self.kind == Kind::Pi => pi::ask(&process, question, &mut words)?,
            Conversation::Session(_) => claude_code::ask(&process, question, &mut words)?,
            Conversation::Saved { .. } if self.kind == Kind::Copilot => copilot::ask(&process, question, &mut words)?,
            Conversation::Saved { .. } => qwen_code::ask(&process, question, &mut words)?,
        }
        ensure!(words.has_any, "{} gave no answer in words", self.name);
        Ok(())
    }

    fn arguments(&self, conversation: &Conversation, fork: &Path) -> Vec<String> {
        let (model, fork) = (self.model.as_deref(), fork.display().to_string());
        match conversation {
            Conversation::Request { .. } => codex::arguments(),
            Conversation::Session(lines) if self.kind == Kind::Pi => pi::arguments(lines, fork, model),
            Conversation::Session(_) => claude_code::arguments(fork, model),
            Conversation::Saved { id, .. } if self.kind == Kind::Copilot => copilot::arguments(id, model),
            Conversation::Saved { id, lines } => qwen_code::arguments(lines, id, model),
        }
    }

    /// Where the parent works. Claude Code may have entered a worktree since it began.
    fn directory(&self, conversation: &Conversation) -> Option<PathBuf> {
        let began_in = self.cwd.clone()?;
        match conversation {
            Conversation::Session(lines) if self.kind == Kind::ClaudeCode => claude_code::cwd(lines).or(Some(began_in)),
            _ => Some(began_in),
        }
    }

    fn start(&self, scratch: Scratch, cwd: &Path, arguments: &[String]) -> Result<Process> {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(cwd).envs(self.folder_variable().map(|name| (name, scratch.folder())));
        for name in copilot::UNSAFE_VARIABLES {
            command.env_remove(name);
        }
        scratch.start(self.name, command, if self.kind == Kind::Codex { Ending::EndOfInput } else { Ending::Signal })
    }
}
