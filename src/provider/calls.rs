//! Matching the calls of one model response with their results.
//!
//! Providers refuse a call without a result, a result without a call, and many call ids. This has the repairs that the
//! dialects share: placeholder results, orphaned results as text, and fresh ids.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::report::{Report, quoted};
use super::rule::Rule;
use super::tree::{Node, is_blank_text, text_block};
use crate::json::{Json, JsonBuf, is_blank, object};
use crate::model::{Ledger, Pairing};

pub const NO_OUTPUT: &str = "(no output)";

/// Why a call has no result. Models act on the wording: told that a call failed, they run it again.
#[derive(Clone, Copy)]
pub enum Missing {
    Unknown,
    Running,
    /// It waits for a person's permission or answer.
    Blocked,
    /// It is `Running`, `Blocked` or `Abandoned`, and the evidence does not show which.
    Unsure,
    /// The parent session ended first.
    Abandoned,
    /// A side thread's model made it, and the host did not run it.
    NotRun,
}

/// The calls in the messages from the index `from` on have a known reason to lack a result.
#[derive(Clone, Copy)]
pub struct Waiting {
    pub from: usize,
    pub reason: Missing,
}

impl Missing {
    pub fn placeholder(self) -> &'static str {
        match self {
            Self::Unknown => "No result was recorded for this call. Its outcome is unknown.",
            Self::Running => "This call is still running in the parent session. Its result is not known yet.",
            Self::Blocked => "This call has no result yet: the parent session is waiting for the user.",
            Self::Unsure => {
                "This call has no result yet. It may be still running in the parent session, or be waiting for the user's \
                 permission, or have been stopped."
            }
            Self::Abandoned => "The parent session ended before this call had a result. Its outcome is unknown.",
            Self::NotRun => "This call was not run: it was made in a side conversation.",
        }
    }

    fn repair(self) -> &'static str {
        match self {
            Self::Blocked => "added one that says the parent waits for the user",
            Self::Unsure => "added one that says it has none yet",
            Self::Unknown | Self::Abandoned => "added one that says its outcome is unknown",
            Self::Running => "added one that says it is still running in the parent",
            Self::NotRun => "added one that says it was not run",
        }
    }
}

/// A call that waits for its result.
pub struct OpenCall<'a> {
    /// Its message.
    pub index: usize,
    /// Its id as it will be sent.
    pub id: Cow<'a, str>,
    /// Anthropic's `toolset_name`, which a result has to repeat.
    pub toolset_name: Node<'a>,
}

/// The calls of a step, each under its id as it was written.
#[derive(Default)]
pub struct Calls<'a>(Ledger<OpenCall<'a>>);

impl<'a> Calls<'a> {
    /// Opens `call`, of the message `index`, and returns the id that it will be sent with. With a `fault`, that is a
    /// `fresh` one.
    pub fn add(
        &mut self,
        call: &mut Node<'a>,
        index: usize,
        fault: Option<(Rule, &str)>,
        fresh: impl FnOnce(&str) -> String,
        report: &mut Report,
    ) -> Cow<'a, str> {
        let written = call.get("id").str();
        let mut id = written.clone();
        if let Some((rule, fault)) = fault {
            let fault = format_args!("the call id {} {fault}", quoted(&written));
            report.add(rule, index, fault, "renamed the call and its result");
            id = fresh(&written).into();
            call.set("id", &*id);
        }
        let toolset_name = call.get("toolset_name").clone();
        self.0.open_another(&(*written).into(), OpenCall { index, id: id.clone(), toolset_name });
        id
    }

    /// Finds the call that the member `key` of `result` names. If that call was renamed, the result follows it.
    pub fn answer(&mut self, result: &mut Node<'a>, key: &'static str) -> Pairing<OpenCall<'a>> {
        let written = result.get(key).str();
        let pairing = self.0.answer(&(*written).into());
        match &pairing {
            Pairing::Call(call) if call.id != written => result.set(key, &*call.id),
            _ => {}
        }
        pairing
    }

    /// Each call that has no result, with the text to give it as one.
    pub fn placeholders(
        &self,
        rule: Rule,
        waiting: Option<Waiting>,
        report: &mut Report,
    ) -> Vec<(&OpenCall<'a>, &'static str)> {
        self.0.waiting().map(|call| (call, placeholder(rule, call.index, &call.id, waiting, report))).collect()
    }
}

