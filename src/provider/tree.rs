//! A request as a shallow tree of spans, so that a repair can edit one part of it and keep the bytes of the rest.
//!
//! The levels that rules look into are opened in one pass. Picking members level by level would scan the longest
//! strings seven times. A node that is not opened is only its text: `get` and `items` find nothing in it, and `set`
//! does nothing, until `open` is called.

use std::borrow::Cow;
use std::{fmt, mem};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::error::{ErrorKind, Result};
use crate::json::{Args, Cursor, Encode, Input, Json, Object, Output, is_whitespace};

/// A JSON value that can be edited. The default is absent. As with [`Json`], accessors read a wrong shape as empty.
#[derive(Clone, Default)]
pub struct Node<'a> {
    /// The value's JSON text. Empty once a member or an item has been set or removed.
    written: Cow<'a, str>,
    parts: Parts<'a>,
}

#[derive(Clone, Default)]
enum Parts<'a> {
    #[default]
    Closed,
    Members(Vec<(Cow<'a, str>, Node<'a>)>),
    Items(Vec<Node<'a>>),
}

static ABSENT: Node<'static> = Node { written: Cow::Borrowed(""), parts: Parts::Closed };

impl<'a> Node<'a> {
    fn opened(json: Json<'a>, parts: Parts<'a>) -> Self {
        Self { written: json.raw().into(), parts }
    }

    pub fn of(value: impl Encode) -> Self {
        Self { written: value.to_json().into(), parts: Parts::Closed }
    }

