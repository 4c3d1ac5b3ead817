//! Every call has an id of its own and is answered once, at the start of the next user message.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;

use super::block::Block;
use super::blocks;
use crate::model::Pairing;
use crate::provider::calls::{Calls, Waiting, fresh_id, is_plain};
use crate::provider::report::{Report, Rule, quoted};
use crate::provider::request::{Message, Role};
use crate::provider::tree::{Node, message};

const MAX_ID: usize = 128;

pub fn pair(messages: &mut Vec<Message<'_>>, waiting: Option<Waiting>, report: &mut Report) {
    let mut rest = mem::replace(messages, Vec::with_capacity(messages.len())).into_iter().peekable();
    let mut ids = HashSet::new();
    let mut replies = Vec::new();
    while let Some(first) = rest.peek().map(|message| message.index) {
        let (mut calls, mut index) = (Calls::default(), first);
        while let Some(mut said) = rest.next_if(|it| it.role == Role::Assistant && (it.index == first || !it.streamed))
        {
            note_calls(&mut said, &mut calls, &mut ids, report);
            index = said.index;
            messages.push(said);
        }
        while let Some(mut reply) = rest.next_if(|it| it.role == Role::User) {
            match_results(&mut reply, &mut calls, report);
            replies.push(reply);
        }
        let placeholders = calls.placeholders(Rule::A1, waiting, report);
        put_results_first(&mut replies, placeholders.into_iter().map(|[id, text]| result(id, text)), index, report);
        messages.extend(replies.drain(..).filter(|reply| !reply.is_empty()));
    }
}

pub fn result<'a>(id: Node<'a>, content: Node<'a>) -> Node<'a> {
    Node::object([("type", "tool_result".into()), ("tool_use_id", id), ("content", content)])
}

fn note_calls<'a>(said: &mut Message<'a>, calls: &mut Calls<'a>, ids: &mut HashSet<Cow<'a, str>>, report: &mut Report) {
    for call in said.node.items_mut("content").iter_mut().filter(|block| block.has_type("tool_use")) {
        let written = call.get("id").str();
        let fault = if is_plain(&written, MAX_ID) {
            (!ids.insert(written.clone())).then_some((Rule::A4, "is used twice in the request"))
        } else {
            Some((Rule::A5, "does not match [a-zA-Z0-9_-]{1,128}"))
        };
        let mut sent = written.clone();
        if let Some((rule, fault)) = fault {
            let fault = format_args!("the call id {} {fault}", quoted(&written));
            report.add(rule, said.index, fault, "renamed the call and its result");
            sent = fresh_id(&written, ids.len(), |id| ids.contains(id)).into();
            call.set("id", &*sent);
            ids.insert(sent.clone());
        }
        calls.add(said.index, &written, sent);
    }
}

fn match_results<'a>(reply: &mut Message<'a>, calls: &mut Calls<'a>, report: &mut Report) {
    let (index, mut kept, mut orphans) = (reply.index, 0, BTreeSet::new());
    reply.drop_blocks(|block| {
        let id = block.get("tool_use_id").str();
        match block.has_type("tool_result").then(|| calls.answer(block, "tool_use_id")) {
            Some(Pairing::Repeat) => {
                report.add(Rule::A4, index, format_args!("call {} has a second result", quoted(&id)), "removed it");
                return true;
            }
            Some(Pairing::Orphan) => {
                let fault = format_args!("the result for {} answers no call of the message before it", quoted(&id));
                report.add(Rule::A3, index, fault, "made it text");
                orphans.insert(kept);
            }
            Some(Pairing::Call(_)) | None => {}
        }
        kept += 1;
        false
    });
    if !orphans.is_empty() {
        blocks::results_to_text(reply, |nth| orphans.contains(&nth));
    }
}

/// Gathers the results in one message, unless they are all there and all at the start.
fn put_results_first<'a>(
    replies: &mut Vec<Message<'a>>,
    placeholders: impl ExactSizeIterator<Item = Node<'a>>,
    index: usize,
    report: &mut Report,
) {
    let is_result = |block: Block| block == Block::Result;
    if Block::all(replies).skip_while(|block| is_result(*block)).any(is_result) {
        report.add(Rule::A2, replies[0].index, "other content comes before a result", "moved the results to the front");
    } else if placeholders.len() == 0 {
        return;
    }
    if !Block::all(&replies[..replies.len().min(1)]).any(is_result) {
        replies.insert(0, Message::new(index, message("user", Vec::new())));
    }
    let results = replies.iter_mut().flat_map(|it| it.node.extract("content", |block| block.has_type("tool_result")));
    let mut blocks: Vec<_> = results.chain(placeholders).collect();
    blocks.append(&mut replies[0].take_blocks());
    replies[0].node.set("content", blocks);
}

/// Removes the calls of server tools that never got a result, and the results that have no call. Says whether there
/// were any. While a turn goes on, a result may yet come in the next response.
pub fn drop_lone_server_blocks(messages: &mut Vec<Message<'_>>, report: &mut Report) -> bool {
    let (mut open, mut lone) = (BTreeMap::new(), BTreeSet::new());
    for (place, message) in messages.iter().enumerate() {
        if message.role == Role::User {
            if !open.is_empty() && Block::all(&messages[place..=place]).any(|block| block != Block::Result) {
                lone.extend(mem::take(&mut open).into_values());
            }
            continue;
        }
        for (nth, block) in message.blocks().iter().enumerate() {
            match Block::of(block) {
                Block::ServerCall => lone.extend(open.insert(block.get("id").str(), (place, nth))),
                Block::ServerResult if open.remove(&block.get("tool_use_id").str()).is_none() => {
                    lone.insert((place, nth));
                }
                _ => {}
            }
        }
    }
    let mut places: Vec<_> = lone.iter().map(|(place, _)| *place).collect();
    places.dedup();
    for place in places {
        let fault = "the call of a server tool has no result, or its result no call";
        report.add(Rule::A16, messages[place].index, fault, "removed it");
        let mut nths = 0..;
        messages[place].drop_blocks(|_| nths.next().is_some_and(|nth| lone.contains(&(place, nth))));
    }
    if !lone.is_empty() {
        messages.retain(|message| !message.is_empty());
    }
    !lone.is_empty()
}
