//! `sidelog check`.

use std::fmt::{self, Display};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sidelog_loader::Plugin;

use crate::{input, terminal};

/// List the rules that a request body breaks, or repair it
#[derive(clap::Args)]
pub struct Check {
    /// A file with the request's JSON body; `-` is standard input
    request: PathBuf,
    /// The API that the request is for
    #[arg(long)]
    provider: Provider,
    /// Print the repaired request, and list the repairs on standard error
    #[arg(long)]
    repair: bool,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Chat Completions, and servers compatible with it
    Openai,
    /// Messages
    Anthropic,
}

#[derive(Serialize)]
struct Input<'a> {
    provider: Provider,
    request: &'a RawValue,
}

#[derive(Deserialize)]
struct Checked {
    problems: Vec<Finding>,
}

#[derive(Deserialize)]
pub struct Repaired<'a> {
    #[serde(borrow)]
    request: &'a RawValue,
    repairs: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    rule: String,
    index: Option<u64>,
    message: String,
}

impl Check {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write, verdict: &mut ExitCode) -> Result<()> {
        let (text, name) = (input::read_text(&self.request)?, || input::name(&self.request));
        let request = serde_json::from_str(&text).with_context(|| format!("{}: not JSON", name()))?;
        let input = serde_json::to_string(&Input { provider: self.provider, request })?;
        if self.repair {
            return plugin.repair_request(input).with_context(name)?.parse::<Repaired>()?.write(out);
        }
        let Checked { problems } = plugin.check_request(input).with_context(name)?.parse()?;
        if problems.is_empty() {
            return Ok(writeln!(out, "No problems found.")?);
        }
        *verdict = ExitCode::FAILURE;
        Ok(problems.iter().try_for_each(|problem| writeln!(out, "{problem}"))?)
    }
}

impl Repaired<'_> {
    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        self.repairs.iter().for_each(|repair| terminal::report("repaired", repair));
        Ok(terminal::write_json(out, self.request.get())?)
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = self.index {
            write!(f, "messages[{index}]: ")?;
        }
        write!(f, "{} ({})", terminal::safe_line(&self.message), self.rule)
    }
}