    /// An object of those `members` that are not absent.
    pub fn object<K: Into<Cow<'a, str>>>(members: impl IntoIterator<Item = (K, Self)>) -> Self {
        let members = members.into_iter().filter(|(_, value)| value.exists()).map(|(key, value)| (key.into(), value));
        Self::opened(Json::ABSENT, Parts::Members(members.collect()))
    }

    /// An array, or absent if there are no `items`.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        if items.is_empty() { Self::default() } else { items.into() }
    }

    /// The members of `object`, ready to be edited.
    pub fn members_of(object: Json<'a>) -> Self {
        Self::object(object.entries().into_iter().map(|(key, value)| (key.str().unwrap_or_default(), value.into())))
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Node<'static> {
        let own = |(key, value): (Cow<str>, Self)| (key.into_owned().into(), value.into_owned());
        let parts = match self.parts {
            Parts::Closed => Parts::Closed,
            Parts::Members(members) => Parts::Members(members.into_iter().map(own).collect()),
            Parts::Items(items) => Parts::Items(items.into_iter().map(Self::into_owned).collect()),
        };
        Node { written: self.written.into_owned().into(), parts }
    }

    /// The value as it was written. Absent for an object or array that was made or edited.
    pub fn json(&self) -> Json<'_> {
        Json::trusted(&self.written)
    }

    /// Like [`json`](Self::json), but only if it is borrowed.
    pub fn span(&self) -> Json<'a> {
        if let Cow::Borrowed(text) = self.written { Json::trusted(text) } else { Json::ABSENT }
    }

    pub fn exists(&self) -> bool {
        !self.written.is_empty() || !matches!(self.parts, Parts::Closed)
    }

    pub fn is_nullish(&self) -> bool {
        !self.exists() || self.written == "null"
    }

    pub fn is_object(&self) -> bool {
        matches!(self.parts, Parts::Members(_)) || self.json().is_object()
    }

    pub fn is_array(&self) -> bool {
        matches!(self.parts, Parts::Items(_)) || self.json().is_array()
    }

    #[inline]
    pub fn is(&self, text: &str) -> bool {
        self.json().is(text)
    }

    #[inline]
    pub fn has_type(&self, name: &str) -> bool {
        self.get("type").is(name)
    }

    /// The string, or an empty one for any other value.
    pub fn str(&self) -> Cow<'a, str> {
        self.span().str().unwrap_or_else(|| self.json().str().unwrap_or_default().into_owned().into())
    }

    /// Whether this is a string that is not empty.
    pub fn has_text(&self) -> bool {
        self.json().has_text()
    }

    /// Whether this is anything but a string with something to read in it.
    pub fn is_blank(&self) -> bool {
        let blank = |c| is_whitespace(c) || matches!(c, '\u{200B}' | '\u{85}');
        // Most text shows a letter before its first escape, and need not be decoded.
        match self.json().unquoted().and_then(|written| written.chars().find(|&c| !blank(c))) {
            Some('\\') => self.str().chars().all(blank),
            first => first.is_none(),
        }
    }

    pub fn members(&self) -> &[(Cow<'a, str>, Self)] {
        if let Parts::Members(members) = &self.parts { members } else { &[] }
    }

    pub fn get(&self, key: &str) -> &Self {
        self.members().iter().rfind(|(name, _)| name == key).map_or(&ABSENT, |(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Parts::Members(members) = &mut self.parts else { return None };
        members.iter_mut().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The member `key`, opened by one more level so that it can be edited.
    pub fn open_mut(&mut self, key: &str) -> Option<&mut Self> {
        let member = self.get_mut(key)?;
        member.open();
        Some(member)
    }

    /// Opens an object or an array by one level, unless it is open already.
    pub fn open(&mut self) {
        fn parts_of(json: Json<'_>) -> Parts<'_> {
            match json {
                _ if json.is_object() => Node::members_of(json).parts,
                _ if json.is_array() => Parts::Items(json.items().into_iter().map(Node::from).collect()),
                _ => Parts::Closed,
            }
        }
        match (&self.parts, &self.written) {
            (Parts::Closed, Cow::Borrowed(text)) => self.parts = parts_of(Json::trusted(text)),
            (Parts::Closed, Cow::Owned(text)) if text.starts_with(['{', '[']) => {
                *self = Node::opened(Json::ABSENT, parts_of(Json::trusted(text))).into_owned();
            }
            _ => {}
        }
    }

    /// Replaces a member where it stands, or adds it at the end.
    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, value: impl Into<Self>) {
        let (Parts::Members(members), key) = (&mut self.parts, key.into()) else { return };
        match members.iter_mut().rfind(|(name, _)| *name == key) {
            Some((_, old)) => *old = value.into(),
            None => members.push((key, value.into())),
        }
        self.written = Cow::default();
    }

    /// Removes a member, and says whether it had a value.
    pub fn remove(&mut self, key: &str) -> bool {
        let had_value = !self.get(key).is_nullish();
        self.retain(|name, _| name != key);
        had_value
    }

    /// Keeps the members that are `wanted`.
    pub fn retain(&mut self, wanted: impl Fn(&str, &Self) -> bool) {
        if let Parts::Members(members) = &mut self.parts
            && !members.iter().all(|(name, value)| wanted(name, value))
        {
            members.retain(|(name, value)| wanted(name, value));
            self.written = Cow::default();
        }
    }

    /// Takes a member's value and keeps its place, for [`set`](Self::set) to fill.
    pub fn take(&mut self, key: &str) -> Self {
        self.get_mut(key).map(mem::take).unwrap_or_default()
    }

    pub fn items(&self) -> &[Self] {
        if let Parts::Items(items) = &self.parts { items } else { &[] }
    }

    /// The items of the member `key`, each of which may be edited.
    pub fn items_mut(&mut self, key: &str) -> &mut [Self] {
        if let Some(Self { parts: Parts::Items(items), .. }) = self.get_mut(key) { items } else { &mut [] }
    }

    /// The items of an array or the values of an object, each of which may be edited.
    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        let (members, items): (&mut [_], &mut [_]) = match &mut self.parts {
            Parts::Members(members) => (members, &mut []),
            Parts::Items(items) => (&mut [], items),
            Parts::Closed => (&mut [], &mut []),
        };
        members.iter_mut().map(|(_, value)| value).chain(items)
    }

    /// The items, to add to or reorder. Anything but an array becomes an empty one.
    pub fn edit_items(&mut self) -> &mut Vec<Self> {
        self.written = Cow::default();
        if !matches!(self.parts, Parts::Items(_)) {
            self.parts = Parts::Items(Vec::new());
        }
        let Parts::Items(items) = &mut self.parts else { unreachable!("it was just made an array") };
        items
    }

    /// Removes and returns the `unwanted` items of the member `key`.
    pub fn extract(&mut self, key: &str, unwanted: impl FnMut(&mut Self) -> bool) -> Vec<Self> {
        let Some(Self { written, parts: Parts::Items(items) }) = self.get_mut(key) else { return Vec::new() };
        let removed: Vec<_> = items.extract_if(.., unwanted).collect();
        if !removed.is_empty() {
            *written = Cow::default();
        }
        removed
    }

    /// Whether the value as written holds an unpaired surrogate.
    pub fn has_half_character(&self) -> bool {
        matches!(self.json().well_formed(), Cow::Owned(_))
    }

    /// Keys are mended as they are read, so this shows whether the object has to be written afresh.
    pub fn has_mended_key(&self) -> bool {
        self.members().iter().any(|(key, _)| key.contains(char::REPLACEMENT_CHARACTER)) && self.has_half_character()
    }

    /// Puts U+FFFD for each unpaired surrogate, and says whether there was one.
    pub fn mend(&mut self) -> bool {
        if !self.written.is_empty() && !self.has_half_character() {
            return false;
        }
        let (in_key, written) = (self.has_mended_key(), mem::take(&mut self.written));
        match &mut self.parts {
            Parts::Closed => {
                self.written = Json::trusted(&written).well_formed().into_owned().into();
                self.exists()
            }
            Parts::Members(members) => members.iter_mut().fold(in_key, |found, (_, value)| value.mend() | found),
            Parts::Items(items) => items.iter_mut().fold(false, |found, item| item.mend() | found),
        }
    }

    /// Writes the value, lending every part that is as it was read.
    pub fn write(&self, out: &mut Output<'a>) {
        match &self.parts {
            _ if self.is_intact() => out.lend(self.span().raw()),
            Parts::Closed => out.push(self.json()),
            Parts::Members(members) => write_list(out, ["{", "}"], members, |out, (key, value)| {
                out.push(key);
                out.push_raw(":");
                value.write(out);
            }),
            Parts::Items(items) => write_list(out, ["[", "]"], items, |out, item| item.write(out)),
        }
    }

    /// Frees the parts of an unedited node, which is written from its span. This is cheapest now, while `is_intact` has
    /// them in the CPU's cache.
    pub fn close_if_intact(&mut self) {
        if self.is_intact() {
            *self = self.span().into();
        }
    }

    /// Whether it is as it was read.
    pub fn is_intact(&self) -> bool {
        self.span().exists()
            && self.members().iter().all(|(_, value)| value.is_intact())
            && self.items().iter().all(Self::is_intact)
    }
}

impl<'a> From<Json<'a>> for Node<'a> {
    fn from(json: Json<'a>) -> Self {
        Self::opened(json, Parts::Closed)
    }
}

impl From<&str> for Node<'_> {
    fn from(text: &str) -> Self {
        Self::of(text)
    }
}

