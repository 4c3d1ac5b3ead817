//! Snapshots: a log's open turn and the reply that is still streaming, rendered as text for a model.
//!
//! A seed cannot hold an unanswered call or half a reply, yet a side question is often about just those, so they go
//! with the boundary as text. Lengths are in code points.

use std::borrow::Cow;
use std::collections::HashSet;

use memchr::memmem;

use crate::json::{Text, clip, first, is_blank};
use crate::live::LiveChunk;
use crate::log::{Event, Events};
use crate::model::{
    Body, Call, Kind, Ledger, LiveEvent, Message, Part, PartialReply, Role, Step, TypedEvent, Voice, text_in,
};

const HEADING: &str = "Parent session in-progress turn (reference only):";
const REASONING: &str = "Reasoning so far";
const MAX_BODY: usize = 8000;
const MAX_QUESTION: usize = 2000;
const MAX_RESULT: usize = 2000;
/// In a body that has to be cut: the room kept for the calls that are still open, and for the arguments of each.
const MAX_OPEN_CALLS: usize = 2000;
const MAX_OPEN_ARGUMENTS: usize = 200;

/// `None` if no turn is open, or it has nothing to show.
pub fn open_turn_snapshot(events: Events<'_>, live: &[LiveChunk<'_>]) -> Option<String> {
    render(OpenTurn::read(events, &events.open_turn()?), &InFlight::read(events, live))
}

/// The snapshot's text. `None` if there is no output, reasoning or call to show.
pub fn render(turn: OpenTurn<'_>, in_flight: &InFlight) -> Option<String> {
    let mut sections = Vec::new();
    for (title, voice) in [("Assistant output so far", Voice::Text), (REASONING, Voice::Reasoning)] {
        let settled = turn.replies.iter().map(|reply| reply.text_of(voice).into_lossy());
        let texts: Vec<_> = settled.chain([in_flight.text_of(voice).into_lossy()]).filter(|it| !is_blank(it)).collect();
        if !texts.is_empty() {
            sections.push(format!("{title}:\n\n{}", texts.join("\n\n")));
        }
    }
    if !turn.finished.is_empty() || !turn.open_calls.is_empty() {
        sections.push(
            turn.finished.iter().fold("Tool activity:".into(), |lines, call| lines + "\n" + &finished_line(call)),
        );
    }
    if sections.is_empty() {
        return None;
    }
    if !turn.questions.is_empty() {
        sections.insert(0, format!("Pending question:\n\n{}", clip(&turn.questions.join("\n\n"), MAX_QUESTION)));
    }
    Some(format!("{HEADING}\n\n{}", fit(&sections.join("\n\n"), &turn)))
}

/// Describes the work in flight that a request cannot hold as such: reasoning, and each call's name and arguments so
/// far.
pub fn describe_unsent(reasoning: &str, calls: &[(String, String)]) -> Option<String> {
    // The end of the reasoning is what the model is thinking now; the start of a call says what it is about.
    let skipped = first(reasoning, reasoning.chars().count().saturating_sub(MAX_BODY / 2));
    let ellipsis = if skipped.is_empty() { "" } else { "…" };
    let reasoning =
        (!is_blank(reasoning)).then(|| format!("{REASONING}:\n\n{ellipsis}{}", &reasoning[skipped.len()..]));
    let lines = calls.iter().map(|(name, arguments)| {
        format!(
            "\n- `{name}` (not finished) — arguments so far: `{}`",
            clip(arguments, MAX_OPEN_CALLS / calls.len().min(10))
        )
    });
    let calls =
        (!calls.is_empty()).then(|| format!("Tool activity:{}", clip(&lines.collect::<String>(), MAX_BODY / 2)));
    let sections: Vec<_> = reasoning.into_iter().chain(calls).collect();
    (!sections.is_empty()).then(|| format!("{HEADING}\n\n{}", sections.join("\n\n")))
}

/// Adds the open calls to `head`. They are what the user most likely asks about, so a cut spares them.
fn fit(head: &str, turn: &OpenTurn<'_>) -> String {
    let open_lines = |max| turn.open_calls.waiting().map(|call| open_line(call, max)).collect::<Vec<_>>().join("\n");
    let lines = open_lines(usize::MAX);
    if lines.is_empty() {
        return clip(head, MAX_BODY).into();
    }
    let whole = format!("{head}\n{lines}");
    if first(&whole, MAX_BODY).len() == whole.len() {
        return whole;
    }
    let lines = open_lines(MAX_OPEN_ARGUMENTS);
    let tail = clip(&lines, MAX_OPEN_CALLS);
    format!("{}\n{tail}", clip(head, MAX_BODY - 1 - tail.chars().count()))
}

fn finished_line(FinishedCall { call, failed, result }: &FinishedCall<'_>) -> String {
    let [name, arguments] = call.map_or(["tool".into(), "".into()], name_and_arguments);
    let mut line = format!("- `{name}`{}", if *failed { " (failed)" } else { "" });
    if !arguments.is_empty() {
        line += &format!(" — arguments: `{arguments}`");
    }
    let result = text_in(result);
    if !result.is_empty() {
        line += &format!("\n  Result: {}", first(&result.lossy(), MAX_RESULT));
    }
    line
}

fn open_line(OpenCall { call, started }: &OpenCall<'_>, max_arguments: usize) -> String {
    let ([name, arguments], state) = (name_and_arguments(*call), if *started { "executing" } else { "not started" });
    format!("- `{name}` ({state}) — arguments: `{}`", clip(&arguments, max_arguments))
}

