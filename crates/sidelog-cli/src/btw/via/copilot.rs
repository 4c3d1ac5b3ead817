//! Asking Copilot CLI, which resumes our fork with a private folder for its home.
//!
//! No flag turns off the user's hooks, plugins and MCP servers, but an empty home has none, and trusts no project. It has
//! no stored login either, so Copilot CLI signs in with a token from the environment or from `gh`.

use anyhow::{Result, bail, ensure};

use super::process::{Process, lines_from_last};
use super::words::AnswerText;

/// The release that the private home was tried on.
pub const OLDEST: [u32; 3] = [1, 0, 102];

pub const FOLDER_VARIABLE: &str = "COPILOT_HOME";
/// These would make it trust the project, and run its hooks and its MCP servers.
pub const UNSAFE_VARIABLES: [&str; 4] = [
    "COPILOT_ALLOW_ALL",
    "GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS",
    "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS",
    "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP",
];
const OWN_SERVER: &str = "COPILOT_PROVIDER_BASE_URL";

const ARGUMENTS: &[&str] = &[
    "--available-tools=view,grep,glob",
    "--disable-builtin-mcps",
    "--no-ask-user",
    "--no-auto-update",
    "--no-remote",
    "--no-remote-export",
    "--output-format=json",
];

pub fn arguments(id: &str, model: Option<&str>) -> Vec<String> {
    let model = model.map(|model| format!("--model={model}"));
    ARGUMENTS.iter().map(|&word| word.into()).chain(model).chain([format!("--resume={id}")]).collect()
}

/// Refuses to send a `session` to GitHub that went to the user's own server, or the other way round.
pub fn check_server(session: &str) -> Result<()> {
    let mut records = lines_from_last(session).filter(|line| line["type"] == "session.usage_record");
    let Some(was_own) = records.next().map(|line| line["data"]["usage"]["isByok"] == true) else { return Ok(()) };
    let is_own = std::env::var_os(OWN_SERVER).is_some_and(|url| !url.is_empty());
    ensure!(is_own || !was_own, "this session went to a server of your own; set {OWN_SERVER} as it was");
    ensure!(was_own || !is_own, "this session went to GitHub Copilot, but {OWN_SERVER} names another server");
    Ok(())
}

pub fn ask(process: &Process, question: &str, words: &mut AnswerText) -> Result<()> {
    process.send(question.into());
    process.end_input();

    let mut error = None;
    while let Some(line) = process.next_event()? {
        match line["type"].as_str() {
            Some("assistant.message_start") => words.new_paragraph(),
            Some("assistant.message_delta") => words.add(&line["data"]["deltaContent"])?,
            Some("session.error") => error = line["data"]["message"].as_str().map(String::from),
            Some("result") if line["exitCode"] == 0 => return Ok(()),
            _ => {}
        }
    }
    match error {
        Some(error) => bail!("Copilot CLI failed: {error}"),
        None => Err(process.failure()),
    }
}
