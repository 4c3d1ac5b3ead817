//! Stored chunks: raw terminal output, or an event in an envelope.

use std::borrow::Cow;

use memchr::memmem;

use super::event::{Body, Event};
use super::read::{FIELDS, Source};
use crate::error::Result;
use crate::json::{Json, JsonBuf, Obj, Quoted, Row, Text};

/// The key that marks an envelope. Its value is the envelope's version, 1.
const MARKER: &str = "nwfTranscriptEvent";

/// The event that `chunk` stores. Anything but a valid envelope is terminal output.
pub fn parse_chunk(offset: i64, Quoted(chunk): Quoted<'_>) -> JsonBuf {
    let text = chunk.text().unwrap_or_default();
    let source = envelope_source(&text);
    let body = source.as_deref().and_then(open_envelope).unwrap_or(Body::StreamChunk(chunk));
    JsonBuf::of(Event { offset, body }).json().to_buf()
}

/// The chunk that stores `event`, which needs no offset yet.
pub fn encode_event(event: Json<'_>) -> Result<JsonBuf> {
    if let Body::StreamChunk(chunk) = Source::Host.body(&Row::of(event, &FIELDS))? {
        return Ok(chunk.to_buf());
    }
    // An envelope would be rejected for a `null` that a host may write for a field it leaves out.
    let is_stored =
        |(key, value): &(Json, Json)| !key.is("offset") && !key.is(MARKER) && (!value.is_nullish() || key.is("args"));
    let marker = JsonBuf::of(MARKER);
    let mut members = vec![(marker.json(), Json::trusted("1"))];
    members.extend(event.entries().into_iter().filter(is_stored));
    Ok(JsonBuf::of(JsonBuf::of(Obj(members)).json().compact()))
}

fn open_envelope(source: &str) -> Option<Body<'_>> {
    let row = Row::parse(source, &FIELDS).ok().filter(|row| row.json.get(MARKER).number() == Some(1.0))?;
    Source::Envelope.body(&row).ok().filter(|body| !matches!(body, Body::StreamChunk(_) | Body::Unknown(_)))
}

/// The text as JSON source, if it could be an envelope. An unpaired half, which UTF-8 cannot hold, becomes an escape.
fn envelope_source<'a>(text: &'a Text<'_>) -> Option<Cow<'a, str>> {
    memmem::find(text.as_bytes(), MARKER.as_bytes())?;
    let mended = match text.lossy() {
        Cow::Borrowed(whole) => return Some(whole.into()),
        Cow::Owned(mended) => mended,
    };
    // Checked before escaping, which would make valid JSON of a backslash followed by a half.
    Json::parse(&mended).ok()?;
    // A half and the U+FFFD that replaced it take three bytes each, so their offsets agree.
    let mut source = String::with_capacity(mended.len());
    for (at, character) in mended.char_indices() {
        match text.as_bytes()[at..] {
            [0xED, middle @ 0xA0..=0xBF, last, ..] => {
                source += &format!("\\ud{:03x}", u16::from(middle & 0x3F) << 6 | u16::from(last & 0x3F));
            }
            _ => source.push(character),
        }
    }
    Some(source.into())
}
