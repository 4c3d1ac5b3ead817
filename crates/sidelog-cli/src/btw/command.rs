//! The arguments, and the round of questions and answers.

use std::io::{self, BufRead, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use sidelog_loader::{Log, Plugin, SideRequest};

use super::client::Client;
use super::endpoint::{Choice, Endpoint};
use super::exchange::{Outcome, exchange};
use crate::input::{self, LogSource};
use crate::request::RequestOptions;
use crate::{system, terminal};

const VARIABLES: &str = "\
A conversation goes to a model's maker only if the log shows that it has been there, or with --to.
Keys and base URLs come from the environment:
  anthropic                 ANTHROPIC_AUTH_TOKEN or ANTHROPIC_API_KEY; ANTHROPIC_BASE_URL
  openai, openai-responses  OPENAI_API_KEY; OPENAI_BASE_URL
  gemini                    GEMINI_API_KEY or GOOGLE_API_KEY; GOOGLE_GEMINI_BASE_URL";

/// Ask a side question about a session, without disturbing its agent, and print the answer
#[derive(clap::Args)]
#[command(mut_arg("log", input::optional), after_help = VARIABLES)]
pub struct Btw {
    /// What to ask
    question: String,
    #[command(flatten)]
    log: LogSource,
    #[command(flatten)]
    options: RequestOptions,
    #[command(flatten)]
    choice: Choice,
    /// Print where the question would go, with which key and how much, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Give up when the server has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl Btw {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        system::on_interrupt(explain_an_interrupt)?;
        let (provider, request) =
            self.options.request(&self.log.open(plugin, self.options.part())?.0, &self.question, true)?;
        let endpoint = Endpoint::new(&provider, &request, &self.choice, self.options.to.is_some())?;
        let client = Client::new(endpoint, request.headers.clone(), Duration::from_secs(self.timeout.into()))?;
        let model = request.model.as_deref().unwrap_or(&provider);
        if self.dry_run {
            return Ok(write_plan(&client, model, &request, out)?);
        }
        terminal::report("asking", format_args!("{} at {}", terminal::safe_line(model), client.destination()));

        let Outcome { thread, trouble } = exchange(plugin, &client, &request.request, out)?;
        let is_interactive = io::stdin().is_terminal() && io::stdout().is_terminal();
        match thread.filter(|_| is_interactive) {
            Some(thread) => {
                trouble.iter().for_each(|trouble| terminal::report("error", trouble));
                self.take_follow_ups(plugin, &client, thread, out)
            }
            None => trouble.map_or(Ok(()), |trouble| bail!(trouble)),
        }
    }

    fn take_follow_ups(&self, plugin: &Plugin, client: &Client, mut thread: Log, out: &mut impl Write) -> Result<()> {
        write!(out, "\nAsk a follow-up, or press Enter to leave.")?;
        while let Some(question) = read_question(out)? {
            let request = self.options.follow_up(&thread, &question)?;
            let outcome = exchange(plugin, client, &request.request, out)?;
            outcome.trouble.iter().for_each(|trouble| terminal::report("error", trouble));
            // A question that got no answer is forgotten, so that it can be put again.
            thread = outcome.thread.unwrap_or(thread);
        }
        Ok(())
    }
}

/// What `--dry-run` prints. It names variables and headers, and never their values.
fn write_plan(client: &Client, model: &str, request: &SideRequest, out: &mut impl Write) -> io::Result<()> {
    let mut row = |name: &str, value: &str| writeln!(out, "{name:<8}{}", terminal::safe_line(value));
    row("To", &client.destination())?;
    row("Model", model)?;
    row("Key", client.endpoint.key_variable().unwrap_or("none"))?;
    for extra in &client.endpoint.extras {
        row("Header", &format!("{}, from {}", extra.header, extra.variable))?;
    }
    let bytes = terminal::count(request.request.get().len() as u64, "byte");
    row("Size", &format!("{bytes}, up to {}", terminal::count(request.tokens, "token")))
}

/// `None` for an empty line or the end of the input.
fn read_question(out: &mut impl Write) -> io::Result<Option<String>> {
    write!(out, "\n> ")?;
    out.flush()?;
    let mut line = Vec::new();
    if io::stdin().lock().read_until(b'\n', &mut line)? == 0 {
        writeln!(out)?;
    }
    // A terminal can leave part of a character behind when one is erased.
    Ok(Some(String::from_utf8_lossy(&line).trim().to_owned()).filter(|question| !question.is_empty()))
}

fn explain_an_interrupt() {
    let _ = writeln!(io::stderr(), "\nInterrupted; the agent's own work is not affected.");
}
