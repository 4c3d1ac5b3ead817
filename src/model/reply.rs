//! The fold of a reply in flight.

use std::collections::BTreeMap;

use super::content::Part;
use super::stream::{PartKind, Place, StreamEvent, Voice};
use crate::json::{Json, JsonBuf, Text};

/// What a stream has delivered so far. It owns its text, so it can outlive the bytes of any one piece.
#[derive(Default)]
pub struct PartialReply {
    parts: BTreeMap<Place, PartialPart>,
}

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
    pub fn say(&mut self, voice: Voice, text: &Text<'_>) {
        self.apply(&StreamEvent::say(voice, text.borrowed()));
    }

    /// Takes in a part of a finished message, if it is text or reasoning.
    pub fn say_part(&mut self, part: Part<'_>) {
        match part {
            Part::Text(text) => self.say(Voice::Text, &text.text().unwrap_or_default()),
            Part::Reasoning { text, .. } => self.say(Voice::Reasoning, &text.text().unwrap_or_default()),
            _ => {}
        }
    }

    /// Takes back all that was said in `voice`.
    pub fn unsay(&mut self, voice: Voice) {
        self.parts.retain(|_, part| part.kind != PartKind::Said(voice));
    }

    /// All that has been said in `voice`.
    pub fn said(&self, voice: Voice) -> Text<'_> {
        let mut texts = self.parts().filter(|part| part.kind == PartKind::Said(voice)).map(|part| &part.text);
        let mut joined = texts.next().map(Text::borrowed).unwrap_or_default();
        texts.for_each(|text| joined.push(text));
        joined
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
