//! The rules that concern one item, and those that tie reasoning to the items which followed it.

use std::collections::HashSet;
use std::mem;

use crate::json::Json;
use crate::provider::calls::is_plain;
use crate::provider::report::{Report, Rule, quoted};
use crate::provider::request::{Message, Request, Role};
use crate::provider::tree::Node;

pub fn repair_each(request: &mut Request<'_>) {
    let Request { answered, messages, report, .. } = request;
    let mut ids = HashSet::new();
    if messages.iter().any(|message| message.node.get("id").exists()) {
        ids.extend(answered.iter().map(|message| message.node.get("id").str()));
    }
    messages.retain_mut(|message| {
        let id = message.node.get("id").str();
        // This output has its call's id in place of one of its own.
        let has_own_id = !id.is_empty() && !message.node.has_type("local_shell_call_output");
        let is_repeat = has_own_id && !ids.insert(id.clone());
        if message.is_answered() {
            return true;
        }
        message.apply_common_rules(&["parsed_arguments"], report);
        if has_own_id && message.role != Role::Unknown && !message.node.has_type("mcp_approval_request") {
            let fault = match is_repeat {
                true => Some((Rule::R11, "is used twice")),
                false => (!is_plain(&id, usize::MAX)).then_some((Rule::R13, "does not match [a-zA-Z0-9_-]+")),
            };
            if let Some((rule, fault)) = fault {
                report.add(rule, message.index, format_args!("the item id {} {fault}", quoted(&id)), "removed the id");
                message.node.remove("id");
            }
        }
        repair_item(message, report)
    });
}

/// Returns whether the item is worth keeping.
fn repair_item(Message { index, node, .. }: &mut Message<'_>, report: &mut Report) -> bool {
    if node.has_type("function_call") {
        let arguments = node.get("arguments");
        if !node.get("name").has_text() || node.get("status").is("incomplete") {
            report.add(Rule::C4, *index, "a call is cut off", "left it out");
            return false;
        } else if !arguments.json().is_string() {
            report.add(Rule::O8, *index, "the arguments of a call are not a string", "wrote them as one");
            node.set("arguments", Node::of(arguments.json().or(Json::EMPTY_OBJECT).compact()));
        }
    } else if node.has_type("reasoning") && !node.get("summary").is_array() {
        report.add(Rule::R6, *index, "reasoning has no `summary`", "gave it an empty one");
        node.set("summary", Json::EMPTY_ARRAY);
    }
    true
}

/// The server takes reasoning only with the item that followed it, and an item that has its id only with its reasoning.
pub fn keep_reasoning_attached(request: &mut Request<'_>) {
    let Request { body, messages, report, .. } = request;
    let is_stored = body.get("store").json().bool() != Some(false);
    let is_unfindable =
        |item: &Node| !is_stored && item.get("encrypted_content").is_nullish() && item.get("id").exists();
    let mut is_followed = vec![false; messages.len()];
    for (position, next) in messages.iter().enumerate().skip(1).rev() {
        let next_stays = !next.node.has_type("reasoning") || (is_followed[position] && !is_unfindable(&next.node));
        // Reasoning that has no id is not looked up, and neither is what follows it.
        let is_known = next.node.get("id").exists() || !messages[position - 1].node.get("id").exists();
        is_followed[position - 1] =
            next.role == Role::Unknown || (next.role == Role::Assistant && next_stays && is_known);
    }
    let mut has_lost_reasoning = false;
    for (mut message, is_followed) in mem::take(messages).into_iter().zip(is_followed) {
        let (index, node) = (message.index, &message.node);
        has_lost_reasoning &= message.role == Role::Assistant;
        let fault = if message.is_answered() || !node.has_type("reasoning") {
            None
        } else if is_unfindable(node) {
            Some((Rule::R8, "reasoning has no `encrypted_content`, and `store` is false"))
        } else {
            (!is_followed).then_some((Rule::R4, "reasoning lacks the item that followed it"))
        };
        if let Some((rule, fault)) = fault {
            report.add(rule, index, fault, "removed it");
            has_lost_reasoning = true;
            continue;
        }
        // What follows reasoning that stays needs its id.
        has_lost_reasoning &= !node.has_type("reasoning");
        let can_lose_id = node.has_type("message") || node.get("call_id").exists();
        if has_lost_reasoning && can_lose_id && !message.is_answered() && message.node.remove("id") {
            report.add(Rule::R5, index, "the item has an id, but its reasoning is gone", "removed the id");
        }
        messages.push(message);
    }
}
