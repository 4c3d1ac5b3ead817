//! The messages that a model sees: those appended, less those that compaction and pruning replaced.

use std::collections::BTreeMap;

use super::{Event, Events, Kind};
use crate::error::{ErrorKind, Result};
use crate::json::Json;

/// A model-visible message and the event that holds it.
pub struct Message<'a> {
    pub seq: usize,
    pub kind: Kind,
    pub json: Json<'a>,
}

pub fn messages<'a>(events: Events<'a, '_>) -> Result<Vec<Message<'a>>> {
    use Kind::{AssistantMessage, DeveloperMessage, SystemMessage, ToolResult, UserMessage};
    let on_surface =
        |kind| matches!(kind, UserMessage | AssistantMessage | ToolResult | SystemMessage | DeveloperMessage);

    // A message's place is the seq of the first message that stood there, so places stay in order through any number
    // of replacements, and no replacement has to search the list.
    let mut list = BTreeMap::<usize, Message>::new();
    let mut places = BTreeMap::<usize, usize>::new();
    for event in events.select(0, on_surface) {
        let [op, data] = event.stored().pick(["surfaceOp", "data"]);
        let mut place = event.seq;
        if op.get("op").is("replace") {
            let (first, last) = replaced_span(&event, op, &places)?;
            for (_, replaced) in list.extract_if(first..=last, |_, _| true) {
                places.remove(&replaced.seq);
            }
            place = first;
        }
        let json = if event.kind == UserMessage { data } else { data.get("message") };
        places.insert(event.seq, place);
        list.insert(place, Message { seq: event.seq, kind: event.kind, json });
    }
    let has_content = |message: &Message| {
        let content = message.json.get("content");
        content.is_array() && !content.raw()[1..].trim_ascii_start().starts_with(']')
    };
    Ok(list
        .into_values()
        .filter(|message| matches!(message.kind, UserMessage | ToolResult) || has_content(message))
        .collect())
}

/// The places of the first and last messages that `op` replaces.
fn replaced_span(event: &Event<'_>, op: Json<'_>, places: &BTreeMap<usize, usize>) -> Result<(usize, usize)> {
    let [start, end, start_seq, end_seq] = op.pick(["start", "end", "startSeq", "endSeq"]);
    let place = |seq: Json| places.get(&seq.count()?.try_into().ok()?).copied();
    place(start_seq.or(start)).zip(place(end_seq.or(end))).filter(|(first, last)| first <= last).ok_or_else(|| {
        ErrorKind::BadInput.because(format_args!("event {} replaces a span that the model does not see", event.seq))
    })
}
