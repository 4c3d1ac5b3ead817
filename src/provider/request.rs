//! A request under repair: its body, its messages and the report, with the edits that all dialects share.
//!
//! The messages are taken out of the body, and split into those that a server has answered and those that came later.
//! Rules edit only the later ones, which keeps the parent's prompt cache valid.

use super::calls::Waiting;
use super::profile::Profile;
use super::report::Report;
use super::rule::Rule;
use super::tree::{Node, into_blocks};
use crate::json::Json;

/// The text of the filler messages that a rule adds where it needs one of the user's or the assistant's.
pub const CONTINUE: &str = "Continue.";
pub const NO_START: &str = "(The start of this conversation is not available.)";
pub const NO_REPLY: &str = "(No reply yet.)";

pub struct Request<'a> {
    /// Everything but the messages.
    pub body: Node<'a>,
    /// Whether a server has answered it, which proves that the body and the first messages are valid.
    pub is_answered: bool,
    /// Those first messages. Rules may consult them, but edit only `messages`, which follow them.
    pub answered: Vec<Message<'a>>,
    pub messages: Vec<Message<'a>>,
    pub profile: &'static Profile,
    pub report: Report,
    /// The calls that are known to have no result yet, as opposed to having lost it.
    pub waiting: Option<Waiting>,
    /// Calls and results have to be rendered as text, since the server may have no way to show them to the model.
    pub calls_as_text: bool,
    /// The members that the caller has set for a side request, and that are therefore meant as they are.
    pub base: Json<'a>,
    /// The caller has set the most tokens of the answer, in `base` or as `maxTokens`.
    pub has_own_limit: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
    Unknown,
}

/// Where a message came from, which decides whether rules may edit it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The caller's, and a server has accepted it: its calls may need results, but it needs no repair itself.
    Answered,
    /// The caller's, and not known to be valid.
    Given,
    /// A reply that the library has put after the caller's messages. It starts a step of its own, so results for an
    /// assistant message just before it belong between the two.
    Reply,
    /// Added by the library: a rule's filler, the boundary or the question, or a message logged after the last request.
    Added,
}

pub struct Message<'a> {
    /// Where it stood before any repair. One that a repair adds has the index of the message that called for it.
    pub index: usize,
    pub role: Role,
    pub origin: Origin,
    pub node: Node<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Report what is wrong with the request as it is, and not what its repairs would lead to.
    Check,
    Repair,
}

impl<'a> Request<'a> {
    /// Every message, answered or not.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Message<'a>> + Clone {
        self.answered.iter().chain(&self.messages)
    }

    /// The index of a message that is added at the end.
    pub fn next_index(&self) -> usize {
        self.all().next_back().map_or(0, |last| last.index + 1)
    }

    /// Frees the parts of the messages that no rule has edited. No rule can read them after this.
    pub fn close_intact_messages(&mut self) {
        self.answered.iter_mut().chain(&mut self.messages).for_each(|message| message.node.close_if_intact());
    }

    /// Mends half characters outside the messages, which are in the member `list`.
    pub fn mend_body(&mut self, list: &'static str) {
        let in_key = self.body.has_mended_key();
        // Once edited, the body is mended member by member, which leaves out the messages.
        self.body.set(list, Json::EMPTY_ARRAY);
        if !self.is_answered && (self.body.mend() || in_key) {
            self.report.add(Rule::WholeCharacters, None, HALF_CHARACTER, REPLACED);
        }
    }

    /// Removes the member at `path`, which would act on the parent.
    pub fn remove_one_shot(&mut self, path: &[&str]) {
        self.remove_setting(Rule::SingleUseRemoved, path, "acts on the parent, or can be used only once");
    }

    /// Removes the member at `path`, which would keep the model from answering in words.
    pub fn remove_constraint(&mut self, path: &[&str]) {
        self.remove_setting(Rule::AnswerInWords, path, "would keep the model from answering in words");
    }

    /// Like [`remove_constraint`](Self::remove_constraint), for each of `paths` that the caller has not set.
    pub fn remove_inherited_constraints(&mut self, paths: &[&[&str]]) {
        for path in paths {
            if !self.base.has(path[0]) {
                self.remove_constraint(path);
            }
        }
    }

    /// Sets the member `key` to the `value` that forbids calls, if there are tools to call.
    pub fn forbid_calls(&mut self, key: &'static str, value: &'static str) {
        let has_tools =
            !self.body.get("tools").items().is_empty() || self.all().any(|it| it.node.get("tools").is_array());
        if has_tools && self.body.get(key).json().compact() != value {
            self.body.set(key, Json::trusted(value));
            self.report.note(Rule::AnswerInWords, None, "`useTools` is false", "told the model to call none");
        }
    }

    /// Removes the member at `path`, and any object that this leaves empty.
    pub fn remove_setting(&mut self, rule: Rule, path: &[&str], fault: &str) {
        fn remove(object: &mut Node<'_>, path: &[&str]) -> bool {
            let [key, rest @ ..] = path else { return false };
            if rest.is_empty() {
                return !object.get(key).is_nullish() && object.remove(key);
            }
            let is_removed = object.open_mut(key).is_some_and(|inner| remove(inner, rest));
            if is_removed && object.get(key).members().is_empty() {
                object.remove(key);
            }
            is_removed
        }
        if remove(&mut self.body, path) {
            self.report.note(rule, None, format_args!("`{}` {fault}", path.join(".")), "removed it");
        }
    }
}

/// Where the assistant's messages that end `messages` begin.
pub fn last_step(messages: &[Message<'_>]) -> usize {
    messages.iter().rposition(|message| message.role != Role::Assistant).map_or(0, |last| last + 1)
}

const HALF_CHARACTER: &str = "a string holds half of a surrogate pair";
const REPLACED: &str = "replaced it with U+FFFD";

impl<'a> Message<'a> {
    pub fn added(index: usize, role: Role, node: Node<'a>) -> Self {
        Self { index, role, origin: Origin::Added, node }
    }

    pub fn is_answered(&self) -> bool {
        self.origin == Origin::Answered
    }

    /// The blocks of `content`. Empty if that is a string.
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

    pub fn has_content(&self) -> bool {
        let content = self.node.get("content");
        !content.items().is_empty() || content.has_text()
    }

    /// Whether removing it would lose nothing. A member that no rule knows may be its whole point.
    pub fn is_empty(&self) -> bool {
        let is_frame = |key: &str| matches!(key, "role" | "content" | "name" | "reasoning_content" | "reasoning");
        !self.has_content()
            && self.role != Role::Unknown
            && self.node.members().iter().all(|(key, value)| is_frame(key) || value.is_nullish())
    }

    /// Mends half characters and removes the `foreign` fields. This comes before any other edit of the message.
    pub fn apply_common_rules(&mut self, foreign: &[&str], report: &mut Report) {
        if self.node.mend() {
            report.add(Rule::WholeCharacters, self.index, HALF_CHARACTER, REPLACED);
        }
        for key in foreign.iter().filter(|_| self.role != Role::Unknown) {
            if self.node.get(key).exists() {
                self.node.remove(key);
                let fault = format_args!("`{key}` is a field of a log or of another provider");
                report.add(Rule::NoForeignFields, self.index, fault, "removed it");
            }
        }
    }
}
