//! The shapes of message and of text that several providers share.

use super::node::Node;

pub fn text_block<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    Node::object([("type", "text".into()), ("text", text.into())])
}

pub fn is_blank_text(block: &Node<'_>) -> bool {
    block.has_type("text") && block.get("text").is_blank()
}

pub fn message<'a>(role: &str, content: impl Into<Node<'a>>) -> Node<'a> {
    Node::object([("role", role.into()), ("content", content.into())])
}

/// Content as a list of blocks, whether it was written as one or as a string.
pub fn into_blocks(mut content: Node<'_>) -> Vec<Node<'_>> {
    if content.json().is_string() { vec![text_block(content)] } else { std::mem::take(content.edit_items()) }
}
