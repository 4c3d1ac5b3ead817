//! The kinds of content block, and the rules for blocks: for one block alone, for tool references and cache marks, and
//! for thinking.
//!
//! Thinking is signed, so it cannot be edited: its only repair is to leave it out.

use std::collections::HashSet;
use std::slice;

use crate::json::Json;
use crate::provider::calls::{NO_OUTPUT, input_object, orphan_blocks};
use crate::provider::profile::Profile;
use crate::provider::report::{Report, quoted};
use crate::provider::request::{Message, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::tree::{Node, is_blank_text, text_block};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    Text,
    /// Plain or redacted.
    Thinking,
    Call,
    Result,
    /// A call that the provider runs itself.
    ServerCall,
    ServerResult,
    /// An image, a document or a search result.
    Attachment,
    /// No rule knows it, so it is never the reason for a repair.
    Other,
}

impl Block {
    pub fn of(block: &Node<'_>) -> Self {
        match &*block.get("type").json().str().unwrap_or_default() {
            "text" => Self::Text,
            "thinking" | "redacted_thinking" => Self::Thinking,
            "tool_use" => Self::Call,
            "tool_result" => Self::Result,
            "image" | "document" | "search_result" => Self::Attachment,
            name if name.ends_with("_tool_use") => Self::ServerCall,
            name if name.ends_with("_tool_result") => Self::ServerResult,
            _ => Self::Other,
        }
    }

    /// Whether it is text or an attachment, as opposed to a result or a block that is not known.
    pub fn is_content(self) -> bool {
        matches!(self, Self::Text | Self::Attachment)
    }

    pub fn is_in(self, message: &Message<'_>) -> bool {
        Self::all(slice::from_ref(message)).any(|block| block == self)
    }

    /// The blocks of a run of messages, in which a string counts as one text block.
    pub fn all(run: &[Message<'_>]) -> impl DoubleEndedIterator<Item = Self> + Clone {
        run.iter().filter(|message| matches!(message.role, Role::User | Role::Assistant)).flat_map(|message| {
            let string = message.node.get("content").has_text().then_some(Self::Text);
            string.into_iter().chain(message.blocks().iter().map(Self::of))
        })
    }
}

pub fn assistant_runs<'m, 'a>(messages: &'m mut [Message<'a>]) -> impl Iterator<Item = &'m mut [Message<'a>]> {
    messages.chunk_by_mut(|a, b| a.role == b.role).filter(|run| run[0].role == Role::Assistant)
}

const FOREIGN_FIELDS: [&str; 8] =
    ["id", "source", "name", "refusal", "tool_calls", "reasoning", "reasoning_content", "reasoning_details"];

pub fn repair_system(body: &mut Node<'_>, report: &mut Report) {
    if !body.extract("system", |block| is_blank_text(block)).is_empty() {
        report.add(Rule::NoBlankText, None, "a text block of `system` is blank", "removed it");
    }
}

/// Applies the rules for one message alone. Returns whether the message is worth keeping.
pub fn repair_blocks(message: &mut Message<'_>, profile: &Profile, report: &mut Report) -> bool {
    let index = message.index;
    if message.role == Role::Unknown {
        message.apply_common_rules(&[], report);
        return true;
    }
    // Signed text cannot be mended, so it has to be judged first.
    let had_content = message.has_content();
    keep_signed(message, report);
    message.apply_common_rules(&FOREIGN_FIELDS, report);
    if message.role == Role::System && profile.has(Rule::NoSystemRole) {
        report.add(Rule::NoSystemRole, index, "the role `system` is inside `messages`", "made it user text");
        message.node.set("role", "user");
        message.node.remove("output_config");
        message.role = Role::User;
    }
    let (from_user, may_call) = (message.role == Role::User, message.role == Role::Assistant);
    if message.drop_blocks(|block| block.has_type("tool_use") && !(may_call && block.get("name").has_text())) {
        report.add(Rule::WholeCall, index, "a call has no name, or is not the assistant's", "left it out");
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
        report.add(Rule::ResultHasToolUse, index, "a result is not in a user message", "made it text");
        results_to_text(message, |_| true);
    }
    if !had_content && message.is_empty() {
        report.add(Rule::NoEmptyMessage, index, "the message is empty", "removed it");
    }
    !message.is_empty()
}

