//! Parsing a line into a struct of spans, in the same pass that validates it.
//!
//! A [`Json`] is scanned again at each level that a rule goes down, and the longest strings are the deepest. A struct
//! that is declared with [`record!`] names the members that are read, to any depth, so each byte is scanned once.
//!
//! Like `Json`'s own accessors, parsing is tolerant: a member that is missing, or that has another shape than its
//! field, leaves that field's own members absent. Only text that is not JSON is an error.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::value::{Json, syntax_error};
use crate::error::Result;

/// Blocks can hold blocks. Below this depth, where no format has anything to read, they stay unopened.
const MAX_DEPTH: usize = 12;
/// A list parses this many items at once, and any others when they are asked for. An item's struct is far larger than
/// `{}`, so a line of those would otherwise take a hundred times its size.
const MAX_PARSED_ITEMS: usize = 1024;

/// Declares structs whose fields are the members of a JSON object. `name: "key"` is a [`Json`], and `name: "key" as T`
/// is another such struct, or a [`List`] of them. Each also has `json`, its own span, and derefs to that.
macro_rules! record {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $key:literal $(as $type:ty)?,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default)]
        $visibility struct $name<'a> {
            pub json: $crate::json::Json<'a>,
            $($(#[$field_doc])* pub $field: $crate::json::record!(@type 'a $(, $type)?),)*
        }

        impl<'a> $crate::json::Members<'a> for $name<'a> {
            #[inline(always)]
            fn json_mut(&mut self) -> &mut $crate::json::Json<'a> {
                &mut self.json
            }

            #[inline(always)]
            fn read_member<A: serde::de::MapAccess<'a>>(
                &mut self,
                key: &str,
                cursor: &mut $crate::json::Cursor<'a>,
                map: &mut A,
            ) -> std::result::Result<bool, A::Error> {
                match key {
                    $($key => cursor.value(&mut self.$field, map)?,)*
                    _ => return Ok(false),
                }
                Ok(true)
            }
        }

        impl<'a> std::ops::Deref for $name<'a> {
            type Target = $crate::json::Json<'a>;

            fn deref(&self) -> &Self::Target {
                &self.json
            }
        }
    )*};
    (@type $lifetime:lifetime) => { $crate::json::Json<$lifetime> };
    (@type $lifetime:lifetime, $type:ty) => { $type };
}
pub(crate) use record;

/// A [`Json`], a struct of [`record!`], or a [`List`].
pub trait Record<'a>: Clone + Default {
    /// Replaces `self` with the value that `parser` is at.
    fn read<D: Deserializer<'a>>(&mut self, cursor: &mut Cursor<'a>, parser: D) -> std::result::Result<(), D::Error>;

    /// Validates `text` as one value, and parses it.
    #[inline]
    fn parse_into(&mut self, text: &'a str) -> Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let read = self.read(&mut Cursor::new(text), &mut parser);
        read.and_then(|()| parser.end()).map_err(|error| syntax_error(&error))
    }

    /// Parses a value that was validated earlier.
    fn of(json: Json<'a>) -> Self {
        let mut record = Self::default();
        if json.exists() {
            let parsed = record.parse_into(json.raw());
            debug_assert!(parsed.is_ok(), "a span is valid");
        }
        record
    }
}

/// What [`record!`] implements.
pub trait Members<'a>: Clone + Default {
    fn json_mut(&mut self) -> &mut Json<'a>;

    /// Reads the next value of `map` into the field for `key`. Returns false, and reads nothing, if there is none.
    fn read_member<A: MapAccess<'a>>(
        &mut self,
        key: &str,
        cursor: &mut Cursor<'a>,
        map: &mut A,
    ) -> std::result::Result<bool, A::Error>;
}

