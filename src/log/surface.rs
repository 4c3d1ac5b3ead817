//! The messages that a model sees: those appended, less those that compaction and pruning replaced, with the pieces of
//! each reply joined.
//!
//! A log only appends, so a compaction is a later event that names the range of messages that it replaces. This applies
//! those replacements, for `log_messages` and for requests that are built from events.

use super::events::{Event, Events};
use crate::error::{ErrorKind, Result};
use crate::json::{Array, Encode, Json, JsonCow, is_blank};
use crate::model::{Body, Conversation, Kind, Message, Part, Reply, Role, Settings, Tool};

pub struct Surface<'a> {
    pub messages: Vec<Message<'a>>,
    /// For each event that is part of `messages`: the index of its message, and its seq. A reply in pieces has several.
    pieces: Vec<(usize, usize)>,
    /// The model of the last reply that names one.
    model: Option<Json<'a>>,
    settings: Settings<'a>,
    events: Events<'a>,
}

/// A place among the messages. It is made by a message that is appended, and taken over by any that replaces that one.
struct Place {
    /// `None` once a replacement has covered it together with an earlier place.
    seq: Option<usize>,
    /// The next place that is not so covered.
    next: usize,
}

impl<'a> Surface<'a> {
    pub fn read(events: Events<'a>) -> Result<Self> {
        let settings = events.settings();
        let mut surface = Self { messages: Vec::new(), pieces: Vec::new(), model: None, settings, events };
        // Results may come between the pieces of a reply, but no other message.
        let mut last_reply = None;
        for event in standing(events)?.into_iter().filter_map(|place| events.get(place.seq?)) {
            let mut index = surface.messages.len();
            match event.read().body {
                Body::Reply(Reply { id, mut message, model, continues, .. }) if !message.parts.is_empty() => {
                    if let Some((first, _)) = last_reply.filter(|&(_, first_id)| continues && first_id == id) {
                        index = first;
                        surface.messages[index].parts.append(&mut message.parts);
                    } else {
                        last_reply = Some((index, id));
                        surface.model = Some(model).filter(is_named).or(surface.model);
                        surface.messages.push(message);
                    }
                }
                Body::Message { message, .. } if message.role != Role::Instructions || !message.parts.is_empty() => {
                    last_reply = last_reply.filter(|_| matches!(message.role, Role::Result { .. }));
                    surface.messages.push(message);
                }
                _ => continue,
            }
            surface.pieces.push((index, event.seq));
        }
        Ok(surface)
    }

    /// The system prompt, tools and messages that the model is given. It leaves `messages` empty.
    pub fn conversation(&mut self) -> Conversation<'_> {
        let Settings { model, max_tokens, ref system, ref tools, .. } = self.settings;
        let mut messages = std::mem::take(&mut self.messages);
        // DeepSeek Harness notes changes to the tools in messages. The request's own list of tools already reflects
        // those.
        let is_change = |part: &Part| matches!(part, Part::Other { kind, .. } if kind.is("tool-addition") || kind.is("tool-removal"));
        messages.iter_mut().for_each(|message| message.parts.retain(|part| !is_change(part)));
        messages.insert(0, Message::new(Role::Instructions, vec![Part::Text(system.json())]));
        Conversation {
            model: Some(model).filter(is_named).or(self.model),
            max_tokens,
            tools: tools.iter().filter_map(|&[name, about, schema]| Tool::new(name, about, schema)).collect(),
            messages,
        }
    }

    /// The messages as DeepSeek Harness writes them.
    pub fn encoded(mut self) -> impl Encode {
        self.pieces.sort_by_key(|&(index, _)| index);
        DshMessages(self)
    }
}

struct DshMessages<'a>(Surface<'a>);

impl Encode for DshMessages<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let Surface { pieces, events, .. } = &self.0;
        let message_of = |event: Event<'_>| {
            let text = event.text();
            let data = text.json().get("data");
            JsonCow::of(if event.kind == Kind::UserMessage { data } else { data.get("message") })
        };
        let joined = |pieces: &[(usize, usize)]| {
            let mut all: Vec<_> = pieces.iter().filter_map(|&(_, seq)| events.get(seq)).map(message_of).collect();
            if all.len() == 1 {
                return all.remove(0);
            }
            let blocks = all.iter().flat_map(|piece| piece.json().get("content").items());
            all[0].json().with(&[("content", &Array(blocks))]).into()
        };
        Array(pieces.chunk_by(|a, b| a.0 == b.0).map(joined)).encode(out);
    }
}

fn is_named(model: &Json<'_>) -> bool {
    model.str().is_some_and(|name| !is_blank(&name))
}

/// The places of the messages, in the model's order.
fn standing(events: Events<'_>) -> Result<Vec<Place>> {
    // Each message's seq, with its place. Seqs rise, so no replacement has to search the list.
    let (mut places, mut by_seq) = (Vec::<Place>::new(), Vec::<(usize, usize)>::new());
    for event in events.select(0, Kind::is_message) {
        let seq = Some(event.seq);
        let Some(replaced) = event.replaced() else {
            by_seq.push((event.seq, places.len()));
            places.push(Place { seq, next: places.len() + 1 });
            continue;
        };
        let place_of = |seq: Option<usize>| {
            let (_, place) = by_seq[by_seq.binary_search_by_key(&seq?, |&(seq, _)| seq).ok()?];
            (places[place].seq == seq).then_some(place)
        };
        let [Some(first), Some(last)] = replaced.map(place_of) else { return Err(unseen(&event)) };
        if first > last {
            return Err(unseen(&event));
        }
        let mut next = first;
        while next <= last {
            (places[next].seq, next) = (None, places[next].next);
        }
        places[first] = Place { seq, next };
        by_seq.push((event.seq, first));
    }
    Ok(places)
}

fn unseen(event: &Event<'_>) -> crate::error::Error {
    ErrorKind::BadInput.because(format_args!("event {} replaces a span that the model does not see", event.seq))
}
