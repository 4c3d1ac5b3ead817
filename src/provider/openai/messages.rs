//! The rules that concern one message alone.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::json::Json;
use crate::provider::calls::{NO_OUTPUT, input_object, is_plain, plain};
use crate::provider::profile::Profile;
use crate::provider::report::{Report, Rule, quoted};
use crate::provider::request::{Message, Origin, Request, Role};
use crate::provider::tree::Node;

const MAX_NAME: usize = 64;

struct Rules<'r, 'a> {
    profile: &'static Profile,
    report: &'r mut Report,
    /// The names of the request's tools. A server that takes a name there takes it in a call too.
    declared: HashSet<Cow<'a, str>>,
}

pub fn repair_each(request: &mut Request<'_>) {
    let declared =
        request.body.get("tools").items().iter().map(|tool| tool.get("function").get("name").str()).collect();
    let mut rules = Rules { profile: request.profile, report: &mut request.report, declared };
    request.messages.retain_mut(|message| message.is_answered() || rules.repair(message));
}

impl Rules<'_, '_> {
    /// Returns whether the message is worth keeping.
    fn repair(&mut self, message: &mut Message<'_>) -> bool {
        let foreign: &[_] = if self.profile.has(Rule::C3) { &["source", "isError", "is_error"] } else { &["source"] };
        message.apply_common_rules(foreign, self.report);
        if message.role == Role::Unknown {
            return true;
        }
        let (index, refuses_empty) = (message.index, self.profile.has(Rule::O10));
        if refuses_empty && message.drop_blocks(|part| part.has_type("text") && !part.get("text").has_text()) {
            self.report.add(Rule::O10, index, "a text part is empty", "removed it");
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
            self.report.add(Rule::O10, index, "the result is empty", "gave it a placeholder");
            message.node.set("content", NO_OUTPUT);
            true
        } else if is_result || !message.is_empty() {
            true
        } else if message.role == Role::Assistant {
            self.report.add(Rule::O5, index, "the assistant message has neither content nor calls", "removed it");
            false
        } else {
            self.report.add(Rule::O10, index, "the message is empty", "removed it");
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
            self.report.add(Rule::C4, index, "a call is cut off before its `function`", "left it out");
        }
        if node.get("tool_calls").is_array() && node.get("tool_calls").items().is_empty() {
            node.remove("tool_calls");
            if cut.is_empty() {
                self.report.add(Rule::O4, index, "`tool_calls` is empty", "removed it");
            }
        }
        let functions = node.items_mut("tool_calls").iter_mut().filter_map(|call| call.get_mut("function"));
        functions.filter(|function| function.is_object()).for_each(|function| self.repair_function(function, index));
        if self.profile.has(Rule::P5) && node.get("tool_calls").is_array() && node.get("reasoning_content").is_nullish()
        {
            self.report.add(Rule::P5, index, "a message with calls lacks its `reasoning_content`", "added it");
            node.set("reasoning_content", Node::of(node.get("reasoning").str()));
        }
    }

    fn repair_function(&mut self, function: &mut Node<'_>, index: usize) {
        let name = function.get("name").str();
        if !is_plain(&name, MAX_NAME) && (name.is_empty() || !self.declared.contains(&*name)) {
            let fault = format_args!("the function name {} does not match [a-zA-Z0-9_-]{{1,64}}", quoted(&name));
            self.report.add(Rule::O7, index, fault, "changed it to match");
            function.set("name", function_name(&name));
        }
        let (arguments, must_parse) = (function.get("arguments"), self.profile.has(Rule::P3));
        let is_string = arguments.json().is_string();
        if arguments.is_nullish() || (is_string && must_parse && arguments.is_blank()) {
            self.report.add(Rule::O8, index, format_args!("a call of {} has no arguments", quoted(&name)), "wrote {}");
            function.set("arguments", "{}");
        } else if !is_string {
            let fault = format_args!("the arguments of {} are not a string", quoted(&name));
            self.report.add(Rule::O8, index, fault, "wrote them as one");
            function.set("arguments", Node::of(arguments.json().compact()));
        } else if must_parse && Json::parse(&arguments.str()).is_err() {
            let fault = format_args!("the arguments of {} are not JSON", quoted(&name));
            self.report.add(Rule::P3, index, fault, "wrapped them in an object");
            function.set("arguments", Node::of(input_object(arguments.json()).json().raw()));
        }
    }
}

pub fn function_name(name: &str) -> Node<'static> {
    Node::of(plain(name, MAX_NAME))
}
