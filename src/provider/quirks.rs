//! The rules of profiles that are the same in every dialect.
//!
//! They are `StartsWithUser`, `AlternateRoles` and `CalledToolDeclared`. Each is written once against `Dialect`, and a
//! dialect's `apply_rules` decides when it runs.

use std::collections::BTreeSet;
use std::mem;

use super::dialect::Dialect;
use super::report::quoted;
use super::request::{CONTINUE, Message, NO_REPLY, NO_START, Request, Role};
use super::rule::Rule;
use super::tree::Node;
use crate::json::Json;
use crate::model::Tool;

/// Applies `StartsWithUser` and `AlternateRoles`, if the profile has them.
pub fn apply(dialect: &'static dyn Dialect, request: &mut Request<'_>) {
    if request.profile.has(Rule::StartsWithUser) {
        start_with_user(dialect, request);
    }
    if request.profile.has(Rule::AlternateRoles) {
        alternate(dialect, request);
    }
}

/// Whether `message` is the assistant's and calls nothing. Where roles alternate, a prompt may follow only such a
/// reply.
pub fn is_final_reply(dialect: &dyn Dialect, message: &Message<'_>) -> bool {
    message.role == Role::Assistant && dialect.calls(&message.node).is_empty()
}

fn start_with_user(dialect: &'static dyn Dialect, request: &mut Request<'_>) {
    let Some(place) = request.messages.iter().position(|message| message.role != Role::System) else { return };
    let first = &request.messages[place];
    // A summary that the server signed has to stay first.
    let is_summary = first.blocks().first().is_some_and(|block| block.has_type("compaction"));
    if first.role == Role::Assistant && !is_summary && !request.is_answered && !dialect.is_continuation(&request.body) {
        let index = first.index;
        request.report.add(Rule::StartsWithUser, index, "the first message is not the user's", "added one before it");
        request.report.note_edit_before(index);
        request.messages.insert(place, dialect.added(index, Role::User, NO_START));
    }
}

/// Applies `AlternateRoles`: joins neighbours of one role, or puts a short message between them.
fn alternate(dialect: &'static dyn Dialect, request: &mut Request<'_>) {
    let Request { answered, messages, report, .. } = request;
    for message in mem::take(messages) {
        let index = message.index;
        let before = messages.last().or(answered.last()).filter(|it| !matches!(it.role, Role::System | Role::Unknown));
        let Some(before) = before else {
            messages.push(message);
            continue;
        };
        let is_prompt = dialect.is_prompt(&message);
        let is_same_speaker = before.role == message.role && dialect.is_prompt(before) == is_prompt;
        if is_same_speaker && can_join(before, &message) {
            if let Some(before) = messages.last_mut() {
                report.add(Rule::AlternateRoles, index, "the message before it has the same role", "joined them");
                join(dialect, before, message);
                continue;
            }
        } else if message.is_answered() {
            // The server has taken it where it stands.
        } else if is_prompt && !is_final_reply(dialect, before) {
            report.add(
                Rule::AlternateRoles,
                index,
                "the user speaks before the assistant has answered",
                "added a short answer",
            );
            messages.push(dialect.added(index, Role::Assistant, NO_REPLY));
        } else if is_same_speaker && message.role == Role::Assistant && before.is_answered() {
            report.add(Rule::AlternateRoles, index, "the assistant speaks twice", "added a user message between");
            messages.push(dialect.added(index, Role::User, CONTINUE));
        }
        messages.push(message);
    }
}

/// A message with an id of its own cannot be made part of another.
fn can_join(first: &Message<'_>, second: &Message<'_>) -> bool {
    let is_plain = |it: &Message| it.node.get("role").exists() && !it.node.get("id").exists();
    first.role != Role::Tool && !first.is_answered() && is_plain(first) && is_plain(second)
}

/// Adds the content of `second` to that of `first`, and any members that `first` lacks.
pub fn join<'a>(dialect: &dyn Dialect, first: &mut Message<'a>, mut second: Message<'a>) {
    let (key, role) = (dialect.vocabulary().content, first.role);
    let contents = [first.node.take(key), second.node.take(key)];
    let joined = if contents.iter().any(Node::is_array) {
        let parts_of = |mut content: Node<'a>| match content.has_text() {
            true => vec![dialect.text_part(role, content)],
            false => mem::take(content.edit_items()),
        };
        contents.into_iter().flat_map(parts_of).collect::<Vec<_>>().into()
    } else {
        Node::of(contents.iter().filter(|text| text.has_text()).map(Node::str).collect::<Vec<_>>().join("\n\n"))
    };
    first.node.set(key, joined);
    for (name, value) in second.node.members() {
        if value.exists() && first.node.get(name).is_nullish() {
            first.node.set(name.clone(), value.clone());
        }
    }
}

/// Declares the tools that later messages call and the request lacks. `declare` encodes one. If there were no tools,
/// `tool_choice` becomes `no_calls`: what is declared from a name alone must not be called.
pub fn declare_called_tools(
    dialect: &dyn Dialect,
    request: &mut Request<'_>,
    declare: fn(&Tool<'_>) -> Node<'static>,
    no_calls: &'static str,
) {
    let later = request.messages.iter().filter(|message| !message.is_answered() && message.role == Role::Assistant);
    let names = later.flat_map(|message| dialect.calls(&message.node)).filter_map(|call| call.name.str());
    let mut missing: BTreeSet<_> = names.map(String::from).collect();
    request.body.get("tools").items().iter().for_each(|tool| _ = missing.remove(&*dialect.declared_name(tool)));
    if missing.is_empty() {
        return;
    }
    let mut tools = request.body.take("tools");
    if tools.items().is_empty() {
        request.body.set("tool_choice", Json::trusted(no_calls));
    }
    for name in missing {
        request.report.add(
            Rule::CalledToolDeclared,
            None,
            format_args!("{} is called but not declared", quoted(&name)),
            "declared it",
        );
        tools.edit_items().push(declare(&Tool::named(name.into())));
    }
    request.body.set("tools", tools);
}
