//! What a `compacted` line makes of the history.

use std::mem;

use super::item::{Item, NAME, set_tools};
use crate::format::writer::{Author, Block, NO_SUMMARY, Writer};
use crate::json::Indexed;
use crate::log::Kind;
use crate::model::Content;

/// How many bytes of the agent's last replies stand in for a summary that is encrypted.
pub const MAX_REPLIES: usize = 16_000;
const ENCRYPTED: &str = "The earlier conversation was compacted into a summary that only OpenAI can read.";

/// The history becomes the messages of `replacement_history`, or else the earlier prompts and then the summary.
/// `carried` counts the first visible messages that are prompts which a compaction has carried over.
pub fn compact(writer: &mut Writer<'_, '_>, compacted: Indexed<'_>, carried: &mut usize) {
    let [summary, replacement] = compacted.pick(["message", "replacement_history"]);
    writer.mark();
    let (from, mut history) = if replacement.is_array() {
        *carried = 0;
        (0, replacement.items().into_iter().filter_map(|item| restored(writer, item)).collect())
    } else {
        let prompts = prompts(writer, *carried);
        (mem::replace(carried, carried.saturating_add(prompts.len())), prompts)
    };
    if !replacement.is_array() || history.is_empty() {
        let summary = summary.text().filter(|text| !text.is_empty());
        history.push((Author::Host(NAME), vec![Block::text(summary.unwrap_or(NO_SUMMARY.into()))]));
    }
    let mut replaced = from..writer.visible_len();
    for (author, blocks) in history {
        writer.replace_as(mem::take(&mut replaced), None, author, &blocks);
    }
}

/// An item of the new history as context. The tools and the system prompt go to the request instead.
fn restored(writer: &mut Writer<'_, '_>, item: Indexed<'_>) -> Option<(Author, Vec<Block>)> {
    let is_message = item.get("type").is("message");
    let (author, blocks) = match Item::read(item)? {
        Item::Prompt(blocks) | Item::Context(blocks) => (Author::Host(NAME), blocks),
        Item::Response(blocks) if is_message => (Author::Host(NAME), blocks),
        Item::Instructions(blocks) => (Author::System(NAME), blocks),
        Item::EncryptedSummary => (Author::Host(NAME), last_replies(writer)),
        Item::Tools(tools) => {
            set_tools(writer, tools.json());
            return None;
        }
        Item::SystemPrompt(text) => {
            writer.instructions_mut().system = text;
            return None;
        }
        _ => return None,
    };
    (!blocks.is_empty()).then_some((author, blocks))
}

fn prompts(writer: &Writer<'_, '_>, from: usize) -> Vec<(Author, Vec<Block>)> {
    let messages = writer.visible(from).filter(|event| event.kind == Kind::UserMessage);
    let prompts =
        messages.map(|event| event.stored().get("data")).filter(|data| data.get("source").get("kind").is("user"));
    prompts.map(|data| (Author::Host(NAME), data.get("content").items().into_iter().map(Block::of).collect())).collect()
}

/// With the prompts alone, another model would take all of them for unanswered. So it is told what the agent said last.
fn last_replies(writer: &Writer<'_, '_>) -> Vec<Block> {
    let replies = writer.visible(0).rev().filter(|event| event.kind == Kind::AssistantMessage);
    let (mut texts, mut bytes) = (Vec::new(), 0);
    for reply in replies {
        let text = Content(reply.data().get("message").get("content")).text().into_lossy();
        bytes += text.len();
        if bytes > MAX_REPLIES {
            break;
        }
        texts.extend(Some(text).filter(|text| !text.is_empty()));
    }
    texts.reverse();
    let replies = (!texts.is_empty()).then(|| format!("The agent's last replies before it:\n\n{}", texts.join("\n\n")));
    [Block::text(ENCRYPTED)].into_iter().chain(replies.map(Block::text)).collect()
}
