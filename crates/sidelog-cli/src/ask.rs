//! `sidelog ask`.

use std::io::Write;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use sidelog_loader::{Plugin, SideRequest};

use crate::check::write_repaired;
use crate::input::LogSource;
use crate::plugin;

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
    /// Ask as if the log had only its first N events
    #[arg(long, value_name = "N")]
    at: Option<u64>,
    /// The model to ask [default: the log's]
    #[arg(long)]
    model: Option<String>,
    /// The most tokens that the answer may have
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The most input tokens to send; old results are shortened, then old turns left out
    #[arg(long, value_name = "N")]
    budget: Option<u64>,
    /// Make the model answer in words
    #[arg(long)]
    no_tools: bool,
    /// The kind of server [default: from the model's name]
    #[arg(long, value_parser = plugin::profiles())]
    profile: Option<String>,
    /// Any other member of the request, such as `stream=true`; may be repeated
    #[arg(long, value_name = "KEY=JSON", value_parser = member)]
    set: Vec<(String, Value)>,
}

impl Ask {
    pub fn run(self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        let mut base = Map::from_iter(self.set);
        base.extend(self.model.map(|model| ("model".into(), model.into())));
        if let Some(limit) = self.max_tokens {
            limit_answer(&mut base, &self.to, limit)?;
        }
        let input = json!({
            "provider": self.to, "question": self.question, "at": self.at, "base": base,
            "profile": self.profile, "budget": self.budget, "useTools": !self.no_tools,
        });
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

/// Sets the member that `--max-tokens` stands for.
fn limit_answer(base: &mut Map<String, Value>, provider: &str, limit: u64) -> Result<()> {
    match provider {
        "openai-responses" => base.insert("max_output_tokens".into(), limit.into()),
        "gemini" => {
            let config = base.entry("generationConfig").or_insert(json!({})).as_object_mut();
            config.context("`generationConfig` must be an object")?.insert("maxOutputTokens".into(), limit.into())
        }
        _ => base.insert("max_tokens".into(), limit.into()),
    };
    Ok(())
}

fn member(argument: &str) -> Result<(String, Value), String> {
    let (key, value) = argument.split_once('=').ok_or("it has no `=`")?;
    let not_json = |_| format!("the value is not JSON; a string needs its quotes, as in '{key}=\"{value}\"'");
    Ok((key.into(), serde_json::from_str(value).map_err(not_json)?))
}
