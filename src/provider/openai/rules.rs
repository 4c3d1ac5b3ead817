//! The rules: for one message alone, that every call is answered once and straight after its message, and for what the
//! chat templates of self-hosted models need.

use std::collections::HashSet;
use std::mem;

use crate::json::Json;
use crate::model::Pairing;
use crate::provider::calls::{Calls, NO_OUTPUT, Waiting, fresh_id, input_string, orphan_blocks, short_id};
use crate::provider::dialect::Dialect;
use crate::provider::profile::Profile;
use crate::provider::quirks::join;
use crate::provider::report::{Report, quoted};
use crate::provider::request::{Message, Origin, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::tree::{Node, message, text_block};

struct Rules<'r> {
    profile: &'static Profile,
    report: &'r mut Report,
}

pub fn repair_each(request: &mut Request<'_>) {
    let mut rules = Rules { profile: request.profile, report: &mut request.report };
    request.messages.retain_mut(|message| message.is_answered() || rules.repair(message));
}

impl Rules<'_> {
    /// Applies the rules for one message alone. Returns whether the message is worth keeping.
    fn repair(&mut self, message: &mut Message<'_>) -> bool {
        let foreign: &[_] =
            if self.profile.has(Rule::NoForeignFields) { &["source", "isError", "is_error"] } else { &["source"] };
        message.apply_common_rules(foreign, self.report);
        if message.role == Role::Unknown {
            return true;
        }
        let (index, refuses_empty) = (message.index, self.profile.has(Rule::ChatHasContent));
        if refuses_empty && message.drop_blocks(|part| part.has_type("text") && !part.get("text").has_text()) {
            self.report.add(Rule::ChatHasContent, index, "a text part is empty", "removed it");
            if !message.has_content() {
                message.node.set("content", Json::NULL);
            }
        }
        if message.role == Role::Assistant {
            self.repair_calls(message);
        }
        // Most servers neither show `refusal` to the model nor take a message without content.
        if message.origin == Origin::Reply && !message.has_content() && message.node.get("refusal").has_text() {
            let refusal = message.node.take("refusal");
            message.node.remove("refusal");
            message.node.set("content", refusal);
        }
        let is_result = message.role == Role::Tool;
        if message.has_content() || (message.node.get("content").json().is_string() && !refuses_empty) {
            true
        } else if is_result && (refuses_empty || !message.node.get("role").is("function")) {
            self.report.add(Rule::ChatHasContent, index, "the result is empty", "gave it a placeholder");
            message.node.set("content", NO_OUTPUT);
            true
        } else if is_result || !message.is_empty() {
            true
        } else if message.role == Role::Assistant {
            self.report.add(
                Rule::AssistantHasContent,
                index,
                "the assistant message has neither content nor calls",
                "removed it",
            );
            false
        } else {
            self.report.add(Rule::ChatHasContent, index, "the message is empty", "removed it");
            false
        }
    }

    fn repair_calls(&mut self, message: &mut Message<'_>) {
        let (index, node) = (message.index, &mut message.node);
        let cut = node.extract("tool_calls", |call| {
            let is_known = call.get("type").is_nullish() || call.has_type("function") || call.has_type("custom");
            is_known && !call.get("function").is_object() && !call.get("custom").is_object()
        });
        if !cut.is_empty() {
            self.report.add(Rule::WholeCall, index, "a call is cut off before its `function`", "left it out");
        }
        if node.get("tool_calls").is_array() && node.get("tool_calls").items().is_empty() {
            node.remove("tool_calls");
            if cut.is_empty() {
                self.report.add(Rule::NoEmptyCallList, index, "`tool_calls` is empty", "removed it");
            }
        }
        let functions = node.items_mut("tool_calls").iter_mut().filter_map(|call| call.get_mut("function"));
        functions.filter(|function| function.is_object()).for_each(|function| self.repair_function(function, index));
        if self.profile.has(Rule::CallsHaveReasoning)
            && node.get("tool_calls").is_array()
            && node.get("reasoning_content").is_nullish()
        {
            self.report.add(
                Rule::CallsHaveReasoning,
                index,
                "a message with calls lacks its `reasoning_content`",
                "added it",
            );
            node.set("reasoning_content", Node::of(node.get("reasoning").str()));
        }
    }

    fn repair_function(&mut self, function: &mut Node<'_>, index: usize) {
        let name = function.get("name").str();
        if name.is_empty() {
            self.report.add(Rule::LegalUndeclaredName, index, "a function has no name", "gave it one");
            function.set("name", "tool");
        }
        let (arguments, must_parse) = (function.get("arguments"), self.profile.has(Rule::ArgumentsAreJson));
        let is_string = arguments.json().is_string();
        if arguments.is_nullish() || (is_string && must_parse && arguments.is_blank()) {
            self.report.add(
                Rule::ArgumentsAreString,
                index,
                format_args!("a call of {} has no arguments", quoted(&name)),
                "wrote {}",
            );
            function.set("arguments", "{}");
        } else if !is_string {
            let fault = format_args!("the arguments of {} are not a string", quoted(&name));
            self.report.add(Rule::ArgumentsAreString, index, fault, "wrote them as one");
            function.set("arguments", Node::of(arguments.json().compact()));
        } else if must_parse && Json::parse(&arguments.str()).is_err() {
            let fault = format_args!("the arguments of {} are not JSON", quoted(&name));
            self.report.add(Rule::ArgumentsAreJson, index, fault, "wrapped them in an object");
            function.set("arguments", input_string(arguments.json()));
        }
    }
}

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
    /// One of `others` may not stand between a call and its result, so later results have to move ahead of it.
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
                _ if ids.contains(&written) => Some((Rule::ChatUniqueCallId, "is used twice in the message")),
                _ if written.contains(SIGNATURE_MARK) => None,
                1..=MAX_ID => (profile.has(Rule::NineCharacterCallId) && !is_short)
                    .then_some((Rule::NineCharacterCallId, "is not nine letters and digits")),
                _ => Some((Rule::ChatCallIdLength, "does not have 1 to 40 characters")),
            };
            let fresh = if profile.has(Rule::NineCharacterCallId) { short_id } else { fresh_id };
            let id = step.calls.add(call, index, fault, |id| fresh(id, ids.len(), &|id| ids.contains(id)), report);
            ids.insert(id);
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
                    report.add(Rule::ChatCallAnswered, index, fault, "moved it after the results");
                }
                self.detach(&mut result, report);
                return Some(result);
            }
            Pairing::Repeat => {
                report.add(
                    Rule::ChatUniqueCallId,
                    index,
                    format_args!("call {} has a second result", quoted(&id)),
                    "removed it",
                );
            }
            Pairing::Orphan => {
                let fault = format_args!("the result for {} answers no call of the message before it", quoted(&id));
                report.add(Rule::ChatResultHasCall, index, fault, "made it user text");
                self.interrupted = true;
                let text = message("user", orphan_blocks(&id, result.node.take("content")));
                self.others.push(Message::added(index, Role::User, text));
            }
        }
        None
    }

    /// Applies `TextOnlyResult`: moves the images, audio and files of `result` to `attachments`.
    fn detach(&mut self, result: &mut Message<'a>, report: &mut Report) {
        let is_attachment =
            |part: &mut Node| ["image_url", "input_audio", "file"].iter().any(|kind| part.has_type(kind));
        let parts = result.node.extract("content", is_attachment);
        if !parts.is_empty() {
            let repair = "moved the rest to a user message after the results";
            report.add(Rule::TextOnlyResult, result.index, "the result holds more than text", repair);
            self.attachments.extend(parts);
            if !result.has_content() {
                result.node.set("content", "(see the next user message)");
            }
        }
    }

    /// Ends the step: adds a placeholder for each unanswered call, then the `attachments`, then the `others`.
    fn close(self, messages: &mut Vec<Message<'a>>, waiting: Option<Waiting>, report: &mut Report) {
        for (call, text) in self.calls.placeholders(Rule::ChatCallAnswered, waiting, report) {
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

pub fn keep_one_system_message(dialect: &dyn Dialect, request: &mut Request<'_>) {
    let Request { answered, messages, report, .. } = request;
    for mut message in mem::take(messages) {
        let is_first = answered.is_empty() && messages.is_empty();
        if message.role == Role::System && !is_first && !message.is_answered() {
            let fault = "a system message is not the first message";
            if let [first] = &mut messages[..]
                && first.role == Role::System
                && answered.is_empty()
            {
                report.add(Rule::OneSystemMessage, message.index, fault, "joined it to the first");
                join(dialect, first, message);
                continue;
            }
            report.add(Rule::OneSystemMessage, message.index, fault, "made it user text");
            message.node.set("role", "user");
            message.role = Role::User;
        }
        messages.push(message);
    }
}

/// Applies `CallsAsText`. Some templates refuse a result, and others leave calls and results out of what the model
/// reads.
pub fn render_calls_as_text(request: &mut Request<'_>) {
    for Message { index, role, node, .. } in &mut request.messages {
        if !node.get("tool_calls").items().is_empty() {
            let calls = node.take("tool_calls");
            let rendered = calls.items().iter().map(|call| {
                let [function, custom] = ["function", "custom"].map(|key| call.get(key));
                let name = function.get("name").json().or(custom.json().get("name")).str().unwrap_or_default();
                let arguments =
                    function.get("arguments").json().or(custom.json().get("input")).str().unwrap_or_default();
                format!("[Called the tool {name} with {arguments}]")
            });
            node.remove("tool_calls");
            let content = with_text(node.take("content"), &rendered.collect::<Vec<_>>().join("\n"), false);
            node.set("content", content);
        } else if node.get("role").is("tool") {
            *node = message("user", with_text(node.take("content"), "[Result of the tool]", true));
            *role = Role::User;
        } else {
            continue;
        }
        request.report.add(
            Rule::CallsAsText,
            *index,
            "the model's template may not show calls and results",
            "put it in words",
        );
    }
}

/// `content` with `text` added `before` it, or else after it.
fn with_text<'a>(mut content: Node<'a>, text: &str, before: bool) -> Node<'a> {
    if content.is_array() {
        let parts = content.edit_items();
        parts.insert(if before { 0 } else { parts.len() }, text_block(text));
        return content;
    }
    let own = Json::str(content.json()).unwrap_or_default();
    let lines = if before { [text, &own] } else { [&own, text] };
    Node::of(lines.join("\n").trim())
}
