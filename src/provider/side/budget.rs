//! Cutting a side request down to a number of tokens, starting with what the question is least likely to be about.

use std::mem;
use std::ops::Range;

use super::tokens::{self, Meter};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{JsonBuf, first};
use crate::model::BOUNDARY_PREFIX;
use crate::provider::dialect::Dialect;
use crate::provider::repair::apply_rules;
use crate::provider::report::Rule;
use crate::provider::request::{CONTINUE, Message, NO_REPLY, NO_START, Origin, Purpose, Request, Role, last_step};
use crate::provider::tree::Node;

/// How many characters stay of a result that is shortened.
const HEAD: usize = 120;
const SHORTENED: &str = "… [shortened to fit]";
const LEFT_OUT: &str = "(Earlier messages were left out to fit.)";

/// Makes `request` fit `budget`. The messages from the index `closing` on ask the question, and stay.
pub fn fit(
    dialect: &'static dyn Dialect,
    request: &mut Request<'_>,
    closing: usize,
    meter: &Meter,
    budget: u64,
) -> Result<()> {
    while meter.tokens(request) > budget {
        meter.remember(request);
        request.messages.splice(..0, mem::take(&mut request.answered));
        let tokens = meter.tokens(request);
        if tokens > budget && !cut(dialect, request, closing, tokens - budget) {
            let why = format_args!(
                "the system prompt, the tools and the two questions alone may take {tokens} tokens; `budget` is {budget}"
            );
            return Err(ErrorKind::TooLarge.because(why).with_reason(Reason::OverBudget));
        }
        // A cut can void a signature, or put two messages of one role side by side.
        apply_rules(dialect, request, Purpose::Repair)?;
    }
    Ok(())
}

/// Cuts about `excess` tokens in the mildest way that is left, and says whether there was one.
fn cut(dialect: &'static dyn Dialect, request: &mut Request<'_>, closing: usize, excess: u64) -> bool {
    // The last message asks the side question, even if it has been joined to a note and has that one's index.
    let earlier = &request.messages[..request.messages.len() - 1];
    let end = earlier.iter().rposition(|message| message.index < closing).map_or(0, |last| last + 1);
    let parent = &request.messages[..end];
    let opening = parent.iter().take_while(|message| matches!(message.role, Role::System | Role::Unknown)).count();
    let start = parent[..opening].iter().rposition(|message| message.role == Role::System).map_or(0, |last| last + 1);
    let is_prompt = |message: &Message| dialect.is_prompt(message) && !is_note(message);
    // Hosts send context in user messages of its own, before the person's or after it.
    let prompts_up_to = |end: usize| end - parent[..end].iter().rev().take_while(|it| is_prompt(it)).count()..end;
    let question = parent.iter().rposition(is_prompt).map_or(start..start, |last| prompts_up_to(last + 1));
    let last_reply = parent.iter().rposition(|message| message.role == Role::Assistant);
    let last_step = last_reply.map_or(end, |last| last_step(&parent[..=last])).max(question.end);

    let starts_turn = |_: &Message, message: &Message| is_prompt(message);
    let starts_step = |before: &Message, it: &Message| it.role == Role::Assistant && before.role != Role::Assistant;
    shorten(dialect, request, start..last_step, excess)
        || leave_out(dialect, request, start..question.start, excess, starts_turn)
        || shorten(dialect, request, last_step..end, excess)
        || leave_out(dialect, request, question.end..end, excess, starts_step)
}

/// Shortens the results in `range`, oldest first.
fn shorten(dialect: &dyn Dialect, request: &mut Request<'_>, range: Range<usize>, excess: u64) -> bool {
    let mut saved = 0;
    for message in &mut request.messages[range] {
        if saved >= excess {
            break;
        }
        let before = tokens::of_node(&message.node);
        dialect.rewrite_results(&mut message.node, &shortened);
        let after = tokens::of_node(&message.node);
        if after < before {
            saved += before - after;
            request.report.add(Rule::S3, message.index, "the request is over its budget", "shortened this result");
        }
    }
    saved > 0
}

fn shortened(output: &Node<'_>) -> Option<String> {
    let written = JsonBuf::of(output);
    let json = written.json();
    let leads = json.items().into_iter().map(|part| part.get("text")).chain([json.get("output"), json]);
    let text = leads.into_iter().find_map(|text| text.str()).unwrap_or(json.raw().into());
    let is_long = json.raw().len() > 2 * HEAD && !text.ends_with(SHORTENED);
    let short = format!("{}{SHORTENED}", first(&text, HEAD));
    (is_long && short.len() < json.raw().len()).then_some(short)
}

/// Leaves out the oldest messages in `range`, up to a place where a turn or a step `starts`, and puts a note there.
fn leave_out<'a>(
    dialect: &'static dyn Dialect,
    request: &mut Request<'a>,
    range: Range<usize>,
    excess: u64,
    starts: impl Fn(&Message<'a>, &Message<'a>) -> bool,
) -> bool {
    let (messages, mut saved) = (&mut request.messages, 0);
    // Without its boundary, a thread that goes on would take the parent's task for its own.
    let stays = |it: &Message| is_note(it) || says(it, BOUNDARY_PREFIX);
    let mut end = range.start;
    while end < range.end && (saved < excess || !starts(&messages[end - 1], &messages[end])) {
        let message = &messages[end];
        saved += if stays(message) || is_filler(message) { 0 } else { tokens::of_node(&message.node) };
        end += 1;
    }
    if saved == 0 {
        return false;
    }
    let gone: Vec<_> = messages.extract_if(range.start..end, |message| !stays(message)).collect();
    let Some(index) = gone.first().map(|message| message.index) else { return false };
    let fault =
        format_args!("the request is over its budget by more than its results ({} messages from here)", gone.len());
    request.report.add(Rule::S4, index, fault, "left them out, with a note");
    request.report.note_edit_before(index);
    if !messages.iter().any(|message| says(message, LEFT_OUT)) {
        messages.insert(range.start, dialect.added(index, Role::User, LEFT_OUT));
    }
    true
}

/// Whether `message` is the note and nothing more. Where roles alternate, the note becomes part of a prompt.
fn is_note(message: &Message<'_>) -> bool {
    says(message, &format!("\"{LEFT_OUT}\""))
}

/// Whether a rule added `message` to keep the roles in order. Cutting it saves nothing, since the rule adds it again.
fn is_filler(message: &Message<'_>) -> bool {
    let is_only = |text: &&str| JsonBuf::of(&message.node).json().raw().contains(&format!("\"{text}\""));
    message.origin == Origin::Added && [CONTINUE, NO_REPLY, NO_START].iter().any(is_only)
}

fn says(message: &Message<'_>, text: &str) -> bool {
    message.role == Role::User && JsonBuf::of(&message.node).json().raw().contains(text)
}
