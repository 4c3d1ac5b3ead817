//! Fitting a request into a budget of tokens, without knowing its model's tokenizer. Every estimate errs high.
//!
//! The mildest cut comes first: shorten older results, leave out the oldest turns, shorten the last step's results, and
//! then leave out the steps after the parent's last prompt. That prompt, the system prompt and the question stay.

use std::cell::OnceCell;
use std::mem;
use std::ops::Range;

use memchr::{memchr_iter, memmem};

use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Encode, JsonBuf, first};
use crate::model::BOUNDARY_PREFIX;
use crate::provider::dialect::Dialect;
use crate::provider::repair::apply_rules;
use crate::provider::request::{CONTINUE, Message, NO_REPLY, NO_START, Origin, Purpose, Request, Role, last_step};
use crate::provider::rule::Rule;
use crate::provider::tree::Node;

/// How many characters stay of a result that is shortened.
const HEAD: usize = 120;
const SHORTENED: &str = "… [shortened to fit]";
pub const LEFT_OUT: &str = "(Earlier messages were left out to fit.)";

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
        let before = of_node(&message.node);
        dialect.rewrite_results(&mut message.node, &shortened);
        let after = of_node(&message.node);
        if after < before {
            saved += before - after;
            request.report.add(
                Rule::ResultShortened,
                message.index,
                "the request is over its budget",
                "shortened this result",
            );
        }
    }
    saved > 0
}

fn shortened(output: &Node<'_>) -> Option<String> {
    let written = JsonBuf::of(output);
    let json = written.json();
    let leads = json.items().into_iter().map(|part| part.get("text")).chain([json.get("output"), json]);
    let text = leads.into_iter().find_map(|text| text.str()).unwrap_or(json.raw().into());
    shortened_result(&text, json.raw().len())
}

/// What stays of a result that starts with `text` and takes `bytes` in all. `None` if that would save nothing.
pub fn shortened_result(text: &str, bytes: usize) -> Option<String> {
    let is_long = bytes > 2 * HEAD && !text.ends_with(SHORTENED);
    let short = format!("{}{SHORTENED}", first(text, HEAD));
    (is_long && short.len() < bytes).then_some(short)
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
    let stays = |it: &Message| is_note(it) || user_text_has(it, BOUNDARY_PREFIX);
    let mut end = range.start;
    while end < range.end && (saved < excess || !starts(&messages[end - 1], &messages[end])) {
        let message = &messages[end];
        saved += if stays(message) || is_filler(message) { 0 } else { of_node(&message.node) };
        end += 1;
    }
    if saved == 0 {
        return false;
    }
    let gone: Vec<_> = messages.extract_if(range.start..end, |message| !stays(message)).collect();
    let Some(index) = gone.first().map(|message| message.index) else { return false };
    let fault =
        format_args!("the request is over its budget by more than its results ({} messages from here)", gone.len());
    request.report.add(Rule::MessagesLeftOut, index, fault, "left them out, with a note");
    request.report.note_edit_before(index);
    if !messages.iter().any(|message| user_text_has(message, LEFT_OUT)) {
        messages.insert(range.start, dialect.added(index, Role::User, LEFT_OUT));
    }
    true
}

/// Whether `message` is the note and nothing more. Where roles alternate, the note becomes part of a prompt.
fn is_note(message: &Message<'_>) -> bool {
    user_text_has(message, &format!("\"{LEFT_OUT}\""))
}

/// Whether a rule added `message` to keep the roles in order. Cutting it saves nothing, since the rule adds it again.
fn is_filler(message: &Message<'_>) -> bool {
    let is_only = |text: &&str| message.node.to_json().contains(&format!("\"{text}\""));
    message.origin == Origin::Added && [CONTINUE, NO_REPLY, NO_START].iter().any(is_only)
}

fn user_text_has(message: &Message<'_>, text: &str) -> bool {
    message.role == Role::User && message.node.to_json().contains(text)
}

/// What a server may add: a default system prompt, and the opening of the reply.
const FRAME: u64 = 48;
/// The most that a picture takes, whatever the size of its file.
pub const PICTURE: u64 = 5000;
/// Shorter Base64 data is counted as text.
const MIN_MEDIA_BYTES: usize = 1024;

