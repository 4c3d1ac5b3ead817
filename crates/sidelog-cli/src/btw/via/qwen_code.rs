//! Asking Qwen Code, which resumes our fork from a private folder and writes only there.

use anyhow::{Result, bail, ensure};

use super::process::{Process, lines_from_last};
use super::words::AnswerText;

/// The release that `--safe-mode` was tried on.
pub const OLDEST: [u32; 3] = [0, 24, 4];

/// It moves the sessions, and leaves the settings and the login where they are.
pub const FOLDER_VARIABLE: &str = "QWEN_RUNTIME_DIR";

const ARGUMENTS: &[&str] = &[
    // No hooks, extensions, MCP servers or standing permissions.
    "--safe-mode",
    // With nobody to approve them, the shell and the tools that edit are not offered.
    "--approval-mode=default",
    // These need no approval. `--core-tools`, which would name what is allowed, is ignored in safe mode.
    "--exclude-tools=agent,skill,tool_call,tool_search,web_fetch,web_search,get_goal,update_goal,read_mcp_resource,\
     list_agents,task_stop,send_message,report_findings,enter_worktree,exit_worktree,record_artifact,cron_create,\
     cron_list,cron_delete,loop_wakeup,todo_write,save_memory,image_gen,artifact,workflow,create_sub_session",
    "--output-format=stream-json",
    "--include-partial-messages",
];

const READING_TOOLS: [&str; 5] = ["read_file", "grep_search", "glob", "list_directory", "zoom_image"];
/// A zero-width character that is put into the question, so that "/clear" is no command and "@notes" names no file.
const WORD_JOINER: &str = "\u{2060}";

/// `id` is that of `session`.
pub fn arguments(session: &str, id: &str, model: Option<&str>) -> Vec<String> {
    // The settings may have moved on to another provider since, which must not get the conversation.
    let auth = lines_from_last(session)
        .find_map(|line| Some(format!("--auth-type={}", line["systemPayload"]["uiEvent"]["auth_type"].as_str()?)));
    let last_model = || lines_from_last(session).find_map(|line| line["model"].as_str().map(String::from));
    let model = model.map(String::from).or_else(last_model).map(|model| format!("--model={model}"));
    ARGUMENTS.iter().map(|&word| word.into()).chain(auth).chain(model).chain([format!("--resume={id}")]).collect()
}

pub fn ask(process: &Process, question: &str, words: &mut AnswerText) -> Result<()> {
    let lead = if question.trim_start().starts_with('/') { WORD_JOINER } else { "" };
    process.send(format!("{lead}{}", question.replace('@', &format!("@{WORD_JOINER}"))));
    process.end_input();

    while let Some(line) = process.next_event()? {
        let (event, text) = (&line["event"], &line["event"]["delta"]["text"]);
        match (line["type"].as_str(), event["type"].as_str()) {
            // A later release may have a tool that `--exclude-tools` does not name. This comes before the first request.
            (Some("system"), _) => {
                for tool in line["tools"].as_array().into_iter().flatten().filter_map(|tool| tool.as_str()) {
                    ensure!(
                        READING_TOOLS.contains(&tool),
                        "Qwen Code was stopped: it would have had the tool `{tool}`"
                    );
                }
            }
            (_, Some("content_block_start")) => words.new_paragraph(),
            // Its own errors come as replies too, and again in the result.
            (_, Some("content_block_delta")) if text.as_str().is_some_and(|it| it.starts_with("[API Error: ")) => {}
            (_, Some("content_block_delta")) => words.add(text)?,
            (Some("result"), _) if line["is_error"] == true => {
                bail!("Qwen Code failed: {}", line["error"]["message"].as_str().unwrap_or_default())
            }
            (Some("result"), _) => return Ok(()),
            _ => {}
        }
    }
    Err(process.failure())
}
