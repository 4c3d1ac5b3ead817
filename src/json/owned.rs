//! JSON that outlives the call that brought it, and the small edits that make it from a span while leaving the rest as
//! written.
//!
//! A `Json` borrows from the input, so whatever a handle keeps has to be copied. It stays text, not a tree of values,
//! so that key order, numbers and escapes come out as they went in.

use std::borrow::Cow;

use memchr::{memchr2, memchr3};
use serde::Deserialize;

use super::{Encode, Json, Obj};
use crate::error::{Error, ErrorKind, Result};

/// An owned [`Json`]. The default is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct JsonBuf(pub(super) Box<str>);

impl JsonBuf {
    pub fn of(value: impl Encode) -> Self {
        Self(value.to_json().into())
    }

    pub fn json(&self) -> Json<'_> {
        Json::trusted(&self.0)
    }
}

impl From<JsonBuf> for String {
    fn from(json: JsonBuf) -> Self {
        json.0.into()
    }
}

/// Validates a value from exported state. A line break is refused, because the value may become part of a line of a
/// log.
impl TryFrom<String> for JsonBuf {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text.contains('\n') {
            return Err(ErrorKind::BadInput.because("a stored value has a line break"));
        }
        Ok(if text.is_empty() { Self::default() } else { Self(Json::parse(&text)?.raw().into()) })
    }
}

impl Encode for JsonBuf {
    fn encode(&self, out: &mut Vec<u8>) {
        self.json().encode(out);
    }

    fn is_absent(&self) -> bool {
        self.json().is_absent()
    }
}

/// A [`Json`] that is borrowed where it can be. The default is absent.
#[derive(Clone, Default, PartialEq)]
pub struct JsonCow<'a>(Cow<'a, str>);

impl<'a> JsonCow<'a> {
    pub fn of(value: impl Encode) -> Self {
        if value.is_absent() { Self::default() } else { Self(value.to_json().into()) }
    }

    pub const fn trusted(text: Cow<'a, str>) -> Self {
        Self(text)
    }

    pub fn json(&self) -> Json<'_> {
        Json::trusted(&self.0)
    }

    /// A string as [`Text`](super::Text) encodes it, so that the same text always has the same bytes.
    pub fn into_canonical(self) -> Self {
        if self.json().is_plainly_escaped() { self } else { JsonCow::of(self.json().text()) }
    }
}

impl<'a> From<Json<'a>> for JsonCow<'a> {
    fn from(json: Json<'a>) -> Self {
        Self(json.raw().into())
    }
}

impl From<JsonBuf> for JsonCow<'_> {
    fn from(json: JsonBuf) -> Self {
        Self(String::from(json).into())
    }
}

impl Encode for JsonCow<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.json().encode(out);
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> Json<'a> {
    /// See [`JsonCow::into_canonical`].
    pub fn canonical(self) -> JsonCow<'a> {
        JsonCow::from(self).into_canonical()
    }

    /// Like [`canonical`](Self::canonical), with U+FFFD for each unpaired half.
    pub fn mended(self) -> JsonCow<'a> {
        if self.is_plainly_escaped() { self.into() } else { JsonCow::of(self.str()) }
    }

    /// The span without white space between tokens.
    pub fn compact(self) -> Cow<'a, str> {
        let (text, bytes) = (self.raw(), self.raw().as_bytes());
        let mut compact = String::new();
        let (mut copied, mut at) = (0, 0);
        while let Some(&byte) = bytes.get(at) {
            at += 1;
            if byte == b'"' {
                at = string_end(bytes, at);
            } else if byte.is_ascii_whitespace() {
                compact.push_str(&text[copied..at - 1]);
                copied = at;
            }
        }
        if copied == 0 { text.into() } else { (compact + &text[copied..]).into() }
    }

    /// A compact copy that outlives the input.
    pub fn to_buf(self) -> JsonBuf {
        JsonBuf(self.compact().into())
    }

    /// The span on a single line, fit for JSON Lines or an SSE field. Cheaper than [`compact`](Self::compact).
    pub fn one_line(self) -> Cow<'a, str> {
        if memchr3(b'\n', b'\r', b'\t', self.raw().as_bytes()).is_some() { self.compact() } else { self.raw().into() }
    }

    /// The span with U+FFFD for each unpaired surrogate escape, in keys and values at any depth.
    pub fn well_formed(self) -> Cow<'a, str> {
        let text = self.raw();
        // Nearly all text has no surrogate at all, which shows without a stop at each escape.
        if self.is_plainly_escaped() {
            return text.into();
        }
        let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
        let mut mended = String::new();
        let (mut copied, mut next) = (0, 0);
        for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
            if at < next {
                continue;
            }
            next = at + 2;
            match unit(at) {
                Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => next = at + 12,
                Some(0xD800..=0xDFFF) => {
                    // The result is shorter than the text, so it is allocated once.
                    mended.reserve_exact(text.len() - mended.len());
                    mended.push_str(&text[copied..at]);
                    mended.push(char::REPLACEMENT_CHARACTER);
                    copied = at + 6;
                }
                _ => {}
            }
        }
        if copied == 0 { text.into() } else { (mended + &text[copied..]).into() }
    }

    /// A copy of this object with `changes` made: a member is replaced in place, added at the end, or removed when
    /// its new value is absent.
    pub fn with(self, changes: &[(&str, &dyn Encode)]) -> JsonBuf {
        let entries = self.entries();
        let change = |key: Json| changes.iter().find(|(name, _)| key.is(name));
        let kept = entries.iter().map(|(key, value)| (key as &dyn Encode, change(*key).map_or(value as _, |c| c.1)));
        let added = changes.iter().filter(|(name, _)| !entries.iter().any(|(key, _)| key.is(name)));
        JsonBuf::of(Obj(kept.chain(added.map(|(name, value)| (name as _, *value))).collect::<Vec<_>>()))
    }
}

/// The offset just past the closing quote of the string whose content starts at `at`.
fn string_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if bytes[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacting_spares_the_inside_of_strings() {
        let json = Json::parse("{ \"a b\" :\r\n\t[1, \"\\\" \\\\\" , 2.50] }").unwrap();
        assert_eq!(json.compact(), r#"{"a b":[1,"\" \\",2.50]}"#);
    }

    #[test]
    fn only_unpaired_halves_are_replaced() {
        let json = Json::parse(r#"["\ud83d\ud83d\ude00","\\ud83d","\uDE00\u0041"]"#).unwrap();
        assert_eq!(json.well_formed(), r#"["�\ud83d\ude00","\\ud83d","�\u0041"]"#);
    }

    #[test]
    fn changes_replace_add_and_remove_members() {
        let json = Json::parse(r#"{"z":1.0,"a":2,"gone":3}"#).unwrap();
        let changed = json.with(&[("new", &"x"), ("a", &true), ("gone", &Json::ABSENT)]);
        assert_eq!(changed.json().raw(), r#"{"z":1.0,"a":true,"new":"x"}"#);
    }
}
