//! Reading a request down to its content blocks in the same pass that validates it.
//!
//! Picking members level by level would scan the longest strings seven times.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::node::{Node, Parts};
use crate::error::{ErrorKind, Result};
use crate::json::{Args, Input, Json, Object};

/// From the input down to a block inside a tool result.
const LEVELS: usize = 8;

/// Whether rules look into the member `key` of an object that has `levels` left. The items of an array are opened too.
fn is_opened(key: &str, levels: usize) -> bool {
    match key {
        "request" | "messages" | "contents" | "system" | "tools" | "content" | "parts" => true,
        "tool_calls" | "function" | "functionCall" | "function_call" | "functionResponse" | "function_response" => true,
        // Further down, it is a call's.
        "input" => levels == LEVELS - 1,
        _ => false,
    }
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

    /// The arguments as any other call has them.
    pub fn plain(&self) -> Args<'a> {
        Args::of(self.0.members().iter().map(|(key, value)| (key.clone(), value.span())).collect())
    }

    /// The argument `request`.
    pub fn request(&mut self) -> Result<Node<'a>> {
        self.plain().required::<Object>("request")?;
        Ok(self.0.take("request"))
    }
}

/// Opens a request that was not an argument.
pub fn open_request(json: Json<'_>) -> Node<'_> {
    open(json, LEVELS - 1)
}

/// Opens a message, or a list that is a member of a request.
pub fn open_part(json: Json<'_>) -> Node<'_> {
    open(json, LEVELS - 3)
}

fn open(json: Json<'_>, levels: usize) -> Node<'_> {
    let mut parser = serde_json::Deserializer::from_str(json.raw());
    // A span is valid, so this fails only if it is absent.
    Open { rest: json.raw(), levels }.deserialize(&mut parser).unwrap_or_default()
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
            let levels = if is_opened(&name, self.levels) { self.levels - 1 } else { 0 };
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
