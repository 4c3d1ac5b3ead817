//! A request under repair, and the rules that both providers have.

use super::calls::Waiting;
use super::report::{Report, Rule};
use super::tree::{Node, into_blocks};
use crate::json::Json;

pub struct Request<'a> {
    /// Everything but the messages.
    pub body: Node<'a>,
    pub messages: Vec<Message<'a>>,
    pub report: Report,
    /// The calls that are known to have no result yet, as opposed to having lost it.
    pub waiting: Option<Waiting>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
    Tool,
    Other,
}

pub struct Message<'a> {
    /// Where it stood before any repair. One that a repair adds has the index of the message that called for it.
    pub index: usize,
    pub role: Role,
    pub node: Node<'a>,
    /// It is the answer in progress, so results for the assistant message before it belong between the two.
    pub streamed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Report what is wrong with the request as it is, and not what its repairs would lead to.
    Check,
    Repair,
}

impl<'a> Request<'a> {
    pub fn new(body: Node<'a>, messages: Vec<Message<'a>>) -> Self {
        Self { body, messages, report: Report::default(), waiting: None }
    }

    /// Mends half characters outside the messages.
    pub fn mend_body(&mut self) {
        let in_key = self.body.has_mended_key();
        // Once edited, the body is mended member by member, which leaves out the messages.
        self.body.set("messages", Json::EMPTY_ARRAY);
        if self.body.mend() || in_key {
            self.report.add(Rule::C1, None, HALF_CHARACTER, REPLACED);
        }
    }
}

const HALF_CHARACTER: &str = "a string holds half of a surrogate pair";
const REPLACED: &str = "replaced it with U+FFFD";

impl<'a> Message<'a> {
    pub fn new(index: usize, node: Node<'a>) -> Self {
        let role = match &*node.get("role").str() {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "tool" => Role::Tool,
            _ => Role::Other,
        };
        Self { index, role, node, streamed: false }
    }

    /// None if the content is a string.
    pub fn blocks(&self) -> &[Node<'a>] {
        self.node.get("content").items()
    }

    /// Takes all the content, a string as one text block.
    pub fn take_blocks(&mut self) -> Vec<Node<'a>> {
        let blocks = into_blocks(self.node.take("content"));
        self.node.set("content", Vec::new());
        blocks
    }

    /// Removes the `unwanted` blocks and says whether there were any.
    pub fn drop_blocks(&mut self, unwanted: impl FnMut(&mut Node<'a>) -> bool) -> bool {
        !self.node.extract("content", unwanted).is_empty()
    }

    pub fn is_empty(&self) -> bool {
        let content = self.node.get("content");
        content.items().is_empty() && !content.has_text()
    }

    /// Mends half characters and removes the `foreign` fields. This comes before any other edit of the message.
    pub fn apply_common_rules(&mut self, foreign: &[&str], report: &mut Report) {
        if self.node.mend() {
            report.add(Rule::C1, self.index, HALF_CHARACTER, REPLACED);
        }
        for key in foreign {
            if self.node.get(key).exists() {
                self.node.remove(key);
                let fault = format_args!("`{key}` is a field of a log or of another provider");
                report.add(Rule::C3, self.index, fault, "removed it");
            }
        }
    }
}