/// Where the parser is in the text.
///
/// `serde_json` gives a value's span or its members, not both, and does not say what kind of value comes next. Both
/// follow from where the last span ended. If the text is not valid there, the parser fails before the answer is used.
pub struct Cursor<'a> {
    text: &'a str,
    end: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, end: 0, depth: 0 }
    }

    #[inline(always)]
    pub fn value<T: Record<'a>, A: MapAccess<'a>>(
        &mut self,
        field: &mut T,
        map: &mut A,
    ) -> std::result::Result<(), A::Error> {
        map.next_value_seed(Slot { field, cursor: self })
    }

    /// Steps over `span`, which the parser has just read.
    #[inline(always)]
    pub fn pass(&mut self, span: Json<'a>) {
        self.end = span.raw().as_ptr().addr() + span.raw().len() - self.text.as_ptr().addr();
    }

    /// The offset and the first byte of the next value or closing bracket.
    #[inline(always)]
    fn next_token(&self) -> (usize, u8) {
        let (bytes, mut at) = (self.text.as_bytes(), self.end);
        while matches!(bytes.get(at), Some(b':' | b',' | b' ' | b'\t' | b'\r' | b'\n')) {
            at += 1;
        }
        (at, bytes.get(at).copied().unwrap_or(0))
    }

    /// Steps into the next value and returns its offset, if it starts with `bracket` and is not too deep.
    #[inline(always)]
    pub fn open(&mut self, bracket: u8) -> Option<usize> {
        let (start, found) = self.next_token();
        (found == bracket && self.depth < MAX_DEPTH).then(|| {
            (self.end, self.depth) = (start + 1, self.depth + 1);
            start
        })
    }

    /// Steps out of the value that was opened at `start`, and returns its span.
    #[inline(always)]
    pub fn close(&mut self, start: usize) -> Json<'a> {
        (self.end, self.depth) = (self.next_token().0 + 1, self.depth - 1);
        Json::trusted(&self.text[start..self.end])
    }
}

impl<'a> Record<'a> for Json<'a> {
    #[inline(always)]
    fn read<D: Deserializer<'a>>(&mut self, cursor: &mut Cursor<'a>, parser: D) -> std::result::Result<(), D::Error> {
        *self = Json::deserialize(parser)?;
        cursor.pass(*self);
        Ok(())
    }
}

impl<'a, T: Members<'a>> Record<'a> for T {
    fn read<D: Deserializer<'a>>(&mut self, cursor: &mut Cursor<'a>, parser: D) -> std::result::Result<(), D::Error> {
        // Of repeated keys the last wins, as in JavaScript.
        if self.json_mut().exists() {
            *self = Self::default();
        }
        let Some(start) = cursor.open(b'{') else { return self.json_mut().read(cursor, parser) };
        parser.deserialize_map(Slot { field: self, cursor })?;
        *self.json_mut() = cursor.close(start);
        Ok(())
    }
}

/// An array, with its items parsed. It derefs to its own span, which may be any value: content is often a string.
#[derive(Clone, Default)]
pub struct List<'a, T> {
    pub json: Json<'a>,
    parsed: Vec<T>,
}

impl<'a, T: Record<'a>> List<'a, T> {
    pub fn iter(&self) -> impl Iterator<Item = Cow<'_, T>> {
        let rest = if self.parsed.len() < MAX_PARSED_ITEMS { Vec::new() } else { self.json.items() };
        self.parsed.iter().map(Cow::Borrowed).chain(rest.into_iter().skip(MAX_PARSED_ITEMS).map(T::of).map(Cow::Owned))
    }

    /// Like [`iter`](Self::iter), except that a value which is no array counts as the only item.
    pub fn iter_or_only(&self) -> impl Iterator<Item = Cow<'_, T>> {
        let only = (self.json.exists() && !self.json.is_array()).then(|| Cow::Owned(T::of(self.json)));
        only.into_iter().chain(self.iter())
    }

    pub fn first(&self) -> Option<&T> {
        self.parsed.first()
    }
}

impl<'a, T> Deref for List<'a, T> {
    type Target = Json<'a>;

    fn deref(&self) -> &Json<'a> {
        &self.json
    }
}

impl<'a, T: Record<'a>> Record<'a> for List<'a, T> {
    fn read<D: Deserializer<'a>>(&mut self, cursor: &mut Cursor<'a>, parser: D) -> std::result::Result<(), D::Error> {
        self.parsed.clear();
        let Some(start) = cursor.open(b'[') else { return self.json.read(cursor, parser) };
        parser.deserialize_seq(ArrayVisitor(Slot { field: &mut self.parsed, cursor }))?;
        self.json = cursor.close(start);
        Ok(())
    }
}

