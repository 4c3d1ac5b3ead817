//! The rules for the order of messages: calls and their results, the tools that the provider runs itself within the
//! assistant's messages, and how a conversation and a response end.
//!
//! The API wants the result of each `tool_use` at the start of the next user message, and each call id only once in a
//! request.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::{mem, slice};

use super::blocks::{self, Block, assistant_runs};
use crate::json::is_whitespace;
use crate::model::Pairing;
use crate::provider::calls::{Calls, fresh_id, is_plain};
use crate::provider::report::{Report, quoted};
use crate::provider::request::{CONTINUE, Message, Origin, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::tree::{Node, message};

const MAX_ID: usize = 128;

/// The ids of the calls in the messages so far.
#[derive(Default)]
struct Earlier<'a> {
    ids: HashSet<Cow<'a, str>>,
    /// The calls whose last result had the status `running`, and may be followed by another.
    running: HashSet<Cow<'a, str>>,
}

/// Gives each call one result, at the start of the next user message. With `is_continuation`, the calls that the first
/// results answer are on the server.
pub fn pair(request: &mut Request<'_>, is_continuation: bool) {
    let Request { answered, messages, report, waiting, .. } = request;
    let mut earlier = Earlier::default();
    for block in answered.iter().flat_map(Message::blocks) {
        earlier.note_status(block);
        earlier.ids.extend(block.has_type("tool_use").then(|| block.get("id").str()));
    }
    let mut rest = mem::replace(messages, Vec::with_capacity(messages.len())).into_iter().peekable();
    while let Some(first) = rest.peek().map(|message| message.index) {
        let (mut calls, mut index, step_start) = (Calls::default(), first, messages.len());
        while let Some(mut assistant) = rest
            .next_if(|it| it.role == Role::Assistant && (it.origin != Origin::Reply || messages.len() == step_start))
        {
            earlier.note_calls(&mut assistant, &mut calls, report);
            index = assistant.index;
            messages.push(assistant);
        }
        let is_out_of_sight = is_continuation && answered.is_empty() && messages.is_empty();
        let mut replies = Vec::new();
        while let Some(mut reply) = rest.next_if(|it| it.role != Role::Assistant) {
            if reply.role == Role::User && !is_out_of_sight {
                earlier.match_results(&mut reply, &mut calls, report);
            }
            replies.push(reply);
        }
        let placeholders = calls.placeholders(Rule::ToolUseAnswered, *waiting, report).into_iter();
        let placeholders =
            placeholders.map(|(call, text)| result(Node::of(&call.id), text.into(), false, &call.toolset_name));
        put_results_first(&mut replies, placeholders.collect(), index, report);
        messages.extend(replies.into_iter().filter(|reply| reply.is_answered() || !reply.is_empty()));
    }
}

/// A `tool_result` block. It has to repeat the `toolset_name` of its call.
pub fn result<'a>(id: Node<'a>, content: Node<'a>, failed: bool, toolset_name: &Node<'a>) -> Node<'a> {
    Node::object([
        ("type", "tool_result".into()),
        ("tool_use_id", id),
        ("content", content),
        ("is_error", failed.then(|| Node::of(true)).into()),
        ("toolset_name", (!toolset_name.is_nullish()).then(|| toolset_name.clone()).into()),
    ])
}

impl<'a> Earlier<'a> {
    fn note_status(&mut self, block: &Node<'a>) {
        if block.get("status").is("running") {
            self.running.insert(block.get("tool_use_id").str());
        } else if !self.running.is_empty() && block.has_type("tool_result") {
            self.running.remove(&block.get("tool_use_id").str());
        }
    }

