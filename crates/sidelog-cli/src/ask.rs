//! `sidelog ask`: prints the body of a side request, for the user to post. Unlike `btw`, it sends nothing and keeps no
//! thread.

use std::io::Write;

use anyhow::Result;
use sidelog_loader::Plugin;

use crate::check::write_repaired;
use crate::input::LogSource;
use crate::request::RequestOptions;
use crate::terminal;

/// Print the body of a request that asks a side question about a log, ready to post
#[derive(clap::Args)]
pub struct Ask {
    #[command(flatten)]
    log: LogSource,
    /// What to ask
    question: String,
    #[command(flatten)]
    options: RequestOptions,
}

impl Ask {
    pub fn run(self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let (provider, asked) = self.options.request(&self.log.open(plugin, self.options.part())?.0, &self.question)?;
        for (name, value) in &asked.headers {
            terminal::report("note", format_args!("post it with the header `{name}: {value}`"));
        }
        write_repaired(out, &provider, &asked.request, &asked.repairs)
    }
}