/// Measures one request as it is edited.
pub struct Meter {
    /// What the server counted for the answered part of the request.
    reported: Option<u64>,
    /// The estimate for that same part. Only a budget needs it, and it costs a pass over the whole parent.
    estimated: OnceCell<u64>,
    /// How many messages that part has.
    answered: usize,
}

impl Meter {
    pub fn new(request: &Request<'_>, reported: Option<u64>) -> Self {
        Self { reported, estimated: Default::default(), answered: request.answered.len() }
    }

    /// Stores the estimate for the answered part. Call this before any answered message is edited.
    pub fn remember(&self, request: &Request<'_>) {
        self.estimated.get_or_init(|| of_node(&request.body) + of_messages(request.all().take(self.answered)));
    }

    pub fn tokens(&self, request: &Request<'_>) -> u64 {
        let estimate = || FRAME + of_node(&request.body) + of_messages(request.all());
        let Some(reported) = self.reported else { return estimate() };
        let overrides = of_text(request.base.raw().as_bytes());
        let Some(&estimated) = self.estimated.get() else {
            return reported + overrides + of_messages(request.messages.iter());
        };
        // Two bounds hold. One trusts the estimate for all that is in sight. The other starts from the report, and
        // credits what was cut with only the third of its estimate that it is sure to have had.
        let was_answered = |message: &&Message| message.is_answered() && message.index < self.answered;
        let left = of_node(&request.body) + of_messages(request.all().filter(was_answered));
        let added = overrides + of_messages(request.all().filter(|message| !was_answered(message)));
        let by_report = reported.saturating_sub(estimated.saturating_sub(left) / 3) + added;
        by_report.min(estimate() + reported.saturating_sub(estimated))
    }
}

fn of_messages<'m, 'a: 'm>(messages: impl Iterator<Item = &'m Message<'a>>) -> u64 {
    messages.map(|message| of_node(&message.node)).sum()
}

/// The estimate for `node`. The JSON around the text stands in for what a chat template puts around it.
fn of_node(node: &Node<'_>) -> u64 {
    if node.is_intact() {
        return of_json(node.span().raw().as_bytes());
    }
    let mut written = Vec::new();
    node.encode(&mut written);
    of_json(&written)
}

fn of_json(mut json: &[u8]) -> u64 {
    let mut tokens = 0;
    while let Some((start, len)) = find_media(json) {
        // A document grows with its pages. "JVBER" is how "%PDF" is encoded.
        let media = if json[start..].starts_with(b"JVBER") { PICTURE + len as u64 / 10 } else { PICTURE };
        tokens += of_text(&json[..start]) + media;
        json = &json[start + len..];
    }
    tokens + of_text(json)
}

/// The start and the length of the first picture or document, recognised by how its format begins in Base64.
fn find_media(json: &[u8]) -> Option<(usize, usize)> {
    const MAGIC: [&[u8]; 5] = [b"iVBORw0KGgo", b"/9j/", b"R0lGOD", b"UklGR", b"JVBER"];
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=-_".contains(byte);
    if json.len() < MIN_MEDIA_BYTES {
        return None;
    }
    // Such data is the value of `data`, or follows the head of a `data:` URL.
    memmem::find_iter(json, b"data").find_map(|at| {
        let near = &json[at..json.len().min(at + 64)];
        let start = at + (0..near.len()).find(|&skip| MAGIC.iter().any(|magic| near[skip..].starts_with(magic)))?;
        Some((start, json[start..].iter().take_while(is_base64).count())).filter(|(_, len)| *len >= MIN_MEDIA_BYTES)
    })
}

/// The estimate for `text`. Small models make a token of each digit, of most marks, and of each byte of a script that
/// they hardly know. Only words in lower case are sure to be joined: a letter counts as a third of a token, and a space
/// as a sixth.
pub fn of_text(text: &[u8]) -> u64 {
    // A run this short can be counted in a byte, which lets the compiler look at many bytes at once.
    let letters_in = |run: &[u8]| run.iter().map(|byte| u8::from(byte.is_ascii_lowercase())).sum::<u8>();
    let letters: usize = text.chunks(224).map(|run| usize::from(letters_in(run))).sum();
    let spaces = memchr_iter(b' ', text).count();
    (text.len() - letters - spaces + (2 * letters + spaces).div_ceil(6)) as u64
}
