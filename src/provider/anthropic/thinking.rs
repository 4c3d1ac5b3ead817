//! Thinking blocks. They are signed, so the only repair is to leave one out.

use super::block::{Block, assistant_runs};
use crate::provider::report::{Report, Rule};
use crate::provider::request::{Message, Role};
use crate::provider::tree::Node;

fn is_thinking(block: &Node<'_>) -> bool {
    Block::of(block) == Block::Thinking
}

pub fn is_signed(block: &Node<'_>) -> bool {
    block.get(if block.has_type("thinking") { "signature" } else { "data" }).has_text()
}

pub fn keep_signed(message: &mut Message<'_>, report: &mut Report) {
    let (index, role) = (message.index, message.role);
    message.drop_blocks(|block| {
        let (rule, fault) = match block {
            _ if !is_thinking(block) => return false,
            _ if role != Role::Assistant || !is_signed(block) => (Rule::A12, "thinking is not signed by the model"),
            _ if block.get("thinking").has_half_character() => {
                (Rule::A11, "signed thinking holds half of a surrogate pair")
            }
            _ => return false,
        };
        report.add(rule, index, fault, "removed it");
        true
    });
}

/// A response that has thinking starts with it, and ends with something else.
pub fn keep_enclosed(messages: &mut Vec<Message<'_>>, report: &mut Report) {
    let mut edited = false;
    for run in assistant_runs(messages) {
        let thinks = |block: &Block| *block == Block::Thinking;
        let total = Block::all(run).filter(thinks).count();
        let (mut kept, fault) = if total == 0 {
            continue;
        } else if Block::all(run).next() == Some(Block::Thinking) {
            (total - Block::all(run).rev().take_while(thinks).count(), "the message ends with thinking")
        } else {
            (0, "the message has thinking but does not start with it")
        };
        for message in run {
            let mut is_surplus = || kept.checked_sub(1).map(|rest| kept = rest).is_none();
            if message.drop_blocks(|block| is_thinking(block) && is_surplus()) {
                report.add(Rule::A15, message.index, fault, "removed that thinking");
                edited = true;
            }
        }
    }
    if edited {
        messages.retain(|message| !message.is_empty());
    }
}

/// A signature covers all that came before it, so it does not survive a repair there.
pub fn drop_stale(run: &mut [Message<'_>], report: &mut Report) {
    if report.has_edit_before(run[0].index) {
        for message in run {
            if message.drop_blocks(|block| is_thinking(block)) {
                report.add(Rule::A13, message.index, "thinking was signed before an earlier repair", "removed it");
            }
        }
    }
}

/// With thinking on, a tool loop can only go on from a turn that has its thinking.
pub fn switch_off_if_missing(body: &mut Node<'_>, messages: &[Message<'_>], report: &mut Report) {
    if !body.get("thinking").json().get("type").is("enabled") {
        return;
    }
    let in_loop = |run: &&[Message]| run[0].role == Role::Assistant || Block::all(run).next() == Some(Block::Result);
    let turn = messages.chunk_by(|a, b| a.role == b.role).rev().take_while(in_loop);
    let has = |wanted| turn.clone().flat_map(Block::all).any(|block| block == wanted);
    if let Some(first) = turn.clone().last().filter(|_| has(Block::Result) && !has(Block::Thinking)) {
        let fault = "thinking is on, but the unfinished tool loop does not start with a thinking block";
        report.add(Rule::A14, first[0].index, fault, "turned thinking off");
        body.remove("thinking");
    }
}
