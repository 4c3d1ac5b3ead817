//! Answers a thread's question through its parent's agent. The agent is given a fork of the conversation and keeps
//! nothing, so the question and the answer are recorded in the thread here.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use sidelog_loader::{SavedChild, Thread};

use super::agent::{Agent, Conversation, Kind};
use crate::btw::interrupt::InFlight;
use crate::btw::printer::Printer;
use crate::request::{self, Question};
use crate::{sessions, terminal, threads};

pub struct ViaAgent {
    agent: Agent,
    format: String,
}

impl ViaAgent {
    /// Finds the agent. Nothing is run or recorded. A `model` stays with the thread.
    pub fn plan(thread: &Thread, model: Option<&str>, patience: Duration) -> Result<Self> {
        let info = thread.describe()?;
        let format = info.parent.format.unwrap_or_default();
        let model = model.or(info.route["model"].as_str()).map(String::from);
        Ok(Self { agent: Agent::find(&format, info.parent.cwd.as_deref().map(Path::new), model, patience)?, format })
    }

    /// Asks the user whether to use the agent, after HTTP failed with `refusal`. Without a terminal or `may_ask`, it
    /// returns `refusal` with a hint about `--via agent`.
    pub fn offer(self, refusal: anyhow::Error, may_ask: bool) -> Result<Self> {
        let name = self.agent.name;
        if !(may_ask && io::stdin().is_terminal() && io::stderr().is_terminal()) {
            return Err(anyhow!("{refusal}. Or ask through the installed {name}, with --via agent"));
        }
        terminal::report("note", refusal);
        write!(io::stderr(), "Ask through the installed {name} instead, as --via agent does? [y/N] ")?;
        let mut reply = String::new();
        io::stdin().read_line(&mut reply)?;
        matches!(&*reply.trim().to_lowercase(), "y" | "yes").then_some(self).context("nothing was asked")
    }

    /// What `--dry-run` prints.
    pub fn write_plan(&self, thread: &Thread, question: &Question<'_>, out: &mut impl Write) -> Result<()> {
        let command = self.agent.command_line(&self.conversation(thread, question, None)?)?;
        Ok(writeln!(out, "{:<8}{}\n{:<8}none\n{:<8}{command}", "Via", self.agent.name, "Key", "Command")?)
    }

    /// Refuses an agent that is too old, before the thread has a question.
    pub fn announce(&self) -> Result<()> {
        self.agent.check_version()?;
        terminal::report("asking", format_args!("through {}", self.agent.name));
        Ok(())
    }

    /// Asks `question` and prints the answer as it comes. Returns why that is missing or not whole, if it is.
    pub fn answer(
        &self,
        thread: &Arc<Thread>,
        question: &Question<'_>,
        printer: &mut Printer<'_>,
    ) -> Result<Option<String>> {
        let record = |input| thread.record(input).map_err(threads::not_kept);
        let (route, env) = (json!({"via": "agent", "model": self.agent.model}), sessions::environment());
        let exchange =
            record(json!({"question": question.text, "catchUp": question.catch_up, "route": route, "env": env}))?;
        let _in_flight = InFlight::new(thread, exchange);
        printer.announce(thread)?;

        // A closed pipe or a full disk ends the command. The agent's failure ends only this turn.
        let mut is_our_failure = false;
        let mut emit = |text: &str| {
            let passed = record(json!({"exchange": exchange, "text": text})).and_then(|_| Ok(printer.write(text)?));
            passed.inspect_err(|_| is_our_failure = true)
        };
        let asked =
            self.agent.ask(|folder| self.conversation(thread, question, Some(folder)), question.text, &mut emit);
        let failure = match asked {
            Err(error) if is_our_failure => return Err(error),
            asked => asked.err().map(|error| format!("{error:#}")),
        };
        record(json!({"exchange": exchange, "end": true, "error": failure}))?;
        Ok(failure)
    }

    /// The history to give the agent, without unanswered turns such as the one in flight. `folder` is the run's private
    /// folder, and `None` in a dry run. It also replaces a working directory that no longer exists.
    fn conversation(&self, thread: &Thread, question: &Question<'_>, folder: Option<&Path>) -> Result<Conversation> {
        let mut env = sessions::environment();
        if self.agent.kind != Kind::Codex {
            let cwd = self.agent.cwd.is_none().then(|| folder.unwrap_or(Path::new(".")));
            let options = |env| json!({"as": self.format, "cwd": cwd, "env": env});
            return Ok(match (self.agent.folder_variable(), folder) {
                (None, _) => Conversation::Session(thread.child(options(env))?.to_string()),
                (Some(_), None) => {
                    Conversation::Saved { id: "FORK".into(), lines: thread.child(options(env))?.to_string() }
                }
                (Some(variable), Some(folder)) => {
                    env[variable] = json!(folder);
                    let SavedChild { id, path, .. } = thread.save_child(options(env))?.parse()?;
                    Conversation::Saved { id, lines: std::fs::read_to_string(path)? }
                }
            });
        }
        let base = self.agent.model.as_ref().map(|model| json!({"model": model}));
        let input = json!({"question": question.text, "dryRun": true, "provider": "openai-responses", "base": base, "env": env});
        let post = thread.ask(input).map_err(request::in_flags)?;
        Ok(Conversation::Request { request: serde_json::from_slice(post.body())?, server: post.server })
    }
}
