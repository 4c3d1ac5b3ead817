//! The rules that tie blocks to the request as a whole: references to its tools, and its number of cache marks.

use std::collections::HashSet;

use crate::json::Json;
use crate::provider::report::{Rule, quoted};
use crate::provider::request::{Message, Request};
use crate::provider::tree::{Node, text_block};

const MAX_CACHE_MARKS: usize = 4;

/// A `tool_reference` in a result names a tool that the request declares.
pub fn repair(request: &mut Request<'_>) {
    let tools = request.body.get("tools").items();
    // Such a request has tools whose names it does not show.
    let is_open_ended = |request: &Request| {
        let adds_tools = request.all().flat_map(Message::blocks).any(|block| block.has_type("tool_addition"));
        adds_tools || request.body.get("tools").items().iter().any(|tool| !tool.get("name").exists())
    };
    let declared: HashSet<_> = tools.iter().map(|tool| tool.get("name").str()).collect();
    let is_dangling = |reference: Json| {
        let [kind, name] = reference.pick(["type", "tool_name"]);
        kind.is("tool_reference") && !declared.contains(&*name.str().unwrap_or_default())
    };
    let dangles = |block: &Node| {
        let listed = block.get("content").items().iter().filter(|it| it.has_type("tool_reference")).map(Node::json);
        listed.chain(block.get("content").get("tool_references").json().items()).any(is_dangling)
    };
    let is_faulty = |message: &Message| !message.is_answered() && message.blocks().iter().any(dangles);
    if !request.messages.iter().any(is_faulty) || is_open_ended(request) {
        return;
    }
    for message in request.messages.iter_mut().filter(|message| is_faulty(message)) {
        let mut removed = Vec::new();
        for block in message.node.items_mut("content") {
            for item in block.items_mut("content").iter_mut().filter(|item| is_dangling(item.json())) {
                let name = item.get("tool_name").str();
                *item = text_block(&*format!("[the tool {name} is not available]"));
                removed.push(name.into_owned());
            }
            if let Some(found) = block.get_mut("content").filter(|found| found.get("tool_references").exists()) {
                found.open_mut("tool_references");
                let dangling = found.extract("tool_references", |reference| is_dangling(reference.json()));
                removed.extend(dangling.iter().filter_map(|it| it.json().get("tool_name").str().map(String::from)));
            }
        }
        for name in removed {
            let fault = format_args!("a result refers to the tool {}, which is not declared", quoted(&name));
            request.report.add(Rule::A22, message.index, fault, "removed the reference");
        }
    }
}

/// Keeps the first marks, so that what a message becomes does not depend on those after it.
pub fn limit_cache_marks(request: &mut Request<'_>) {
    let Request { body, answered, messages, report, is_answered, .. } = request;
    let mut marks = usize::from(!body.get("cache_control").is_nullish());
    let mut count = |block: &mut Node<'_>, index: Option<usize>, is_answered: bool| {
        if !block.get("cache_control").is_nullish() {
            marks += 1;
            if marks > MAX_CACHE_MARKS && !is_answered {
                report.add(Rule::A20, index, "there are more than four `cache_control` marks", "removed this one");
                block.remove("cache_control");
            }
        }
    };
    for key in ["tools", "system"] {
        body.items_mut(key).iter_mut().for_each(|block| count(block, None, *is_answered));
    }
    for message in answered.iter_mut().chain(messages) {
        let (index, is_answered) = (Some(message.index), message.is_answered());
        for block in message.node.items_mut("content") {
            block.items_mut("content").iter_mut().for_each(|inner| count(inner, index, is_answered));
            count(block, index, is_answered);
        }
    }
}
