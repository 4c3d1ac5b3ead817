//! The messages that a model sees: those appended, less those that compaction and pruning replaced.

use std::collections::BTreeMap;

use super::event::Body;
use super::message::{Message, Role};
use crate::error::{ErrorKind, Result};
use crate::json::Json;
use crate::log::{Event, Events, Kind};

/// Each message with the seq of its event.
pub fn visible_messages<'a>(events: Events<'a, '_>) -> Result<Vec<(usize, Message<'a>)>> {
    use Kind::{AssistantMessage, DeveloperMessage, SystemMessage, ToolResult, UserMessage};
    let on_surface =
        |kind| matches!(kind, UserMessage | AssistantMessage | ToolResult | SystemMessage | DeveloperMessage);

    // A message's place is the seq of the first message that stood there, so places stay in order through any number
    // of replacements, and no replacement has to search the list.
    let mut list = BTreeMap::<usize, (usize, Kind, Json)>::new();
    let mut places = BTreeMap::<usize, usize>::new();
    for event in events.select(0, on_surface) {
        let [op, data] = event.stored().pick(["surfaceOp", "data"]);
        let mut place = event.seq;
        if op.get("op").is("replace") {
            let (first, last) = replaced_span(&event, op, &places)?;
            for (_, (replaced, ..)) in list.extract_if(first..=last, |_, _| true) {
                places.remove(&replaced);
            }
            place = first;
        }
        places.insert(event.seq, place);
        list.insert(place, (event.seq, event.kind, data));
    }
    let messages = list.into_values().filter_map(|(seq, kind, data)| Some((seq, Body::read(kind, data).message()?)));
    let is_sent = |it: &Message| matches!(it.role, Role::User | Role::Result { .. }) || it.content.has_blocks();
    Ok(messages.filter(|(_, message)| is_sent(message)).collect())
}

/// The places of the first and last messages that `op` replaces.
fn replaced_span(event: &Event<'_>, op: Json<'_>, places: &BTreeMap<usize, usize>) -> Result<(usize, usize)> {
    let [start, end, start_seq, end_seq] = op.pick(["start", "end", "startSeq", "endSeq"]);
    let place = |seq: Json| places.get(&seq.count()?.try_into().ok()?).copied();
    place(start_seq.or(start)).zip(place(end_seq.or(end))).filter(|(first, last)| first <= last).ok_or_else(|| {
        ErrorKind::BadInput.because(format_args!("event {} replaces a span that the model does not see", event.seq))
    })
}
