//! A side thread's label, its own events, and the other small questions that a client asks about one.

use crate::json::{Array, Encode, Json, Text, collapse_whitespace, object};
use crate::log::{Event, Events};
use crate::model::Kind;

pub const LABEL_PREFIX: &str = "Side: ";
pub const NEW_THREAD_TITLE: &str = "Side: New thread";
/// In code points, with the prefix.
pub const LABEL_MAX_CHARS: usize = 48;

pub fn label(question: &str) -> String {
    let room = LABEL_MAX_CHARS - LABEL_PREFIX.len();
    let mut chars: Vec<_> = collapse_whitespace(question).take(room + 1).collect();
    if chars.len() > room {
        chars.splice(room - 1.., ['…']);
    }
    LABEL_PREFIX.chars().chain(chars).collect()
}

/// The side threads of `session`, among the summaries that are the values of `by_id`.
pub fn rows(by_id: Json<'_>, session: &Text<'_>) -> impl Encode {
    Array(by_id.entries().into_iter().filter_map(move |(_, summary)| {
        let [id, title, origin, parent, running] =
            summary.pick(["id", "displayTitle", "origin", "parentId", "running"]);
        let is_thread = origin.is("subagent") && parent.text()? == *session && title.str()?.starts_with(LABEL_PREFIX);
        is_thread.then_some(object! { "id": id, "title": title, "running": running.is_true() })
    }))
}

/// Where the thread was forked. The last marker will not do for that: every resume adds one.
pub fn origin(events: Events<'_>) -> Option<usize> {
    let mut marks = events.backwards(|kind| matches!(kind, Kind::Descriptor | Kind::EndSeed));
    marks
        .find(|event| event.kind == Kind::Descriptor || event.dsh_data().get("inherited").is_true())
        .map(|event| event.seq)
}

/// What follows the newest `session/end-seed`.
pub fn own_events<'a>(events: Events<'a>) -> impl Iterator<Item = Event<'a>> + Clone {
    events.since(after_last_marker(events))
}

/// All that the thread itself has logged, through any number of resumes.
pub fn history<'a>(events: Events<'a>) -> impl Iterator<Item = Event<'a>> + Clone {
    events.select(origin(events).map_or_else(|| after_last_marker(events), |seq| seq + 1), |kind| kind != Kind::EndSeed)
}

/// The seq at which [`history`] starts.
pub fn history_start(events: Events<'_>) -> usize {
    history(events).next().map_or(events.len(), |event| event.seq)
}

pub fn has_completed_turn(events: Events<'_>) -> bool {
    events.last(&[Kind::EndSeed, Kind::TurnEnd]).is_some_and(|event| event.kind == Kind::TurnEnd)
}

/// Whether the thread ends with a message that no finished turn has answered.
pub fn trailing_pending(events: Events<'_>) -> bool {
    events.last(&[Kind::EndSeed, Kind::TurnEnd, Kind::UserMessage]).is_some_and(|event| event.kind == Kind::UserMessage)
}

/// The preset last selected, else the one that the session was created with.
pub fn preset_id<'a>(header: Json<'a>, events: Events<'a>) -> Option<Json<'a>> {
    let selections = events.backwards(|kind| kind == Kind::PresetSelected).map(|event| event.dsh_data());
    selections.chain([header]).map(|data| data.get("agentPreset")).find(|preset| preset.is_string())
}

fn after_last_marker(events: Events<'_>) -> usize {
    events.last(&[Kind::EndSeed]).map_or(0, |marker| marker.seq + 1)
}
