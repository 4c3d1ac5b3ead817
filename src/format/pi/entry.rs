//! What pi's messages add to the conversation, in the words that its model is sent.

use std::sync::Arc;

use crate::format::tree::{Entry, Response};
use crate::format::writer::{Block, Call, Ending, Instructions, Outcome, Request};
use crate::json::{Indexed, Json, JsonBuf, object};

/// `None` for a message of an unknown role.
pub fn message(message: Indexed<'_>, instructions: &Arc<Instructions>) -> Option<Vec<Entry>> {
    let [role, content, summary, is_private] = message.pick(["role", "content", "summary", "excludeFromContext"]);
    let context = |text: String| Entry::Context(vec![Block::text(text)]);
    Some(vec![match &*role.str()? {
        "user" => Entry::prompt(blocks(content)),
        "assistant" => Entry::Response(response(message, instructions)),
        "toolResult" => Entry::Result(outcome(message)),
        "custom" | "hookMessage" => Entry::Context(blocks(content)),
        "bashExecution" if is_private.is_true() => return Some(Vec::new()),
        "bashExecution" => context(shell_text(*message)),
        "branchSummary" => context(branch_text(*summary)),
        "compactionSummary" => context(compaction_text(*summary)),
        _ => return None,
    }])
}

pub fn compaction_text(summary: Json<'_>) -> String {
    let lead = "The conversation history before this point was compacted into the following summary:";
    format!("{lead}\n\n<summary>\n{}\n</summary>", summary.str().unwrap_or_default())
}

pub fn branch_text(summary: Json<'_>) -> String {
    let lead = "The following is a summary of a branch that this conversation came back from:";
    format!("{lead}\n\n<summary>\n{}</summary>", summary.str().unwrap_or_default())
}

/// A shell command that the person ran, with its output.
pub fn shell_text(message: Json<'_>) -> String {
    let [code, cancelled, truncated, texts @ ..] =
        message.pick(["exitCode", "cancelled", "truncated", "command", "output", "fullOutputPath"]);
    let [command, output, path] = texts.map(|text| text.str().unwrap_or_default());
    let output = if output.is_empty() { "(no output)".into() } else { format!("```\n{output}\n```") };
    let ending = match code.int() {
        _ if cancelled.is_true() => "\n\n(command cancelled)".into(),
        None | Some(0) => String::new(),
        Some(code) => format!("\n\nCommand exited with code {code}"),
    };
    let cut = match (truncated.is_true(), path.is_empty()) {
        (false, _) => String::new(),
        (true, true) => "\n\n[Output truncated]".into(),
        (true, false) => format!("\n\n[Output truncated. Full output: {path}]"),
    };
    format!("Ran `{command}`\n{output}{ending}{cut}")
}

/// `content` is a string or a list of blocks.
pub fn blocks(content: Indexed<'_>) -> Vec<Block> {
    if content.is_string() {
        vec![Block::text(content)]
    } else {
        content.items().into_iter().filter_map(block).collect()
    }
}

fn block(block: Indexed<'_>) -> Option<Block> {
    let [kind, text, thinking, signature, redacted, id, name, arguments, media_type, data] = block.pick([
        "type",
        "text",
        "thinking",
        "thinkingSignature",
        "redacted",
        "id",
        "name",
        "arguments",
        "mimeType",
        "data",
    ]);
    Some(match &*kind.str()? {
        "text" => Block::text(text.is_string().then_some(text)?),
        "thinking" if redacted.is_true() => Block::of(object! { "type": "redacted-reasoning", "data": *signature }),
        "thinking" => Block::reasoning(thinking.is_string().then_some(thinking)?, signature),
        "toolCall" => Block::Call(Call::new(*id, &name.str().unwrap_or("tool".into()), arguments)),
        "image" => Block::image(media_type, data),
        _ => Block::Other(block.into()),
    })
}

fn response(message: Indexed<'_>, instructions: &Arc<Instructions>) -> Response {
    let [content, usage, stop_reason, error, names @ ..] =
        message.pick(["content", "usage", "stopReason", "errorMessage", "provider", "model", "api"]);
    let [provider, model, api] = names.map(|name| Request::name(&name.str()?));
    let ending = match stop_reason.str().as_deref() {
        Some("stop") => Some(Ending::Completed),
        Some("length") => Some(Ending::MaxTokens),
        Some("aborted") => Some(Ending::Cancelled),
        Some("error") => Some(Ending::Error(error.str().unwrap_or_default().into())),
        _ => None,
    };
    let mut blocks = blocks(content);
    if matches!(ending, Some(Ending::Cancelled | Ending::Error(_))) {
        // The calls of a response that broke off are never run.
        blocks.retain(|block| !matches!(block, Block::Call(_)));
    }
    if api.as_deref().is_some_and(|api| !api.starts_with("anthropic")) {
        // Under other APIs pi keeps its own notes where the signature would be, and no provider would accept those.
        blocks.iter_mut().for_each(Block::unsign);
    }
    let request = Arc::new(Request { provider, model, api, instructions: instructions.clone() });
    Response { request, blocks, usage: tokens(usage), ending, is_whole: true, usage_may_rise: false }
}

fn tokens(usage: Indexed<'_>) -> JsonBuf {
    let [Some(input), Some(output), read, written] =
        usage.pick(["input", "output", "cacheRead", "cacheWrite"]).map(|count| count.count())
    else {
        return JsonBuf::default();
    };
    JsonBuf::of(
        object! { "inputTokens": input, "outputTokens": output, "cacheReadTokens": read, "cacheWriteTokens": written },
    )
}

fn outcome(message: Indexed<'_>) -> Outcome {
    let [id, content, failed, details] = message.pick(["toolCallId", "content", "isError", "details"]);
    let diff = Some(details.get("patch")).filter(|patch| patch.is_string()).map(Into::into);
    Outcome { call_id: Call::id(*id), blocks: blocks(content), failed: failed.is_true(), output: None, diff }
}
