//! How a conversation ends, and how a response does.

use super::block::{Block, assistant_runs};
use crate::json::is_whitespace;
use crate::provider::report::{Report, Rule};
use crate::provider::request::{CONTINUE, Message, Request, Role};
use crate::provider::tree::message;

/// A response that ends with a server tool is no prefill: sending it back is how a paused turn goes on.
pub fn follow_prefill(messages: &mut Vec<Message<'_>>, report: &mut Report) {
    let is_paused = Block::all(messages).next_back() == Some(Block::ServerCall);
    if let Some(index) = messages.last().filter(|it| it.role == Role::Assistant && !is_paused).map(|it| it.index) {
        report.add(Rule::A17, index, "some models do not accept a prefill as the last message", "added a user message");
        messages.push(Message::added(index, Role::User, message("user", CONTINUE)));
    }
}

pub fn trim_prefill(messages: &mut [Message<'_>], report: &mut Report) {
    let Some(last) = messages.last_mut().filter(|last| last.role == Role::Assistant) else { return };
    let index = last.index;
    let (holder, key) = match last.node.items_mut("content").last_mut() {
        Some(block) => (block, "text"),
        None => (&mut last.node, "content"),
    };
    let text = holder.get(key).str();
    if text.ends_with(is_whitespace) {
        report.add(Rule::A18, index, "the prefill ends in white space", "trimmed it");
        holder.set(key, text.trim_end_matches(is_whitespace));
    }
}

pub fn put_calls_last(request: &mut Request<'_>) {
    if request.profile.has(Rule::A7) {
        let runs = assistant_runs(&mut request.messages).filter(|run| !run.iter().any(Message::is_answered));
        runs.for_each(|run| move_late_text(run, &mut request.report));
        request.messages.retain(|message| message.is_answered() || !message.is_empty());
    }
}

/// Moves text that follows the last call to before the calls. It never crosses a thinking block.
fn move_late_text(run: &mut [Message<'_>], report: &mut Report) {
    let since_thinking = Block::all(run).rev().take_while(|block| *block != Block::Thinking);
    let after_calls = since_thinking.clone().take_while(|block| *block != Block::Call);
    if !after_calls.clone().any(|block| block == Block::Text) {
        return;
    }
    let Some((from_end, _)) = since_thinking.enumerate().filter(|(_, block)| *block == Block::Call).last() else {
        return;
    };
    let after_calls = after_calls.count();
    report.add(Rule::A7, run[0].index, "text follows the last call", "moved it before the calls");
    let mut blocks: Vec<_> = run.iter_mut().flat_map(Message::take_blocks).collect();
    let len = blocks.len();
    let texts: Vec<_> = blocks.extract_if(len - after_calls.., |block| block.has_type("text")).collect();
    let first_call = len - 1 - from_end;
    blocks.splice(first_call..first_call, texts);
    run[0].node.set("content", blocks);
}
