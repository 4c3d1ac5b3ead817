//! A web event: the few members that a rule reads, the stamp that a bus gives it, and coalescing. A reply streams as
//! many small events, so a client that reconnects is sent each run of them as one.
//!
//! # Events
//!
//! An event is an object with a string `t`. The bus sets `seq`, and sets `at` to the time in Unix milliseconds unless
//! the event brings its own.
//!
//! | `t` | Fields | `t` | Fields |
//! | --- | --- | --- | --- |
//! | `session` | `sessionId`, `cwd`, `provider`, `model` | `agents` | `agents` |
//! | `user` | `text`, `images?`, `refs?` | `tokens` | `prompt`, `completion`, `total`, `cost` |
//! | `chunk` | `text` | `ask` | `askId`, `tool`, `args`, `waiting` |
//! | `reply-reset` | | `ask-done` | `askId`, `allowed` |
//! | `thinking` | `text`, `chars` (the total so far) | `notice` | `level`, `text` |
//! | `tool` | `callId`, `name`, `detail`, `args?` | `changed` | `turn`, `files`, `added`, `removed` |
//! | `tool-output` | `name`, `line` | `turn-end` | `ms`, `completed` |
//! | `tool-args` | `name`, `path`, `content` (all so far) | `error` | `text` |
//! | `tool-done` | `callId`, `name`, `ok`, `ms`, `detail`, `args?` | `ping` | |
//! | `plan` | `steps` | | |
//!
//! Only `t`, `at` and the fields of `chunk`, `thinking` and `tool-args` are checked. A fault there is `BAD_INPUT`,
//! names the field and changes nothing. Everything else is carried as written, including other types, other keys and
//! unpaired surrogate escapes.
//!
//! # Coalescing
//!
//! A run of neighbouring events becomes its first event, with the `seq` of its last, so a client that resumes from that
//! number is not sent the text again.
//!
//! | Run | The merged event has |
//! | --- | --- |
//! | `chunk` | all the `text`, joined by UTF-16 units |
//! | `thinking` | all the `text`, and the last `chars` |
//! | `tool-args` with the same `name` and `path` | the last `content` |
//!
//! Any other event ends a run and is kept. That includes `reply-reset` and the chunks before it, which a client may
//! already be showing.

use std::borrow::Cow;

use crate::error::Result;
use crate::json::{Encode, FromJson, Json, JsonBuf, Object, Output, Row, fold_alike, object};
use crate::{clock, platform};

pub const FIELDS: [&str; 8] = ["t", "text", "at", "seq", "chars", "name", "path", "content"];

#[derive(Clone, Copy)]
pub struct WebEvent<'a> {
    json: Json<'a>,
    at: Json<'a>,
    pub seq: Json<'a>,
    piece: Piece<'a>,
}

/// What an event adds to something that streams.
#[derive(Clone, Copy)]
enum Piece<'a> {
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

/// `json` if it is a number. Only its first byte is checked, because the value is carried and never parsed.
#[inline]
fn number<'a>(json: Json<'a>, name: &str) -> Result<Json<'a>> {
    match json.raw().as_bytes() {
        [b'0'..=b'9' | b'-', ..] => Ok(json),
        _ => Err(json.mismatch(name, "a number")),
    }
}

/// The member under which a bus's events carry its epoch, so that whoever writes their frames need not be given it.
pub const EPOCH_KEY: &str = "busEpoch";

/// The name of one run of a bus, which goes into its SSE ids.
///
/// It has nothing that could end a field of a frame, or that a header could not hold.
#[derive(Clone)]
pub struct Epoch(String);

impl Epoch {
    pub fn new(text: &str) -> Option<Self> {
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
        (is_plain && (1..=64).contains(&text.len())).then(|| Self(text.into()))
    }

    /// One that no other run has. Every event carries it, so it is short: 48 bits.
    pub fn random() -> Self {
        Self(format!("{:012x}", platform::random() >> 16))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromJson<'_> for Epoch {
    const EXPECTED: &'static str = "an integer, or a string of 1 to 64 letters, digits and `-_.:`";

    fn from_json(json: Json<'_>) -> Option<Self> {
        Self::new(&json.str().or_else(|| Some(json.int()?.to_string().into()))?)
    }
}

/// Coalesces the `events` argument of the input `text`.
pub fn coalesce(text: &str) -> Result<Output<'_>> {
    let (_, coalescer) = fold_alike(text, "events", &FIELDS, Coalescer::new, |coalescer, row| {
        WebEvent::read(row).map(|event| coalescer.push(event))
    })?;
    Ok(coalescer.finish().into())
}

