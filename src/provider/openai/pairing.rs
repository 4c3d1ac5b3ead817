//! Every call is answered once, straight after the message that makes it.

use std::collections::HashSet;
use std::mem;

use crate::model::Pairing;
use crate::provider::calls::{Calls, OpenCall, Waiting, fresh_id, orphan_blocks, short_id};
use crate::provider::profile::Profile;
use crate::provider::report::{Report, Rule, quoted};
use crate::provider::request::{Message, Request, Role};
use crate::provider::tree::{Node, message};

const MAX_ID: usize = 40;
/// A gateway to Gemini keeps a thought signature in the id, after this, and takes such an id at any length.
const SIGNATURE_MARK: &str = "__thought__";

/// What follows one assistant message, up to the next.
#[derive(Default)]
struct Step<'a> {
    index: usize,
    calls: Calls<'a>,
    /// The parts of results that only a user message can hold.
    attachments: Vec<Node<'a>>,
    /// The messages that go after the results.
    others: Vec<Message<'a>>,
    /// One of those is known not to belong between a call and its result.
    interrupted: bool,
}

pub fn pair(request: &mut Request<'_>) {
    let Request { messages, report, waiting, profile, .. } = request;
    let mut step = Step::default();
    for mut message in mem::replace(messages, Vec::with_capacity(messages.len())) {
        if message.role == Role::Assistant {
            mem::replace(&mut step, Step::of(&mut message, profile, report)).close(messages, *waiting, report);
            messages.push(message);
        } else if !message.node.get("role").is("tool") {
            step.interrupted |= message.role != Role::Unknown && !message.is_answered();
            step.others.push(message);
        } else if let Some(result) = step.take_result(message, report) {
            if !step.interrupted {
                messages.append(&mut step.others);
            }
            messages.push(result);
        }
    }
    step.close(messages, *waiting, report);
}

impl<'a> Step<'a> {
    fn of(assistant: &mut Message<'a>, profile: &Profile, report: &mut Report) -> Self {
        let (index, is_answered) = (assistant.index, assistant.is_answered());
        let (mut step, mut ids) = (Self { index, ..Self::default() }, HashSet::new());
        for call in assistant.node.items_mut("tool_calls") {
            let written = call.get("id").str();
            let is_short = written.len() == 9 && written.bytes().all(|byte| byte.is_ascii_alphanumeric());
            let fault = match written.chars().count() {
                _ if is_answered => None,
                _ if ids.contains(&written) => Some((Rule::O3, "is used twice in the message")),
                _ if written.contains(SIGNATURE_MARK) => None,
                1..=MAX_ID => {
                    (profile.has(Rule::P4) && !is_short).then_some((Rule::P4, "is not nine letters and digits"))
                }
                _ => Some((Rule::O6, "does not have 1 to 40 characters")),
            };
            let mut id = written.clone();
            if let Some((rule, fault)) = fault {
                let fault = format_args!("the call id {} {fault}", quoted(&written));
                report.add(rule, index, fault, "renamed the call and its result");
                let fresh = if profile.has(Rule::P4) { short_id } else { fresh_id };
                id = fresh(&written, ids.len(), &|id| ids.contains(id)).into();
                call.set("id", &*id);
            }
            ids.insert(id.clone());
            step.calls.add(&written, OpenCall { index, id, detail: () });
        }
        step
    }

    /// Returns `result` if it belongs in the run of results.
    fn take_result(&mut self, mut result: Message<'a>, report: &mut Report) -> Option<Message<'a>> {
        let (index, id) = (result.index, result.node.get("tool_call_id").str());
        match self.calls.answer(&mut result.node, "tool_call_id") {
            _ if result.is_answered() && !self.interrupted => return Some(result),
            Pairing::Call(_) => {
                if self.interrupted {
                    let fault = format_args!("another message comes between call {} and its result", quoted(&id));
                    report.add(Rule::O1, index, fault, "moved it after the results");
                }
                self.detach(&mut result, report);
                return Some(result);
            }
            Pairing::Repeat => {
                report.add(Rule::O3, index, format_args!("call {} has a second result", quoted(&id)), "removed it");
            }
            Pairing::Orphan => {
                let fault = format_args!("the result for {} answers no call of the message before it", quoted(&id));
                report.add(Rule::O2, index, fault, "made it user text");
                self.interrupted = true;
                let text = message("user", orphan_blocks(&id, result.node.take("content")));
                self.others.push(Message::added(index, Role::User, text));
            }
        }
        None
    }

    fn detach(&mut self, result: &mut Message<'a>, report: &mut Report) {
        let parts = result
            .node
            .extract("content", |part| ["image_url", "input_audio", "file"].iter().any(|kind| part.has_type(kind)));
        if !parts.is_empty() {
            let repair = "moved the rest to a user message after the results";
            report.add(Rule::O9, result.index, "the result holds more than text", repair);
            self.attachments.extend(parts);
            if !result.has_content() {
                result.node.set("content", "(see the next user message)");
            }
        }
    }

    fn close(self, messages: &mut Vec<Message<'a>>, waiting: Option<Waiting>, report: &mut Report) {
        for (call, text) in self.calls.placeholders(Rule::O1, waiting, report) {
            messages.push(Message::added(self.index, Role::Tool, result(Node::of(&call.id), text.into())));
        }
        if !self.attachments.is_empty() {
            messages.push(Message::added(self.index, Role::User, message("user", self.attachments)));
        }
        messages.extend(self.others);
    }
}

pub fn result<'a>(id: Node<'a>, content: Node<'a>) -> Node<'a> {
    Node::object([("role", "tool".into()), ("tool_call_id", id), ("content", content)])
}
