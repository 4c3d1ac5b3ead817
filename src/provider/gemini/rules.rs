//! The rules that concern one content alone, and signatures.

use super::part::{CALL, NO_SIGNATURE, RESPONSE, SIGNATURE, call_in, has, name_in, parts_of};
use crate::json::object;
use crate::provider::report::{Report, Rule};
use crate::provider::request::{Message, Request, Role};
use crate::provider::tree::Node;

/// Returns whether the content is worth keeping.
pub fn repair(message: &mut Message<'_>, report: &mut Report) -> bool {
    message.apply_common_rules(&[], report);
    if message.role == Role::Unknown {
        return true;
    }
    let (index, node) = (message.index, &mut message.node);
    let says_nothing =
        |(key, value): &(_, Node)| key == "thought" || value.is_nullish() || (key == "text" && value.is(""));
    if !node.extract("parts", |part| part.members().iter().all(says_nothing)).is_empty() {
        report.add(Rule::G10, index, "a part is empty", "removed it");
    }
    if !node
        .extract("parts", |part| call_in(part, CALL).is_some_and(|call| call.name.str().is_none_or(|it| it.is_empty())))
        .is_empty()
    {
        report.add(Rule::C4, index, "a call has no name", "left it out");
    }
    for part in node.items_mut("parts") {
        let Some(response) = name_in(part, RESPONSE).and_then(|name| part.get_mut(name)) else { continue };
        if !response.get("response").is_object() {
            report.add(Rule::G2, index, "a `response` is not an object", "wrapped it in one");
            response.set("response", Node::of(object! { "output": response.get("response") }));
        }
    }
    let is_empty = parts_of(node).is_empty() && node.members().iter().all(|(key, _)| key == "role" || key == "parts");
    if is_empty {
        report.add(Rule::G10, index, "the content has no parts", "removed it");
    }
    !is_empty
}

/// Since the user's last words, the first call of each step has a signature.
pub fn sign_open_turn(request: &mut Request<'_>) {
    let is_prompt = |it: &Message| it.role == Role::User && !parts_of(&it.node).iter().any(|part| has(part, RESPONSE));
    for message in request.messages.iter_mut().rev().take_while(|message| !is_prompt(message) && !message.is_answered())
    {
        let first_call = message.node.items_mut("parts").iter_mut().find(|part| has(part, CALL));
        if let Some(call) = first_call.filter(|call| !has(call, SIGNATURE)) {
            request.report.add(Rule::G7, message.index, "a call has no `thoughtSignature`", "gave it the stand-in");
            call.set(SIGNATURE[0], NO_SIGNATURE);
        }
    }
}
