//! `sidelog completions`: a shell's completion script, generated from clap's definition of the command.

use std::io::Write;

use anyhow::Result;
use clap_complete::Shell;

const HOW_TO_INSTALL: &str = "To load it in every shell, add one line to its start-up file:
  ~/.bashrc                    eval \"$(sidelog completions bash)\"
  ~/.zshrc, after compinit     eval \"$(sidelog completions zsh)\"
  ~/.config/fish/config.fish   sidelog completions fish | source";

/// Print the script that has a shell complete commands, options and agents' names
#[derive(clap::Args)]
#[command(after_help = HOW_TO_INSTALL)]
pub struct Completions {
    /// The shell that will run it
    shell: Shell,
}

impl Completions {
    pub fn run(&self, mut command: clap::Command, out: &mut impl Write) -> Result<()> {
        // The generator panics if it cannot write, as to a pipe that `head` has closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "sidelog", &mut script);
        Ok(out.write_all(&script)?)
    }
}
