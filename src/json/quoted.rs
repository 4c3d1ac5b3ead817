//! Strings that are checked but not decoded.

use super::{FromJson, Json};
use crate::error::Result;

/// A span that is known to be a string.
#[derive(Clone, Copy)]
pub struct Quoted<'a>(pub Json<'a>);

impl<'a> FromJson<'a> for Quoted<'a> {
    const EXPECTED: &'static str = "a string";

    #[inline]
    fn from_json(json: Json<'a>) -> Option<Self> {
        json.is_string().then_some(Self(json))
    }
}

impl Json<'_> {
    /// This value, which the error calls `name`, if it is a string.
    #[inline]
    pub fn quoted(self, name: &str) -> Result<Self> {
        self.required(name).map(|Quoted(string)| string)
    }

    /// Whether two optional strings are both absent, or hold the same text however it is escaped.
    #[inline]
    pub fn same_text(self, other: Json<'_>) -> bool {
        self.raw() == other.raw() || self.text() == other.text()
    }
}
