//! Thinking blocks. They are signed, so the only repair is to leave one out.

use super::block::{Block, assistant_runs};
use crate::provider::report::{Report, Rule};
use crate::provider::request::{Message, Request, Role};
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

/// A response does not end with thinking. Where it `must_open` with it too, other thinking has to go.
pub fn keep_enclosed(messages: &mut Vec<Message<'_>>, must_open: bool, report: &mut Report) {
    let mut edited = false;
    for run in assistant_runs(messages).filter(|run| !run.iter().all(Message::is_answered)) {
        let thinks = |block: &Block| *block == Block::Thinking;
        let total = Block::all(run).filter(thinks).count();
        let (mut kept, fault) = if total == 0 {
            continue;
        } else if !must_open || Block::all(run).find(|block| *block != Block::Other) == Some(Block::Thinking) {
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

/// Turns thinking off where the API would refuse to have it on, and then the edits that need it too.
pub fn settle_settings(request: &mut Request<'_>) {
    let [mode, budget] = request.body.get("thinking").json().pick(["type", "budget_tokens"]);
    let has_no_room =
        budget.count().zip(request.body.get("max_tokens").json().count()).is_some_and(|(budget, max)| budget >= max);
    if let Some(index) = mode.is("enabled").then(|| loop_without_thinking(request)).flatten() {
        let fault = "thinking is on, but the unfinished tool loop does not start with a thinking block";
        request.report.add(Rule::A14, index, fault, "turned thinking off");
        request.body.remove("thinking");
    } else if has_no_room && request.has_own_limit && !request.base.has("thinking") {
        // Some models do think for longer than `max_tokens`, so this is sure only of a limit that the caller has lowered.
        request.remove_setting(Rule::A23, &["thinking"], "has a budget that `max_tokens` leaves no room for");
    }
    if request.body.get("thinking").is_nullish() && request.body.get("context_management").exists() {
        drop_clearing_edits(request);
    }
}

/// The first message of the tool loop that the request ends in, if none of its replies has thinking.
fn loop_without_thinking(request: &Request<'_>) -> Option<usize> {
    let is_spoken = |message: &&Message| matches!(message.role, Role::User | Role::Assistant);
    let has = |message: &Message, wanted| Block::all(std::slice::from_ref(message)).any(|block| block == wanted);
    let messages: Vec<_> = request.all().filter(is_spoken).collect();
    let in_loop = |run: &&[&Message]| run[0].role == Role::Assistant || has(run[0], Block::Result);
    let turn = messages.chunk_by(|a, b| a.role == b.role).rev().take_while(in_loop).flatten();
    // A result that the server has answered shows that it takes this loop as it is, but only with the parent's `thinking`.
    let is_proof = |it: &Message| it.is_answered() && has(it, Block::Result) && !request.base.has("thinking");
    let is_sound = turn.clone().any(|it| has(it, Block::Thinking) || is_proof(it));
    (!is_sound && turn.clone().any(|it| has(it, Block::Result))).then(|| turn.map(|it| it.index).min())?
}

fn drop_clearing_edits(request: &mut Request<'_>) {
    let Some(management) = request.body.open_mut("context_management") else { return };
    management.open_mut("edits");
    let clears_thinking =
        |edit: &mut Node| edit.json().get("type").str().is_some_and(|it| it.starts_with("clear_thinking_"));
    if !management.extract("edits", clears_thinking).is_empty() {
        if management.members().len() == 1 && management.get("edits").items().is_empty() {
            request.body.remove("context_management");
        }
        request.report.note(Rule::A23, None, "an edit clears thinking, which is off", "removed the edit");
    }
}
