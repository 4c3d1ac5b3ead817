//! Matching the calls of one model response with their results.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::report::{Report, Rule, quoted};
use super::tree::{Node, into_blocks, is_blank_text, text_block};
use crate::json::{Json, is_blank, object};
use crate::model::{Ledger, Pairing};

pub const NO_OUTPUT: &str = "(no output)";

/// Why a call has no result. Models act on the wording: told that a call failed, they run it again.
#[derive(Clone, Copy)]
pub enum Missing {
    Unknown,
    Running,
    NotRun,
}

/// The calls in the messages from the index `from` on have a known reason to lack a result.
#[derive(Clone, Copy)]
pub struct Waiting {
    pub from: usize,
    pub reason: Missing,
}

impl Missing {
    fn placeholder(self) -> &'static str {
        match self {
            Self::Unknown => "No result was recorded for this call. Its outcome is unknown.",
            Self::Running => "This call is still running in the parent session. Its result is not known yet.",
            Self::NotRun => "This call was not run: it was made in a side conversation.",
        }
    }

    fn repair(self) -> &'static str {
        match self {
            Self::Unknown => "added one that says its outcome is unknown",
            Self::Running => "added one that says it is still running in the parent",
            Self::NotRun => "added one that says it was not run",
        }
    }
}

/// Each call's message, and its id as it will be sent, under its id as it was written.
#[derive(Default)]
pub struct Calls<'a>(Ledger<(usize, Cow<'a, str>)>);

impl<'a> Calls<'a> {
    pub fn add(&mut self, index: usize, written: &str, sent: Cow<'a, str>) {
        self.0.open_another(&written.into(), (index, sent));
    }

    /// Finds the call that the member `key` of `result` names. If that call was renamed, the result follows it.
    pub fn answer(&mut self, result: &mut Node<'a>, key: &'static str) -> Pairing<(usize, Cow<'a, str>)> {
        let written = result.get(key).str();
        let pairing = self.0.answer(&(*written).into());
        match &pairing {
            Pairing::Call((_, sent)) if *sent != written => result.set(key, &**sent),
            _ => {}
        }
        pairing
    }

    /// The id and the text of a result for each call that has none.
    pub fn placeholders(self, rule: Rule, waiting: Option<Waiting>, report: &mut Report) -> Vec<[Node<'a>; 2]> {
        let placeholder = |&(index, ref id): &(usize, Cow<str>)| {
            let reason = waiting.filter(|waiting| waiting.from <= index).map_or(Missing::Unknown, |it| it.reason);
            report.add(rule, index, format_args!("call {} has no result", quoted(id)), reason.repair());
            [Node::of(id), reason.placeholder().into()]
        };
        self.0.waiting().map(placeholder).collect()
    }
}

/// What a result that answers no call says, as blocks of a user message.
pub fn orphan_blocks<'a>(id: &str, content: Node<'a>) -> Vec<Node<'a>> {
    let mut blocks = vec![text_block(&*format!("Result of an earlier tool call ({id}):"))];
    blocks.extend(into_blocks(content).into_iter().filter(|block| !is_blank_text(block)));
    blocks
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Whether `name` matches `[a-zA-Z0-9_-]{1,max}`.
pub fn is_plain(name: &str, max: usize) -> bool {
    (1..=max).contains(&name.len()) && name.chars().all(is_name_char)
}

/// `name`, made to match that.
pub fn plain(name: &str, max: usize) -> String {
    let name = if name.is_empty() { "tool" } else { name };
    name.chars().take(max).map(|c| if is_name_char(c) { c } else { '_' }).collect()
}

/// An id in place of `id` that both providers accept and that is not `taken`. It depends on the call's position, so it
/// stays the same as the conversation grows.
pub fn fresh_id(id: &str, position: usize, taken: impl Fn(&str) -> bool) -> String {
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

/// A call's arguments as an object. A string that spells one is parsed, and anything else is wrapped in one.
pub fn input_object(arguments: Json<'_>) -> Node<'static> {
    let text = arguments.str();
    if arguments.is_nullish() || text.as_deref().is_some_and(is_blank) {
        return Json::EMPTY_OBJECT.into();
    }
    match text.as_deref().map_or(Ok(arguments), Json::parse) {
        Ok(object) if object.is_object() => Node::of(Json::trusted(&object.well_formed())),
        _ => Node::of(object! { "input": arguments }),
    }
}
