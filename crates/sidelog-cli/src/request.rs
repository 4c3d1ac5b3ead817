//! The flags that shape a side request, for `ask` and `btw`.

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};
use sidelog_loader::{Error, Log, SideRequest};

use crate::input::Part;
use crate::{plugin, sessions, terminal};

pub struct Question<'a> {
    pub text: &'a str,
    /// The thread first forks anew, from where its parent is now.
    pub catch_up: bool,
}

#[derive(clap::Args)]
pub struct RequestOptions {
    /// The API that the request is for [default: the agent's own]
    #[arg(long, value_name = "PROVIDER", value_parser = plugin::providers())]
    pub to: Option<String>,
    /// Ask as if the log had only its first N events
    #[arg(long, value_name = "N")]
    pub at: Option<u64>,
    /// The model to ask [default: the agent's own]
    #[arg(long)]
    pub model: Option<String>,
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
    /// Any other member of the request, such as `temperature=0`; may be repeated
    #[arg(long, value_name = "KEY=JSON", value_parser = member)]
    set: Vec<(String, Value)>,
}

impl RequestOptions {
    pub fn part(&self) -> Part {
        Part::for_a_model(self.at)
    }

    /// The first flag given that changes the request's body. `--via agent` refuses these, because the agent builds its
    /// own request.
    pub fn shaping_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--to", self.to.is_some()),
            ("--max-tokens", self.max_tokens.is_some()),
            ("--budget", self.budget.is_some()),
            ("--no-tools", self.no_tools),
            ("--profile", self.profile.is_some()),
            ("--set", !self.set.is_empty()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// The request that asks `question`, and the provider that it is for. What the log lacks is reported.
    pub fn request(&self, log: &Log, question: &str) -> Result<(String, SideRequest)> {
        let mut input = self.input(false);
        (input["question"], input["at"]) = (question.into(), json!(self.at));
        let request: SideRequest = log.side_request(input).map_err(in_flags)?.parse()?;
        let provider = request.provider.clone().context("the plugin named no provider")?;
        request.missing.iter().for_each(|sentence| terminal::report("note", sentence));
        Ok((provider, request))
    }

    /// The arguments that `log_side_request` and `thread_ask` share, but for the question.
    pub fn input(&self, streamed: bool) -> Value {
        let mut base = Map::from_iter(self.set.clone());
        base.extend(self.model.clone().map(|model| ("model".into(), model.into())));
        if streamed {
            base.entry("stream").or_insert(true.into());
        }
        json!({
            "provider": self.to, "base": base, "maxTokens": self.max_tokens, "profile": self.profile,
            "budget": self.budget, "useTools": self.no_tools.then_some(false), "env": sessions::environment(),
        })
    }
}

/// Rewords the plugin's errors that name its JSON arguments, so that they name the command's flags.
pub fn in_flags(error: Error) -> anyhow::Error {
    match error.reason_word() {
        Some("no-model") => anyhow!("the log names no model for this provider; give one with --model"),
        Some("no-provider") => anyhow!("the log does not say which API its agent uses; give one with --to"),
        _ => error.into(),
    }
}

/// Parses the `KEY=JSON` of `--set`.
fn member(argument: &str) -> Result<(String, Value), String> {
    let (key, value) = argument.split_once('=').ok_or("it has no `=`")?;
    let not_json = |_| format!("the value is not JSON; a string needs its quotes, as in '{key}=\"{value}\"'");
    Ok((key.into(), serde_json::from_str(value).map_err(not_json)?))
}
