//! The open turn as text for a model to read. Lengths are in code points.

use std::borrow::Cow;

use super::in_flight::InFlight;
use super::turn::{FinishedCall, OpenCall, OpenTurn};
use crate::json::{clip, first, is_blank};
use crate::live::LiveChunk;
use crate::log::Events;
use crate::model::{Call, Voice, text_in};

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

pub fn render(turn: OpenTurn<'_>, in_flight: &InFlight) -> Option<String> {
    let mut sections = Vec::new();
    for (title, voice) in [("Assistant output so far", Voice::Text), (REASONING, Voice::Reasoning)] {
        let settled = turn.replies.iter().map(|reply| reply.said(voice).into_lossy());
        let texts: Vec<_> = settled.chain([in_flight.said(voice).into_lossy()]).filter(|it| !is_blank(it)).collect();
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

/// Describes the work in flight that a request cannot hold as such: reasoning, and each call's name and arguments so far.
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