    fn note_calls(&mut self, assistant: &mut Message<'a>, calls: &mut Calls<'a>, report: &mut Report) {
        let (index, is_answered) = (assistant.index, assistant.is_answered());
        for call in assistant.node.items_mut("content").iter_mut().filter(|block| block.has_type("tool_use")) {
            let written = call.get("id").str();
            let fault = match is_plain(&written, MAX_ID) {
                true => self.ids.contains(&written).then_some((Rule::UniqueToolUseId, "is used twice in the request")),
                false => Some((Rule::LegalToolUseId, "does not match [a-zA-Z0-9_-]{1,128}")),
            };
            let fresh = |id: &str| fresh_id(id, self.ids.len(), &|id| self.ids.contains(id));
            let id = calls.add(call, index, fault.filter(|_| !is_answered), fresh, report);
            self.ids.extend(Some(id).filter(|id| is_plain(id, MAX_ID)));
        }
    }

    fn match_results(&mut self, reply: &mut Message<'a>, calls: &mut Calls<'a>, report: &mut Report) {
        let (index, is_answered, mut kept, mut orphans) = (reply.index, reply.is_answered(), 0, HashSet::new());
        reply.drop_blocks(|block| {
            let id = block.get("tool_use_id").str();
            let pairing = block.has_type("tool_result").then(|| calls.answer(block, "tool_use_id"));
            match pairing.filter(|_| !is_answered && !self.running.contains(&id)) {
                Some(Pairing::Repeat) => {
                    report.add(
                        Rule::UniqueToolUseId,
                        index,
                        format_args!("call {} has a second result", quoted(&id)),
                        "removed it",
                    );
                    return true;
                }
                Some(Pairing::Orphan) => {
                    let fault = format_args!("the result for {} answers no call of the message before it", quoted(&id));
                    report.add(Rule::ResultHasToolUse, index, fault, "made it text");
                    orphans.insert(kept);
                }
                Some(Pairing::Call(_)) | None => self.note_status(block),
            }
            kept += 1;
            false
        });
        if !orphans.is_empty() {
            blocks::results_to_text(reply, |nth| orphans.contains(&nth));
        }
    }
}

/// Gathers the results in one message, unless they are all there and all at the start.
fn put_results_first<'a>(
    replies: &mut Vec<Message<'a>>,
    placeholders: Vec<Node<'a>>,
    index: usize,
    report: &mut Report,
) {
    let is_result = |block: Block| block == Block::Result;
    let has_results = |it: &Message| Block::Result.is_in(it);
    let is_late = Block::all(replies).skip_while(|block| !block.is_content()).any(is_result);
    if is_late && !replies.iter().all(Message::is_answered) {
        report.add(
            Rule::ResultsFirst,
            replies[0].index,
            "other content comes before a result",
            "moved the results to the front",
        );
    } else if placeholders.is_empty() {
        return;
    } else if let Some(last) = replies.iter().rposition(has_results)
        && replies[last].is_answered()
        && !Block::all(&replies[..=last]).any(Block::is_content)
    {
        // The API joins this to the message before it, which can thus keep its bytes.
        return replies.insert(last + 1, Message::added(index, Role::User, message("user", placeholders)));
    }
    if !replies.first().is_some_and(has_results) {
        replies.insert(0, Message::added(index, Role::User, message("user", Vec::new())));
    }
    let users = replies.iter_mut().filter(|it| it.role == Role::User);
    let results = users.flat_map(|it| it.node.extract("content", |block| block.has_type("tool_result")));
    let mut blocks: Vec<_> = results.chain(placeholders).collect();
    blocks.append(&mut replies[0].take_blocks());
    replies[0].node.set("content", blocks);
    replies.iter_mut().filter(|it| !it.node.is_intact()).for_each(|it| it.origin = Origin::Added);
}

/// A message's position among all of a request's, and a block's in that message.
type Place = (usize, usize);

