//! The kinds of item, and the rules: for one item, for reasoning and what followed it, and that every call which the
//! client answers has an output somewhere after it, and every output its call.
//!
//! Items refer to each other by id, and the server looks those ids up. So removing reasoning also takes the `id` from
//! the items that followed it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::mem;

use crate::json::{Json, object};
use crate::model::Ledger;
use crate::provider::calls::{self, fresh_id, is_plain, orphan_parts};
use crate::provider::report::{Report, quoted};
use crate::provider::request::{Message, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::tree::{Node, message};

/// The type of each call that the client answers, and that of its answer.
const PAIRS: [(&str, &str); 8] = [
    ("function_call", "function_call_output"),
    ("custom_tool_call", "custom_tool_call_output"),
    ("shell_call", "shell_call_output"),
    ("local_shell_call", "local_shell_call_output"),
    ("apply_patch_call", "apply_patch_call_output"),
    ("computer_call", "computer_call_output"),
    ("tool_search_call", "tool_search_output"),
    ("mcp_approval_request", "mcp_approval_response"),
];

/// If the client has to answer `item`: the type of the answer, and the member that holds the id which pairs them.
pub fn as_call(item: &Node<'_>) -> Option<(&'static str, &'static str)> {
    let kind = item.get("type");
    let (call, answer) = PAIRS.into_iter().find(|(call, _)| kind.is(call))?;
    let is_the_servers = call == "tool_search_call" && !item.get("execution").is("client");
    (!is_the_servers).then_some((answer, if call == "mcp_approval_request" { "id" } else { "call_id" }))
}

/// If `item` answers a call: the member that holds the id which pairs them, which it may lack.
pub fn as_output(item: &Node<'_>) -> Option<&'static str> {
    let kind = item.get("type");
    Some(match PAIRS.into_iter().find(|(_, answer)| kind.is(answer))?.0 {
        "mcp_approval_request" => "approval_request_id",
        "local_shell_call" if !item.get("call_id").exists() => "id",
        _ => "call_id",
    })
}

/// Whether `item` is an output that holds text or parts, and no shape of its own.
pub fn is_plain_output(item: &Node<'_>) -> bool {
    item.has_type("function_call_output") || item.has_type("custom_tool_call_output")
}

/// Whether the model wrote `item`, which has no role.
pub fn is_the_models(item: &Node<'_>) -> bool {
    let kind = item.get("type").str();
    matches!(&*kind, "reasoning" | "mcp_approval_request" | "mcp_list_tools" | "program") || kind.ends_with("_call")
}

/// The name of a call and its arguments, whatever its type calls them.
pub fn name_and_arguments<'n>(call: &'n Node<'_>) -> [Json<'n>; 2] {
    let first_of = |keys: &[&str]| keys.iter().map(|key| call.get(key).json()).fold(Json::ABSENT, Json::or);
    [first_of(&["name", "type"]), first_of(&["arguments", "input", "action", "actions", "operation"])]
}

/// OpenAI needs no `type` on a message, but llama.cpp needs it on the assistant's.
pub fn text_message<'a>(role: Role, text: Node<'a>) -> Node<'a> {
    match role {
        Role::Assistant => Node::object([("type", "message".into()), ("role", "assistant".into()), ("content", text)]),
        _ => message("user", text),
    }
}

pub fn text_part<'a>(role: Role, text: Node<'a>) -> Node<'a> {
    let kind = if role == Role::Assistant { "output_text" } else { "input_text" };
    Node::object([("type", kind.into()), ("text", text)])
}

/// An answer of the type `kind` to the call `id`, which holds `text`. `None` for a type that has no room for text.
pub fn placeholder<'a>(kind: &'static str, id: &str, caller: Node<'a>, text: &str) -> Option<Node<'a>> {
    let (id, output) = (Node::of(id), Node::from(text));
    let members = match kind {
        "function_call_output" | "custom_tool_call_output" => vec![("call_id", id), ("output", output)],
        // The SDK has `id` for this one, and servers `call_id`.
        "local_shell_call_output" => vec![("id", id.clone()), ("call_id", id), ("output", output)],
        "shell_call_output" => {
            let run = object! { "stdout": text, "stderr": "", "outcome": object! { "type": "timeout" } };
            vec![("call_id", id), ("output", Node::of([run]))]
        }
        "apply_patch_call_output" => vec![("call_id", id), ("status", "failed".into()), ("output", output)],
        "tool_search_output" => {
            vec![("call_id", id), ("execution", "client".into()), ("tools", Json::EMPTY_ARRAY.into())]
        }
        "mcp_approval_response" => vec![("approval_request_id", id), ("approve", Node::of(false)), ("reason", output)],
        _ => return None,
    };
    let caller = (!caller.is_nullish()).then_some(("caller", caller));
    Some(Node::object([("type", kind.into())].into_iter().chain(members).chain(caller)))
}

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
                true => Some((Rule::UniqueItemId, "is used twice")),
                false => (!is_plain(&id, usize::MAX)).then_some((Rule::LegalItemId, "does not match [a-zA-Z0-9_-]+")),
            };
            if let Some((rule, fault)) = fault {
                report.add(rule, message.index, format_args!("the item id {} {fault}", quoted(&id)), "removed the id");
                message.node.remove("id");
            }
        }
        repair_item(message, report)
    });
}

