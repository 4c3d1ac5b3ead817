//! `sidelog check`: checks a request body against its provider's rules, or repairs it. Problems set the exit status to
//! 1.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sidelog_loader::{Plugin, Problem};

use crate::{input, plugin, terminal};

/// List the rules that a request body breaks, or repair it
#[derive(clap::Args)]
pub struct Check {
    /// A file with the request's JSON body; `-` is standard input
    request: PathBuf,
    /// The API that the request is for
    #[arg(long, value_parser = plugin::providers())]
    provider: String,
    /// The kind of server [default: from the model's name]
    #[arg(long, value_parser = plugin::profiles())]
    profile: Option<String>,
    /// Print the repaired request, and list the repairs on standard error
    #[arg(long)]
    repair: bool,
}

#[derive(Serialize)]
struct Input<'a> {
    provider: &'a str,
    profile: Option<&'a str>,
    request: &'a RawValue,
}

#[derive(Deserialize)]
struct Checked {
    problems: Vec<Problem>,
}

#[derive(Deserialize)]
struct Repaired {
    request: Box<RawValue>,
    repairs: Vec<Problem>,
}

impl Check {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write, verdict: &mut ExitCode) -> Result<()> {
        let (text, name) = (input::read_text(&self.request)?, || input::name(&self.request));
        let request = serde_json::from_str(&text).with_context(|| format!("{}: not JSON", name()))?;
        let input =
            serde_json::to_string(&Input { provider: &self.provider, profile: self.profile.as_deref(), request })?;
        if self.repair {
            let Repaired { request, repairs } = plugin.repair_request(input).with_context(name)?.parse()?;
            return write_repaired(out, &self.provider, &request, &repairs);
        }
        let Checked { problems } = plugin.check_request(input).with_context(name)?.parse()?;
        if problems.is_empty() {
            return Ok(writeln!(out, "No problems found.")?);
        }
        *verdict = ExitCode::FAILURE;
        Ok(problems.iter().try_for_each(|problem| writeln!(out, "{}", describe(&self.provider, problem)))?)
    }
}

/// Writes `request` to `out` and lists `repairs` on standard error, so that the output can be piped.
pub fn write_repaired(out: &mut impl Write, provider: &str, request: &RawValue, repairs: &[Problem]) -> Result<()> {
    repairs.iter().for_each(|repair| terminal::report("repaired", describe(provider, repair)));
    Ok(terminal::write_json(out, request.get())?)
}

fn describe(provider: &str, problem: &Problem) -> String {
    let list = match provider {
        "openai-responses" => "input",
        "gemini" => "contents",
        _ => "messages",
    };
    let place = problem.index.map(|index| format!("{list}[{index}]: ")).unwrap_or_default();
    format!("{place}{} ({})", terminal::safe_line(&problem.message), problem.rule)
}
