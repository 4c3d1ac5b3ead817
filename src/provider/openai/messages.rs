//! The rules that concern one message alone.

use crate::json::Json;
use crate::provider::calls::{NO_OUTPUT, is_plain, plain};
use crate::provider::report::{Report, Rule, quoted};
use crate::provider::request::{Message, Role};
use crate::provider::tree::Node;

const FOREIGN_FIELDS: [&str; 3] = ["source", "isError", "is_error"];
const MAX_NAME: usize = 64;

/// Returns whether the message is worth keeping.
pub fn repair(message: &mut Message<'_>, report: &mut Report) -> bool {
    let index = message.index;
    message.apply_common_rules(&FOREIGN_FIELDS, report);
    if message.drop_blocks(|part| part.has_type("text") && !part.get("text").has_text()) {
        report.add(Rule::O10, index, "a text part is empty", "removed it");
        if message.is_empty() {
            message.node.set("content", Json::NULL);
        }
    }
    if message.role == Role::Assistant {
        repair_calls(message, report);
    }
    if !message.is_empty() {
        return true;
    }
    let has = |key| !message.node.get(key).is_nullish();
    match message.role {
        Role::Assistant if ["tool_calls", "function_call", "audio", "refusal"].into_iter().any(has) => true,
        Role::Assistant => {
            report.add(Rule::O5, index, "the assistant message has neither content nor calls", "removed it");
            false
        }
        _ if message.role == Role::Tool || message.node.get("role").is("function") => {
            report.add(Rule::O10, index, "the result is empty", "gave it a placeholder");
            message.node.set("content", NO_OUTPUT);
            true
        }
        _ => {
            report.add(Rule::O10, index, "the message is empty", "removed it");
            false
        }
    }
}

fn repair_calls(message: &mut Message<'_>, report: &mut Report) {
    let (index, node) = (message.index, &mut message.node);
    let cut = node.extract("tool_calls", |call| !call.get("function").is_object() && !call.get("custom").is_object());
    if !cut.is_empty() {
        report.add(Rule::C4, index, "a call is cut off before its `function`", "left it out");
    }
    if node.get("tool_calls").is_array() && node.get("tool_calls").items().is_empty() {
        node.remove("tool_calls");
        if cut.is_empty() {
            report.add(Rule::O4, index, "`tool_calls` is empty", "removed it");
        }
    }
    let functions = node.items_mut("tool_calls").iter_mut().filter_map(|call| call.get_mut("function"));
    functions.filter(|function| function.is_object()).for_each(|function| repair_function(function, index, report));
}

fn repair_function(function: &mut Node<'_>, index: usize, report: &mut Report) {
    let name = function.get("name").str();
    if !is_plain(&name, MAX_NAME) {
        let fault = format_args!("the function name {} does not match [a-zA-Z0-9_-]{{1,64}}", quoted(&name));
        report.add(Rule::O7, index, fault, "changed it to match");
        function.set("name", function_name(&name));
    }
    let arguments = function.get("arguments");
    if arguments.is_nullish() || (arguments.json().is_string() && arguments.is_blank()) {
        report.add(Rule::O8, index, format_args!("a call of {} has no arguments", quoted(&name)), "wrote {}");
        function.set("arguments", "{}");
    } else if !arguments.json().is_string() {
        let fault = format_args!("the arguments of {} are not a string", quoted(&name));
        report.add(Rule::O8, index, fault, "wrote them as one");
        function.set("arguments", Node::of(arguments.json().compact()));
    }
}

pub fn function_name(name: &str) -> Node<'static> {
    Node::of(plain(name, MAX_NAME))
}