/// Applies the rules for one item alone. Returns whether the item is worth keeping.
fn repair_item(Message { index, node, .. }: &mut Message<'_>, report: &mut Report) -> bool {
    if node.has_type("function_call") {
        let arguments = node.get("arguments");
        if !node.get("name").has_text() || node.get("status").is("incomplete") {
            report.add(Rule::WholeCall, *index, "a call is cut off", "left it out");
            return false;
        } else if !arguments.json().is_string() {
            report.add(
                Rule::ArgumentsAreString,
                *index,
                "the arguments of a call are not a string",
                "wrote them as one",
            );
            node.set("arguments", Node::of(arguments.json().or(Json::EMPTY_OBJECT).compact()));
        }
    } else if node.has_type("reasoning") && !node.get("summary").is_array() {
        report.add(Rule::ReasoningHasSummary, *index, "reasoning has no `summary`", "gave it an empty one");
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
            Some((Rule::ReasoningEncrypted, "reasoning has no `encrypted_content`, and `store` is false"))
        } else {
            (!is_followed).then_some((Rule::ReasoningHasItem, "reasoning lacks the item that followed it"))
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
            report.add(
                Rule::ItemHasReasoning,
                index,
                "the item has an id, but its reasoning is gone",
                "removed the id",
            );
        }
        messages.push(message);
    }
}

const MAX_CALL_ID: usize = 64;

/// Gives each call that lacks an output a placeholder. With `has_unseen_calls`, an output may answer a call that is on
/// the server.
pub fn pair(request: &mut Request<'_>, has_unseen_calls: bool) {
    let mut open = match_outputs(request, has_unseen_calls).into_iter().peekable();
    if open.peek().is_none() {
        return;
    }
    let Request { messages, report, waiting, .. } = request;
    // A step's placeholders come after the outputs that it has, and before the next message.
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
            let text = calls::placeholder(Rule::CallHasOutput, index, &id, *waiting, report);
            match placeholder(kind, &id, message.node.get("caller").clone(), text) {
                Some(output) => due.push(Message::added(index, Role::Tool, output)),
                None => message = Message::added(index, Role::Assistant, in_words(&message.node, text)),
            }
        }
        messages.push(message);
    }
    messages.append(&mut due);
}

/// A call whose output has no room for text, rendered as an assistant message.
fn in_words(call: &Node<'_>, outcome: &str) -> Node<'static> {
    let [name, arguments] = name_and_arguments(call).map(|json| json.str().unwrap_or(json.compact()));
    text_message(Role::Assistant, Node::of(format!("[Made a {name} with {arguments}. {outcome}]")))
}

/// Repairs call ids, and outputs that have no call. Returns the positions of the calls that have no output, in order.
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
                report.add(Rule::ResponsesCallIdLength, index, "a call has no id", "gave it and its output one");
                let fresh = fresh_id("", position, &|id| called.contains(id));
                node.set(key, fresh.as_str());
                made_up.open_another(&output_type.into(), fresh);
            }
            let id = node.get(key).str();
            if id.len() > MAX_CALL_ID && key == "call_id" && !is_answered {
                let fault = format_args!("the call id {} has more than 64 characters", quoted(&id));
                report.add(Rule::ResponsesCallIdLength, index, fault, "renamed the call and its output");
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
                let fault = format_args!("the output for {} has no call", quoted(&id));
                report.add(Rule::OutputHasCall, index, fault, "made it user text");
                *message = Message::added(index, Role::User, as_user_text(&id, node.take("output")));
            }
        }
    }
    open.waiting().copied().collect()
}

fn as_user_text<'a>(id: &str, output: Node<'a>) -> Node<'a> {
    message("user", orphan_parts(id, output, |text| text_part(Role::User, text)))
}
