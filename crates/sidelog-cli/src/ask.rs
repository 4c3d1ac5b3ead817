//! `sidelog ask`.

use std::io::Write;

use anyhow::{Result, bail};
use sidelog_loader::{Plugin, SideRequest};

use crate::check::write_repaired;
use crate::input::LogSource;
use crate::plugin;
use crate::request::RequestOptions;

/// Print the body of a request that asks a side question about a log, ready to post
#[derive(clap::Args)]
pub struct Ask {
    #[command(flatten)]
    log: LogSource,
    /// What to ask
    question: String,
    /// The API that the request is for
    #[arg(long, value_name = "PROVIDER", value_parser = plugin::providers())]
    to: String,
    #[command(flatten)]
    options: RequestOptions,
}

impl Ask {
    pub fn run(self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let input = self.options.input(&self.to, &self.question)?;
        let asked: SideRequest = match self.log.open(plugin)?.0.side_request(input) {
            // The plugin's advice is about its own argument, which here is a flag.
            Err(error) if error.reason_word() == Some("no-model") => {
                bail!("the log names no model; give one with --model")
            }
            asked => asked?.parse()?,
        };
        write_repaired(out, &self.to, &asked.request, &asked.repairs)
    }
}