/// Replaces each result that `is_orphan` with a heading and its content.
pub fn results_to_text<'a>(message: &mut Message<'a>, mut is_orphan: impl FnMut(usize) -> bool) {
    let mut blocks = Vec::new();
    for (nth, mut block) in message.take_blocks().into_iter().enumerate() {
        if block.has_type("tool_result") && is_orphan(nth) {
            let content = orphan_blocks(&block.get("tool_use_id").str(), block.take("content"));
            let fits = |block: &Node| match Block::of(block) {
                Block::Text => true,
                Block::Attachment | Block::Other => message.role == Role::User && !block.has_type("tool_reference"),
                // Outside the result, these would be taken for the conversation's own calls, results and thinking.
                _ => false,
            };
            blocks.extend(content.into_iter().map(|block| if fits(&block) { block } else { left_out(&block) }));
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
    report.add(Rule::NoBlankText, message.index, "a text block is blank", "removed it");
}

fn repair_input(call: &mut Node<'_>, index: usize, report: &mut Report) {
    if !call.get("input").is_object() {
        let fault = format_args!("the input of call {} is not an object", quoted(&call.get("id").str()));
        report.add(Rule::InputIsObject, index, fault, "made it one");
        call.set("input", input_object(call.get("input").json()));
    }
}

fn repair_result(result: &mut Node<'_>, index: usize, report: &mut Report) {
    if !result.extract("content", |block| is_blank_text(block)).is_empty() {
        report.add(Rule::NoBlankText, index, "a text block of a result is blank", "removed it");
    }
    if !result.get("is_error").json().is_true() {
        return;
    }
    for block in result.items_mut("content").iter_mut().filter(|block| Block::of(block) == Block::Attachment) {
        report.add(Rule::FailedResultHasText, index, "an error result holds more than text", "put a note in its place");
        *block = left_out(block);
    }
    if result.get("content").items().is_empty() && result.get("content").is_blank() {
        report.add(Rule::FailedResultHasText, index, "an error result is empty", "gave it a placeholder");
        result.set("content", NO_OUTPUT);
    }
}

fn left_out(block: &Node<'_>) -> Node<'static> {
    text_block(&*format!("[{} left out]", block.get("type").str()))
}

const MAX_CACHE_MARKS: usize = 4;

/// A `tool_reference` in a result names a tool that the request declares.
pub fn repair_references(request: &mut Request<'_>) {
    let tools = request.body.get("tools").items();
    // With a `tool_addition` block or a tool without a `name`, not all names are known, so no reference is removed.
    let is_open_ended = |request: &Request| {
        let adds_tools = request.all().flat_map(Message::blocks).any(|block| block.has_type("tool_addition"));
        adds_tools || request.body.get("tools").items().iter().any(|tool| !tool.get("name").exists())
    };
    let declared: HashSet<_> = tools.iter().map(|tool| tool.get("name").str()).collect();
    let is_dangling = |reference: Json| {
        let [kind, name] = reference.pick(["type", "tool_name"]);
        kind.is("tool_reference") && !declared.contains(&*name.str().unwrap_or_default())
    };
    let dangles = |block: &Node| {
        let listed = block.get("content").items().iter().filter(|it| it.has_type("tool_reference")).map(Node::json);
        listed.chain(block.get("content").get("tool_references").json().items()).any(is_dangling)
    };
    let is_faulty = |message: &Message| !message.is_answered() && message.blocks().iter().any(dangles);
    if !request.messages.iter().any(is_faulty) || is_open_ended(request) {
        return;
    }
    for message in request.messages.iter_mut().filter(|message| is_faulty(message)) {
        let mut removed = Vec::new();
        for block in message.node.items_mut("content") {
            for item in block.items_mut("content").iter_mut().filter(|item| is_dangling(item.json())) {
                let name = item.get("tool_name").str();
                *item = text_block(&*format!("[the tool {name} is not available]"));
                removed.push(name.into_owned());
            }
            if let Some(found) = block.get_mut("content").filter(|found| found.get("tool_references").exists()) {
                found.open_mut("tool_references");
                let dangling = found.extract("tool_references", |reference| is_dangling(reference.json()));
                removed.extend(dangling.iter().filter_map(|it| it.json().get("tool_name").str().map(String::from)));
            }
        }
        for name in removed {
            let fault = format_args!("a result refers to the tool {}, which is not declared", quoted(&name));
            request.report.add(Rule::ToolReferenceDeclared, message.index, fault, "removed the reference");
        }
    }
}

/// Keeps the first marks, so that what a message becomes does not depend on those after it.
pub fn limit_cache_marks(request: &mut Request<'_>) {
    let Request { body, answered, messages, report, is_answered, .. } = request;
    let mut marks = usize::from(!body.get("cache_control").is_nullish());
    let mut count = |block: &mut Node<'_>, index: Option<usize>, is_answered: bool| {
        if !block.get("cache_control").is_nullish() {
            marks += 1;
            if marks > MAX_CACHE_MARKS && !is_answered {
                report.add(
                    Rule::MessagesLimits,
                    index,
                    "there are more than four `cache_control` marks",
                    "removed this one",
                );
                block.remove("cache_control");
            }
        }
    };
    for key in ["tools", "system"] {
        body.items_mut(key).iter_mut().for_each(|block| count(block, None, *is_answered));
    }
    for message in answered.iter_mut().chain(messages) {
        let (index, is_answered) = (Some(message.index), message.is_answered());
        for block in message.node.items_mut("content") {
            block.items_mut("content").iter_mut().for_each(|inner| count(inner, index, is_answered));
            count(block, index, is_answered);
        }
    }
}

fn is_thinking(block: &Node<'_>) -> bool {
    Block::of(block) == Block::Thinking
}

pub fn is_signed(block: &Node<'_>) -> bool {
    block.get(if block.has_type("thinking") { "signature" } else { "data" }).has_text()
}

fn keep_signed(message: &mut Message<'_>, report: &mut Report) {
    let (index, role) = (message.index, message.role);
    message.drop_blocks(|block| {
        let (rule, fault) = match block {
            _ if !is_thinking(block) => return false,
            _ if role != Role::Assistant || !is_signed(block) => {
                (Rule::ThinkingSigned, "thinking is not signed by the model")
            }
            _ if block.get("thinking").has_half_character() => {
                (Rule::ThinkingUnchanged, "signed thinking holds half of a surrogate pair")
            }
            _ => return false,
        };
        report.add(rule, index, fault, "removed it");
        true
    });
}

/// Applies `ThinkingNotLast`: removes the thinking that ends a response. With `must_open`, a response that does not
/// start with thinking loses all of it.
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
                report.add(Rule::ThinkingNotLast, message.index, fault, "removed that thinking");
                edited = true;
            }
        }
    }
    if edited {
        messages.retain(|message| !message.is_empty());
    }
}

