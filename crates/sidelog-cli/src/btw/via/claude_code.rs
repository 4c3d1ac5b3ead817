//! Asking Claude Code, which resumes our fork from a file and saves nothing.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::process::{Process, lines_from_last};
use super::words::AnswerText;

/// Earlier releases ignore `client_composed`, as the Agent SDK's `verbatimPrompts` says.
pub const OLDEST: [u32; 3] = [2, 1, 248];

const ARGUMENTS: &[&str] = &[
    "--print",
    "--no-session-persistence",
    // No hooks, plugins or MCP servers. Unlike `--bare` and `--restricted`, it keeps the user's way of signing in.
    "--safe-mode",
    "--strict-mcp-config",
    // Any run may delete the sessions that are older than `cleanupPeriodDays`, and the parent may be one.
    r#"--settings={"disableAllHooks":true,"cleanupPeriodDays":36500}"#,
    "--tools=Read,Grep,Glob",
    "--permission-mode=dontAsk",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--verbose",
];

/// `fork` is the session's path.
pub fn arguments(fork: String, model: Option<&str>) -> Vec<String> {
    let model = model.map(|model| format!("--model={model}"));
    ARGUMENTS.iter().map(|&word| word.into()).chain(model).chain(["--resume".into(), fork]).collect()
}

/// The directory that `session` ends in.
pub fn cwd(session: &str) -> Option<PathBuf> {
    lines_from_last(session).find_map(|line| Some(line["cwd"].as_str()?.into()))
}

pub fn ask(process: &Process, question: &str, words: &mut AnswerText) -> Result<()> {
    // Without `client_composed`, "/clear" would be a command, and "@notes" would attach a file.
    let message = json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": question}});
    process.send(format!("{message}\n"));
    process.end_input();

    let mut streamed = None;
    while let Some(line) = process.next_event()? {
        let (event, message) = (&line["event"], &line["message"]);
        match (line["type"].as_str(), event["type"].as_str()) {
            (Some("stream_event"), Some("message_start")) => streamed = Some(event["message"]["id"].clone()),
            (Some("stream_event"), Some("content_block_start")) => words.new_paragraph(),
            (Some("stream_event"), Some("content_block_delta")) => words.add(&event["delta"]["text"])?,
            // When a stream fails, Claude Code asks again without one. Its own errors come as replies too.
            (Some("assistant"), _) if streamed.as_ref() != Some(&message["id"]) && line["error"].is_null() => {
                for block in message["content"].as_array().into_iter().flatten() {
                    words.new_paragraph();
                    words.add(&block["text"])?;
                }
            }
            (Some("result"), _) if line["is_error"] == true => {
                let cause =
                    [&line["result"], &line["errors"][0], &line["subtype"]].into_iter().find_map(|it| it.as_str());
                bail!("Claude Code failed: {}", cause.unwrap_or_default())
            }
            (Some("result"), _) => return Ok(()),
            _ => {}
        }
    }
    Err(process.failure())
}
