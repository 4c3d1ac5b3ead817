//! A validated span of JSON, what is known of it without scanning it, and how it is taken from the parser.
//!
//! `Json` is only a `&str`, and the empty one means absent. So a missing member needs no `Option`, and a chain of
//! lookups needs no checks.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::error::{Error, ErrorKind, Result};

/// The largest integer that JavaScript holds exactly, 2^53 - 1.
pub const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;

/// One JSON value as it was written, or the absence of one.
///
/// Accessors never fail. Like JavaScript's `?.`, a member of something that is not an object is absent, and
/// something that is not an array has no items. Each accessor scans the span, so [`pick`](Self::pick) what you need
/// in one go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

/// Checks that `bytes` are UTF-8.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    // The quicker check does not say where the fault is.
    simdutf8::basic::from_utf8(bytes).or_else(|_| str::from_utf8(bytes)).map_err(|error| {
        let at = error.valid_up_to();
        ErrorKind::BadInput
            .because(format_args!("not UTF-8 (byte {:#04x} at offset {at}); save it as UTF-8", bytes[at]))
    })
}

pub fn syntax_error(error: &serde_json::Error) -> Error {
    // Most input is a single line, where "line 1" would only be mistaken for a line of the file.
    ErrorKind::BadInput.because(format_args!("not JSON: {}", error.to_string().replace(" at line 1 ", " at ")))
}

impl<'a> Json<'a> {
    pub const ABSENT: Self = Self("");
    pub const NULL: Self = Self("null");
    pub const EMPTY_STRING: Self = Self(r#""""#);
    pub const EMPTY_ARRAY: Self = Self("[]");
    pub const EMPTY_OBJECT: Self = Self("{}");

    /// Validates `text` as one value, with optional white space around it.
    pub fn parse(text: &'a str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| syntax_error(&error))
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

    /// Whether it is a string that is not empty.
    pub fn has_text(self) -> bool {
        self.is_string() && self.0.len() > 2
    }

    /// The value if it is a string, and else absent.
    pub fn if_string(self) -> Self {
        if self.is_string() { self } else { Self::ABSENT }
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

    /// The value if it is a safe integer, however it is written: `1`, `1.0` or `1e0`.
    pub fn int(self) -> Option<i64> {
        let whole = || self.number().filter(|number| number.fract() == 0.0).map(|number| number as i64);
        self.0.parse().ok().or_else(whole).filter(|int| (-MAX_SAFE_INTEGER..=MAX_SAFE_INTEGER).contains(int))
    }

    /// The value if it is a safe integer that is not negative.
    pub fn count(self) -> Option<u64> {
        self.int()?.try_into().ok()
    }

    /// What stands between the quotes of a string, escapes and all.
    #[inline]
    pub fn unquoted(self) -> Option<&'a str> {
        self.0.strip_prefix('"')?.strip_suffix('"')
    }
}

/// The name by which the parser knows to answer with a span. It is private, so `Cargo.toml` bounds the version.
///
/// `RawValue` asks the same way, but then parses the span a second time, in case it came from some other deserializer.
/// That takes 33 to 74% more instructions, by callgrind, to open logs, view them and make requests.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

impl<'a> Deserialize<'a> for Json<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(parser: D) -> std::result::Result<Self, D::Error> {
        parser.deserialize_newtype_struct(RAW_VALUE, RawVisitor)
    }
}

struct RawVisitor;

impl<'a> Visitor<'a> for RawVisitor {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    #[inline]
    fn visit_map<A: MapAccess<'a>>(self, mut wrapper: A) -> std::result::Result<Json<'a>, A::Error> {
        let entry = wrapper.next_entry::<IgnoredAny, &str>()?;
        entry.map(|(_, span)| Json::trusted(span)).ok_or_else(|| de::Error::custom("no span"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json<'_> {
        Json::parse(text).unwrap()
    }

    #[test]
    fn integers_are_safe_and_whole() {
        let ints = ["1e2", "-3.0", "9007199254740991", "9007199254740992", "1.5", "1e999", "\"1\"", "null"];
        let expected = [Some(100), Some(-3), Some(MAX_SAFE_INTEGER), None, None, None, None, None];
        assert_eq!(ints.map(|text| json(text).int()), expected);
    }
}
