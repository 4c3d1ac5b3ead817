//! What the chat templates of self-hosted models need.

use std::mem;

use crate::json::Json;
use crate::provider::dialect::Dialect;
use crate::provider::quirks::join;
use crate::provider::report::Rule;
use crate::provider::request::{Message, Request, Role};
use crate::provider::tree::{Node, message, text_block};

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
                report.add(Rule::P2, message.index, fault, "joined it to the first");
                join(dialect, first, message);
                continue;
            }
            report.add(Rule::P2, message.index, fault, "made it user text");
            message.node.set("role", "user");
            message.role = Role::User;
        }
        messages.push(message);
    }
}

/// Some templates refuse a result, and others leave calls and results out of what the model reads.
pub fn tell_calls_in_words(request: &mut Request<'_>) {
    for Message { index, role, node, .. } in &mut request.messages {
        if !node.get("tool_calls").items().is_empty() {
            let calls = node.take("tool_calls");
            let told = calls.items().iter().map(|call| {
                let [function, custom] = ["function", "custom"].map(|key| call.get(key));
                let name = function.get("name").json().or(custom.json().get("name")).str().unwrap_or_default();
                let arguments =
                    function.get("arguments").json().or(custom.json().get("input")).str().unwrap_or_default();
                format!("[Called the tool {name} with {arguments}]")
            });
            node.remove("tool_calls");
            let content = with_text(node.take("content"), &told.collect::<Vec<_>>().join("\n"), false);
            node.set("content", content);
        } else if node.get("role").is("tool") {
            *node = message("user", with_text(node.take("content"), "[Result of the tool]", true));
            *role = Role::User;
        } else {
            continue;
        }
        request.report.add(Rule::P7, *index, "the model's template may not show calls and results", "told it in words");
    }
}

/// `content` with `text` added `before` it, or else after it.
fn with_text<'a>(mut content: Node<'a>, text: &str, before: bool) -> Node<'a> {
    if content.is_array() {
        let parts = content.edit_items();
        parts.insert(if before { 0 } else { parts.len() }, text_block(text));
        return content;
    }
    let said = Json::str(content.json()).unwrap_or_default();
    let lines = if before { [text, &said] } else { [&said, text] };
    Node::of(lines.join("\n").trim())
}