/// Removes the thinking that follows any repair, since a signature covers all that came before it.
pub fn drop_stale(messages: &mut [Message<'_>], report: &mut Report) {
    for run in assistant_runs(messages) {
        let is_stale = report.has_edit_before(run[0].index);
        for message in run.iter_mut().filter(|_| is_stale) {
            if message.drop_blocks(|block| is_thinking(block)) {
                report.add(
                    Rule::SignedPrefixUnchanged,
                    message.index,
                    "thinking was signed before an earlier repair",
                    "removed it",
                );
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
        request.report.add(Rule::ToolLoopHasThinking, index, fault, "turned thinking off");
        request.body.remove("thinking");
    } else if has_no_room && request.has_own_limit && !request.base.has("thinking") {
        // Some models do think for longer than `max_tokens`, so this is sure only of a limit that the caller has
        // lowered.
        request.remove_setting(
            Rule::ThinkingFitsSettings,
            &["thinking"],
            "has a budget that `max_tokens` leaves no room for",
        );
    }
    if request.body.get("thinking").is_nullish() && request.body.get("context_management").exists() {
        drop_clearing_edits(request);
    }
}

/// The first message of the tool loop that the request ends in, if none of its replies has thinking.
fn loop_without_thinking(request: &Request<'_>) -> Option<usize> {
    let is_spoken = |message: &&Message| matches!(message.role, Role::User | Role::Assistant);
    let messages: Vec<_> = request.all().filter(is_spoken).collect();
    let in_loop = |run: &&[&Message]| run[0].role == Role::Assistant || Block::Result.is_in(run[0]);
    let turn = messages.chunk_by(|a, b| a.role == b.role).rev().take_while(in_loop).flatten();
    // A result that the server has answered shows that it takes this loop as it is, but only with the parent's
    // `thinking`.
    let is_proof = |it: &Message| it.is_answered() && Block::Result.is_in(it) && !request.base.has("thinking");
    let is_sound = turn.clone().any(|it| Block::Thinking.is_in(it) || is_proof(it));
    (!is_sound && turn.clone().any(|it| Block::Result.is_in(it))).then(|| turn.map(|it| it.index).min())?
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
        request.report.note(
            Rule::ThinkingFitsSettings,
            None,
            "an edit clears thinking, which is off",
            "removed the edit",
        );
    }
}
