//! Reading a request down to its content blocks in the same pass that validates it.
//!
//! Picking members level by level would scan the longest strings seven times.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::node::{Node, Parts};
use crate::error::{ErrorKind, Result};
use crate::json::{FromJson, Input, Json, Object};

/// From the input down to a block inside a tool result.
const LEVELS: usize = 8;

/// The members that rules look into. The items of such an array are opened too.
fn is_opened(key: &str) -> bool {
    matches!(key, "request" | "messages" | "system" | "tools" | "content" | "tool_calls" | "function")
}

/// Named arguments, of which `request` is opened.
pub struct Arguments<'a>(Node<'a>);

impl<'a> Arguments<'a> {
    pub fn parse(input: Input<'a>) -> Result<Self> {
        let text = input.text()?.trim_ascii_start();
        let mut parser = serde_json::Deserializer::from_str(text);
        match (Open { rest: text, levels: LEVELS }).deserialize(&mut parser) {
            Ok(all) if all.is_object() && parser.end().is_ok() => Ok(Self(all)),
            // The ordinary reader has the words for what is wrong.
            _ => input.args().and(Err(ErrorKind::Internal.because("two readers disagree about the input"))),
        }
    }

    pub fn required<T: FromJson<'a>>(&self, key: &str) -> Result<T> {
        self.0.get(key).span().required(key).map_err(|error| error.into_kind(ErrorKind::InvalidArgument))
    }

    /// `None` when the argument is absent or `null`.
    pub fn optional<T: FromJson<'a>>(&self, key: &str) -> Result<Option<T>> {
        if self.0.get(key).is_nullish() { Ok(None) } else { self.required(key).map(Some) }
    }

    /// The argument `request`.
    pub fn request(&mut self) -> Result<Node<'a>> {
        self.required::<Object>("request")?;
        Ok(self.0.take("request"))
    }
}

/// Opens a member of a request.
pub fn open(json: Json<'_>) -> Node<'_> {
    let mut parser = serde_json::Deserializer::from_str(json.raw());
    // A span is valid, so it can be opened. Objects are left closed, as they are in a request.
    let opened = json.is_array().then(|| Open { rest: json.raw(), levels: 2 }.deserialize(&mut parser).ok());
    opened.flatten().unwrap_or_else(|| json.into())
}

/// Reads the value that `rest` starts with. `serde_json` yields a value's span or its parts, not both, and does not say
/// which kind of value comes next. Both follow from where the previous part ended.
#[derive(Clone, Copy)]
struct Open<'a> {
    rest: &'a str,
    levels: usize,
}

impl<'a> Open<'a> {
    /// The text after `part` and the separator that follows it.
    fn after(self, part: &'a str) -> &'a str {
        let end = part.as_ptr().addr() - self.rest.as_ptr().addr() + part.len();
        let rest = self.rest[end..].trim_ascii_start();
        rest.strip_prefix([',', ':']).unwrap_or(rest).trim_ascii_start()
    }

    /// The value that ends with the bracket after `last`.
    fn close<E: de::Error>(self, last: &'a str, parts: Parts<'a>) -> std::result::Result<Node<'a>, E> {
        let len = self.rest.len() - self.after(last).len() + 1;
        let span = self.rest.get(..len).ok_or_else(|| E::custom("no closing bracket"))?;
        Ok(Node::opened(Json::trusted(span), parts))
    }
}

impl<'a> DeserializeSeed<'a> for Open<'a> {
    type Value = Node<'a>;

    #[inline]
    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> std::result::Result<Node<'a>, D::Error> {
        match self.rest.as_bytes().first() {
            Some(b'{') if self.levels > 0 => parser.deserialize_map(self),
            Some(b'[') if self.levels > 0 => parser.deserialize_seq(self),
            _ => Json::deserialize(parser).map(Node::from),
        }
    }
}

impl<'a> Visitor<'a> for Open<'a> {
    type Value = Node<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<Node<'a>, A::Error> {
        let (mut members, mut last) = (Vec::new(), &self.rest[..1]);
        while let Some(key) = map.next_key::<Json>()? {
            let name = key.str().unwrap_or_default();
            let levels = if is_opened(&name) { self.levels - 1 } else { 0 };
            let value = map.next_value_seed(Open { rest: self.after(key.raw()), levels })?;
            last = value.span().raw();
            members.push((name, value));
        }
        self.close(last, Parts::Members(members))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> std::result::Result<Node<'a>, A::Error> {
        let (mut items, mut last) = (Vec::new(), &self.rest[..1]);
        while let Some(item) = seq.next_element_seed(Open { rest: self.after(last), levels: self.levels - 1 })? {
            last = item.span().raw();
            items.push(item);
        }
        self.close(last, Parts::Items(items))
    }
}
