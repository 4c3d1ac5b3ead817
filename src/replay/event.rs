//! A web event: its span, and the few members that a rule reads.

use std::borrow::Cow;

use super::epoch::{EPOCH_KEY, Epoch};
use crate::clock;
use crate::error::Result;
use crate::json::{Encode, Json, JsonBuf, Object, Row, object};

pub const FIELDS: [&str; 8] = ["t", "text", "at", "seq", "chars", "name", "path", "content"];

#[derive(Clone, Copy)]
pub struct WebEvent<'a> {
    pub json: Json<'a>,
    at: Json<'a>,
    pub seq: Json<'a>,
    pub piece: Piece<'a>,
}

/// What an event adds to something that streams.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Chunk { text: Json<'a> },
    Thinking { text: Json<'a>, chars: Json<'a> },
    ToolArgs { name: Json<'a>, path: Json<'a>, content: Json<'a> },
    None,
}

impl<'a> WebEvent<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::read(&Row::parse(text, &FIELDS)?)
    }

    #[inline(always)]
    pub fn read(row: &Row<'a, { FIELDS.len() }>) -> Result<Self> {
        let Object(json) = row.json.required("event")?;
        let [t, text, at, seq, chars, name, path, content] = row.fields;
        // Decoding is left for a type that is not plainly one of the two most frequent.
        let t = match t.unquoted() {
            Some(plain @ ("chunk" | "thinking")) => Cow::Borrowed(plain),
            _ => t.required("t")?,
        };
        let piece = match &*t {
            "chunk" => Piece::Chunk { text: text.quoted("text")? },
            "thinking" => Piece::Thinking { text: text.quoted("text")?, chars: number(chars, "chars")? },
            "tool-args" => {
                let (name, path) = (name.quoted("name")?, path.quoted("path")?);
                Piece::ToolArgs { name, path, content: content.quoted("content")? }
            }
            _ => Piece::None,
        };
        if !at.is_nullish() {
            number(at, "at")?;
        }
        Ok(Self { json, at, seq, piece })
    }

    /// The event as a bus keeps it: compact, numbered, and timed by the clock unless it came with a time.
    pub fn stamp(&self, seq: u64, epoch: Option<&Epoch>) -> JsonBuf {
        let compact = self.json.compact();
        let (now, epoch) = (self.at.is_nullish().then(clock::now), epoch.map(Epoch::as_str));
        if self.seq.exists() || self.at == Json::NULL || (epoch.is_some() && compact.contains(EPOCH_KEY)) {
            let at = now.map_or_else(|| self.at.to_buf(), JsonBuf::of);
            let changes: [(&str, &dyn Encode); 3] = [("at", &at), ("seq", &seq), (EPOCH_KEY, &epoch)];
            return Json::trusted(&compact).with(&changes[..if epoch.is_some() { 3 } else { 2 }]);
        }
        JsonBuf::of(Stamped { compact: &compact, now, seq, epoch })
    }
}

/// An object with `at` and the epoch, if given, and `seq` added at its end, which spares taking it apart.
struct Stamped<'a> {
    compact: &'a str,
    now: Option<i64>,
    seq: u64,
    epoch: Option<&'a str>,
}

impl Encode for Stamped<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let added = r#","at":9007199254740991,"seq":9007199254740991,"busEpoch":"""#;
        out.reserve(self.compact.len() + added.len() + self.epoch.map_or(0, str::len));
        out.extend_from_slice(self.compact.as_bytes());
        let brace = out.len() - 1;
        out.truncate(brace);
        object! { "at": self.now, "seq": self.seq, "busEpoch": self.epoch }.encode(out);
        out[brace] = b',';
    }
}

/// Told by its first byte, because the value is only carried.
#[inline]
fn number<'a>(json: Json<'a>, name: &str) -> Result<Json<'a>> {
    match json.raw().as_bytes() {
        [b'0'..=b'9' | b'-', ..] => Ok(json),
        _ => Err(json.mismatch(name, "a number")),
    }
}