/// Removes the calls that never got a result, and the results that have no call. While a turn goes on, a result may
/// yet come in the next response.
pub fn drop_lone_blocks(request: &mut Request<'_>) {
    let (lone, first) = (lone_blocks(request), request.answered.len());
    let mut removed = HashSet::new();
    for (position, message) in (first..).zip(&mut request.messages) {
        if message.is_answered() || lone.range((position, 0)..(position + 1, 0)).next().is_none() {
            continue;
        }
        let fault = "the call of a server tool has no result, or its result no call";
        request.report.add(Rule::ServerToolPaired, message.index, fault, "removed it");
        let mut nths = 0..;
        let dropped =
            message.node.extract("content", |_| nths.next().is_some_and(|nth| lone.contains(&(position, nth))));
        removed.extend(dropped.iter().map(|block| block.get("id").str()));
    }
    if removed.is_empty() {
        return;
    }
    // A call whose `caller` was just removed stays, without `caller`, as if the model had made it itself.
    for call in request.messages.iter_mut().flat_map(|message| message.node.items_mut("content")) {
        if caller_of(call).is_some_and(|id| removed.contains(&*id)) {
            call.remove("caller");
        }
    }
    request.messages.retain(|message| message.is_answered() || !message.is_empty());
}

/// Whether code that the server runs has made a call, and has not ended since.
pub fn has_paused_code(request: &Request<'_>) -> bool {
    let mut paused = HashSet::new();
    for block in request.all().flat_map(|message| message.blocks()) {
        paused.extend(caller_of(block));
        if Block::of(block) == Block::ServerResult {
            paused.remove(&*block.get("tool_use_id").str());
        }
    }
    !paused.is_empty()
}

fn caller_of<'n>(call: &'n Node<'_>) -> Option<Cow<'n, str>> {
    call.get("caller").json().get("tool_id").str()
}

/// The places of the server tools' calls that will get no result, and of their results that have no call.
fn lone_blocks(request: &Request<'_>) -> BTreeSet<Place> {
    let (mut open, mut lone) = (HashMap::new(), BTreeSet::new());
    for (position, message) in request.all().enumerate() {
        if message.role == Role::User && !open.is_empty() && Block::all(slice::from_ref(message)).any(Block::is_content)
        {
            lone.extend(mem::take(&mut open).into_values());
        }
        for (nth, block) in message.blocks().iter().enumerate().filter(|_| message.role == Role::Assistant) {
            match Block::of(block) {
                Block::ServerCall => lone.extend(open.insert(block.get("id").str(), (position, nth))),
                Block::ServerResult if open.remove(&block.get("tool_use_id").str()).is_none() => {
                    lone.insert((position, nth));
                }
                _ => {}
            }
        }
    }
    lone
}

/// Adds a user message after a final assistant message. One that ends with a server tool's call is no prefill: sending
/// it back is how a paused turn goes on.
pub fn follow_prefill(messages: &mut Vec<Message<'_>>, report: &mut Report) {
    let is_paused = Block::all(messages).next_back() == Some(Block::ServerCall);
    if let Some(index) = messages.last().filter(|it| it.role == Role::Assistant && !is_paused).map(|it| it.index) {
        report.add(
            Rule::EndsWithUser,
            index,
            "some models do not accept a prefill as the last message",
            "added a user message",
        );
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
        report.add(Rule::PrefillTrimmed, index, "the prefill ends in white space", "trimmed it");
        holder.set(key, text.trim_end_matches(is_whitespace));
    }
}

pub fn put_calls_last(request: &mut Request<'_>) {
    if request.profile.has(Rule::NoTextAfterCall) {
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
    report.add(Rule::NoTextAfterCall, run[0].index, "text follows the last call", "moved it before the calls");
    let mut blocks: Vec<_> = run.iter_mut().flat_map(Message::take_blocks).collect();
    let len = blocks.len();
    let texts: Vec<_> = blocks.extract_if(len - after_calls.., |block| block.has_type("text")).collect();
    let first_call = len - 1 - from_end;
    blocks.splice(first_call..first_call, texts);
    run[0].node.set("content", blocks);
}
