//! What one line of a transcript adds to the conversation.

use std::sync::Arc;

use super::blocks::blocks;
use super::record::Record;
use super::user;
use crate::format::tree::{Entry, LEFT_OUT, Response, Summarised};
use crate::format::writer::{Ending, Instructions, Request};
use crate::json::{Indexed, JsonBuf, object};
use crate::model::Content;

/// The model of a reply that the client logged by itself. Text that Esc cut short is among those.
pub const SYNTHETIC: &str = "<synthetic>";
/// What the client puts in the model's mouth so that a resumed conversation alternates.
const FILLERS: [&str; 2] = ["No response requested.", "(no content)"];

/// `message` is the line's `model`, `content`, `usage` and `stop_reason`.
pub fn entries(record: &Record<'_>, message: [Indexed<'_>; 4], instructions: &Arc<Instructions>) -> Vec<Entry> {
    match record.kind.str().as_deref() {
        Some("user") => {
            user::entries(message[1], record.details, record.is_meta.is_true() || record.is_summary.is_true())
        }
        Some("assistant") => vec![assistant(message, record.is_api_error.is_true(), instructions)],
        Some("system") => system(record),
        Some("attachment") => attachment(record),
        Some("progress") if record.subtype.is(LEFT_OUT) => vec![Entry::Context(Vec::new())],
        _ => Vec::new(),
    }
}

fn assistant(message: [Indexed<'_>; 4], is_api_error: bool, instructions: &Arc<Instructions>) -> Entry {
    let [model, content, usage, stop_reason] = message;
    if is_api_error {
        return Entry::End(Some(Ending::Error(Content(*content).text().into_lossy())));
    }
    let request = Request { provider: Some("anthropic".into()), ..Request::default() };
    if model.is(SYNTHETIC) {
        let text = Content(*content).text();
        return if text.is_empty() || FILLERS.iter().any(|filler| text == *filler) {
            Entry::End(None)
        } else {
            Entry::Response(Response { request: request.into(), blocks: blocks(content), ..Response::default() })
        };
    }
    let ending = match stop_reason.str().as_deref() {
        Some("end_turn" | "stop_sequence") => Some(Ending::Completed),
        Some("max_tokens" | "model_context_window_exceeded") => Some(Ending::MaxTokens),
        Some("refusal") => Some(Ending::Blocked),
        _ => None,
    };
    let model = model.str().and_then(|model| Request::name(&model));
    Entry::Response(Response {
        request: Request { model, instructions: instructions.clone(), ..request }.into(),
        blocks: blocks(content),
        usage: tokens(usage),
        is_whole: false,
        usage_may_rise: stop_reason.is_nullish(),
        ending,
    })
}

fn system(record: &Record<'_>) -> Vec<Entry> {
    match record.subtype.str().as_deref() {
        Some("turn_duration") => vec![Entry::End(Some(Ending::Completed))],
        Some("compact_boundary") => vec![Entry::Compaction(summarised(record))],
        Some("local_command") => queued(user::entries(record.content, Indexed::ABSENT, false)),
        _ => Vec::new(),
    }
}

/// Preserved messages go after their anchor. That is the boundary if they come before the summary, else the summary.
pub fn summarised(boundary: &Record<'_>) -> Summarised {
    let [listed, segment] = boundary.compaction.pick(["preservedMessages", "preservedSegment"]);
    let [anchor, head, tail, uuids] = listed.or(segment).pick(["anchorUuid", "headUuid", "tailUuid", "uuids"]);
    let uuids = uuids.items();
    let [head, tail] = [uuids.first().unwrap_or(&head), uuids.last().unwrap_or(&tail)].map(|uuid| uuid.str());
    if *anchor == *boundary.uuid {
        Summarised { after: tail.map(String::from), before: None }
    } else {
        Summarised { after: None, before: head.map(String::from) }
    }
}

fn attachment(record: &Record<'_>) -> Vec<Entry> {
    let [kind, prompt, mode, is_meta] = record.attachment.pick(["type", "prompt", "commandMode", "isMeta"]);
    if kind.is("queued_command") {
        return queued(user::entries(prompt, Indexed::ABSENT, is_meta.is_true() || mode.is("task-notification")));
    }
    let seen: Vec<_> = record.rendered.items().into_iter().flat_map(|message| blocks(message.get("content"))).collect();
    // This one, though sent as the user's, tells the model to sign commits with its own name.
    let is_instructions = record.rendered_role.is("system") || kind.is("remote_session_change");
    let entry = if is_instructions { Entry::Instructions } else { Entry::Context };
    (!seen.is_empty()).then(|| entry(seen)).into_iter().collect()
}

/// The same entries, typed while the agent may have been working.
fn queued(entries: Vec<Entry>) -> Vec<Entry> {
    entries
        .into_iter()
        .map(|entry| if let Entry::Prompt(blocks) = entry { Entry::Queued(blocks) } else { entry })
        .collect()
}

fn tokens(usage: Indexed<'_>) -> JsonBuf {
    let keys = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let [Some(input), Some(output), read, written] = usage.pick(keys).map(|count| count.count()) else {
        return JsonBuf::default();
    };
    JsonBuf::of(
        object! { "inputTokens": input, "outputTokens": output, "cacheReadTokens": read, "cacheWriteTokens": written },
    )
}
