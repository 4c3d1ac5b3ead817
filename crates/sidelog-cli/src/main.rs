//! The `sidelog` command. It is a host like any other: every rule is the plugin's, called through its table.

mod ask;
mod check;
mod fork;
mod history;
mod input;
mod progress;
mod show;
mod terminal;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use sidelog_loader::{Options, Plugin};

/// Fork, question and read the logs of AI agents: DeepSeek Harness, Claude Code, Codex and ACP.
#[derive(Parser)]
#[command(name = "sidelog", version)]
#[command(after_help = "Exit status: 0 on success, 1 for bad input or problems found, 2 for wrong usage.")]
enum Command {
    Fork(fork::Fork),
    Ask(ask::Ask),
    Show(show::Show),
    Check(check::Check),
    History(history::History),
}

fn main() -> ExitCode {
    let command = Command::parse();
    run(command).unwrap_or_else(|error| {
        // The reader, such as `head`, has all that it wants.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        terminal::report("error", format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    // SAFETY: this is the table of the plugin that is linked in.
    let plugin = unsafe { Plugin::linked(&sidelog::API, Options::default()) }?;
    let (mut out, mut status) = (BufWriter::new(io::stdout().lock()), ExitCode::SUCCESS);
    match command {
        Command::Fork(fork) => fork.run(&plugin, &mut out)?,
        Command::Ask(ask) => ask.run(&plugin, &mut out)?,
        Command::Show(show) => show.run(&plugin, &mut out)?,
        Command::Check(check) => status = check.run(&plugin, &mut out)?,
        Command::History(history) => history.run(&plugin, &mut out)?,
    }
    out.flush()?;
    Ok(status)
}
