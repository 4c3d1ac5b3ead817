//! The arguments of `btw`, and its main loop: start or reopen a thread, choose between HTTP and the agent's own
//! program, and ask the question and any follow-ups.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use serde_json::json;
use sidelog_loader::{Log, Plugin, Thread};

use super::endpoint::MissingKeyOrServer;
use super::http::Http;
use super::interrupt;
use super::printer::Printer;
use super::route::{Choice, Route};
use super::via::{self, ViaAgent};
use crate::input::{self, LogFile, LogSource};
use crate::request::{Question, RequestOptions};
use crate::{opencode, sessions, system, terminal, threads};

const VARIABLES: &str = "\
A conversation goes to a model's maker only if the log shows that it has been there, or with --to.
A follow-up goes where its thread went before. Keys and base URLs come from the environment,
except with --via agent:
  anthropic                 ANTHROPIC_AUTH_TOKEN or ANTHROPIC_API_KEY; ANTHROPIC_BASE_URL
  openai, openai-responses  OPENAI_API_KEY; OPENAI_BASE_URL
  gemini                    GEMINI_API_KEY or GOOGLE_API_KEY; GOOGLE_GEMINI_BASE_URL";

/// Ask a side question about a session, without disturbing its agent, and print the answer
#[derive(clap::Args)]
#[command(mut_arg("log", input::optional), after_help = VARIABLES)]
#[command(group = clap::ArgGroup::new("kept").args(["latest", "thread"]).conflicts_with_all(["at", "no_save"]))]
pub struct Btw {
    /// What to ask
    question: String,
    #[command(flatten)]
    log: LogSource,
    /// Go on with the latest thread of LOG, or of this project
    #[arg(short = 'c', long = "continue")]
    latest: bool,
    /// Go on with the thread that has this id, or whose id starts so
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    thread: Option<String>,
    /// Let that thread see what its session has done since
    #[arg(long, requires = "kept")]
    catch_up: bool,
    /// Do not keep the thread
    #[arg(long)]
    no_save: bool,
    #[command(flatten)]
    options: RequestOptions,
    #[command(flatten)]
    choice: Choice,
    /// Print where the question would go, with which key and how much, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON Lines: {thread} once the question is in its thread, then {text} for each piece of the answer
    #[arg(long, conflicts_with = "dry_run")]
    json: bool,
    /// Give up when the server has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

/// How a question reaches the model: `--via api` or `--via agent`.
enum Way {
    Http(Box<Http>),
    Agent(ViaAgent),
}

impl Btw {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        system::on_interrupt(|| interrupt::cancel_on_signal(via::abandon))?;
        // The thread reads its parent's log through `_parent`, which must stay open for as long as the thread does.
        let (thread, _parent) =
            if self.latest || self.thread.is_some() { self.reopen(plugin)? } else { self.start(plugin)? };
        let thread = Arc::new(thread);
        let first = Question { text: &self.question, catch_up: self.catch_up };

        match self.choose_way(&thread, &first)? {
            Way::Http(http) if self.dry_run => Ok(http.write_plan(out)?),
            Way::Http(http) => {
                http.announce();
                converse(&thread, &first, self.json, out, |question, printer| http.answer(&thread, question, printer))
            }
            Way::Agent(agent) if self.dry_run => agent.write_plan(&thread, &first, out),
            Way::Agent(agent) => {
                agent.announce()?;
                converse(&thread, &first, self.json, out, |question, printer| agent.answer(&thread, question, printer))
            }
        }
    }

    /// If HTTP lacks a key or a known server (`MissingKeyOrServer`) and `--via` was not given, this offers the agent instead.
    fn choose_way(&self, thread: &Thread, first: &Question<'_>) -> Result<Way> {
        let (stored, to) = (thread.describe()?.route, self.options.to.as_deref());
        let patience = Duration::from_secs(self.timeout.into());
        let agent = || match self.options.shaping_flag().or(self.choice.server_flag()) {
            Some(flag) => bail!("{flag} cannot apply when the agent makes the request; leave it out, or use --via api"),
            None => ViaAgent::plan(thread, self.options.model.as_deref(), patience),
        };
        if self.choice.is_via_agent(&stored, to)? {
            return agent().map(Way::Agent);
        }
        match Http::plan(thread, first, &self.options, &Route::new(&stored, to, &self.choice)?, patience) {
            Err(refusal) if refusal.is::<MissingKeyOrServer>() && !self.choice.names_a_way() => match agent() {
                Ok(agent) => agent.offer(refusal, !self.dry_run && !self.json).map(Way::Agent),
                Err(_) => Err(refusal),
            },
            http => Ok(Way::Http(Box::new(http?))),
        }
    }

