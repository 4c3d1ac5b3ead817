//! The open turn as text for a model to read. Lengths are in code points.

use std::borrow::Cow;

use super::turn::{FinishedCall, OpenCall, OpenTurn, reply_in_flight};
use crate::json::{clip, first, is_blank};
use crate::live::LiveChunk;
use crate::log::Events;
use crate::model::{Call, PartialReply, Voice};

const HEADING: &str = "Parent session in-progress turn (reference only):";
const MAX_BODY: usize = 8000;
const MAX_QUESTION: usize = 2000;
const MAX_RESULT: usize = 2000;
/// In a body that has to be cut: the room kept for the calls that are still open, and for the arguments of each.
const MAX_OPEN_CALLS: usize = 2000;
const MAX_OPEN_ARGUMENTS: usize = 200;

/// `None` if no turn is open, or it has nothing to show.
pub fn open_turn_snapshot(events: Events<'_, '_>, live: &[LiveChunk<'_>]) -> Option<String> {
    render(OpenTurn::read(events, &events.open_turn()?), &reply_in_flight(events, live))
}

pub fn render(mut turn: OpenTurn<'_>, streaming: &PartialReply) -> Option<String> {
    let mut sections = Vec::new();
    for (title, voice) in [("Assistant output so far", Voice::Text), ("Reasoning so far", Voice::Reasoning)] {
        turn.said.say(voice, &streaming.said(voice));
        let text = turn.said.said(voice).into_lossy();
        if !is_blank(&text) {
            sections.push(format!("{title}:\n\n{text}"));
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
    let result = result.text();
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
    let Call { name, arguments, .. } = call.shown();
    [name, arguments].map(|text| text.str().unwrap_or_default())
}
