//! One line of a session, and what its message adds to the conversation, in the words that pi's model is sent.
//!
//! pi logs summaries and shell commands as data, and renders them as text only when it sends them. That text is
//! rendered here exactly as pi does, since a rebuilt request that differed would miss the prompt cache.

use std::borrow::Cow;

use crate::builder::{Ending, Entry, Response, failure};
use crate::json::{Json, List, record};
use crate::log::{Draft, InstructionsId, Outcome, Request};
use crate::model::{Call, Image, Part, Usage};

record! {
    pub struct Line {
        kind: "type", id: "id", parent: "parentId", time: "timestamp", message: "message" as Message<'a>,
        content: "content" as Content<'a>, summary: "summary", first_kept: "firstKeptEntryId",
        /// The whole system prompt, as of a compaction.
        checkpoint: "systemMessage",
    }

    pub struct Message {
        role: "role", content: "content" as Content<'a>, stop_reason: "stopReason", usage: "usage" as Tokens<'a>,
        provider: "provider", model: "model", api: "api",
        call_id: "toolCallId", tool: "toolName", is_error: "isError", details: "details" as Details<'a>,
    }

    pub struct Block {
        kind: "type", text: "text", thinking: "thinking", signature: "thinkingSignature", is_redacted: "redacted",
        id: "id", name: "name", arguments: "arguments", media_type: "mimeType", data: "data",
    }

    pub struct Tokens {
        input: "input", output: "output", cache_read: "cacheRead", cache_write: "cacheWrite",
    }

    pub struct Details {
        patch: "patch",
    }
}

/// A string, or a list of blocks.
pub type Content<'a> = List<'a, Block<'a>>;

impl Line<'_> {
    /// Whether it is a message of which [`parts`] would lose something. pi reads a null `content` as an empty one.
    pub fn is_unreadable(&self) -> bool {
        let content = match (self.kind.unquoted(), self.message.role.unquoted()) {
            (Some("message"), Some("user" | "assistant" | "toolResult" | "custom")) => &self.message.content,
            (Some("custom_message"), _) => &self.content,
            _ => return false,
        };
        let is_lost = |block: Cow<Block>| !block.kind.is_string() || (block.kind.is("text") && !block.text.is_string());
        !(content.is_string() || content.is_array() || content.json == Json::NULL) || content.iter().any(is_lost)
    }

    /// The user message that stands for it, if it has no content of its own.
    pub fn text_for_model(&self) -> Option<String> {
        let message = &self.message;
        match (self.kind.unquoted()?, message.role.unquoted().unwrap_or_default()) {
            ("compaction", _) => Some(compaction_text(self.summary)),
            ("branch_summary", _) if self.summary.has_text() => Some(branch_text(self.summary)),
            ("message", "compactionSummary") => Some(compaction_text(message.get("summary"))),
            ("message", "branchSummary") => Some(branch_text(message.get("summary"))),
            ("message", "bashExecution") if !message.get("excludeFromContext").is_true() => {
                Some(shell_text(message.json))
            }
            _ => None,
        }
    }
}

impl Message<'_> {
    /// Whether it is a response that broke off. pi neither runs its calls nor sends it again.
    pub fn broke_off(&self) -> bool {
        self.stop_reason.is("error") || self.stop_reason.is("aborted")
    }

    pub fn response(&self, log: &mut Draft<'_>, instructions: InstructionsId) -> Entry {
        let ending = match self.stop_reason.str().as_deref() {
            Some("stop") => Some(Ending::Completed),
            Some("length") => Some(Ending::MaxTokens),
            Some("aborted") => Some(Ending::Cancelled),
            Some("error") => Some(failure(log, self.get("errorMessage"))),
            _ => None,
        };
        // Under other APIs pi keeps its own notes where the signature would be, and no provider would accept those.
        let is_signed = !self.api.has_text() || self.api.head(9).starts_with("anthropic");
        let parts = parts(&self.content).filter_map(|part| match part {
            Part::Call(_) if self.broke_off() => None,
            Part::Reasoning { text, .. } if !is_signed => Part::reasoning(text, Json::ABSENT),
            _ => Some(part),
        });
        let ([provider, model, api], usage) = ([self.provider, self.model, self.api].map(Json::if_string), &self.usage);
        Entry::Response(Response {
            request: log.keep_request(Request { provider, model, api, instructions }),
            parts: log.keep_parts(parts),
            usage: log.keep_usage(Usage::of([usage.input, usage.output, usage.cache_read, usage.cache_write])),
            usage_may_rise: false,
            is_whole: true,
            ending,
        })
    }

    pub fn result(&self, log: &mut Draft<'_>) -> Entry {
        let (call_id, parts) = (log.call_id(self.call_id), log.keep_parts(parts(&self.content)));
        let diff = log.span(self.details.patch.if_string());
        Entry::Result(log.keep_outcome(Outcome {
            call_id,
            parts,
            failed: self.is_error.is_true(),
            diff,
            ..Outcome::default()
        }))
    }
}

pub fn parts<'a>(content: &Content<'a>) -> impl Iterator<Item = Part<'a>> {
    Part::text(content.json).into_iter().chain(content.iter().filter_map(|block| match &*block.kind.str()? {
        "text" => Part::text(block.text),
        "thinking" if block.is_redacted.is_true() => Some(Part::RedactedReasoning { data: block.signature }),
        "thinking" => Part::reasoning(block.thinking, block.signature),
        "toolCall" => Some(Part::Call(Call { id: block.id, name: block.name, arguments: block.arguments })),
        "image" => Some(Part::Image(Image::of(block.media_type, block.data))),
        _ => Some(Part::Other { kind: block.kind, block: block.json }),
    }))
}

fn compaction_text(summary: Json<'_>) -> String {
    let lead = "The conversation history before this point was compacted into the following summary:";
    format!("{lead}\n\n<summary>\n{}\n</summary>", summary.str().unwrap_or_default())
}

fn branch_text(summary: Json<'_>) -> String {
    let lead = "The following is a summary of a branch that this conversation came back from:";
    format!("{lead}\n\n<summary>\n{}</summary>", summary.str().unwrap_or_default())
}

/// A shell command that the person ran, with its output.
fn shell_text(message: Json<'_>) -> String {
    let [code, cancelled, truncated, texts @ ..] =
        message.pick(["exitCode", "cancelled", "truncated", "command", "output", "fullOutputPath", "fullOutputError"]);
    let [command, output, path, error] = texts.map(|text| text.str().unwrap_or_default());
    let output = if output.is_empty() { "(no output)".into() } else { format!("```\n{output}\n```") };
    let ending = match code.int() {
        _ if cancelled.is_true() => "\n\n(command cancelled)".into(),
        None | Some(0) => String::new(),
        Some(code) => format!("\n\nCommand exited with code {code}"),
    };
    let cut = match (truncated.is_true(), path.is_empty()) {
        (false, _) => String::new(),
        (true, true) if !error.is_empty() => format!("\n\n[Output truncated. Could not save the full output: {error}]"),
        (true, true) => "\n\n[Output truncated]".into(),
        (true, false) => format!("\n\n[Output truncated. Full output: {path}]"),
    };
    format!("Ran `{command}`\n{output}{ending}{cut}")
}
