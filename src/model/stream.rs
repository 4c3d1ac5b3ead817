//! The events of a reply that is streaming, whoever sent them.

use crate::json::{Json, Text};
use crate::log;

/// Which part of a reply an event is about. Parts stand in the order of their places.
pub type Place = i64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Voice {
    Text,
    Reasoning,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum PartKind {
    Said(Voice),
    Call,
    #[default]
    Other,
}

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
    pub fn say(voice: Voice, text: Text<'a>) -> Self {
        Self::Delta { place: voice.place(), kind: PartKind::Said(voice), text }
    }

    /// Reads one of a log's own chunks.
    pub fn of_chunk(chunk: Json<'a>) -> Option<Self> {
        let [kind, text, reason] = chunk.pick(["type", "text", "reason"]);
        match &*kind.str()? {
            "text-delta" => Some(Self::say(Voice::Text, text.text()?)),
            "reasoning-delta" => Some(Self::say(Voice::Reasoning, text.text()?)),
            "tool-call-delta" => {
                let [index, id, name, arguments] = chunk.pick(["index", "id", "name", "argumentsDelta"]);
                let place = index.count().unwrap_or(0) as Place;
                Some(Self::Call { place, id, name, arguments: arguments.text().unwrap_or_default() })
            }
            // A retry may follow with no other event to say so.
            "finish" if reason.get("kind").is("error") => Some(Self::Restart),
            _ => None,
        }
    }

    /// What this adds to what a reader is shown, if anything.
    pub fn spoken(&self) -> Option<(Voice, &Text<'a>)> {
        match self {
            Self::Delta { kind: PartKind::Said(voice), text, .. } if !text.is_empty() => Some((*voice, text)),
            _ => None,
        }
    }
}

/// The `stream` that newer hosts embed in an `assistant/message` or an `assistant/attempt`.
#[derive(Clone, Copy)]
pub struct EmbeddedStream<'a>(pub Json<'a>);

impl<'a> EmbeddedStream<'a> {
    /// Calls `each` with the time, the voice and the text of every delta that says something.
    pub fn each_spoken(self, mut each: impl FnMut(i64, Voice, &Text<'a>)) {
        let mut tell = |time, event: Option<StreamEvent<'a>>| {
            if let Some((voice, text)) = event.as_ref().and_then(StreamEvent::spoken) {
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
                    tell(time.int().unwrap_or(0), StreamEvent::of_chunk(chunk));
                    continue;
                }
                _ => continue,
            };
            for (time, text) in log::timed(texts.items(), time0.int().unwrap_or(0), gaps.items()) {
                tell(time, text.text().map(|text| StreamEvent::say(voice, text)));
            }
        }
    }
}
