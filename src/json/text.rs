//! Text that may hold half of a surrogate pair, and JavaScript's idea of white space.
//!
//! Hosts written in JavaScript cut strings by UTF-16 units, so a delta can end in `"\ud83d"`. A Rust `String` cannot
//! hold that, and replacing it at once would destroy the character that the next delta completes.

use std::borrow::Cow;
use std::{fmt, iter};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Encode, Json};

/// A JavaScript string, held as WTF-8: UTF-8 in which an unpaired surrogate takes three bytes.
///
/// A producer can cut an emoji between two deltas. [`push`](Self::push) joins the halves again.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<'a>(Cow<'a, [u8]>);

enum Run<'a> {
    Unicode(&'a str),
    Half(u16),
}

impl<'a> Text<'a> {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn borrowed(&self) -> Text<'_> {
        Text(Cow::Borrowed(&self.0))
    }

    pub fn into_owned(self) -> Text<'static> {
        Text(Cow::Owned(self.0.into_owned()))
    }

    /// `texts` with `separator` between them.
    pub fn join(mut texts: impl Iterator<Item = Self>, separator: &str) -> Self {
        let mut joined = texts.next().unwrap_or_default();
        for text in texts {
            joined.push(&separator.into());
            joined.push(&text);
        }
        joined
    }

    /// Appends by UTF-16 units, so that two halves which meet become one character.
    pub fn push(&mut self, more: &Text<'_>) {
        let pair = self.trailing_high().zip(half(&more.0));
        let bytes = self.0.to_mut();
        match pair.and_then(|(high, low)| char::decode_utf16([high, low]).next()?.ok()) {
            Some(joined) => {
                bytes.truncate(bytes.len() - 3);
                bytes.extend_from_slice(joined.encode_utf8(&mut [0; 4]).as_bytes());
                bytes.extend_from_slice(&more.0[3..]);
            }
            None => bytes.extend_from_slice(&more.0),
        }
    }

    /// The text without a high surrogate at its very end, whose other half may still arrive.
    pub fn without_trailing_half(&self) -> Text<'_> {
        let held_back = if self.trailing_high().is_some() { 3 } else { 0 };
        Text(Cow::Borrowed(&self.0[..self.0.len() - held_back]))
    }

    /// The text after `prefix`, compared by UTF-16 units: a prefix may end inside a character.
    pub fn strip_prefix(&self, prefix: &Text<'_>) -> Option<Text<'_>> {
        if let Some(rest) = self.0.strip_prefix(&*prefix.0) {
            return Some(Text(Cow::Borrowed(rest)));
        }
        let high = prefix.trailing_high()?;
        let (split, rest) = self.0.strip_prefix(prefix.without_trailing_half().as_bytes())?.split_at_checked(4)?;
        let mut units = str::from_utf8(split).ok()?.encode_utf16();
        let low = (units.next()? == high).then(|| units.next())??;
        let low = [0xED, 0x80 | (low >> 6 & 0x3F) as u8, 0x80 | (low & 0x3F) as u8];
        Some(Text([&low, rest].concat().into()))
    }

    /// The length in UTF-16 units, as JavaScript's `length`.
    pub fn utf16_len(&self) -> usize {
        self.0.iter().map(|&byte| usize::from(byte & 0xC0 != 0x80) + usize::from(byte >= 0xF0)).sum()
    }

    /// Valid Unicode, with U+FFFD for each unpaired half.
    pub fn lossy(&self) -> Cow<'_, str> {
        let mended = |run| if let Run::Unicode(text) = run { text } else { "\u{FFFD}" };
        simdutf8::basic::from_utf8(&self.0).map_or_else(|_| self.runs().map(mended).collect(), Cow::Borrowed)
    }

    pub fn into_lossy(self) -> String {
        String::from_utf8(self.0.into_owned()).unwrap_or_else(|error| Text(error.as_bytes().into()).lossy().into())
    }

    fn trailing_high(&self) -> Option<u16> {
        half(self.0.last_chunk::<3>()?).filter(|&unit| unit < 0xDC00)
    }

    fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let mut rest = &*self.0;
        iter::from_fn(move || {
            let (run, len) = match (half(rest), rest.utf8_chunks().next()?.valid()) {
                (Some(unit), _) => (Run::Half(unit), 3),
                (None, "") => (Run::Half(0xFFFD), 1),
                (None, text) => (Run::Unicode(text), text.len()),
            };
            rest = &rest[len..];
            Some(run)
        })
    }
}

