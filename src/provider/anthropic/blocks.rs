//! The rules that concern one block or one message alone.

use super::block::Block;
use super::thinking;
use crate::provider::calls::{NO_OUTPUT, input_object, orphan_blocks};
use crate::provider::profile::Profile;
use crate::provider::report::{Report, Rule, quoted};
use crate::provider::request::{Message, Role};
use crate::provider::tree::{Node, is_blank_text, text_block};

const FOREIGN_FIELDS: [&str; 8] =
    ["id", "source", "name", "refusal", "tool_calls", "reasoning", "reasoning_content", "reasoning_details"];

pub fn repair_system(body: &mut Node<'_>, report: &mut Report) {
    if !body.extract("system", |block| is_blank_text(block)).is_empty() {
        report.add(Rule::A8, None, "a text block of `system` is blank", "removed it");
    }
}

/// Returns whether the message is worth keeping.
pub fn repair(message: &mut Message<'_>, profile: &Profile, report: &mut Report) -> bool {
    let index = message.index;
    if message.role == Role::Unknown {
        message.apply_common_rules(&[], report);
        return true;
    }
    // Signed text cannot be mended, so it has to be judged first.
    let had_content = message.has_content();
    thinking::keep_signed(message, report);
    message.apply_common_rules(&FOREIGN_FIELDS, report);
    if message.role == Role::System && profile.has(Rule::A19) {
        report.add(Rule::A19, index, "the role `system` is inside `messages`", "made it user text");
        message.node.set("role", "user");
        message.node.remove("output_config");
        message.role = Role::User;
    }
    let (from_user, may_call) = (message.role == Role::User, message.role == Role::Assistant);
    if message.drop_blocks(|block| block.has_type("tool_use") && !(may_call && block.get("name").has_text())) {
        report.add(Rule::C4, index, "a call has no name, or is not the assistant's", "left it out");
    }
    drop_blank_text(message, report);
    for block in message.node.items_mut("content") {
        match Block::of(block) {
            Block::Call => repair_input(block, index, report),
            Block::Result => repair_result(block, index, report),
            _ => {}
        }
    }
    if !from_user && message.blocks().iter().any(|block| block.has_type("tool_result")) {
        report.add(Rule::A3, index, "a result is not in a user message", "made it text");
        results_to_text(message, |_| true);
    }
    if !had_content && message.is_empty() {
        report.add(Rule::A9, index, "the message is empty", "removed it");
    }
    !message.is_empty()
}

/// Replaces each result that `is_orphan` with what it says.
pub fn results_to_text<'a>(message: &mut Message<'a>, mut is_orphan: impl FnMut(usize) -> bool) {
    let mut blocks = Vec::new();
    for (nth, mut block) in message.take_blocks().into_iter().enumerate() {
        if block.has_type("tool_result") && is_orphan(nth) {
            let said = orphan_blocks(&block.get("tool_use_id").str(), block.take("content"));
            let fits = |block: &Node| match Block::of(block) {
                Block::Text => true,
                Block::Attachment | Block::Other => message.role == Role::User && !block.has_type("tool_reference"),
                // Outside the result, these would be taken for the conversation's own calls, results and thinking.
                _ => false,
            };
            blocks.extend(said.into_iter().map(|block| if fits(&block) { block } else { left_out(&block) }));
        } else {
            blocks.push(block);
        }
    }
    message.node.set("content", blocks);
}

fn drop_blank_text(message: &mut Message<'_>, report: &mut Report) {
    let content = message.node.get("content");
    if content.has_text() && content.is_blank() {
        message.take_blocks();
    } else {
        // The API is on record accepting white space beside calls, and it writes such blocks itself.
        let has_calls = content.items().iter().any(|block| block.has_type("tool_use"));
        if !message.drop_blocks(|block| is_blank_text(block) && !(has_calls && block.get("text").has_text())) {
            return;
        }
    }
    report.add(Rule::A8, message.index, "a text block is blank", "removed it");
}

fn repair_input(call: &mut Node<'_>, index: usize, report: &mut Report) {
    if !call.get("input").is_object() {
        let fault = format_args!("the input of call {} is not an object", quoted(&call.get("id").str()));
        report.add(Rule::A6, index, fault, "made it one");
        call.set("input", input_object(call.get("input").json()));
    }
}

fn repair_result(result: &mut Node<'_>, index: usize, report: &mut Report) {
    if !result.extract("content", |block| is_blank_text(block)).is_empty() {
        report.add(Rule::A8, index, "a text block of a result is blank", "removed it");
    }
    if !result.get("is_error").json().is_true() {
        return;
    }
    for block in result.items_mut("content").iter_mut().filter(|block| Block::of(block) == Block::Attachment) {
        report.add(Rule::A10, index, "an error result holds more than text", "put a note in its place");
        *block = left_out(block);
    }
    if result.get("content").items().is_empty() && result.get("content").is_blank() {
        report.add(Rule::A10, index, "an error result is empty", "gave it a placeholder");
        result.set("content", NO_OUTPUT);
    }
}

fn left_out(block: &Node<'_>) -> Node<'static> {
    text_block(&*format!("[{} left out]", block.get("type").str()))
}
