//! Giving a session's work to another agent: the note for its model, and cutting the history to fit that model.
//!
//! The cut takes the same steps, in the same order and by the same estimate, as a side request's [`budget`]. That one
//! edits a provider's request; this one edits a conversation that an agent has yet to turn into one.

use std::ops::Range;

use super::convert::{ConvertedMessage, ConvertedPart, text};
use super::state::State;
use super::status::Status;
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Encode, Json, JsonCow, object};
use crate::model::{Author, Call, CallOf, HAND_OVER_PREFIX, PartOf, RoleOf, headline};
use crate::provider::Missing;
use crate::provider::budget::{self, LEFT_OUT};

/// The note names this many calls, the latest.
const MAX_CALLS: usize = 20;
/// What a chat template or an API puts around a message or a call.
const FRAME_TOKENS: u64 = 8;

/// The share of a model's context window that a history may take. The agent's instructions, tools and work need the
/// rest.
pub fn default_budget(context_window: u64) -> u64 {
    context_window / 4 * 3
}

/// Where the work comes from.
pub struct Origin<'a> {
    pub agent: Option<&'static str>,
    /// The session goes on in the agent that wrote it, so the tools are the same.
    pub is_same_agent: bool,
    pub status: Option<&'a Status>,
    /// A reply that was still streaming.
    pub snapshot: Option<String>,
}

impl Origin<'_> {
    /// The message that ends `conversation` in the new session. Models act on this wording, so a test pins it.
    pub fn note(&self, conversation: &[ConvertedMessage<'_>]) -> String {
        let agent = self.agent.unwrap_or("another agent");
        let mut paragraphs = vec![format!(
            "{HAND_OVER_PREFIX} {agent}.\n\nThe conversation above took place there, and you now take the work over. The \
             user's requests and decisions in it still hold. Carry on from where it stopped, as the user's next message asks."
        )];
        if !self.is_same_agent {
            paragraphs.push(format!(
                "The calls above were made with the tools of {agent}. Their names and arguments are not yours: call only \
                 the tools that you are offered now."
            ));
        }
        let mut calls = without_outcome(conversation);
        if !calls.is_empty() {
            let earlier = calls.drain(..calls.len().saturating_sub(MAX_CALLS)).count();
            let more = if earlier > 0 { format!("\n- and {earlier} before those") } else { String::new() };
            paragraphs.push(format!(
                "These calls have no known outcome. Check what each has done before you rely on it or repeat it:\n- {}{more}",
                calls.join("\n- ")
            ));
        }
        if let Some(status) = self.status {
            paragraphs.extend(Some(status.unfinished_work().join("\n")).filter(|lines| !lines.is_empty()));
            if matches!(status.state, State::Working | State::Waiting) {
                paragraphs.push("The earlier session had not stopped, so it may have changed files since.".into());
            }
        }
        paragraphs.extend(self.snapshot.clone());
        paragraphs.join("\n\n")
    }
}