impl<'a> Json<'a> {
    /// Whether this is the string `text`, however it is escaped. `text` holds no backslash.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        let Some(written) = self.unquoted() else { return false };
        written == text || (written.len() > text.len() && self.is_escaped_form_of(text))
    }

    /// Whether two optional strings are both absent, or hold the same text however it is escaped.
    #[inline]
    pub fn same_text(self, other: Json<'_>) -> bool {
        self.raw() == other.raw() || self.text() == other.text()
    }

    /// Whether it is a string that is not blank. Nearly always its first few bytes decide, without decoding the rest.
    pub fn has_words(self) -> bool {
        let mut rest = self.unquoted().unwrap_or_default();
        while let Some(after) = [" ", r"\n", r"\t", r"\r"].iter().find_map(|blank| rest.strip_prefix(blank)) {
            rest = after;
        }
        rest.starts_with(|c: char| c != '\\' && !is_whitespace(c)) || self.str().is_some_and(|text| !is_blank(&text))
    }

    /// At least the first `len` bytes of a string's text, without decoding all of a long one.
    pub fn head(self, len: usize) -> Cow<'a, str> {
        let written = self.unquoted().unwrap_or_default();
        let head = &written[..written.ceil_char_boundary(len)];
        if head.contains('\\') { self.str().unwrap_or_default() } else { head.into() }
    }

    /// Whether this string has only the escapes that `JSON.stringify` and `serde_json` both write for printable text.
    /// It is then the same once it is decoded and encoded again.
    #[inline]
    pub(super) fn is_plainly_escaped(self) -> bool {
        let bytes = self.raw().as_bytes();
        // With no early exit, the compiler compares many pairs at once.
        let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
        !pairs
            .fold(false, |found, (&first, &second)| found | ((first == b'\\') & ((second == b'u') | (second == b'/'))))
    }

    #[cold]
    fn is_escaped_form_of(self, text: &str) -> bool {
        self.raw().contains('\\') && self.unescape() == text
    }

    /// The value if it is a string, surrogate halves included.
    pub fn text(self) -> Option<Text<'a>> {
        let written = self.unquoted()?;
        Some(if has_escape(written) { self.unescape() } else { written.into() })
    }

    /// The value if it is a string, with U+FFFD for each unpaired half.
    #[inline]
    pub fn str(self) -> Option<Cow<'a, str>> {
        let written = self.unquoted()?;
        Some(if has_escape(written) { self.unescape().into_lossy().into() } else { written.into() })
    }

    /// Read as bytes, `serde_json` keeps unpaired surrogates, as WTF-8.
    fn unescape(self) -> Text<'static> {
        serde_json::from_str(self.raw()).unwrap_or_default()
    }
}

/// Most strings that are read are short names, for which a call costs more than the search.
#[inline]
fn has_escape(written: &str) -> bool {
    let bytes = written.as_bytes();
    if bytes.len() < 16 {
        bytes.iter().fold(false, |found, &byte| found | (byte == b'\\'))
    } else {
        memchr::memchr(b'\\', bytes).is_some()
    }
}

/// The surrogate that `bytes` start with.
fn half(bytes: &[u8]) -> Option<u16> {
    let [0xED, middle @ 0xA0..=0xBF, last, ..] = *bytes else { return None };
    Some(0xD000 | u16::from(middle & 0x3F) << 6 | u16::from(last & 0x3F))
}

/// Unpaired halves are written as escapes, for the reader to join.
impl Encode for Text<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        if let Ok(text) = simdutf8::basic::from_utf8(&self.0) {
            return text.encode(out);
        }
        out.push(b'"');
        for run in self.runs() {
            match run {
                Run::Unicode(text) => {
                    let start = out.len();
                    text.encode(out);
                    out.pop();
                    out.remove(start);
                }
                Run::Half(unit) => out.extend_from_slice(format!("\\u{unit:04x}").as_bytes()),
            }
        }
        out.push(b'"');
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(Cow::Borrowed(text.as_bytes()))
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(Cow::Owned(text.into_bytes()))
    }
}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        *self.0 == *other.as_bytes()
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lossy().fmt(f)
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Text<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_bytes::deserialize(deserializer).map(|bytes: Vec<u8>| Self(bytes.into()))
    }
}

/// JavaScript's `\s`. It has U+FEFF and lacks U+0085; Rust's is the other way round.
pub fn is_whitespace(c: char) -> bool {
    c == '\u{FEFF}' || (c.is_whitespace() && c != '\u{85}')
}

pub fn is_blank(text: &str) -> bool {
    text.chars().all(is_whitespace)
}

/// The characters of `text`, trimmed, with one space for each run of white space.
pub fn collapse_whitespace(text: &str) -> impl Iterator<Item = char> {
    let words = text.split(is_whitespace).filter(|word| !word.is_empty());
    words.flat_map(|word| iter::once(' ').chain(word.chars())).skip(1)
}

/// The first `count` code points.
pub fn first(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The first `count` code points, and an ellipsis if there were more.
pub fn clip(text: &str, count: usize) -> Cow<'_, str> {
    let kept = first(text, count);
    if kept.len() == text.len() { text.into() } else { format!("{kept}…").into() }
}

#[cfg(test)]
mod tests {
    use crate::json::{Json, JsonBuf};

    fn text(json: &str) -> super::Text<'_> {
        Json::parse(json).unwrap().text().unwrap()
    }

    #[test]
    fn halves_that_meet_become_one_character() {
        let mut joined = text(r#""a\ud83d""#);
        assert_eq!((joined.without_trailing_half().lossy().as_ref(), joined.utf16_len()), ("a", 2));
        joined.push(&text(r#""\ude00b""#));
        assert_eq!((joined.lossy().as_ref(), joined.utf16_len()), ("a😀b", 4));
    }

    #[test]
    fn unpaired_halves_are_escaped_or_replaced() {
        let lone = text(r#""\ude00\"é\ud83d\ud83d""#);
        assert_eq!(JsonBuf::of(&lone).json().raw(), r#""\ude00\"é\ud83d\ud83d""#);
        assert_eq!(lone.lossy(), "�\"é��");
    }

    #[test]
    fn a_prefix_may_end_inside_a_character() {
        let whole = text(r#""a😀b""#);
        assert_eq!(whole.strip_prefix(&text(r#""a\ud83d""#)), Some(text(r#""\ude00b""#)));
        assert_eq!(whole.strip_prefix(&text(r#""a\ud83e""#)), None);
    }
}
