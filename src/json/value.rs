//! A validated span of JSON and its tolerant accessors.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use super::{Encode, MAX_SAFE_INTEGER, Text, read};
use crate::error::{Error, ErrorKind, Result};

/// One JSON value as it was written, or the absence of one.
///
/// Accessors never fail. Like JavaScript's `?.`, a member of something that is not an object is absent, and
/// something that is not an array has no items. Each accessor scans the span, so [`pick`](Self::pick) what you need
/// in one go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

/// Checks that `bytes` are UTF-8.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        ErrorKind::BadInput
            .because(format_args!("not UTF-8 (byte {:#04x} at offset {at}); save it as UTF-8", bytes[at]))
    })
}

impl<'a> Json<'a> {
    pub const ABSENT: Self = Self("");
    pub const NULL: Self = Self("null");
    pub const EMPTY_ARRAY: Self = Self("[]");
    pub const EMPTY_OBJECT: Self = Self("{}");

    /// Validates `text` as one value, with optional white space around it.
    pub fn parse(text: &'a str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| read::syntax_error(&error))
    }

    /// Wraps text that was validated earlier, or that this library wrote.
    pub const fn trusted(text: &'a str) -> Self {
        Self(text)
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn exists(self) -> bool {
        !self.0.is_empty()
    }

    /// Absent or `null`.
    pub fn is_nullish(self) -> bool {
        matches!(self.0, "" | "null")
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    /// Whether this is the string `text`, however it is escaped. `text` holds no backslash.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        let Some(written) = self.unquoted() else { return false };
        written == text || (written.len() > text.len() && written.contains('\\') && read::unescape(self) == text)
    }

    /// JavaScript's `??`.
    pub fn or(self, fallback: Self) -> Self {
        if self.is_nullish() { fallback } else { self }
    }

    pub fn bool(self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// The value as a JavaScript number, which is infinite past the range of a double.
    pub fn number(self) -> Option<f64> {
        self.0.parse().ok()
    }

    /// The value if it is a safe integer, however it is spelled: `1`, `1.0` or `1e0`.
    pub fn int(self) -> Option<i64> {
        let whole = || self.number().filter(|number| number.fract() == 0.0).map(|number| number as i64);
        self.0.parse().ok().or_else(whole).filter(|int| (-MAX_SAFE_INTEGER..=MAX_SAFE_INTEGER).contains(int))
    }

    /// The value if it is a safe integer that is not negative.
    pub fn count(self) -> Option<u64> {
        self.int()?.try_into().ok()
    }

    /// The value if it is a string, surrogate halves included.
    #[inline]
    pub fn text(self) -> Option<Text<'a>> {
        let written = self.unquoted()?;
        Some(if written.contains('\\') { read::unescape(self) } else { written.into() })
    }

    /// The value if it is a string, with U+FFFD for each unpaired half.
    #[inline]
    pub fn str(self) -> Option<Cow<'a, str>> {
        let written = self.unquoted()?;
        Some(if written.contains('\\') { read::unescape(self).into_lossy().into() } else { written.into() })
    }

    /// What stands between the quotes of a string, escapes and all.
    #[inline]
    pub fn unquoted(self) -> Option<&'a str> {
        self.0.strip_prefix('"')?.strip_suffix('"')
    }

    pub fn has(self, key: &str) -> bool {
        read::has_member(self, key)
    }

    pub fn get(self, key: &str) -> Self {
        self.pick([key])[0]
    }

    /// The members named `keys`, in one scan. Of repeated keys the last wins.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        read::Row::of(self, &keys).fields
    }

    /// An object's keys and values as written, repeats included.
    pub fn members(self) -> Vec<(Self, Self)> {
        let mut members = Vec::new();
        read::each_member(self, |key, value| members.push((key, value)));
        members
    }

    /// An object's keys and values as JavaScript reads them: a repeated key has its first place and its last value.
    pub fn entries(self) -> Vec<(Self, Self)> {
        let mut entries: Vec<(Self, Self)> = Vec::new();
        let mut places = BTreeMap::new();
        read::each_member(self, |key, value| match places.entry(key.text()) {
            Entry::Vacant(place) => {
                place.insert(entries.len());
                entries.push((key, value));
            }
            Entry::Occupied(place) => entries[*place.get()].1 = value,
        });
        entries
    }

    pub fn items(self) -> Vec<Self> {
        read::items(self)
    }

    /// A compact copy that outlives the input.
    pub fn to_buf(self) -> JsonBuf {
        JsonBuf(self.compact().into())
    }
}

/// An owned [`Json`]. The default is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct JsonBuf(Box<str>);

impl JsonBuf {
    pub fn of(value: impl Encode) -> Self {
        let mut bytes = Vec::new();
        value.encode(&mut bytes);
        Self(String::from_utf8(bytes).expect("encoders write UTF-8").into())
    }

    pub fn json(&self) -> Json<'_> {
        Json(&self.0)
    }
}

impl From<JsonBuf> for String {
    fn from(json: JsonBuf) -> Self {
        json.0.into()
    }
}

/// What a handle keeps is on one line, and may become part of a line of a log.
impl TryFrom<String> for JsonBuf {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text.contains('\n') {
            return Err(ErrorKind::BadInput.because("a stored value has a line break"));
        }
        Ok(if text.is_empty() { Self::default() } else { Self(Json::parse(&text)?.0.into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json<'_> {
        Json::parse(text).unwrap()
    }

    #[test]
    fn last_repeated_key_wins_however_it_is_escaped() {
        let object = json(r#"{"a":1,"\ud83d":2,"b":null,"\u0061":3}"#);
        assert_eq!(object.pick(["a", "b", "c"]).map(Json::raw), ["3", "null", ""]);
        assert_eq!(object.entries().iter().map(|(_, value)| value.raw()).collect::<Vec<_>>(), ["3", "2", "null"]);
    }

    #[test]
    fn wrong_shapes_read_as_empty() {
        assert!(!json("[1]").get("0").exists());
        assert!(json(r#"{"a":1}"#).items().is_empty());
        assert_eq!(json("7").text(), None);
    }

    #[test]
    fn integers_are_safe_and_whole() {
        let ints = ["1e2", "-3.0", "9007199254740991", "9007199254740992", "1.5", "1e999", "\"1\"", "null"];
        let expected = [Some(100), Some(-3), Some(MAX_SAFE_INTEGER), None, None, None, None, None];
        assert_eq!(ints.map(|text| json(text).int()), expected);
    }
}
