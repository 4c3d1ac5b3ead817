//! The flags that shape a side request.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::plugin;

#[derive(clap::Args)]
pub struct RequestOptions {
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

impl RequestOptions {
    /// The input of `log_side_request`.
    pub fn input(&self, provider: &str, question: &str) -> Result<Value> {
        let mut base = Map::from_iter(self.set.clone());
        base.extend(self.model.clone().map(|model| ("model".into(), model.into())));
        if let Some(limit) = self.max_tokens {
            limit_answer(&mut base, provider, limit)?;
        }
        Ok(json!({
            "provider": provider, "question": question, "at": self.at, "base": base,
            "profile": self.profile, "budget": self.budget, "useTools": !self.no_tools,
        }))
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
