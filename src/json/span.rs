//! Taking the span of the next value from `serde_json`'s parser.
//!
//! This is how `RawValue` does it, except that `RawValue` then parses the span a second time, in case it came from some
//! other deserializer. A [`Json`] is only ever read from `serde_json`'s own, which has just validated it. Going
//! through `RawValue` takes 33 to 74% more instructions, by callgrind, to open logs, view them and make requests.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use super::Json;

/// The name by which the parser knows to answer with a span. It is private, so `Cargo.toml` bounds the version.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

impl<'a> Deserialize<'a> for Json<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_newtype_struct(RAW_VALUE, Span)
    }
}

struct Span;

impl<'a> Visitor<'a> for Span {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    #[inline]
    fn visit_map<A: MapAccess<'a>>(self, mut wrapper: A) -> Result<Json<'a>, A::Error> {
        let entry = wrapper.next_entry::<IgnoredAny, &str>()?;
        entry.map(|(_, span)| Json::trusted(span)).ok_or_else(|| A::Error::custom("no span"))
    }
}
