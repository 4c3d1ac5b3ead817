//! The tools that the provider runs itself. Their calls and results are both in the assistant's messages.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::{mem, slice};

use super::block::Block;
use crate::provider::report::Rule;
use crate::provider::request::{Request, Role};
use crate::provider::tree::Node;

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
        request.report.add(Rule::A16, message.index, fault, "removed it");
        let mut nths = 0..;
        let dropped =
            message.node.extract("content", |_| nths.next().is_some_and(|nth| lone.contains(&(position, nth))));
        removed.extend(dropped.iter().map(|block| block.get("id").str()));
    }
    if removed.is_empty() {
        return;
    }
    // A call that the removed code made stays, as one that the model made itself.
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
