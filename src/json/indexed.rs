//! Reading a nested record in one pass.
//!
//! A [`Json`] is scanned again at each level that a rule goes down, and the longest strings are the deepest. So here
//! `serde_json` validates a record once, and on its way notes the span of each member in the parts that will be read.

use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, iter};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;

use super::Json;
use super::read::{each_member, position_of, position_of_written};
use super::value::syntax_error;
use crate::error::Result;

/// Each level takes a frame of the stack. What lies deeper is scanned when it is asked for.
const MAX_DEPTH: usize = 8;
/// Likewise past this many members, so that a line of tiny values takes little more memory than its text.
const MAX_MEMBERS: usize = 4096;

/// The members of a record, each followed by those inside it.
pub struct MemberIndex<'a> {
    members: Vec<Member<'a>>,
}

#[derive(Clone, Copy)]
struct Member<'a> {
    /// Absent for an item of an array.
    key: Json<'a>,
    value: Json<'a>,
    /// How many of the members that follow are inside it, at any depth.
    inside: usize,
}

/// A [`Json`] whose members are already known, or else are found by scanning it.
#[derive(Clone, Copy, Default)]
pub struct Indexed<'a> {
    pub json: Json<'a>,
    inside: &'a [Member<'a>],
    /// The text that it is part of, if that can be shared.
    pub(super) owner: Option<&'a Arc<str>>,
}

impl<'a> MemberIndex<'a> {
    /// Validates `text`. It notes the members of the record, and of each value whose key is among `opened`.
    pub fn parse(text: &'a str, opened: &[&str]) -> Result<Self> {
        let mut walk = Walk { text, opened, members: Vec::with_capacity(64), end: 0 };
        let mut parser = Deserializer::from_str(text);
        let root = Step { walk: &mut walk, key: Json::ABSENT, depth: 0 }.deserialize(&mut parser);
        match root.and_then(|()| parser.end()) {
            Ok(()) if walk.members.len() <= MAX_MEMBERS => Ok(Self { members: walk.members }),
            Ok(()) => Ok(Self { members: vec![Member { inside: 0, ..walk.members[0] }] }),
            Err(error) => Err(syntax_error(&error)),
        }
    }

    /// `owner` holds the text that was parsed.
    pub fn root(&'a self, owner: Option<&'a Arc<str>>) -> Indexed<'a> {
        Indexed { json: self.members[0].value, inside: &self.members[1..], owner }
    }
}

impl<'a> Indexed<'a> {
    pub const ABSENT: Self = Self { json: Json::ABSENT, inside: &[], owner: None };

    pub fn within(json: Json<'a>, owner: Option<&'a Arc<str>>) -> Self {
        Self { json, inside: &[], owner }
    }

    #[inline(never)]
    pub fn get(self, key: &str) -> Self {
        self.pick([key])[0]
    }

    /// The members named `keys`. Of repeated keys the last wins.
    #[inline]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut picked = [Self::ABSENT; N];
        self.pick_into(&keys, &mut picked);
        picked
    }

    #[inline(never)]
    fn pick_into(self, keys: &[&str], picked: &mut [Self]) {
        let mut note = |key, value| {
            if let Some(at) = position_of(key, keys) {
                picked[at] = value;
            }
        };
        if self.inside.is_empty() {
            each_member(self.json, |key, value| note(key, Self::within(value, self.owner)));
        } else if self.is_object() {
            self.children().for_each(|(key, value)| note(key, value));
        }
    }

    pub fn items(self) -> Vec<Self> {
        if self.inside.is_empty() || !self.is_array() {
            return self.json.items().into_iter().map(|item| Self::within(item, self.owner)).collect();
        }
        self.children().map(|(_, item)| item).collect()
    }

    /// JavaScript's `??`.
    pub fn or(self, fallback: Self) -> Self {
        if self.is_nullish() { fallback } else { self }
    }

    fn children(self) -> impl Iterator<Item = (Json<'a>, Self)> {
        let mut rest = self.inside;
        iter::from_fn(move || {
            let (member, after) = rest.split_first()?;
            let inside;
            (inside, rest) = after.split_at(member.inside);
            Some((member.key, Self { json: member.value, inside, owner: self.owner }))
        })
    }
}

impl<'a> Deref for Indexed<'a> {
    type Target = Json<'a>;

    fn deref(&self) -> &Json<'a> {
        &self.json
    }
}

impl<'a> From<Json<'a>> for Indexed<'a> {
    fn from(json: Json<'a>) -> Self {
        Self::within(json, None)
    }
}

struct Walk<'a, 'k> {
    text: &'a str,
    opened: &'k [&'k str],
    members: Vec<Member<'a>>,
    /// Where the last thing that the parser read ends.
    end: usize,
}