fn name_and_arguments(call: Call<'_>) -> [Cow<'_, str>; 2] {
    [call.shown().name.str().unwrap_or_default(), call.arguments_text()]
}

pub struct OpenCall<'a> {
    call: Call<'a>,
    /// It has its `tool/call`, and is not only announced in a message.
    started: bool,
}

struct FinishedCall<'a> {
    /// `None` for a result that answers no open call.
    call: Option<Call<'a>>,
    failed: bool,
    result: Vec<Part<'a>>,
}

/// The logged part of an open turn.
#[derive(Default)]
pub struct OpenTurn<'a> {
    questions: Vec<String>,
    /// The text and the reasoning of each of its replies.
    replies: Vec<PartialReply>,
    finished: Vec<FinishedCall<'a>>,
    /// The unanswered calls of the current step, whether they have started or not.
    pub open_calls: Ledger<OpenCall<'a>>,
}

impl<'a> OpenTurn<'a> {
    pub fn read(events: Events<'a>, start: &Event<'_>) -> Self {
        let mut turn = Self::default();
        for event in events.select(start.seq, |kind| !matches!(kind, Kind::AssistantChunk | Kind::Other)) {
            let TypedEvent { body, is_replacement, .. } = event.read();
            match body {
                Body::Message { message, .. } if message.is_prompt() => turn.ask(&message),
                // A replacement is an earlier result, pruned, or the pieces of a reply, joined.
                Body::Message { message: Message { role: Role::Result { call_id, failed }, parts, .. }, .. }
                    if !is_replacement =>
                {
                    let call = call_id.text().and_then(|id| turn.open_calls.take(&id)).map(|open| open.call);
                    turn.finished.push(FinishedCall { call, failed, result: parts });
                }
                Body::Reply(reply) if !is_replacement => turn.settle(reply.message.parts),
                Body::Call { call, .. } => turn.open_call(call, true),
                Body::StepEnd => turn.open_calls = Ledger::default(),
                _ => {}
            }
        }
        turn
    }

    fn ask(&mut self, message: &Message<'_>) {
        let question = text_in(&message.parts).into_lossy();
        if !is_blank(&question) {
            self.questions.push(question);
        }
    }

    /// Adds a logged reply: its text and reasoning, and its calls as not started yet.
    fn settle(&mut self, parts: Vec<Part<'a>>) {
        let mut reply = PartialReply::default();
        for part in parts {
            match part {
                Part::Call(call) => self.open_call(call, false),
                content => reply.add_part(content),
            }
        }
        self.replies.push(reply);
    }

    fn open_call(&mut self, call: Call<'a>, started: bool) {
        if let Some(id) = call.id.text() {
            self.open_calls.open(&id, OpenCall { call, started });
        }
    }
}

/// Whether a call that started at or after the event `from` is still running. Calls that are only announced do not
/// count.
pub fn has_dangling_tool_call(events: Events<'_>, from: usize) -> bool {
    let from = events.last(&[Kind::StepEnd]).map_or(from, |end| end.seq.max(from));
    let mut running = Ledger::default();
    for event in events.select(from, |kind| matches!(kind, Kind::ToolCall | Kind::ToolResult)) {
        match event.read().body {
            Body::Call { call: Call { id, .. }, .. } if id.is_string() => {
                running.open(&id.text().unwrap_or_default(), ())
            }
            Body::Message { message: Message { role: Role::Result { call_id, .. }, .. }, .. } => {
                call_id.text().and_then(|id| running.take(&id));
            }
            _ => {}
        }
    }
    !running.is_empty()
}

/// Whether the last reply's step is still open, so that those of its calls which have no result are running.
pub fn is_mid_step(events: Events<'_>) -> bool {
    let last = events.last(&[Kind::TurnStart, Kind::TurnEnd, Kind::StepEnd, Kind::AssistantMessage]);
    events.open_turn().is_some() && last.is_some_and(|event| event.kind == Kind::AssistantMessage)
}

const MISSING_START: &str = "[The start of this reply is not available.] …";

/// The reply that is streaming now, and that no `assistant/message` holds yet.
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

    /// The text so far in `voice`, after a note if its start may be missing.
    pub fn text_of(&self, voice: Voice) -> Text<'_> {
        let content = self.reply.text_of(voice);
        if !self.lacks_start || content.is_empty() {
            return content;
        }
        let mut noted = Text::from(MISSING_START);
        noted.push(&content);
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

/// Whether `live` is the stream of the failed `attempt`. The log does not have an attempt's id, so this compares their
/// text. Once the log has events after the attempt, a retry with the same opening text may have begun, so a chunk that
/// is later than the attempt is not the attempt's.
fn belong_to(live: &[LiveChunk<'_>], attempt: &Event<'_>, log_len: usize) -> bool {
    let TypedEvent { time, step, body: Body::Attempt(stream), .. } = attempt.read() else {
        return false;
    };
    let (mut logged, mut streamed) = (PartialReply::default(), PartialReply::default());
    stream.each_text_delta(|_, voice, text| logged.append_text(voice, text));
    for live in live.iter().filter_map(LiveEvent::read) {
        if live.step != Some(step) || (attempt.seq + 1 < log_len && live.time > time) {
            return false;
        }
        streamed.apply(&live.event);
    }
    let is_logged =
        |voice| memmem::find(logged.text_of(voice).as_bytes(), streamed.text_of(voice).as_bytes()).is_some();
    is_logged(Voice::Text) && is_logged(Voice::Reasoning)
}