/// Writes a list of events, each run as one event.
pub struct Coalescer<'a> {
    /// The list so far, with a comma after each event.
    out: Vec<u8>,
    /// The first event of the run that is still open.
    first: Option<WebEvent<'a>>,
    /// Its last event, once it has more than one.
    last: Option<WebEvent<'a>>,
    /// The run's texts as one JSON string, not yet closed. Joining them as written joins them by UTF-16 units.
    text: String,
}

impl<'a> Coalescer<'a> {
    pub fn new() -> Self {
        Self { out: vec![b'['], first: None, last: None, text: String::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, event: WebEvent<'a>) {
        if self.first.as_ref().is_some_and(|first| belong_together(&first.piece, &event.piece)) {
            self.last = Some(event);
        } else {
            self.end_run();
            self.first = Some(event);
        }
        if let Piece::Chunk { text } | Piece::Thinking { text, .. } = event.piece {
            self.text.push_str(text.unquoted().unwrap_or_default());
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.out.pop_if(|last| *last == b',');
        self.out.push(b']');
        self.out
    }

    fn end_run(&mut self) {
        if let Some(first) = self.first.take() {
            self.text.push('"');
            match self.last.take() {
                Some(last) => merge(&first, &last, Json::trusted(&self.text), &mut self.out),
                None => first.json.encode(&mut self.out),
            }
            self.out.push(b',');
        }
        self.text.clear();
        self.text.push('"');
    }
}

#[inline]
fn belong_together(first: &Piece<'_>, next: &Piece<'_>) -> bool {
    match (first, next) {
        (Piece::Chunk { .. }, Piece::Chunk { .. }) | (Piece::Thinking { .. }, Piece::Thinking { .. }) => true,
        (Piece::ToolArgs { name, path, .. }, Piece::ToolArgs { name: next_name, path: next_path, .. }) => {
            name.same_text(*next_name) && path.same_text(*next_path)
        }
        _ => false,
    }
}

/// A member's name, its value in a run's first event, and the value that takes its place.
type Edit<'a> = (&'static str, Json<'a>, Json<'a>);

/// Writes a run's first event with the last one's `seq`: a client that sends that back is not given the text again.
fn merge(first: &WebEvent<'_>, last: &WebEvent<'_>, joined: Json<'_>, out: &mut Vec<u8>) {
    let seq = ("seq", first.seq, last.seq);
    match (first.piece, last.piece) {
        (Piece::Chunk { text }, _) => edit(first.json, &mut [("text", text, joined), seq], out),
        (Piece::Thinking { text, chars }, Piece::Thinking { chars: total, .. }) => {
            edit(first.json, &mut [("text", text, joined), ("chars", chars, total), seq], out);
        }
        (Piece::ToolArgs { content, .. }, Piece::ToolArgs { content: latest, .. }) => {
            edit(first.json, &mut [("content", content, latest), seq], out);
        }
        _ => unreachable!("a run holds pieces of one kind"),
    }
}

/// Writes `event` with `edits` made. The old values are spans of it, so the rest is copied without being read again.
fn edit(event: Json<'_>, edits: &mut [Edit<'_>], out: &mut Vec<u8>) {
    if edits.iter().any(|(_, old, new)| !old.exists() || !new.exists()) {
        let changes: Vec<_> = edits.iter().map(|(name, _, new)| (*name, new as &dyn Encode)).collect();
        return event.with(&changes).encode(out);
    }
    let offset = |old: &Json| old.raw().as_ptr().addr() - event.raw().as_ptr().addr();
    edits.sort_unstable_by_key(|(_, old, _)| offset(old));
    let (bytes, mut copied) = (event.raw().as_bytes(), 0);
    for (_, old, new) in edits {
        out.extend_from_slice(&bytes[copied..offset(old)]);
        new.encode(out);
        copied = offset(old) + old.raw().len();
    }
    out.extend_from_slice(&bytes[copied..]);
}