impl<'a> Walk<'a, '_> {
    fn pass(&mut self, span: Json<'a>) {
        self.end = span.raw().as_ptr().addr() + span.raw().len() - self.text.as_ptr().addr();
    }

    /// The parser gives a value's span or its members, not both, and does not say what comes next. So the brackets are
    /// looked up in the text. If that is not valid, the parser fails before the answer is used.
    fn next_token(&self) -> (usize, u8) {
        let rest = self.text.as_bytes().iter().copied().enumerate().skip(self.end);
        let is_token = |(_, byte): &(usize, u8)| !matches!(byte, b':' | b',' | b' ' | b'\t' | b'\r' | b'\n');
        { rest }.find(is_token).unwrap_or_default()
    }
}

/// Reads the next value.
struct Step<'w, 'a, 'k> {
    walk: &'w mut Walk<'a, 'k>,
    key: Json<'a>,
    depth: usize,
}

impl<'a> DeserializeSeed<'a> for Step<'_, 'a, '_> {
    type Value = ();

    #[inline]
    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> std::result::Result<(), D::Error> {
        let Self { walk, key, depth } = self;
        let (start, bracket) = walk.next_token();
        let (at, has_room) = (walk.members.len(), walk.members.len() <= MAX_MEMBERS);
        let is_wanted = || key.unquoted().is_none_or(|key| position_of_written(key, walk.opened).is_some());
        if !(matches!(bracket, b'{' | b'[') && depth < MAX_DEPTH && has_room && is_wanted()) {
            let value = Json::deserialize(parser)?;
            walk.pass(value);
            if has_room {
                walk.members.push(Member { key, value, inside: 0 });
            }
            return Ok(());
        }
        walk.members.push(Member { key, value: Json::ABSENT, inside: 0 });
        walk.end = start + 1;
        let container = Container { walk: &mut *walk, depth: depth + 1 };
        if bracket == b'{' { parser.deserialize_map(container) } else { parser.deserialize_seq(container) }?;
        walk.end = walk.next_token().0 + 1;
        let (value, inside) = (Json::trusted(&walk.text[start..walk.end]), walk.members.len() - at - 1);
        walk.members[at] = Member { key, value, inside };
        Ok(())
    }
}

struct Container<'w, 'a, 'k> {
    walk: &'w mut Walk<'a, 'k>,
    depth: usize,
}

impl<'a> Visitor<'a> for Container<'_, 'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some(key) = map.next_key::<Json>()? {
            self.walk.pass(key);
            map.next_value_seed(Step { walk: self.walk, key, depth: self.depth })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        while items.next_element_seed(Step { walk: self.walk, key: Json::ABSENT, depth: self.depth })?.is_some() {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 3] = ["a", "b", "c"];

    fn assert_reads_alike(indexed: Indexed<'_>, scanned: Json<'_>) {
        assert_eq!(indexed.json, scanned);
        assert_eq!(indexed.items().len(), scanned.items().len());
        let members = indexed.pick(KEYS).into_iter().zip(scanned.pick(KEYS)).filter(|_| scanned.exists());
        members.chain(indexed.items().into_iter().zip(scanned.items())).for_each(|(a, b)| assert_reads_alike(a, b));
    }

    fn check(text: &str) {
        match (MemberIndex::parse(text, &["a", "b"]), Json::parse(text)) {
            (Ok(index), Ok(json)) => assert_reads_alike(index.root(None), json),
            (index, json) => assert!(index.is_err() && json.is_err(), "{text}"),
        }
    }

    #[test]
    fn any_change_of_one_character_reads_as_a_scan_does() {
        let valid = r#" {"a" : [ {"b":{ },"c":[1]} , [], "é\ud83d]" ],"c":{"a":2},"b":0,"\u0062":{"a":[null] } } "#;
        for (at, old) in valid.char_indices() {
            let (head, tail) = (&valid[..at], &valid[at + old.len_utf8()..]);
            for new in "0a\"\\,:{}[] \n\x0Cè".chars() {
                [format!("{head}{new}{tail}"), format!("{head}{new}{old}{tail}"), format!("{head}{tail}")]
                    .iter()
                    .for_each(|text| check(text));
            }
        }
    }

    #[test]
    fn what_is_too_deep_or_too_long_to_index_is_still_read() {
        check(&format!("{}1{}", r#"{"a":["#.repeat(100), "]}".repeat(100)));
        for count in MAX_MEMBERS / 2 - 3..MAX_MEMBERS / 2 + 3 {
            check(&format!(r#"{{"a":[{}1],"b":2}}"#, r#"{"c":0},"#.repeat(count)));
        }
    }
}