/// The name and the headline of each call whose result is only the placeholder for an unknown outcome.
fn without_outcome(conversation: &[ConvertedMessage<'_>]) -> Vec<String> {
    let stand_in = text(Missing::Unknown.placeholder());
    // Every call has one result, and they come in the same order.
    let results = conversation.iter().filter(|message| is_result(message));
    let calls = conversation.iter().flat_map(ConvertedMessage::calls).zip(results);
    let describe = |CallOf { id, name, arguments }: &CallOf<_>| {
        let [id, name, arguments] = [id, name, arguments].map(JsonCow::json);
        let what = headline(Call { id, name, arguments }, Json::ABSENT).map(|it| format!(": {it}"));
        format!("{}{}", name.str().unwrap_or_default(), what.unwrap_or_default())
    };
    let is_stand_in = |parts: &[ConvertedPart<'_>]| matches!(parts, [only] if words(only) == words(&stand_in));
    calls.filter(|(_, result)| is_stand_in(&result.parts)).map(|(call, _)| describe(call)).collect()
}

/// What was done to a history to make it fit.
#[derive(Default)]
pub struct Cut {
    budget: u64,
    /// The estimate for all of the history.
    tokens: u64,
    shortened: usize,
    left_out: usize,
}

impl Encode for Cut {
    fn encode(&self, out: &mut Vec<u8>) {
        let &Self { budget, tokens, shortened, left_out } = self;
        object! { "budget": budget, "tokens": tokens, "shortened": shortened, "leftOut": left_out }.encode(out);
    }
}

/// Makes `conversation` and the `note` after it fit `budget`, in the mildest way. `None` if they already do.
pub fn fit(conversation: &mut Vec<ConvertedMessage<'_>>, note: &str, budget: u64) -> Result<Option<Cut>> {
    let tokens = conversation.iter().map(tokens_of).sum::<u64>() + budget::of_text(note.as_bytes());
    if tokens <= budget {
        return Ok(None);
    }
    let gap = ConvertedMessage { role: RoleOf::User, author: Author::Host, parts: vec![text(LEFT_OUT)] };
    let (excess, marks) = (tokens - budget + tokens_of(&gap), vec![Mark::Whole; conversation.len()]);
    let mut cutter = Cutter { conversation, marks, excess };

    // The person's last prompt always stays, with the context that came just before it.
    let (all, end) = (&*cutter.conversation, cutter.conversation.len());
    let prompt = all.iter().rposition(is_prompt).map_or(0..0, |last| {
        all[..last].iter().rposition(|message| message.role != RoleOf::User).map_or(0, |before| before + 1)..last + 1
    });
    let last_step = all.iter().rposition(is_reply).unwrap_or(end).max(prompt.end);
    cutter.shorten(0..last_step);
    cutter.leave_out(0..prompt.start, is_prompt);
    cutter.shorten(last_step..end);
    cutter.leave_out(prompt.end..end, is_reply);
    // Unlike a side request, a hand-over has no question that would lose its meaning without that context.
    cutter.leave_out(prompt.start..prompt.end.saturating_sub(1), |_| true);

    let Cutter { marks, excess, .. } = cutter;
    if excess > 0 {
        let least = budget + excess;
        let why = format_args!("the last prompt and the hand-over alone may take {least} tokens; `budget` is {budget}");
        return Err(ErrorKind::TooLarge.because(why).with_reason(Reason::OverBudget));
    }
    let count = |wanted| marks.iter().filter(|&&mark| mark == wanted).count();
    let mut each = marks.iter();
    conversation.retain(|_| each.next() != Some(&Mark::LeftOut));
    if let Some(first) = marks.iter().position(|&mark| mark == Mark::LeftOut) {
        conversation.insert(first, gap);
    }
    Ok(Some(Cut { budget, tokens, shortened: count(Mark::Shortened), left_out: count(Mark::LeftOut) }))
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Whole,
    Shortened,
    LeftOut,
}

/// A cut in progress. Messages are only marked as left out, so that indexes hold until `fit` removes them all.
struct Cutter<'c, 'a> {
    conversation: &'c mut Vec<ConvertedMessage<'a>>,
    /// What has become of each message.
    marks: Vec<Mark>,
    /// How many tokens still have to go.
    excess: u64,
}

impl Cutter<'_, '_> {
    /// Shortens the results in `range`, oldest first.
    fn shorten(&mut self, range: Range<usize>) {
        for index in range {
            let message = &mut self.conversation[index];
            if self.excess == 0 || !is_result(message) {
                continue;
            }
            let lead = message.parts.iter().find_map(|part| words(part)?.str()).unwrap_or_default();
            // A picture counts as 1 MiB here, so that a result with one is always long enough to shorten.
            let bytes = message.parts.iter().map(|part| words(part).map_or(1 << 20, |it| it.raw().len())).sum();
            let Some(short) = budget::shortened_result(&lead, bytes) else { continue };
            let short = ConvertedMessage::new(message.role.clone(), vec![text(&short)]);
            if let Some(saved @ 1..) = tokens_of(message).checked_sub(tokens_of(&short)) {
                (*message, self.marks[index], self.excess) =
                    (short, Mark::Shortened, self.excess.saturating_sub(saved));
            }
        }
    }

    /// Leaves out the oldest messages in `range`, up to one at which a turn or a step `starts`.
    fn leave_out(&mut self, range: Range<usize>, starts: impl Fn(&ConvertedMessage<'_>) -> bool) {
        if self.excess == 0 {
            return;
        }
        for index in range {
            let message = &self.conversation[index];
            if self.excess == 0 && starts(message) {
                break;
            }
            (self.marks[index], self.excess) = (Mark::LeftOut, self.excess.saturating_sub(tokens_of(message)));
        }
    }
}

fn is_prompt(message: &ConvertedMessage<'_>) -> bool {
    message.role == RoleOf::User && message.author == Author::Person
}

fn is_reply(message: &ConvertedMessage<'_>) -> bool {
    message.role == RoleOf::Assistant
}

fn is_result(message: &ConvertedMessage<'_>) -> bool {
    matches!(message.role, RoleOf::Result { .. })
}

fn words<'p>(part: &'p ConvertedPart<'_>) -> Option<Json<'p>> {
    if let PartOf::Text(text) = part { Some(text.json()) } else { None }
}

fn tokens_of(message: &ConvertedMessage<'_>) -> u64 {
    let of = |value: Json<'_>| budget::of_text(value.raw().as_bytes());
    let of_part = |part: &ConvertedPart<'_>| match part {
        PartOf::Text(text) => of(text.json()),
        PartOf::Call(call) => FRAME_TOKENS + of(call.id.json()) + of(call.name.json()) + of(call.arguments.json()),
        _ => budget::PICTURE,
    };
    FRAME_TOKENS + message.parts.iter().map(of_part).sum::<u64>()
}
