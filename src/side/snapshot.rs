//! The open turn as text for a model to read. Lengths are in code points.

use super::turn::{Call, FinishedCall, OpenTurn, Said};
use crate::json::{clip, first, is_blank};
use crate::live::LiveChunk;
use crate::log::Events;

const HEADING: &str = "Parent session in-progress turn (reference only):";
const MAX_BODY: usize = 8000;
const MAX_QUESTION: usize = 2000;
/// In a body that has to be cut: the room kept for the calls that are still open, and for the arguments of each.
const MAX_OPEN_CALLS: usize = 2000;
const MAX_OPEN_ARGUMENTS: usize = 200;

/// `None` if no turn is open, or it has nothing to show.
pub fn open_turn_snapshot(events: Events<'_, '_>, live: &[LiveChunk<'_>]) -> Option<String> {
    render(OpenTurn::read(events, &events.open_turn()?), &Said::streaming(events, live))
}

pub fn render(mut turn: OpenTurn, streaming: &Said) -> Option<String> {
    turn.said.add(streaming);
    let said = [("Assistant output so far", turn.said.text.lossy()), ("Reasoning so far", turn.said.reasoning.lossy())];
    let mut sections: Vec<_> =
        said.iter().filter(|(_, text)| !is_blank(text)).map(|(title, text)| format!("{title}:\n\n{text}")).collect();
    if !turn.finished.is_empty() || turn.open_calls().next().is_some() {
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
fn fit(head: &str, turn: &OpenTurn) -> String {
    let open_lines = |max| turn.open_calls().map(|call| open_line(call, max)).collect::<Vec<_>>().join("\n");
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

fn finished_line(FinishedCall { call, failed, result }: &FinishedCall) -> String {
    let (name, arguments) = call.as_ref().map_or(("tool", ""), |call| (&call.name, &call.arguments));
    let mut line = format!("- `{name}`{}", if *failed { " (failed)" } else { "" });
    if !arguments.is_empty() {
        line += &format!(" — arguments: `{arguments}`");
    }
    if !result.is_empty() {
        line += &format!("\n  Result: {result}");
    }
    line
}

fn open_line(Call { name, arguments, started }: &Call, max_arguments: usize) -> String {
    let state = if *started { "executing" } else { "not started" };
    format!("- `{name}` ({state}) — arguments: `{}`", clip(arguments, max_arguments))
}