/// The field that the next value goes into. Fields are filled in place, because these structs are too large to move.
struct Slot<'s, 'a, T> {
    field: &'s mut T,
    cursor: &'s mut Cursor<'a>,
}

impl<'a, T: Record<'a>> DeserializeSeed<'a> for Slot<'_, 'a, T> {
    type Value = ();

    #[inline(always)]
    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> std::result::Result<(), D::Error> {
        self.field.read(self.cursor, parser)
    }
}

impl<'a, T: Members<'a>> Visitor<'a> for Slot<'_, 'a, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    #[inline(always)]
    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        let Slot { field: record, cursor } = self;
        while let Some(key) = map.next_key::<Json>()? {
            cursor.pass(key);
            let written = key.unquoted().unwrap_or_default();
            let is_read = record.read_member(written, cursor, &mut map)?
                || (written.bytes().any(|byte| byte == b'\\') && read_escaped(record, key, cursor, &mut map)?);
            if !is_read {
                cursor.pass(map.next_value()?);
            }
        }
        Ok(())
    }
}

#[cold]
fn read_escaped<'a, A: MapAccess<'a>>(
    record: &mut impl Members<'a>,
    key: Json<'a>,
    cursor: &mut Cursor<'a>,
    map: &mut A,
) -> std::result::Result<bool, A::Error> {
    record.read_member(&key.str().unwrap_or_default(), cursor, map)
}

struct ArrayVisitor<'s, 'a, T>(Slot<'s, 'a, Vec<T>>);

impl<'a, T: Record<'a>> Visitor<'a> for ArrayVisitor<'_, 'a, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    #[inline(always)]
    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> std::result::Result<(), A::Error> {
        let Slot { field: items, cursor } = self.0;
        while cursor.next_token().1 != b']' {
            let read = if items.len() < MAX_PARSED_ITEMS {
                seq.next_element_seed(Slot { field: items.push_mut(T::default()), cursor })?
            } else {
                seq.next_element()?.map(|item| cursor.pass(item))
            };
            if read.is_none() {
                return Ok(());
            }
        }
        // The parser still has to refuse a comma before the bracket.
        seq.next_element::<IgnoredAny>().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    record! {
        struct Node {
            list: "a" as List<'a, Node<'a>>,
            leaf: "b" as Leaf<'a>,
            closed: "c",
        }

        struct Leaf {
            closed: "a",
        }
    }

    fn assert_parsed_as_scanned(node: &Node<'_>, scanned: Json<'_>) {
        let [list, leaf, closed] = scanned.pick(["a", "b", "c"]);
        assert_eq!([node.json, node.list.json, node.leaf.json, node.closed], [scanned, list, leaf, closed]);
        assert_eq!((node.leaf.closed, node.list.iter().count()), (leaf.get("a"), list.items().len()));
        node.list.iter().zip(list.items()).for_each(|(node, scanned)| assert_parsed_as_scanned(&node, scanned));
    }

    fn check(text: &str) {
        let mut node = Node::default();
        match (node.parse_into(text), Json::parse(text)) {
            (Ok(()), Ok(json)) => assert_parsed_as_scanned(&node, json),
            (parsed, json) => assert!(parsed.is_err() && json.is_err(), "{text}"),
        }
    }

    #[test]
    fn any_change_of_one_character_parses_as_a_scan_does() {
        let valid =
            r#" {"a" : [ {"b":{ },"c":[1]} , [], "é\ud83d]" ],"c":{"a":2},"b":{"a":0},"\u0062":{"c":[null] } } "#;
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
    fn a_long_list_is_whole_and_a_deep_value_is_accepted() {
        for count in MAX_PARSED_ITEMS - 2..MAX_PARSED_ITEMS + 2 {
            check(&format!(r#"{{"a":[{}1],"b":2}}"#, r#"{"c":0},"#.repeat(count)));
        }
        let deep = format!("{}1{}", r#"{"a":["#.repeat(500), "]}".repeat(500));
        assert_eq!(Node::of(Json::parse(&deep).unwrap()).raw(), deep);
    }
}
