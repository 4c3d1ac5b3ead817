//! The events of a reply that is streaming, whoever sent them, and their fold into the reply so far.
//!
//! Each provider's decoder and each log's chunks produce these events, so there is only one fold: `PartialReply`.

use std::collections::BTreeMap;

use super::message::Part;
use crate::json::{Json, JsonBuf, Record, Text, record};

/// Which part of a reply an event is about. Parts stand in the order of their places.
pub type Place = i64;

/// Which of a reply's two kinds of text: the answer, or the reasoning.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Voice {
    Text,
    Reasoning,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum PartKind {
    Words(Voice),
    Call,
    #[default]
    Other,
}

/// One change to the reply in flight.
pub enum StreamEvent<'a> {
    /// All that came before is void: the request failed, or another reply begins.
    Restart,
    /// A part begins, or begins again. `span` is the provider's own opening of it.
    Start { place: Place, kind: PartKind, span: Json<'a> },
    /// More of a part's text, or of a call's arguments.
    Delta { place: Place, kind: PartKind, text: Text<'a> },
    /// A fragment of a call: any of its id, its name and more of its arguments.
    Call { place: Place, id: Json<'a>, name: Json<'a>, arguments: Text<'a> },
    /// Something about a part that only its provider understands, such as a signature.
    Detail { place: Place, key: &'static str, value: Json<'a> },
    /// A part's text is void, and will be sent again.
    Rewrite { place: Place },
    /// A part is void.
    Discard { place: Place },
    /// A part is whole.
    Stop { place: Place },
}

impl Voice {
    /// Where this voice goes in a stream that does not number its parts.
    pub const fn place(self) -> Place {
        match self {
            Self::Reasoning => -2,
            Self::Text => -1,
        }
    }
}

impl<'a> StreamEvent<'a> {
    /// More text or reasoning, in a stream that does not number its parts.
    pub fn text_delta(voice: Voice, text: Text<'a>) -> Self {
        Self::Delta { place: voice.place(), kind: PartKind::Words(voice), text }
    }

    /// Parses one of DeepSeek Harness's chunks, which is also the shape of a live one.
    pub fn of_chunk(chunk: Json<'a>) -> Option<Self> {
        Chunk::of(chunk).event()
    }

    /// The text or reasoning that this event adds, if it is a delta of either and not empty.
    pub fn as_text_delta(&self) -> Option<(Voice, &Text<'a>)> {
        match self {
            Self::Delta { kind: PartKind::Words(voice), text, .. } if !text.is_empty() => Some((*voice, text)),
            _ => None,
        }
    }
}

record! {
    /// A chunk as DeepSeek Harness writes it.
    pub struct Chunk {
        kind: "type",
        text: "text",
        index: "index",
        id: "id",
        name: "name",
        arguments: "argumentsDelta",
        reason: "reason",
    }
}

impl<'a> Chunk<'a> {
    /// `None` for a chunk that adds nothing to the reply.
    pub fn event(&self) -> Option<StreamEvent<'a>> {
        match &*self.kind.str()? {
            "text-delta" => Some(StreamEvent::text_delta(Voice::Text, self.text.text()?)),
            "reasoning-delta" => Some(StreamEvent::text_delta(Voice::Reasoning, self.text.text()?)),
            "tool-call-delta" => {
                let (place, arguments) = (self.index.count().unwrap_or(0) as Place, self.arguments.text());
                Some(StreamEvent::Call {
                    place,
                    id: self.id,
                    name: self.name,
                    arguments: arguments.unwrap_or_default(),
                })
            }
            // A retry may follow with no other event to announce it.
            "finish" if self.reason.get("kind").is("error") => Some(StreamEvent::Restart),
            _ => None,
        }
    }
}

/// Each member of a packed run of deltas, with its time. `gaps` are the milliseconds between neighbours.
pub fn timed<'a>(members: Vec<Json<'a>>, time0: i64, gaps: Vec<Json<'a>>) -> impl Iterator<Item = (i64, Json<'a>)> {
    let gaps = gaps.into_iter().map(|gap| gap.int().unwrap_or(0)).chain(std::iter::repeat(0));
    members
        .into_iter()
        .zip(gaps)
        .scan(time0, |time, (member, gap)| Some((std::mem::replace(time, time.saturating_add(gap)), member)))
}

/// The `stream` that newer hosts embed in an `assistant/message` or an `assistant/attempt`.
#[derive(Clone, Copy, Default)]
pub struct EmbeddedStream<'a>(pub Json<'a>);

