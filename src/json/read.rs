//! The members of an object and the items of an array, each found by one scan of its span.
//!
//! These are `serde_json` visitors that collect spans and build no values. `Row` picks the few members that a rule
//! names, and `stream_rows` does so for each item of a large array while the input is validated.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;

use super::value::{Json, syntax_error};
use crate::error::Result;

impl Json<'_> {
    /// Whether it has the member `key`. This reads no further than that key.
    pub fn has(self, key: &str) -> bool {
        self.is_object() && Deserializer::from_str(self.raw()).deserialize_map(StopAt(key)).is_err()
    }

    pub fn get(self, key: &str) -> Self {
        self.pick([key])[0]
    }

    /// The members named `keys`, in one scan. Of repeated keys the last wins.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        Row::of(self, &keys).fields
    }

    /// An object's keys and values as written, repeats included.
    pub fn members(self) -> Vec<(Self, Self)> {
        let mut members = Vec::new();
        each_member(self, |key, value| members.push((key, value)));
        members
    }

    /// An object's keys and values as JavaScript reads them: a repeated key has its first place and its last value.
    pub fn entries(self) -> Vec<(Self, Self)> {
        let mut entries: Vec<(Self, Self)> = Vec::new();
        let mut places = BTreeMap::new();
        each_member(self, |key, value| match places.entry(key.text()) {
            Entry::Vacant(place) => {
                place.insert(entries.len());
                entries.push((key, value));
            }
            Entry::Occupied(place) => entries[*place.get()].1 = value,
        });
        entries
    }

    pub fn items(self) -> Vec<Self> {
        if self.is_array() { serde_json::from_str(self.raw()).unwrap_or_default() } else { Vec::new() }
    }
}

pub type Member<'a> = (Json<'a>, Json<'a>);

/// A value with the members that a rule asked for already picked out.
#[derive(Clone, Copy)]
pub struct Row<'a, const N: usize> {
    pub json: Json<'a>,
    pub fields: [Json<'a>; N],
    /// Whether it has members besides those.
    pub has_others: bool,
}

impl<'a, const N: usize> Row<'a, N> {
    pub fn of(json: Json<'a>, keys: &[&str; N]) -> Self {
        let mut row = Self::blank(json);
        each_member(json, |key, value| _ = row.note(keys, key, value));
        row
    }

    /// Validates `text` and picks from it in the same pass.
    pub fn parse(text: &'a str, keys: &[&str; N]) -> Result<Self> {
        let json = Json::trusted(text.trim_ascii());
        if !json.is_object() {
            return Ok(Self::of(Json::parse(text)?, keys));
        }
        let mut row = Self::blank(json);
        read_members(text, |key, value| _ = row.note(keys, key, value)).map_err(|error| syntax_error(&error))?;
        Ok(row)
    }

    pub(super) fn blank(json: Json<'a>) -> Self {
        Self { json, fields: [Json::ABSENT; N], has_others: false }
    }

    /// Takes in a member, and returns which of `keys` it is.
    #[inline]
    pub(super) fn note(&mut self, keys: &[&str; N], key: Json<'a>, value: Json<'a>) -> Option<usize> {
        let field = position_of(key, keys);
        match field {
            Some(at) => self.fields[at] = value,
            None => self.has_others = true,
        }
        field
    }
}

/// Which of `keys` the string `key` is, however it is escaped.
#[inline]
fn position_of(key: Json<'_>, keys: &[&str]) -> Option<usize> {
    let written = key.unquoted().unwrap_or_default();
    let unescaped = || written.bytes().any(|byte| byte == b'\\').then(|| keys.iter().position(|name| key.is(name)))?;
    position_of_written(written, keys).or_else(unescaped)
}

/// Many keys have the same length, and their first bytes tell them apart without a call to `memcmp`.
#[inline]
fn position_of_written(key: &str, keys: &[&str]) -> Option<usize> {
    keys.iter()
        .position(|name| name.len() == key.len() && name.as_bytes().first() == key.as_bytes().first() && *name == key)
}

/// Calls `each` for every member of the object `text`, which this validates.
pub fn read_members<'a>(text: &'a str, each: impl FnMut(Json<'a>, Json<'a>)) -> serde_json::Result<()> {
    let mut parser = Deserializer::from_str(text);
    parser.deserialize_map(EachMember(each))?;
    parser.end()
}

fn each_member<'a>(json: Json<'a>, each: impl FnMut(Json<'a>, Json<'a>)) {
    if json.is_object() {
        // A span is valid, and reading spans out of it has no other way to fail.
        let _ = read_members(json.raw(), each);
    }
}