impl From<Vec<Self>> for Node<'_> {
    fn from(items: Vec<Self>) -> Self {
        Self::opened(Json::ABSENT, Parts::Items(items))
    }
}

impl From<Option<Self>> for Node<'_> {
    fn from(node: Option<Self>) -> Self {
        node.unwrap_or_default()
    }
}

/// From the input down to a block inside a tool result.
const LEVELS: usize = 8;

/// Whether rules look into the member `key` of an object that has `levels` left. The items of an array are opened too.
fn is_opened(key: &str, levels: usize) -> bool {
    match key {
        "request" | "messages" | "contents" | "system" | "tools" | "content" | "parts" => true,
        "tool_calls" | "function" | "functionCall" | "function_call" | "functionResponse" | "function_response" => true,
        // At the top of a request, `input` is Responses' list of items. Further down, it is a call's arguments.
        "input" => levels == LEVELS - 1,
        _ => false,
    }
}

/// Named arguments, of which `request` is opened.
pub struct Arguments<'a>(Node<'a>);

impl<'a> Arguments<'a> {
    pub fn parse(input: Input<'a>) -> Result<Self> {
        match parse(input.text()?.trim_ascii_start(), LEVELS) {
            Some(all) if all.is_object() => Ok(Self(all)),
            // Parse it again with `Input::args`, whose error describes what is wrong.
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
    parse(json.raw(), LEVELS - 1).unwrap_or_default()
}

/// Opens a message, or a list that is a member of a request.
pub fn open_part(json: Json<'_>) -> Node<'_> {
    parse(json.raw(), LEVELS - 3).unwrap_or_default()
}

/// `None` if `text` is not JSON. A span is valid, so for one that means that it is absent.
fn parse(text: &str, levels: usize) -> Option<Node<'_>> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let node = Open { cursor: &mut Cursor::new(text), levels }.deserialize(&mut parser).ok()?;
    parser.end().is_ok().then_some(node)
}

/// Reads the next value, and opens it by as many `levels`.
struct Open<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    levels: usize,
}

impl<'a> DeserializeSeed<'a> for Open<'_, 'a> {
    type Value = Node<'a>;