impl<'a> EmbeddedStream<'a> {
    /// Calls `each` with the time, the voice and the text of every text or reasoning delta that is not empty.
    pub fn each_text_delta(self, mut each: impl FnMut(i64, Voice, &Text<'a>)) {
        let mut emit = |time, event: Option<StreamEvent<'a>>| {
            if let Some((voice, text)) = event.as_ref().and_then(StreamEvent::as_text_delta) {
                each(time, voice, text);
            }
        };
        for record in self.0.items() {
            let [kind, time, chunk, time0, gaps, texts] =
                record.pick(["type", "time", "chunk", "time0", "dt", "texts"]);
            let voice = match kind.str().as_deref() {
                Some("text-chunks") => Voice::Text,
                Some("reasoning-chunks") => Voice::Reasoning,
                Some("chunk") => {
                    emit(time.int().unwrap_or(0), StreamEvent::of_chunk(chunk));
                    continue;
                }
                _ => continue,
            };
            for (time, text) in timed(texts.items(), time0.int().unwrap_or(0), gaps.items()) {
                emit(time, text.text().map(|text| StreamEvent::text_delta(voice, text)));
            }
        }
    }
}

/// What a stream has delivered so far. It owns its text, so it can outlive the bytes of any one piece.
#[derive(Default)]
pub struct PartialReply {
    parts: BTreeMap<Place, PartialPart>,
}

/// One part of a reply, as far as it has been streamed.
#[derive(Default)]
pub struct PartialPart {
    pub kind: PartKind,
    /// Its text, or a call's arguments. It may stop in the middle of a character.
    pub text: Text<'static>,
    pub id: JsonBuf,
    pub name: JsonBuf,
    /// The provider's own opening of it, if the stream has such a thing.
    pub span: JsonBuf,
    pub is_whole: bool,
    details: Vec<(&'static str, JsonBuf)>,
}

impl PartialReply {
    #[inline]
    pub fn apply(&mut self, event: &StreamEvent<'_>) {
        match *event {
            StreamEvent::Restart => self.parts.clear(),
            StreamEvent::Start { place, kind, span } => {
                self.parts.insert(place, PartialPart { kind, span: as_written(span), ..PartialPart::default() });
            }
            StreamEvent::Delta { place, kind, ref text } => self.open(place, kind).text.push(text),
            StreamEvent::Call { place, id, name, ref arguments } => {
                let call = self.open(place, PartKind::Call);
                call.text.push(arguments);
                for (member, value) in [(&mut call.id, id), (&mut call.name, name)] {
                    if value.unquoted().is_some_and(|text| !text.is_empty()) {
                        *member = value.to_buf();
                    }
                }
            }
            StreamEvent::Detail { place, key, value } => {
                self.open(place, PartKind::Other).details.push((key, as_written(value)));
            }
            StreamEvent::Rewrite { place } => self.open(place, PartKind::Other).text = Text::default(),
            StreamEvent::Discard { place } => drop(self.parts.remove(&place)),
            StreamEvent::Stop { place } => self.open(place, PartKind::Other).is_whole = true,
        }
    }

    #[inline]
    pub fn append_text(&mut self, voice: Voice, text: &Text<'_>) {
        self.apply(&StreamEvent::text_delta(voice, text.borrowed()));
    }

    /// Takes in a part of a finished message, if it is text or reasoning.
    pub fn add_part(&mut self, part: Part<'_>) {
        match part {
            Part::Text(text) => self.append_text(Voice::Text, &text.text().unwrap_or_default()),
            Part::Reasoning { text, .. } => self.append_text(Voice::Reasoning, &text.text().unwrap_or_default()),
            _ => {}
        }
    }

    /// Removes all the text in `voice`.
    pub fn clear_text(&mut self, voice: Voice) {
        self.parts.retain(|_, part| part.kind != PartKind::Words(voice));
    }

    /// All the text so far in `voice`.
    pub fn text_of(&self, voice: Voice) -> Text<'_> {
        let content = self.parts().filter(|part| part.kind == PartKind::Words(voice));
        Text::join(content.map(|part| part.text.borrowed()), "")
    }

    /// The place after the last part's.
    pub fn next_place(&self) -> Place {
        self.parts.last_key_value().map_or(0, |(place, _)| place.saturating_add(1).max(0))
    }

    pub fn places(&self) -> Vec<Place> {
        self.parts.keys().copied().collect()
    }

    pub fn part(&self, place: Place) -> Option<&PartialPart> {
        self.parts.get(&place)
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &PartialPart> {
        self.parts.values()
    }

    fn open(&mut self, place: Place, kind: PartKind) -> &mut PartialPart {
        self.parts.entry(place).or_insert_with(|| PartialPart { kind, ..PartialPart::default() })
    }
}

impl PartialPart {
    /// Every value that came under `key`, oldest first.
    pub fn details(&self, key: &str) -> impl DoubleEndedIterator<Item = Json<'_>> {
        self.details.iter().filter(move |(name, _)| *name == key).map(|(_, value)| value.json())
    }

    /// The latest value under `key`.
    pub fn detail(&self, key: &str) -> Json<'_> {
        self.details(key).next_back().unwrap_or_default()
    }
}

fn as_written(json: Json<'_>) -> JsonBuf {
    if json.exists() { JsonBuf::of(json) } else { JsonBuf::default() }
}
