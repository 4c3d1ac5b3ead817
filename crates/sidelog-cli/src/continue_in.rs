//! `sidelog continue`: handing a session's work to another agent, and starting that agent on it.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sidelog_loader::{Log, Plugin};

use crate::child::Child;
use crate::input::{self, LogSource, Part};
use crate::sessions::State;
use crate::show::status::Status;
use crate::{plugin, system, terminal};

/// Carry a session's work on in another coding agent
#[derive(clap::Args)]
#[command(mut_arg("log", input::optional))]
pub struct Continue {
    #[command(flatten)]
    log: LogSource,
    /// The agent that takes the work over
    #[arg(long = "in", value_name = "AGENT", value_parser = plugin::writable_agents())]
    agent: String,
    /// Cut the history to N tokens [default: three quarters of what the agent's model takes]
    #[arg(long, value_name = "N")]
    budget: Option<u64>,
    /// The new session's title [default: the first one's]
    #[arg(long)]
    title: Option<String>,
    /// Print the command that starts the agent, and do not run it
    #[arg(long)]
    no_launch: bool,
    /// Print {id, path, cwd, command}, and do not start the agent
    #[arg(long)]
    json: bool,
}

impl Continue {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write, verdict: &mut ExitCode) -> Result<()> {
        let file = self.log.locate(plugin)?;
        let (mut log, _) = file.open(plugin, Part::Context)?;
        if let Some(warning) = conflict(&log)? {
            terminal::report("warning", warning);
            if io::stdin().is_terminal() && io::stderr().is_terminal() {
                ensure!(confirm("Continue all the same?")?, "nothing was written");
                // The user may have let it finish, or stopped it, before answering.
                (log, _) = file.open(plugin, Part::Context)?;
            }
        }
        let options = json!({"as": self.agent, "handOver": true, "budget": self.budget, "title": self.title});
        let child = Child::save(&log, options)?;
        if self.json || self.no_launch {
            return child.print(out, self.json);
        }
        let line = child.shell_line()?;
        let saved = || format!("the session is saved, but its agent did not start; open it with: {line}");
        let mut command = child.command().with_context(saved)?;
        terminal::report("note", format_args!("starting {line}; tell it to go on"));
        *verdict = system::run_in_place(&mut command).with_context(saved)?;
        Ok(())
    }
}

/// A warning if the session's own agent may still change the files that the new agent will work in.
fn conflict(log: &Log) -> Result<Option<String>> {
    let Some(status) = Status::of(log)?.filter(|status| status.id.is_some()) else { return Ok(None) };
    let has_busy_sub_agent = status.sub_agents.iter().any(|it| matches!(it.state, State::Working | State::Waiting));
    let doing = match status.state {
        State::Working => "is still working in the same files",
        State::Waiting => "waits for your answer, and would then go on in the same files",
        State::Unknown => "may still be working in the same files",
        State::Idle if has_busy_sub_agent => "has a sub-agent that is still working in the same files",
        State::Idle | State::Ended => return Ok(None),
    };
    Ok(Some(format!("the first session {doing}; stop it, or the two agents may undo each other's changes")))
}

fn confirm(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
