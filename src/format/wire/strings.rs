//! Storing a long string once, however many requests have it.
//!
//! A request line already leaves out the messages and members that the request before it had. That misses a picture
//! whose message has changed around it, as when a cache mark moves on, and the system prompts of agents that take
//! turns. So a long string that an earlier request line has is written as a reference to that one:
//! `"\u0000<exchange>.<nth>"`.

use std::collections::{HashMap, HashSet};
use std::iter;
use std::ops::Range;

use memchr::memchr2;

use crate::error::{ErrorKind, Result};
use crate::json::{Json, JsonBuf};
use crate::log::{Source, Span};

const REFERENCE: &str = r#""\u0000"#;
/// The shortest string that can be referred to, with its quotes. This and the next two are part of the format.
const MIN_BYTES: usize = 256;
/// What references may stand for in all: these bytes, and this many times the request lines themselves. Without a
/// bound, a small file could ask for any amount of memory.
const FREE_BYTES: usize = 64 << 20;
const MAX_GROWTH: usize = 16;
/// How many earlier strings of the same length are compared.
const MAX_CANDIDATES: usize = 32;

/// The number of a request, and the place of a long string among those of its line.
type Key = (u64, usize);

/// Where the long strings of earlier request lines are, and how many bytes references have stood for.
#[derive(Default)]
pub struct Strings {
    spans: HashMap<Key, Span>,
    by_length: HashMap<usize, Vec<Key>>,
    stored_bytes: usize,
    referred_bytes: usize,
}

impl Strings {
    /// Notes the long strings of the request `line`, which is in `source` and stands for `whole_bytes`.
    pub fn add(&mut self, source: &Source, exchange: u64, line: Json<'_>, whole_bytes: usize) {
        let text = line.raw();
        for (nth, string) in strings_in(text).filter(|string| string.len() >= MIN_BYTES).enumerate() {
            self.by_length.entry(string.len()).or_default().push((exchange, nth));
            self.spans.extend(source.locate(Json::trusted(&text[string])).map(|span| ((exchange, nth), span)));
        }
        self.stored_bytes += text.len();
        self.referred_bytes += whole_bytes.saturating_sub(text.len());
    }

    /// The request `line` as it is to be stored, if it has any string that is stored already.
    pub fn shorten(&self, source: &Source, line: Json<'_>) -> Option<JsonBuf> {
        let text = line.raw();
        let (mut shorter, mut copied, mut room, mut used) = (String::new(), 0, self.room(), HashSet::new());
        for range in strings_in(text) {
            let string = &text[range.clone()];
            if string.starts_with(REFERENCE) {
                // The host's own text would be taken for a reference.
                return None;
            }
            let candidates = self.by_length.get(&string.len()).filter(|_| string.len() <= room);
            let mut candidates = candidates.into_iter().flatten().rev().take(MAX_CANDIDATES);
            if let Some(&key) = candidates.find(|key| self.get(source, key) == Some(string) && used.insert(**key)) {
                shorter.extend([&text[copied..range.start], &format!("{REFERENCE}{}.{}\"", key.0, key.1)]);
                (copied, room) = (range.end, room - string.len());
            }
        }
        (copied > 0).then(|| Json::trusted(&(shorter + &text[copied..])).with(&[("refers", &true)]))
    }

    /// The reverse of [`shorten`](Self::shorten). `None` for a line that has no reference.
    pub fn restore(&self, source: &Source, line: Json<'_>) -> Result<Option<JsonBuf>> {
        let text = line.raw();
        if !text.ends_with(r#""refers":true}"#) {
            return Ok(None);
        }
        let (mut whole, mut copied, mut room, mut used) = (String::new(), 0, self.room(), HashSet::new());
        for range in strings_in(text) {
            let Some(name) = text[range.start..range.end - 1].strip_prefix(REFERENCE) else { continue };
            let key = name.split_once('.').and_then(|(exchange, nth)| exchange.parse().ok().zip(nth.parse().ok()));
            let string = key.filter(|&key| used.insert(key)).and_then(|key| self.get(source, &key));
            let string = string.filter(|string| string.len() <= room);
            let string =
                string.ok_or_else(|| ErrorKind::BadInput.because("it refers to a text that is not in the log"))?;
            whole.extend([&text[copied..range.start], string]);
            (copied, room) = (range.end, room - string.len());
        }
        Ok(Some(JsonBuf::of(Json::trusted(&(whole + &text[copied..])))))
    }

    fn get<'s>(&self, source: &'s Source, key: &Key) -> Option<&'s str> {
        source.json(*self.spans.get(key)?).map(Json::raw)
    }

    /// How many more bytes references may stand for.
    fn room(&self) -> usize {
        self.stored_bytes.saturating_mul(MAX_GROWTH).saturating_add(FREE_BYTES).saturating_sub(self.referred_bytes)
    }
}

/// Where each string is in the valid JSON `text`, with its quotes.
fn strings_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    iter::from_fn(move || {
        let start = end + memchr::memchr(b'"', &bytes[end..])?;
        end = start + 1;
        loop {
            end += memchr2(b'"', b'\\', bytes.get(end..)?)? + 1;
            if bytes[end - 1] == b'"' {
                return Some(start..end);
            }
            end += 1;
        }
    })
}
