//! The `sidelog` command. It is a host like any other: every rule is the plugin's, called through its table.

mod ask;
mod btw;
mod check;
mod child;
mod completions;
mod continue_in;
mod fork;
mod history;
mod input;
mod list;
mod list_threads;
mod markdown;
mod opencode;
mod plugin;
mod progress;
mod request;
mod search;
mod sessions;
mod show;
mod system;
mod table;
mod terminal;
mod threads;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// Fork, question and read the logs of AI agents.
#[derive(Parser)]
#[command(name = "sidelog", version)]
#[command(after_help = "Exit status: 0 on success, 1 for bad input, problems found or no match, 2 for wrong usage.")]
enum Command {
    List(list::List),
    Search(search::Search),
    Btw(btw::Btw),
    Threads(list_threads::Threads),
    Continue(continue_in::Continue),
    Fork(fork::Fork),
    Ask(ask::Ask),
    Show(show::Show),
    Check(check::Check),
    History(history::History),
    Completions(completions::Completions),
}

fn main() -> ExitCode {
    system::enable_escape_codes();
    let mut verdict = ExitCode::SUCCESS;
    // A broken pipe means that the reader, such as `head`, has all that it wants. It changes no verdict.
    if let Err(error) = run(Command::parse(), &mut verdict)
        && error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
    {
        terminal::report("error", format_args!("{error:#}"));
        return ExitCode::FAILURE;
    }
    verdict
}

/// A command sets `verdict` for an exit status that is no error, such as problems found or no match.
fn run(command: Command, verdict: &mut ExitCode) -> Result<()> {
    let plugin = plugin::start()?;
    let mut out = BufWriter::new(io::stdout().lock());
    match command {
        Command::List(list) => list.run(&plugin, &mut out)?,
        Command::Search(search) => search.run(&plugin, &mut out, verdict)?,
        Command::Btw(btw) => btw.run(&plugin, &mut out)?,
        Command::Threads(threads) => threads.run(&plugin, &mut out)?,
        Command::Continue(command) => command.run(&plugin, &mut out, verdict)?,
        Command::Fork(fork) => fork.run(&plugin, &mut out)?,
        Command::Ask(ask) => ask.run(&plugin, &mut out)?,
        Command::Show(show) => show.run(&plugin, &mut out)?,
        Command::Check(check) => check.run(&plugin, &mut out, verdict)?,
        Command::History(history) => history.run(&plugin, &mut out)?,
        Command::Completions(completions) => completions.run(Command::command(), &mut out)?,
    }
    Ok(out.flush()?)
}
