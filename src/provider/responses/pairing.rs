//! Every call that the client answers has an output somewhere after it, and every output has its call.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::mem;

use super::item::{self, as_call, as_output, is_plain_output};
use crate::model::Ledger;
use crate::provider::calls::{fresh_id, orphan_parts, placeholder};
use crate::provider::report::{Rule, quoted};
use crate::provider::request::{Message, Request, Role};
use crate::provider::tree::{Node, message};

const MAX_CALL_ID: usize = 64;

/// With `has_unseen_calls`, an output may answer a call that is on the server.
pub fn pair(request: &mut Request<'_>, has_unseen_calls: bool) {
    let mut open = match_outputs(request, has_unseen_calls).into_iter().peekable();
    if open.peek().is_none() {
        return;
    }
    let Request { messages, report, waiting, .. } = request;
    // A step's placeholders come after the outputs that it has, and before whatever is said next.
    let mut due = Vec::new();
    for (position, mut message) in mem::take(messages).into_iter().enumerate() {
        let continues_step =
            message.role == Role::Assistant && messages.last().is_some_and(|it| it.role == Role::Assistant);
        let is_new_speech = message.node.get("role").exists() && !message.node.get("id").exists();
        if message.role != Role::Tool && (is_new_speech || !continues_step) {
            messages.append(&mut due);
        }
        if let (Some(_), Some((kind, key))) = (open.next_if_eq(&position), as_call(&message.node)) {
            let (index, id) = (message.index, message.node.get(key).str());
            let text = placeholder(Rule::R1, index, &id, *waiting, report);
            match item::placeholder(kind, &id, message.node.get("caller").clone(), text) {
                Some(output) => due.push(Message::added(index, Role::Tool, output)),
                None => message = Message::added(index, Role::Assistant, in_words(&message.node, text)),
            }
        }
        messages.push(message);
    }
    messages.append(&mut due);
}

/// A call whose output has no room for text, as something that the assistant says.
fn in_words(call: &Node<'_>, outcome: &str) -> Node<'static> {
    let [name, arguments] = item::name_and_arguments(call).map(|json| json.str().unwrap_or(json.compact()));
    item::say(Role::Assistant, Node::of(format!("[Made a {name} with {arguments}. {outcome}]")))
}

/// Returns the positions of the calls that have no output, in order.
fn match_outputs(request: &mut Request<'_>, has_unseen_calls: bool) -> Vec<usize> {
    let Request { answered, messages, report, .. } = request;
    let (mut open, mut renamed) = (Ledger::default(), HashMap::<Cow<str>, String>::new());
    let mut called = HashSet::new();
    // For each type of output, the ids given to calls that had none. Outputs that have none take them in order.
    let mut made_up = Ledger::default();
    if messages.iter().any(|message| message.role == Role::Tool) {
        called.extend(answered.iter().filter_map(|it| Some(it.node.get(as_call(&it.node)?.1).str())));
    }
    for (position, message) in messages.iter_mut().enumerate() {
        let (index, is_answered, node) = (message.index, message.is_answered(), &mut message.node);
        if let Some((output_type, key)) = as_call(node) {
            if !node.get(key).has_text() && !is_answered {
                report.add(Rule::R12, index, format_args!("a call has no id"), "gave it and its output one");
                let fresh = fresh_id("", position, &|id| called.contains(id));
                node.set(key, fresh.as_str());
                made_up.open_another(&output_type.into(), fresh);
            }
            let id = node.get(key).str();
            if id.len() > MAX_CALL_ID && key == "call_id" && !is_answered {
                let fault = format_args!("the call id {} has more than 64 characters", quoted(&id));
                report.add(Rule::R12, index, fault, "renamed the call and its output");
                let fresh = renamed.entry(id.clone()).or_insert_with(|| fresh_id(&id, 0, &|id| called.contains(id)));
                node.set(key, fresh.as_str());
            }
            // A call that is `async` may wait for its output through later turns.
            if !node.get("async").json().is_true() {
                open.open_another(&(*id).into(), position);
            }
            called.insert(id);
        } else if let Some(key) = as_output(node) {
            if !node.get(key).has_text() {
                let Some(fresh) = made_up.take(&(*node.get("type").str()).into()) else { continue };
                node.set(key, fresh.as_str());
            }
            let id = node.get(key).str();
            open.take(&(*id).into());
            if let Some(fresh) = renamed.get(&id) {
                node.set(key, fresh.as_str());
            } else if !called.contains(&id) && is_plain_output(node) && !has_unseen_calls && !is_answered {
                report.add(
                    Rule::R2,
                    index,
                    format_args!("the output for {} has no call", quoted(&id)),
                    "made it user text",
                );
                *message = Message::added(index, Role::User, as_user_text(&id, node.take("output")));
            }
        }
    }
    open.waiting().copied().collect()
}

fn as_user_text<'a>(id: &str, output: Node<'a>) -> Node<'a> {
    message("user", orphan_parts(id, output, |text| item::text_part(Role::User, text)))
}