    /// Forks a new thread from the log. Returns it with its parent's handle.
    fn start(&self, plugin: &Plugin) -> Result<(Thread, Option<Log>)> {
        let file = self.log.locate(plugin)?;
        let (parent, info) = file.open(plugin, self.options.part())?;
        ensure!(info.format != "thread", "that log is a side thread; go on with it by --thread ID");
        let wants_saving = !self.no_save && !self.dry_run;
        if wants_saving && file.is_stream() {
            terminal::report("note", "the thread is not kept, because a log from a pipe cannot be read again");
        }
        let save = wants_saving && !file.is_stream();
        if save {
            threads::ensure_folder(plugin)?;
        }
        let thread = parent.open_thread(json!({"save": save, "at": self.options.at, "env": sessions::environment()}));
        Ok((thread?, Some(parent)))
    }

    /// Opens the kept thread that `--thread` or `--continue` names, and its parent if the command has to read that.
    fn reopen(&self, plugin: &Plugin) -> Result<(Thread, Option<Log>)> {
        let file = (!self.log.is_default()).then(|| self.log.locate(plugin)).transpose()?;
        let kept = match (&self.thread, &file) {
            (Some(id), _) => threads::named(plugin, id)?,
            (None, Some(file)) => {
                let latest = file.threads(plugin)?.into_iter().next();
                latest.context("that log has no thread to continue; leave out --continue to start one")?
            }
            (None, None) => threads::here(plugin)?.into_iter().next().context(
                "this project has no thread to continue; `sidelog threads --all` lists those of every directory",
            )?,
        };
        terminal::report("continuing", threads::describe(&kept.info));
        let file = match (file, &kept.info.parent) {
            // The plugin can read a file again by itself, but not a database.
            (None, it) if self.catch_up && it.path.is_none() && it.format.as_deref() == Some(opencode::FORMAT) => {
                it.id.as_ref().map(|id| sessions::named(plugin, id).map(LogFile::of)).transpose()?
            }
            (file, _) => file,
        };
        let parent = file.map(|file| file.open(plugin, self.options.part())).transpose()?.map(|(log, _)| log);
        let input = json!({"id": kept.info.id, "env": sessions::environment(), "parent": parent.as_ref().map(Log::id)});
        Ok((plugin.open_thread(input)?, parent))
    }
}

/// Asks `first` through `answer` and then, on a terminal, reads and asks follow-ups. `answer` returns `Some(reason)` if
/// its answer is missing or incomplete; the last question's reason becomes this function's error.
fn converse(
    thread: &Thread,
    first: &Question<'_>,
    as_json: bool,
    out: &mut impl Write,
    mut answer: impl FnMut(&Question<'_>, &mut Printer<'_>) -> Result<Option<String>>,
) -> Result<()> {
    let mut ask = |question: &Question<'_>, out: &mut dyn Write| {
        let mut printer = Printer::new(out, as_json);
        let failure = answer(question, &mut printer);
        printer.finish()?;
        anyhow::Ok((failure?, printer.has_begun()))
    };
    let (mut failure, has_words) = ask(first, out)?;
    if has_words && !as_json && io::stdin().is_terminal() && io::stdout().is_terminal() {
        let mut editor = DefaultEditor::with_config(Config::builder().auto_add_history(true).build())?;
        editor.add_history_entry(first.text)?;
        let mut invitation = "\nAsk a follow-up, or press Enter to leave.";
        loop {
            failure.take().iter().for_each(|failure| terminal::report("error", failure));
            writeln!(out, "{}", std::mem::take(&mut invitation)).and_then(|()| out.flush())?;
            let Some(text) = read_question(&mut editor)? else { break };
            failure = match ask(&Question { text: &text, catch_up: false }, out) {
                // A refused follow-up, such as one over `--budget`, is reported and the loop goes on. Exiting would
                // lose a `--no-save` thread.
                Err(error) if !error.is::<io::Error>() => Some(format!("{error:#}")),
                asked => asked?.0,
            };
        }
    }
    threads::report_how_to_go_on(thread);
    failure.map_or(Ok(()), |failure| bail!(failure))
}

/// `None` for an empty line, Ctrl-C or the end of the input.
fn read_question(editor: &mut DefaultEditor) -> Result<Option<String>> {
    loop {
        return match editor.readline("> ") {
            Ok(line) => Ok(Some(line.trim().to_owned()).filter(|question| !question.is_empty())),
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => Ok(None),
            // A terminal that edits lines itself can leave part of a character behind when one is erased.
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                terminal::report("error", "that line is not UTF-8; type it again");
                continue;
            }
            Err(error) => Err(error).context("cannot read a follow-up"),
        };
    }
}
