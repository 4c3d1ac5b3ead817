//! What the parent's model is saying now, and has not finished.

use std::collections::HashSet;

use memchr::memmem;

use crate::json::Text;
use crate::live::LiveChunk;
use crate::log::{Event, Events};
use crate::model::Kind;
use crate::model::{Body, LiveEvent, PartialReply, Step, TypedEvent, Voice};

const MISSING_START: &str = "[The start of this reply is not available.] …";

#[derive(Default)]
pub struct InFlight {
    pub reply: PartialReply,
    /// The live buffer's cap has dropped its first chunks.
    pub lacks_start: bool,
}

impl InFlight {
    /// The chunks logged for the request in flight, then those of `live`.
    pub fn read(events: Events<'_>, live: &[LiveChunk<'_>]) -> Self {
        use Kind::{AssistantAttempt, AssistantMessage, Retry, StepEnd, StepStart, TurnStart};
        let mut in_flight = Self::default();
        let Some(start) = events.open_turn() else { return in_flight };
        let since = events.last(&[TurnStart, StepStart, StepEnd, AssistantMessage, AssistantAttempt, Retry]);
        for event in events.select(since.map_or(0, |event| event.seq), |kind| kind == Kind::AssistantChunk) {
            if let Body::Chunk(chunk) = event.read().body {
                in_flight.reply.apply(&chunk);
            }
        }
        let live = unlogged(events, &start, live);
        in_flight.lacks_start = LiveChunk::missed(&live) > 0;
        live.iter().filter_map(LiveEvent::read).for_each(|live| in_flight.reply.apply(&live.event));
        in_flight
    }

    /// What has been said in `voice`, after a note if its start may be missing.
    pub fn said(&self, voice: Voice) -> Text<'_> {
        let said = self.reply.said(voice);
        if !self.lacks_start || said.is_empty() {
            return said;
        }
        let mut noted = Text::from(MISSING_START);
        noted.push(&said);
        noted
    }
}

/// The chunks that the log does not hold yet. A request's chunks linger for a moment after its outcome is logged.
fn unlogged<'a>(events: Events<'_>, start: &Event<'_>, live: &[LiveChunk<'a>]) -> Vec<LiveChunk<'a>> {
    if live.is_empty() {
        return Vec::new();
    }
    let messages = events.select(start.seq, |kind| kind == Kind::AssistantMessage);
    let (turn, settled): (_, HashSet<_>) =
        (start.read().step.turn, messages.map(|event| event.read().step.step).collect());
    let is_open =
        |live: &&LiveChunk| Step::of_live(live).is_some_and(|at| at.turn == turn && !settled.contains(&at.step));
    let live: Vec<_> = live.iter().filter(is_open).copied().collect();
    let attempt = events.last(&[Kind::AssistantAttempt]).filter(|attempt| attempt.seq > start.seq);
    if attempt.is_some_and(|attempt| belong_to(&live, &attempt, events.len())) { Vec::new() } else { live }
}

/// Whether `live` is the stream of the failed `attempt`. The log does not have an attempt's id, so this goes by the words,
/// and by the clock too once a retry, which may well start with the same words, could have begun.
fn belong_to(live: &[LiveChunk<'_>], attempt: &Event<'_>, log_len: usize) -> bool {
    let TypedEvent { time, step, body: Body::Attempt(stream), .. } = attempt.read() else {
        return false;
    };
    let (mut logged, mut heard) = (PartialReply::default(), PartialReply::default());
    stream.each_spoken(|_, voice, text| logged.say(voice, text));
    for live in live.iter().filter_map(LiveEvent::read) {
        if live.step != Some(step) || (attempt.seq + 1 < log_len && live.time > time) {
            return false;
        }
        heard.apply(&live.event);
    }
    let is_logged = |voice| memmem::find(logged.said(voice).as_bytes(), heard.said(voice).as_bytes()).is_some();
    is_logged(Voice::Text) && is_logged(Voice::Reasoning)
}
