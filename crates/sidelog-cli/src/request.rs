//! The flags that shape a side request, for `ask` and `btw`.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use sidelog_loader::{Log, SideRequest};

use crate::input::Part;
use crate::{plugin, sessions, terminal};

#[derive(clap::Args)]
pub struct RequestOptions {
    /// The API that the request is for [default: the agent's own]
    #[arg(long, value_name = "PROVIDER", value_parser = plugin::providers())]
    pub to: Option<String>,
    /// Ask as if the log had only its first N events
    #[arg(long, value_name = "N")]
    at: Option<u64>,
    /// The model to ask [default: the agent's own]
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
    /// Any other member of the request, such as `temperature=0`; may be repeated
    #[arg(long, value_name = "KEY=JSON", value_parser = member)]
    set: Vec<(String, Value)>,
}

impl RequestOptions {
    pub fn part(&self) -> Part {
        Part::for_a_model(self.at)
    }

    /// The request that asks `question`, and the provider that it is for. What the log lacks is reported.
    pub fn request(&self, log: &Log, question: &str, streamed: bool) -> Result<(String, SideRequest)> {
        let mut base = Map::from_iter(self.set.clone());
        base.extend(self.model.clone().map(|model| ("model".into(), model.into())));
        if streamed {
            base.entry("stream").or_insert(true.into());
        }
        let (max_tokens, env) = (self.max_tokens, sessions::environment());
        let request = self.call(
            log,
            json!({"provider": self.to, "question": question, "at": self.at, "base": base, "maxTokens": max_tokens, "env": env}),
        )?;
        let provider = request.provider.clone().context("the plugin named no provider")?;
        request.missing.iter().for_each(|sentence| terminal::report("note", sentence));
        Ok((provider, request))
    }

    /// The next request of a side thread. Its log has the members of the last one.
    pub fn follow_up(&self, thread: &Log, question: &str) -> Result<SideRequest> {
        // A response format is kept only if it is named again.
        self.call(thread, json!({"question": question, "followUp": true, "base": Map::from_iter(self.set.clone()), "maxTokens": self.max_tokens}))
    }

    fn call(&self, log: &Log, mut input: Value) -> Result<SideRequest> {
        input["profile"] = json!(self.profile);
        input["budget"] = json!(self.budget);
        input["useTools"] = json!(!self.no_tools);
        // The plugin's advice is about its own arguments, which here are flags.
        match log.side_request(input) {
            Err(error) if error.reason_word() == Some("no-model") => {
                bail!("the log names no model for this provider; give one with --model")
            }
            Err(error) if error.reason_word() == Some("no-provider") => {
                bail!("the log does not say which API its agent uses; give one with --to")
            }
            request => Ok(request?.parse()?),
        }
    }
}

fn member(argument: &str) -> Result<(String, Value), String> {
    let (key, value) = argument.split_once('=').ok_or("it has no `=`")?;
    let not_json = |_| format!("the value is not JSON; a string needs its quotes, as in '{key}=\"{value}\"'");
    Ok((key.into(), serde_json::from_str(value).map_err(not_json)?))
}