/// Reads the object `text` in a single pass, calling `each` for the items of its array `key`, and returns its other
/// members. Gives up on anything unusual, valid or not; the caller then takes the general path.
pub fn stream_rows<'a, const N: usize>(
    text: &'a str,
    key: &str,
    keys: &[&str; N],
    each: impl FnMut(&Row<'a, N>) -> bool,
) -> Option<Vec<Member<'a>>> {
    let mut parser = Deserializer::from_str(text);
    let one = OneRow { text, keys, row: Row::blank(Json::ABSENT) };
    let mut document = Document { key, one, each, others: Vec::new(), has_rows: false };
    parser.deserialize_map(&mut document).and_then(|()| parser.end()).ok()?;
    document.has_rows.then_some(document.others)
}

/// Visits an object, and calls the function with the spans of each key and value.
pub struct EachMember<F>(pub F);

impl<'a, F: FnMut(Json<'a>, Json<'a>)> Visitor<'a> for EachMember<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry()? {
            (self.0)(key, value);
        }
        Ok(())
    }
}

/// Visits an object only as far as this key, and reports finding it as an error, which is the only way to stop early.
struct StopAt<'k>(&'k str);

impl<'a> Visitor<'a> for StopAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some(key) = map.next_key::<Json>()? {
            if key.is(self.0) {
                return Err(give_up());
            }
            map.next_value::<de::IgnoredAny>()?;
        }
        Ok(())
    }
}

/// An error is the only way out of a visitor before its value ends.
fn give_up<E: de::Error>() -> E {
    E::custom("not the usual shape")
}

/// Visits the object as a map, and then its array `key` as a sequence.
struct Document<'a, 'k, F, const N: usize> {
    key: &'k str,
    one: OneRow<'a, 'k, N>,
    each: F,
    others: Vec<Member<'a>>,
    has_rows: bool,
}

impl<'a, F: FnMut(&Row<'a, N>) -> bool, const N: usize> DeserializeSeed<'a> for &mut Document<'a, '_, F, N> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> std::result::Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'a, F: FnMut(&Row<'a, N>) -> bool, const N: usize> Visitor<'a> for &mut Document<'a, '_, F, N> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some(key) = map.next_key::<Json>()? {
            match key.is(self.key) {
                false => self.others.push((key, map.next_value()?)),
                true if self.has_rows => return Err(give_up()),
                true => map.next_value_seed(&mut *self)?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        self.has_rows = true;
        while items.next_element_seed(&mut self.one)?.is_some() {
            if !(self.each)(&self.one.row) {
                return Err(give_up());
            }
        }
        Ok(())
    }
}

/// Reads each row into the same place, because moving rows around is a tenth of the cost of reading short ones.
struct OneRow<'a, 'k, const N: usize> {
    text: &'a str,
    keys: &'k [&'k str; N],
    row: Row<'a, N>,
}

impl<'a, const N: usize> DeserializeSeed<'a> for &mut OneRow<'a, '_, N> {
    type Value = ();

    #[inline]
    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> std::result::Result<Self::Value, D::Error> {
        parser.deserialize_map(self)
    }
}

impl<'a, const N: usize> Visitor<'a> for &mut OneRow<'a, '_, N> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    /// `serde_json` yields a value's span or its members, not both. The members borrow from the input, though, so the
    /// span runs from the brace before the first key to the brace after the last value.
    #[inline]
    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        let row = &mut self.row;
        row.fields.fill(Json::ABSENT);
        row.has_others = false;
        let (mut first_key, mut last_value) = (None, "");
        while let Some(key) = map.next_key::<&str>()? {
            first_key.get_or_insert(key);
            last_value = map.next_value::<Json>()?.raw();
            match position_of_written(key, self.keys) {
                Some(at) => row.fields[at] = Json::trusted(last_value),
                None => row.has_others = true,
            }
        }
        let offset = |part: &str| part.as_ptr().addr() - self.text.as_ptr().addr();
        let (inside, after) = (offset(first_key.ok_or_else(give_up)?), offset(last_value) + last_value.len());
        let bytes = self.text.as_bytes();
        let open = bytes[..inside].iter().rposition(|&byte| byte == b'{').ok_or_else(give_up)?;
        let close = bytes[after..].iter().position(|&byte| byte == b'}').ok_or_else(give_up)?;
        row.json = Json::trusted(&self.text[open..=after + close]);
        Ok(())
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
}
