//! A request under repair, and the rules that both providers have.

use std::mem;

use super::calls::Waiting;
use super::report::{Report, Rule};
use super::{Node, Provider, anthropic, into_blocks, openai, recognise};
use crate::error::{ErrorKind, Result};
use crate::json::{Json, Output, object};

pub struct Request<'a> {
    pub(super) provider: Provider,
    /// Everything but the messages.
    pub(super) body: Node<'a>,
    pub(super) messages: Vec<Message<'a>>,
    pub(super) report: Report,
    /// The calls that are known to have no result yet, as opposed to having lost it.
    pub(super) waiting: Option<Waiting>,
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
    pub(super) fn read(provider: Provider, mut body: Node<'a>) -> Result<Self> {
        recognise::check_body(provider, &body)?;
        let nodes = mem::take(body.take("messages").edit_items());
        let mut messages = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.into_iter().enumerate() {
            recognise::check_message(provider, index, &node)?;
            messages.push(Message::new(index, node));
        }
        Ok(Self { provider, body, messages, report: Report::default(), waiting: None })
    }

    /// `{problems}`.
    pub fn check(mut self) -> Output<'a> {
        self.apply_rules(Purpose::Check);
        if let Some((rule, _, fault)) = self.beyond_repair() {
            self.report.add(rule, None, fault, "");
        }
        Output::of(object! { "problems": self.report.problems() })
    }

    /// `{request, repairs}`.
    pub fn repair(self) -> Result<Output<'a>> {
        let original = self.body.span();
        self.repair_or_keep(original)
    }

    /// `original` is what to return if no rule is broken. It is absent for a request that was made or added to.
    pub(super) fn repair_or_keep(mut self, original: Json<'a>) -> Result<Output<'a>> {
        self.apply_rules(Purpose::Repair);
        if let Some((rule, kind, fault)) = self.beyond_repair() {
            return Err(kind.because(format_args!("rule {rule:?}: {fault}")));
        }
        let mut out = Output::default();
        out.push_raw(r#"{"request":"#);
        if self.report.is_empty() && original.exists() {
            out.lend(original.raw());
        } else {
            let messages: Vec<_> = self.messages.into_iter().map(|message| message.node.close_if_intact()).collect();
            self.body.set("messages", messages);
            self.body.write(&mut out);
        }
        out.push_raw(r#","repairs":"#);
        out.push(self.report.repairs());
        out.push_raw("}");
        Ok(out)
    }

    fn apply_rules(&mut self, purpose: Purpose) {
        let in_key = self.body.has_mended_key();
        // Once edited, the body is mended member by member, which leaves out the messages.
        self.body.set("messages", Json::EMPTY_ARRAY);
        if self.body.mend() || in_key {
            self.report.add(Rule::C1, None, HALF_CHARACTER, REPLACED);
        }
        match self.provider {
            Provider::OpenAi => openai::apply_rules(self),
            Provider::Anthropic => anthropic::apply_rules(self, purpose),
        }
    }

    fn beyond_repair(&self) -> Option<(Rule, ErrorKind, String)> {
        match self.messages.len() {
            0 => Some((Rule::C2, ErrorKind::BadInput, "the request needs at least one message with content".into())),
            count if self.provider == Provider::Anthropic && count > anthropic::MAX_MESSAGES => {
                let fault = format!("the request has {count} messages; the limit is {}", anthropic::MAX_MESSAGES);
                Some((Rule::A20, ErrorKind::TooLarge, fault))
            }
            _ => None,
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
