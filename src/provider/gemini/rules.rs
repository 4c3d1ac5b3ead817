//! The rules for one content alone, for signatures, and for pairing calls with their responses.
//!
//! A content is Gemini's message. The API wants the responses to a content's calls in the one content after it, in the
//! same order, so they are matched by id or else by name and then rewritten.

use std::{iter, mem};

use super::part::{self, CALL, NO_SIGNATURE, RESPONSE, SIGNATURE, call_in, content, has, name_in, parts_of};
use crate::json::{Encode, Json, object};
use crate::model::{Call, Ledger};
use crate::provider::calls::{Waiting, orphan_heading, placeholder};
use crate::provider::report::{Report, quoted};
use crate::provider::request::{CONTINUE, Message, NO_START, Origin, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::tree::Node;

/// Applies the rules for one content alone. Returns whether the content is worth keeping.
pub fn repair(message: &mut Message<'_>, report: &mut Report) -> bool {
    message.apply_common_rules(&[], report);
    if message.role == Role::Unknown {
        return true;
    }
    let (index, node) = (message.index, &mut message.node);
    let has_no_content =
        |(key, value): &(_, Node)| key == "thought" || value.is_nullish() || (key == "text" && value.is(""));
    if !node.extract("parts", |part| part.members().iter().all(has_no_content)).is_empty() {
        report.add(Rule::NoEmptyPart, index, "a part is empty", "removed it");
    }
    let is_nameless = |part: &mut Node| call_in(part, CALL).is_some_and(|call| !call.name.has_text());
    if !node.extract("parts", is_nameless).is_empty() {
        report.add(Rule::WholeCall, index, "a call has no name", "left it out");
    }
    for response in node.items_mut("parts").iter_mut().filter_map(part::response_mut) {
        if !response.get("response").is_object() {
            report.add(Rule::ResponsesMatchCalls, index, "a `response` is not an object", "wrapped it in one");
            response.set("response", Node::of(object! { "output": response.get("response") }));
        }
    }
    let is_empty = parts_of(node).is_empty() && node.members().iter().all(|(key, _)| key == "role" || key == "parts");
    if is_empty {
        report.add(Rule::NoEmptyPart, index, "the content has no parts", "removed it");
    }
    !is_empty
}

/// Applies `CallSigned`: after the user's last prompt, the first call of each step gets `NO_SIGNATURE` if it has none.
pub fn sign_open_turn(request: &mut Request<'_>) {
    let is_prompt = |it: &Message| it.role == Role::User && !parts_of(&it.node).iter().any(|part| has(part, RESPONSE));
    for message in request.messages.iter_mut().rev().take_while(|message| !is_prompt(message) && !message.is_answered())
    {
        let first_call = message.node.items_mut("parts").iter_mut().find(|part| has(part, CALL));
        if let Some(call) = first_call.filter(|call| !has(call, SIGNATURE)) {
            request.report.add(
                Rule::CallSigned,
                message.index,
                "a call has no `thoughtSignature`",
                "gave it the stand-in",
            );
            call.set(SIGNATURE[0], NO_SIGNATURE);
        }
    }
}

pub fn pair(request: &mut Request<'_>) {
    let Request { answered, messages, report, waiting, .. } = request;
    let mut rest = mem::take(messages).into_iter().peekable();
    while let Some(first) = rest.peek().map(|message| message.index) {
        let mut step: Vec<Message> = Vec::new();
        while let Some(content) =
            rest.next_if(|it| it.role == Role::Assistant && !(it.origin == Origin::Reply && has_calls(&step)))
        {
            step.push(content);
        }
        if has_calls(&step) && !step.iter().all(Message::is_answered) {
            follow_the_user(&mut step, messages.last().or(answered.last()), report);
        }
        let mut replies: Vec<_> = iter::from_fn(|| rest.next_if(|it| it.role != Role::Assistant)).collect();
        let calling = step.last().filter(|_| has_calls(&step));
        if !is_answered_in_order(calling, &replies) {
            answer_in_order(calling, &mut replies, first, *waiting, report);
        }
        messages.extend(step.into_iter().chain(replies));
    }
    if let Some(index) = messages.last().filter(|last| last.role == Role::Assistant).map(|last| last.index) {
        report.add(Rule::LastContentIsUsers, index, "the last content is the model's", "added one of the user's");
        messages.push(user_text(index, CONTINUE));
    }
}

fn has_calls(step: &[Message<'_>]) -> bool {
    step.iter().flat_map(|message| parts_of(&message.node)).any(|part| has(part, CALL))
}

fn user_text<'a>(index: usize, text: &str) -> Message<'a> {
    Message::added(index, Role::User, content(Role::User, vec![part::text(text.into())]))
}

/// Makes the model's contents of `step`, which has calls, into one that comes straight after a user's.
fn follow_the_user(step: &mut Vec<Message<'_>>, before: Option<&Message<'_>>, report: &mut Report) {
    let index = step[0].index;
    if step.len() > 1 {
        report.add(Rule::CallsFollowUser, index, "a reply with calls is in several contents", "joined them");
        let parts: Vec<_> = step.iter_mut().flat_map(|it| mem::take(it.node.take("parts").edit_items())).collect();
        step.truncate(1);
        step[0].node.set("parts", parts);
    }
    if before.is_none_or(|before| before.role == Role::Assistant) {
        report.add(
            Rule::CallsFollowUser,
            index,
            "calls do not follow a content of the user's",
            "added one before them",
        );
        step.insert(0, user_text(index, if before.is_none() { NO_START } else { CONTINUE }));
    }
}

fn is_answered_in_order(calling: Option<&Message<'_>>, replies: &[Message<'_>]) -> bool {
    let mut calls = calling.into_iter().flat_map(|it| parts_of(&it.node)).filter_map(|part| call_in(part, CALL));
    let mut known = replies.iter().filter(|reply| reply.role != Role::Unknown);
    let parts = known.next().map_or(&[][..], |reply| parts_of(&reply.node));
    let mut responses = parts.iter().filter_map(|part| call_in(part, RESPONSE));
    let is_alike = |a: Call, b: Call| a.name.same_text(b.name) && a.id.same_text(b.id);
    calls.all(|call| responses.next().is_some_and(|response| is_alike(call, response)))
        && responses.next().is_none()
        && !parts.iter().skip_while(|part| !has(part, RESPONSE)).any(is_the_users_own)
        && !known.flat_map(|reply| parts_of(&reply.node)).any(|part| has(part, RESPONSE))
}

/// Whether `part` is known to be refused after a response in the same content.
fn is_the_users_own(part: &Node<'_>) -> bool {
    [["text"; 2], ["inlineData", "inline_data"], ["fileData", "file_data"]].into_iter().any(|names| has(part, names))
}

/// Gathers the responses in a content of their own, before the user's other parts.
fn answer_in_order<'a>(
    calling: Option<&Message<'a>>,
    replies: &mut Vec<Message<'a>>,
    index: usize,
    waiting: Option<Waiting>,
    report: &mut Report,
) {
    let calls: Vec<_> = calling.into_iter().flat_map(|it| parts_of(&it.node)).filter(|part| has(part, CALL)).collect();
    // A response is matched by its id or else by its name, so each call waits under both.
    let (mut open, mut responses) = (Ledger::default(), vec![None; calls.len()]);
    for (nth, call) in calls.iter().filter_map(|part| call_in(part, CALL)).enumerate() {
        [call.id, call.name].into_iter().filter_map(Json::text).for_each(|key| open.open_another(&key, nth));
    }
    let mut is_reported = false;
    for reply in replies.iter_mut().filter(|reply| reply.role != Role::Unknown) {
        for response in reply.node.extract("parts", |part| has(part, RESPONSE)) {
            let key = call_in(&response, RESPONSE).and_then(|it| it.id.text()).unwrap_or_default().into_owned();
            if let Some(nth) = iter::from_fn(|| open.take(&key)).find(|&nth| responses[nth].is_none()) {
                responses[nth] = Some(response);
                continue;
            }
            let key = key.lossy();
            let fault = format_args!("the response for {} answers no call of the content before it", quoted(&key));
            report.add(Rule::ResponseFollowsCall, reply.index, fault, "made it text");
            is_reported = true;
            let text = part::text(Node::of(format!("{}\n{}", orphan_heading(&key), response.to_json())));
            reply.node.get_mut("parts").expect("the response came from it").edit_items().push(text);
        }
    }
    let mut parts = Vec::new();
    for (call, response) in calls.into_iter().zip(responses) {
        let call = call.get(name_in(call, CALL).unwrap_or_default());
        let [id, name] = ["id", "name"].map(|key| call.get(key).clone());
        parts.push(match response {
            Some(mut response) => {
                part::response_mut(&mut response).into_iter().for_each(|inner| copy_identity(call, inner));
                response
            }
            None => {
                is_reported = true;
                let key = if id.is_nullish() { name.str() } else { id.str() };
                let text =
                    placeholder(Rule::CallHasResponse, calling.map_or(index, |it| it.index), &key, waiting, report);
                part::response(id, name, part::output(text))
            }
        });
    }
    let has_others = replies.first().is_some_and(|reply| !reply.node.is_intact() && !parts_of(&reply.node).is_empty());
    let index = replies.first().map_or(index, |reply| reply.index);
    if !is_reported {
        let (rule, fault) = match has_others {
            true => (Rule::NothingAfterResponses, "responses share their content with what the user says"),
            false => (
                Rule::ResponsesMatchCalls,
                "the responses are not in one content that follows the calls in their order",
            ),
        };
        report.add(rule, index, fault, "put them in a content of their own");
    }
    replies.retain(|reply| reply.role == Role::Unknown || !parts_of(&reply.node).is_empty());
    if !parts.is_empty() {
        replies.insert(0, Message::added(index, Role::User, content(Role::User, parts)));
    }
}

/// A response has its call's name, and its id if it has one.
fn copy_identity<'a>(call: &Node<'a>, response: &mut Node<'a>) {
    for key in ["id", "name"] {
        match call.get(key) {
            value if value.is_nullish() && !response.get(key).is_nullish() => drop(response.remove(key)),
            value if value.str() != response.get(key).str() => response.set(key, value.clone()),
            _ => {}
        }
    }
}