/// Reports that the call `id` in the message `index` has no result, and returns the text to give it as one.
pub fn placeholder(rule: Rule, index: usize, id: &str, waiting: Option<Waiting>, report: &mut Report) -> &'static str {
    let reason = waiting.filter(|waiting| waiting.from <= index).map_or(Missing::Unknown, |waiting| waiting.reason);
    report.add(rule, index, format_args!("call {} has no result", quoted(id)), reason.repair());
    reason.placeholder()
}

/// What introduces a result that answers no call.
pub fn orphan_heading(id: &str) -> String {
    format!("Result of an earlier tool call ({id}):")
}

/// The content of a result that answers no call, as blocks of a user message.
pub fn orphan_blocks<'a>(id: &str, content: Node<'a>) -> Vec<Node<'a>> {
    let mut blocks = orphan_parts(id, content, text_block);
    blocks.retain(|block| !is_blank_text(block));
    blocks
}

/// The same in any dialect. `text_part` wraps whatever is not a part already: a string, or else the value's JSON.
pub fn orphan_parts<'a>(id: &str, mut content: Node<'a>, text_part: impl Fn(Node<'a>) -> Node<'a>) -> Vec<Node<'a>> {
    let in_words = |value: Node<'a>| {
        text_part(if value.json().is_string() { value } else { Node::of(JsonBuf::of(&value).json().raw()) })
    };
    let mut parts = vec![text_part(Node::of(orphan_heading(id)))];
    if content.is_array() {
        content.open();
        parts.extend(content.edit_items().drain(..).map(|item| if item.is_object() { item } else { in_words(item) }));
    } else if !content.is_nullish() && !content.is("") {
        parts.push(in_words(content));
    }
    parts
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Whether `name` matches `[a-zA-Z0-9_-]{1,max}`.
pub fn is_plain(name: &str, max: usize) -> bool {
    (1..=max).contains(&name.len()) && name.chars().all(is_name_char)
}

/// `name`, made to match `[a-zA-Z0-9_-]{1,max}`.
pub fn plain(name: &str, max: usize) -> String {
    let name = if name.is_empty() { "tool" } else { name };
    name.chars().take(max).map(|c| if is_name_char(c) { c } else { '_' }).collect()
}

/// The longest name of a tool that every provider takes.
pub const MAX_TOOL_NAME: usize = 64;

/// The name to send a logged call with. Without one it would count as cut off, though it may have a result.
pub fn call_name(name: Json<'_>) -> Node<'_> {
    if name.has_text() { name.into() } else { "tool".into() }
}

/// An id in place of `id` that every provider accepts and that is not `taken`. It depends on the call's position, so it
/// stays the same as the conversation grows.
pub fn fresh_id(id: &str, position: usize, taken: &dyn Fn(&str) -> bool) -> String {
    let mut digest = Sha256::new().chain_update((position as u64).to_le_bytes()).chain_update(id).finalize();
    loop {
        let hash = digest[..8].iter().fold(0_u64, |hash, &byte| hash << 8 | u64::from(byte));
        let fresh = format!("{}_{hash:016x}", plain(id, 23));
        if !taken(&fresh) {
            return fresh;
        }
        digest = Sha256::digest(digest);
    }
}

/// An id of nine letters and digits in place of `id`, that is not `taken`.
pub fn short_id(id: &str, position: usize, taken: &dyn Fn(&str) -> bool) -> String {
    let last_nine = |id: &str| id[id.len() - 9..].to_owned();
    last_nine(&fresh_id(id, position, &|fresh| taken(&last_nine(fresh))))
}

/// A call's arguments as an object. A string that holds one is parsed, and anything else is wrapped in one.
pub fn input_object(arguments: Json<'_>) -> Node<'static> {
    let text = if arguments.is_object() { Some(arguments.compact()) } else { arguments.str() };
    if arguments.is_nullish() || text.as_deref().is_some_and(is_blank) {
        return Json::EMPTY_OBJECT.into();
    }
    match text.as_deref().map_or(Ok(arguments), Json::parse) {
        Ok(object) if object.is_object() => Node::of(Json::trusted(&object.well_formed())),
        _ => Node::of(object! { "input": arguments }),
    }
}

/// The same object as a string, which is how OpenAI's APIs take it.
pub fn input_string(arguments: Json<'_>) -> Node<'static> {
    Node::of(input_object(arguments).json().raw())
}