    #[inline]
    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> std::result::Result<Node<'a>, D::Error> {
        let Self { cursor, levels } = self;
        let (start, parts) = if levels > 0
            && let Some(start) = cursor.open(b'{')
        {
            (start, parser.deserialize_map(Open { cursor, levels })?)
        } else if levels > 0
            && let Some(start) = cursor.open(b'[')
        {
            (start, parser.deserialize_seq(Open { cursor, levels })?)
        } else {
            return Json::deserialize(parser).inspect(|span| cursor.pass(*span)).map(Node::from);
        };
        Ok(Node::opened(cursor.close(start), parts))
    }
}

impl<'a> Visitor<'a> for Open<'_, 'a> {
    type Value = Parts<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<Parts<'a>, A::Error> {
        let mut members = Vec::new();
        while let Some(key) = map.next_key::<Json>()? {
            self.cursor.pass(key);
            let name = key.str().unwrap_or_default();
            let levels = if is_opened(&name, self.levels) { self.levels - 1 } else { 0 };
            members.push((name, map.next_value_seed(Open { cursor: self.cursor, levels })?));
        }
        Ok(Parts::Members(members))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> std::result::Result<Parts<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(Open { cursor: self.cursor, levels: self.levels - 1 })? {
            items.push(item);
        }
        Ok(Parts::Items(items))
    }
}

fn write_list<'a, T>(out: &mut Output<'a>, [open, close]: [&str; 2], list: &[T], write: impl Fn(&mut Output<'a>, &T)) {
    out.push_raw(open);
    for (nth, element) in list.iter().enumerate() {
        if nth > 0 {
            out.push_raw(",");
        }
        write(out, element);
    }
    out.push_raw(close);
}

impl Encode for Node<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut output = Output::default();
        self.write(&mut output);
        out.reserve(output.len());
        output.parts().for_each(|part| out.extend_from_slice(part));
    }
}

pub fn text_block<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    Node::object([("type", "text".into()), ("text", text.into())])
}

pub fn is_blank_text(block: &Node<'_>) -> bool {
    block.has_type("text") && block.get("text").is_blank()
}

pub fn message<'a>(role: &str, content: impl Into<Node<'a>>) -> Node<'a> {
    Node::object([("role", role.into()), ("content", content.into())])
}

/// Content as a list of blocks, whether it was written as one or as a string.
pub fn into_blocks(mut content: Node<'_>) -> Vec<Node<'_>> {
    if content.json().is_string() { vec![text_block(content)] } else { std::mem::take(content.edit_items()) }
}
