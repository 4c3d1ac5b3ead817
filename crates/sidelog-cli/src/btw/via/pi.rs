//! Asking pi, which opens our fork from a file and appends only to that.

use anyhow::{Result, bail};
use serde_json::Value;

use super::process::{Process, lines_from_last};
use super::words::AnswerText;

/// The first with `--no-mcp`. Much older releases pass over a flag that they do not know.
pub const OLDEST: [u32; 3] = [1, 0, 4];

const ARGUMENTS: &[&str] = &[
    "--print",
    "--mode",
    "json",
    // Otherwise it may install packages, and download `rg` and `fd` for its tools.
    "--offline",
    "--no-extensions",
    "--no-mcp",
    // With these and extensions gone, a question that starts with a slash names nothing.
    "--no-skills",
    "--no-prompt-templates",
    "--tools",
    "read,grep,find,ls",
];

/// `fork` is the path of `session`.
pub fn arguments(session: &str, fork: String, model: Option<&str>) -> Vec<String> {
    let mut arguments: Vec<_> = ARGUMENTS.iter().map(|&word| word.into()).collect();
    // If an extension supplied the provider, pi would otherwise send the conversation to another.
    let (provider, last) = last_model(session).unzip();
    for (flag, value) in
        [("--provider", provider), ("--model", model.map(String::from).or(last)), ("--session", Some(fork))]
    {
        arguments.extend(value.into_iter().flat_map(|value| [flag.into(), value]));
    }
    arguments
}

/// The provider and the model that `session` last used.
fn last_model(session: &str) -> Option<(String, String)> {
    lines_from_last(session).find_map(|entry| {
        let (provider, model) = match entry["type"].as_str()? {
            "model_change" => (&entry["provider"], &entry["modelId"]),
            _ => (&entry["message"]["provider"], &entry["message"]["model"]),
        };
        // The thread's own answers are written as "unknown".
        Some((provider.as_str().filter(|&name| name != "unknown")?.into(), model.as_str()?.into()))
    })
}

pub fn ask(process: &Process, question: &str, words: &mut AnswerText) -> Result<()> {
    // As an argument, "@notes" would attach a file.
    process.send(question.into());
    process.end_input();

    // pi may try again after a reply that failed, so only the last one counts.
    let mut last_reply = Value::Null;
    while let Some(mut line) = process.next_event()? {
        let event = &line["assistantMessageEvent"];
        match (line["type"].as_str(), event["type"].as_str()) {
            (_, Some("text_start")) => words.new_paragraph(),
            (_, Some("text_delta")) => words.add(&event["delta"])?,
            (Some("message_end"), _) if line["message"]["role"] == "assistant" => last_reply = line["message"].take(),
            _ => {}
        }
    }
    match last_reply["stopReason"].as_str() {
        Some("stop") => Ok(()),
        Some("length") => bail!("the answer was cut off at the model's limit of tokens"),
        Some(reason @ ("error" | "aborted")) => {
            bail!("pi failed: {}", last_reply["errorMessage"].as_str().unwrap_or(reason))
        }
        _ => Err(process.failure()),
    }
}
