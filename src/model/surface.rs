//! The messages that a model sees: those appended, less those that compaction and pruning replaced, with the pieces of
//! each reply joined.

use std::collections::{BTreeMap, HashMap};

use super::event::Body;
use super::message::{Message, Role};
use crate::error::{ErrorKind, Result};
use crate::json::{Array, Json, JsonBuf};
use crate::log::{Event, Events, Kind};

pub struct Surface<'a> {
    /// Each with the seq of its event. A reply in pieces stands here as the first of them.
    messages: Vec<(usize, Message<'a>)>,
    /// Those replies as a whole, by their place in `messages`.
    joined: HashMap<usize, JsonBuf>,
}

impl<'a> Surface<'a> {
    pub fn read(events: Events<'a, '_>) -> Result<Self> {
        let mut messages: Vec<(usize, Message)> = Vec::new();
        let (mut pieces, mut last_reply) = (HashMap::<usize, Vec<Message>>::new(), None::<usize>);
        for (seq, kind, data) in standing(events)? {
            let Some(message) = Body::read(kind, data).message().filter(is_sent) else { continue };
            // Results may come between the pieces of a reply, but no other message.
            match (message.role, last_reply) {
                (Role::Assistant, Some(first)) if messages[first].1.id == message.id && continues(data) => {
                    pieces.entry(first).or_insert_with(|| vec![messages[first].1]).push(message);
                    continue;
                }
                (Role::Assistant, _) => last_reply = Some(messages.len()),
                (Role::Result { .. }, _) => {}
                (Role::User | Role::Instructions, _) => last_reply = None,
            }
            messages.push((seq, message));
        }
        Ok(Self { messages, joined: pieces.into_iter().map(|(place, pieces)| (place, join(&pieces))).collect() })
    }

    /// Each message with the seq of its event.
    pub fn messages(&self) -> Vec<(usize, Message<'_>)> {
        let mut messages = self.messages.clone();
        for (&place, whole) in &self.joined {
            messages[place].1 = Message::read(Role::Assistant, whole.json());
        }
        messages
    }
}

fn is_sent(message: &Message<'_>) -> bool {
    matches!(message.role, Role::User | Role::Result { .. }) || message.content.has_blocks()
}

fn continues(data: Json<'_>) -> bool {
    data.get("continues").is_true()
}

fn join(pieces: &[Message<'_>]) -> JsonBuf {
    let blocks = pieces.iter().flat_map(|piece| piece.content.0.items());
    pieces[0].span.with(&[("content", &Array(blocks))])
}

/// The seq, kind and data of each message that nothing has replaced, in the model's order.
fn standing<'a>(events: Events<'a, '_>) -> Result<impl Iterator<Item = (usize, Kind, Json<'a>)>> {
    use Kind::{AssistantMessage, DeveloperMessage, SystemMessage, ToolResult, UserMessage};
    let on_surface =
        |kind| matches!(kind, UserMessage | AssistantMessage | ToolResult | SystemMessage | DeveloperMessage);

    // A message's place is the seq of the first message that stood there, so places stay in order through any number
    // of replacements, and no replacement has to search the list.
    let mut list = BTreeMap::<usize, Event>::new();
    let mut places = HashMap::<usize, usize>::new();
    for event in events.select(0, on_surface) {
        let op = event.outline().get("surfaceOp");
        let mut place = event.seq;
        if op.get("op").is("replace") {
            let (first, last) = replaced_span(&event, op, &places)?;
            for (_, replaced) in list.extract_if(first..=last, |_, _| true) {
                places.remove(&replaced.seq);
            }
            place = first;
        }
        places.insert(event.seq, place);
        list.insert(place, event);
    }
    Ok(list.into_values().map(|event| (event.seq, event.kind, event.stored().get("data"))))
}

/// The places of the first and last messages that `op` replaces.
fn replaced_span(event: &Event<'_>, op: Json<'_>, places: &HashMap<usize, usize>) -> Result<(usize, usize)> {
    let [start, end, start_seq, end_seq] = op.pick(["start", "end", "startSeq", "endSeq"]);
    let place = |seq: Json| places.get(&seq.count()?.try_into().ok()?).copied();
    place(start_seq.or(start)).zip(place(end_seq.or(end))).filter(|(first, last)| first <= last).ok_or_else(|| {
        ErrorKind::BadInput.because(format_args!("event {} replaces a span that the model does not see", event.seq))
    })
}
