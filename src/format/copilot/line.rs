//! One line of a session, and the words that Copilot CLI's model is sent for it.
//!
//! Copilot CLI logs some messages as data, such as a `!` command or the files that a prompt names, and renders their
//! text only when it sends them. The same text is rendered here.

use crate::json::{Json, List, is_blank, record};
use crate::log::Server;
use crate::model::Usage;

pub const NAME: &str = "copilot";
pub const OPENER: &str = r#"{"type":""#;
/// The `source` of the messages that a writer adds. Copilot CLI sends those, and does not show them.
pub const OUR_SOURCE: &str = "sidelog";

record! {
    pub struct Line {
        kind: "type", id: "id", parent: "parentId", time: "timestamp", agent: "agentId", data: "data" as Data<'a>,
    }

    pub struct Data {
        content: "content", transformed: "transformedContent", source: "source", delivery: "delivery",
        attachments: "attachments" as List<'a, Attachment<'a>>, is_continuation: "isAutopilotContinuation",
        role: "role", model: "model", reasoning: "reasoningText", calls: "toolRequests" as List<'a, ToolRequest<'a>>,
        response: "apiCallId", chunk: "chunkIndex", usage: "usage" as Tokens<'a>,
        call_id: "toolCallId", tool: "toolName", arguments: "arguments", parent_call: "parentToolCallId",
        success: "success", result: "result" as ToolResult<'a>, error: "error", shell: "shellExecution",
        edits: "fileEdits", is_users: "isUserRequested",
    }

    pub struct ToolRequest {
        id: "toolCallId", name: "name", arguments: "arguments", title: "intentionSummary",
    }

    pub struct ToolResult {
        content: "content", detail: "detailedContent", binaries: "binaryResultsForLlm" as List<'a, Attachment<'a>>,
    }

    pub struct Attachment {
        asset: "assetId", media_type: "mimeType", data: "data",
        /// Its line in the list of files that follows the prompt.
        entry: "taggedFilesEntry",
    }

    pub struct Tokens {
        input: "inputTokens", output: "outputTokens", cache_read: "cacheReadTokens", cache_write: "cacheWriteTokens",
        response: "apiCallId", endpoint: "apiEndpoint", is_own_server: "isByok",
    }
}

/// Where a request went.
#[derive(Clone, Copy)]
pub struct Route {
    pub api: Option<&'static str>,
    is_own_server: bool,
}

impl Route {
    /// It is never known to be the maker's. The log has no URL, and says `anthropic` of any server with that API.
    pub fn server(self) -> Server {
        let name = if self.is_own_server { "the URL in COPILOT_PROVIDER_BASE_URL" } else { "GitHub Copilot" };
        Server { name: name.into(), is_makers: false }
    }
}

impl Line<'_> {
    pub fn is_from_sub_agent(&self) -> bool {
        self.agent.has_text() || self.data.parent_call.has_text()
    }
}

impl<'a> Data<'a> {
    /// Whether a `user.message` is a person's.
    pub fn is_typed(&self) -> bool {
        (!self.source.has_text() || self.source.is("user")) && !self.is_continuation.is_true()
    }

    /// What the model is sent before and after the typed words. If it is not sent those, all that it gets is after
    /// them.
    pub fn surroundings(&self) -> [Option<String>; 2] {
        let Some(sent) = self.transformed.str() else { return [None, None] };
        // A short prompt such as "2" may also be part of the time, so the words are looked for as whole lines.
        let (sent, typed) = (format!("\n{sent}\n"), format!("\n{}\n", self.content.str().unwrap_or_default()));
        let (before, after) = sent.split_once(&typed).unwrap_or(("", &sent));
        [before, after].map(|text| (!is_blank(text)).then(|| text.trim().into()))
    }

    /// The files that a prompt mentions. The model gets their names, and not their text.
    pub fn tagged_files(&self) -> Option<String> {
        let entries: Vec<_> = self.attachments.iter().filter_map(|it| it.entry.str()).collect();
        let is_listed = || self.transformed.raw().contains("<tagged_files>");
        (!entries.is_empty() && !is_listed())
            .then(|| format!("<tagged_files>\n{}\n</tagged_files>", entries.join("\n")))
    }

    /// The text of a `tool.execution_complete`.
    pub fn output(&self) -> Json<'a> {
        match self.success.is_true() {
            true => self.result.content.if_string().or(Json::EMPTY_STRING),
            false => self.error.get("message").if_string().or(Json::trusted(r#""Tool execution failed""#)),
        }
    }

    /// The user message for the end of a `command` that the person ran.
    pub fn shell_text(&self, command: Json<'_>) -> String {
        let status = if self.success.is_true() { "exit code 0" } else { "non-zero exit code" };
        let [command, output] = [command, self.output()].map(|text| text.str().unwrap_or_default());
        format!(
            "<user_shell_command_output>\nThe user executed a shell command directly in their terminal ({status}).\n\n\
             Command:\n{command}\n\nOutput:\n{output}\n</user_shell_command_output>"
        )
    }
}

impl Tokens<'_> {
    /// `inputTokens` includes the cached ones.
    pub fn usage(&self) -> Option<Usage> {
        let usage = Usage::of([self.input, self.output, self.cache_read, self.cache_write])?.without_cached();
        Some(Usage { input: (usage.input - usage.cache_write.unwrap_or(0)).max(0), ..usage })
    }

    pub fn route(&self) -> Route {
        let api = match self.endpoint.str().as_deref() {
            Some("/chat/completions") => Some("openai"),
            Some("/responses" | "ws:/responses") => Some("openai-responses"),
            Some("/v1/messages") => Some("anthropic"),
            _ => None,
        };
        Route { api, is_own_server: self.is_own_server.is_true() }
    }
}

/// The note in angle brackets, with a `shellId`, that ends a shell tool's result.
pub enum ShellNote {
    /// The command of the shell with this id goes on.
    Running(String),
    Exited {
        shell: String,
        failed: bool,
    },
}

impl ShellNote {
    pub fn of(output: Json<'_>) -> Option<Self> {
        let written = output.unquoted()?.strip_suffix('>')?;
        let (lead, rest) = written.rsplit_once('<')?.1.split_once("shellId: ")?;
        let (shell, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        match rest.strip_prefix("completed with exit code ") {
            Some(code) => Some(Self::Exited { shell: shell.into(), failed: code != "0" }),
            None => {
                let goes_on = lead.contains("background") || rest.contains("background") || rest.contains("running");
                (lead.starts_with("command ") && goes_on).then(|| Self::Running(shell.into()))
            }
        }
    }
}

/// Whether lines of the type `kind` are known to add nothing for the model.
pub fn is_bookkeeping(kind: &str) -> bool {
    let (family, name) = kind.split_once('.').unwrap_or((kind, ""));
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match family {
        "external_tool" | "hook" | "human_response" | "mcp" | "model" | "permission" | "subagent" | "tool_search" => {
            true
        }
        "assistant" => starts(&["turn_start", "reasoning", "fusion_"]),
        "session" => starts(&[
            "auto_mode_",
            "autopilot_",
            "canvas.",
            "completion_receipt",
            "context_changed",
            "fusion_",
            "handoff",
            "info",
            "mode_changed",
            "model_",
            "permission",
            "plan_changed",
            "remote_steerable_",
            "request_body_",
            "schedule_",
            "session_limits_",
            "shutdown",
            "task_complete",
            "truncation",
            "usage_",
            "warning",
            "workspace_file_",
        ]),
        _ => false,
    }
}
