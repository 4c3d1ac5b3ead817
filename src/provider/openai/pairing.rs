//! Every call is answered once, straight after the message that makes it.

use std::collections::HashSet;
use std::mem;

use crate::model::Pairing;
use crate::provider::calls::{Calls, Waiting, fresh_id, orphan_blocks};
use crate::provider::report::{Report, Rule, quoted};
use crate::provider::request::{Message, Request, Role};
use crate::provider::tree::{Node, message};

const MAX_ID: usize = 40;

/// What follows one assistant message, up to the next.
#[derive(Default)]
struct Step<'a> {
    index: usize,
    calls: Calls<'a>,
    /// The parts of results that only a user message can hold.
    attachments: Vec<Node<'a>>,
    /// The messages that go after the results.
    others: Vec<Message<'a>>,
    interrupted: bool,
}

pub fn pair(request: &mut Request<'_>) {
    let Request { messages, report, waiting, .. } = request;
    let mut step = Step::default();
    for mut message in mem::replace(messages, Vec::with_capacity(messages.len())) {
        match message.role {
            Role::Assistant => {
                mem::replace(&mut step, Step::of(&mut message, report)).close(messages, *waiting, report);
                messages.push(message);
            }
            Role::Tool => messages.extend(step.take_result(message, report)),
            Role::User | Role::Other => {
                step.interrupted = true;
                step.others.push(message);
            }
        }
    }
    step.close(messages, *waiting, report);
}

impl<'a> Step<'a> {
    fn of(assistant: &mut Message<'a>, report: &mut Report) -> Self {
        let mut step = Self { index: assistant.index, ..Self::default() };
        let mut ids = HashSet::new();
        for call in assistant.node.items_mut("tool_calls") {
            let written = call.get("id").str();
            let fault = if !(1..=MAX_ID).contains(&written.chars().count()) {
                Some((Rule::O6, "does not have 1 to 40 characters"))
            } else {
                ids.contains(&written).then_some((Rule::O3, "is used twice in the message"))
            };
            let mut sent = written.clone();
            if let Some((rule, fault)) = fault {
                let fault = format_args!("the call id {} {fault}", quoted(&written));
                report.add(rule, step.index, fault, "renamed the call and its result");
                sent = fresh_id(&written, ids.len(), |id| ids.contains(id)).into();
                call.set("id", &*sent);
            }
            ids.insert(sent.clone());
            step.calls.add(step.index, &written, sent);
        }
        step
    }

    /// Returns `result` if it belongs in the run of results.
    fn take_result(&mut self, mut result: Message<'a>, report: &mut Report) -> Option<Message<'a>> {
        let (index, id) = (result.index, result.node.get("tool_call_id").str());
        match self.calls.answer(&mut result.node, "tool_call_id") {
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
                self.others.push(Message::new(index, message("user", orphan_blocks(&id, result.node.take("content")))));
            }
        }
        None
    }

    fn detach(&mut self, result: &mut Message<'a>, report: &mut Report) {
        let parts = result.node.extract("content", |part| !part.has_type("text"));
        if !parts.is_empty() {
            let repair = "moved the rest to a user message after the results";
            report.add(Rule::O9, result.index, "the result holds more than text", repair);
            self.attachments.extend(parts);
            if result.is_empty() {
                result.node.set("content", "(see the next user message)");
            }
        }
    }

    fn close(self, messages: &mut Vec<Message<'a>>, waiting: Option<Waiting>, report: &mut Report) {
        let results = self.calls.placeholders(Rule::O1, waiting, report).into_iter().map(|[id, text]| result(id, text));
        let attachments = (!self.attachments.is_empty()).then(|| message("user", self.attachments));
        messages.extend(results.chain(attachments).map(|node| Message::new(self.index, node)));
        messages.extend(self.others);
    }
}

pub fn result<'a>(id: Node<'a>, content: Node<'a>) -> Node<'a> {
    Node::object([("role", "tool".into()), ("tool_call_id", id), ("content", content)])
}
