//! The little of a tool call that a transcript has room for.

use anstream::adapter::strip_str;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use sidelog_loader::{Plugin, Result};

/// How many lines of a result are shown.
const RESULT_LINES: usize = 4;

/// Codex gives a command as a list of words.
#[derive(Deserialize)]
struct Command {
    command: Vec<String>,
}

/// It also wraps the command's output in JSON.
#[derive(Deserialize)]
struct Wrapped {
    output: String,
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
}

/// A call's arguments in a few words, which are their text if they did not parse.
pub fn of_arguments(plugin: &Plugin, args: &RawValue) -> Result<String> {
    let gist: String = serde_json::from_str(args.get())
        .or_else(|_| serde_json::from_str(args.get()).map(|Command { command }| command.join(" ")))
        .or_else(|_| plugin.summarize_tool_input(format!(r#"{{"input":{args}}}"#))?.parse())?;
    Ok(if gist == "{}" { String::new() } else { gist.trim().into() })
}

/// The first lines of a result that are not blank, and how many more there are.
pub fn of_result(content: &str) -> (Vec<String>, usize) {
    let wrapped = serde_json::from_str::<Wrapped>(content).ok();
    let content = wrapped.as_ref().map_or(content, |wrapped| &wrapped.output);
    let lines: Vec<_> = content.lines().filter(|line| !line.trim().is_empty()).collect();
    // A row that stands for one line might as well be that line.
    let (shown, more) = lines.split_at(if lines.len() > RESULT_LINES + 1 { RESULT_LINES } else { lines.len() });
    // Programs colour their output, and spelling that out would bury the words.
    (shown.iter().map(|line| strip_str(line.trim_end()).to_string()).collect(), more.len())
}
