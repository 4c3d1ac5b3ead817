//! The text that a log keeps, in large chunks, and the spans that point into it.
//!
//! A line is copied here once. All that is read from it is then a [`Span`], which is small, and costs nothing to copy
//! or to drop. The few values that stand in no line, such as a diff that a reader has worked out, go to a second set of
//! chunks, so that a reader can add one while it still borrows its line.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZeroU32;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::lines::Line;
use crate::error::Result;
use crate::json::Json;
use crate::memory;

/// The longest chunk, and so the longest line, that a span can point into.
const MAX_CHUNK: usize = u32::MAX as usize;
/// The bounds on the size of a chunk that is begun for short texts. Between them it is a sixteenth of all the text.
const USUAL_CHUNK: (usize, usize) = (256, 4 << 20);

/// Where a JSON value is in a log's text. The default is absent.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    /// Twice the chunk's index, plus 1 for the source's chunks or 2 for the derived ones.
    chunk: NonZeroU32,
    start: u32,
    len: u32,
}

/// The lines that a log's events were made from.
#[derive(Default)]
pub struct Source {
    /// Each line that was not blank, trimmed, and its LF. An unreadable one is empty here.
    chunks: Chunks,
    count: usize,
    /// By a line's index: its number in the input, wherever that is not one more than the number before.
    numbers: BTreeMap<usize, u64>,
    last_number: u64,
    /// By a line's index: why its text is empty in `chunks`.
    unreadable: BTreeMap<usize, Unreadable>,
}

enum Unreadable {
    NotUtf8(Box<[u8]>),
    /// It was over this limit.
    Overlong(usize),
}

/// The values that a reader has computed, and that are therefore in no line.
#[derive(Default)]
pub struct Derived(Chunks);

/// All that a span can point into.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    pub source: &'a Source,
    pub derived: &'a Derived,
}

/// Append-only text. A full chunk is never grown; a new one is begun, so a large log needs no room for a second copy.
#[derive(Default)]
struct Chunks {
    list: Vec<String>,
    bytes: usize,
}

impl Span {
    pub fn exists(self) -> bool {
        self.len > 0
    }

    pub fn len(self) -> usize {
        self.len as usize
    }

    fn new(chunk: usize, is_derived: bool, start: usize, len: usize) -> Self {
        let narrow = |number: usize| u32::try_from(number).expect("no value is longer than a line can be");
        let chunk = NonZeroU32::MIN.saturating_add(narrow(2 * chunk + usize::from(is_derived)));
        Self { chunk, start: narrow(start), len: narrow(len) }
    }

    fn is_derived(self) -> bool {
        self.chunk.get().is_multiple_of(2)
    }
}

impl Default for Span {
    fn default() -> Self {
        Self { chunk: NonZeroU32::MIN, start: 0, len: 0 }
    }
}

impl Source {
    /// The lines, as the reader was given them.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let texts = self.chunks.list.iter().flat_map(|chunk| chunk.split_terminator('\n'));
        texts.enumerate().scan(0_u64, |number, (index, text)| {
            *number = self.numbers.get(&index).copied().unwrap_or(number.saturating_add(1));
            Some(self.line(index, *number, text))
        })
    }

    /// The text of the lines from the index `from` on, in time that does not depend on those before. One that could not
    /// be read is empty.
    pub fn texts_from(&self, from: usize) -> Vec<&str> {
        let texts = self.chunks.list.iter().flat_map(|chunk| chunk.split_terminator('\n'));
        let mut last: Vec<_> = texts.rev().take(self.count.saturating_sub(from)).collect();
        last.reverse();
        last
    }

    /// The number of each line that was too long to keep, and the limit that it was over.
    pub fn overlong(&self) -> impl Iterator<Item = (u64, usize)> {
        self.unreadable.iter().filter_map(|(&index, line)| {
            let Unreadable::Overlong(limit) = *line else { return None };
            let (&from, &number) = self.numbers.range(..=index).next_back().unwrap_or((&0, &1));
            Some((number.saturating_add((index - from) as u64), limit))
        })
    }

    /// How many lines there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// The size of the lines, each with its LF.
    pub fn bytes(&self) -> usize {
        let size = |line: &Unreadable| if let Unreadable::NotUtf8(bytes) = line { bytes.len() } else { 0 };
        self.chunks.bytes + self.unreadable.values().map(size).sum::<usize>()
    }

    /// The value at `span`, unless that is a derived one.
    #[inline]
    pub fn json(&self, span: Span) -> Option<Json<'_>> {
        (!span.is_derived()).then(|| self.chunks.json(span))
    }

    /// The span of `json`, if that borrows from one of the lines.
    #[inline]
    pub fn locate(&self, json: Json<'_>) -> Option<Span> {
        let (address, len) = (json.raw().as_ptr().addr(), json.raw().len());
        self.chunks.list.iter().enumerate().rev().find_map(|(index, chunk)| {
            let start = address.wrapping_sub(chunk.as_ptr().addr());
            (start < chunk.len()).then(|| Span::new(index, false, start, len))
        })
    }

    /// Makes room for `bytes` more of lines.
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<()> {
        if let Some(size) = self.chunks.size_of_next(bytes.min(MAX_CHUNK)) {
            let mut chunk = String::new();
            chunk.try_reserve_exact(size).map_err(memory::exhausted)?;
            self.chunks.begin(chunk);
        }
        Ok(())
    }

    /// Keeps `line`, and returns it as it is kept.
    #[inline]
    pub(super) fn push(&mut self, line: &Line<'_>, max_bytes: usize) -> (&Self, Line<'_>) {
        let index = self.count;
        if mem::replace(&mut self.last_number, line.number).checked_add(1) != Some(line.number) {
            self.numbers.insert(index, line.number);
        }
        let text = line.text.as_ref().ok().copied().filter(|text| text.len() < MAX_CHUNK);
        if text.is_none() {
            let is_kept = line.text.is_err() && !line.bytes.is_empty();
            let limit = max_bytes.min(MAX_CHUNK - 1);
            let why = if is_kept { Unreadable::NotUtf8(line.bytes.into()) } else { Unreadable::Overlong(limit) };
            self.unreadable.insert(index, why);
        }
        let span = self.chunks.push(text.unwrap_or_default(), "\n", false);
        self.count += 1;
        (self, self.line(index, line.number, self.chunks.json(span).raw()))
    }

    #[inline]
    fn line<'a>(&'a self, index: usize, number: u64, text: &'a str) -> Line<'a> {
        match text.is_empty().then(|| self.unreadable.get(&index)).flatten() {
            None => Line { number, text: Ok(text), bytes: text.as_bytes() },
            Some(Unreadable::NotUtf8(bytes)) => Line::new(number, bytes),
            Some(&Unreadable::Overlong(limit)) => Line::overlong(number, limit),
        }
    }
}

impl Derived {
    pub fn push(&mut self, json: Json<'_>) -> Span {
        self.0.push(json.raw(), "", true)
    }
}

impl<'a> Texts<'a> {
    #[inline]
    pub fn json(self, span: Span) -> Json<'a> {
        if span.is_derived() { &self.derived.0 } else { &self.source.chunks }.json(span)
    }
}

impl Chunks {
    #[inline]
    fn json(&self, Span { chunk, start, len }: Span) -> Json<'_> {
        if len == 0 {
            return Json::ABSENT;
        }
        Json::trusted(&self.list[(chunk.get() as usize - 1) / 2][start as usize..][..len as usize])
    }

    /// Adds `text` and then `end`, and returns the span of `text`.
    #[inline]
    fn push(&mut self, text: &str, end: &str, is_derived: bool) -> Span {
        let len = text.len() + end.len();
        if let Some(size) = self.size_of_next(len) {
            self.begin(String::with_capacity(size));
        }
        let index = self.list.len() - 1;
        let start = self.list[index].len();
        self.list[index].push_str(text);
        self.list[index].push_str(end);
        self.bytes += len;
        Span::new(index, is_derived, start, text.len())
    }

    /// The size of the chunk to begin, unless the last has room for `len` bytes.
    #[inline]
    fn size_of_next(&self, len: usize) -> Option<usize> {
        let has_room = self.list.last().is_some_and(|last| last.capacity().min(MAX_CHUNK) - last.len() >= len);
        (!has_room).then(|| len.max((self.bytes / 16).clamp(USUAL_CHUNK.0, USUAL_CHUNK.1)))
    }

    fn begin(&mut self, chunk: String) {
        self.list.last_mut().map(String::shrink_to_fit);
        self.list.push(chunk);
    }
}

/// A map whose keys are ids in a log's text, so that it copies none. Each must be a [`name`](super::Draft::name).
#[derive(Clone)]
pub struct IdMap<V> {
    table: HashTable<(Span, V)>,
    hasher: DefaultHashBuilder,
}

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self { table: HashTable::new(), hasher: DefaultHashBuilder::default() }
    }
}

impl<V> IdMap<V> {
    #[inline]
    pub fn get(&self, texts: Texts<'_>, id: Span) -> Option<&V> {
        let (hash, is_key) = (!self.is_empty()).then(|| self.probe(texts, id))?;
        self.table.find(hash, is_key).map(|(_, value)| value)
    }

    #[inline]
    pub fn get_mut(&mut self, texts: Texts<'_>, id: Span) -> Option<&mut V> {
        let (hash, is_key) = self.probe(texts, id);
        self.table.find_mut(hash, is_key).map(|(_, value)| value)
    }

    #[inline]
    pub fn insert(&mut self, texts: Texts<'_>, id: Span, value: V) {
        let ((hash, is_key), hasher) = (self.probe(texts, id), &self.hasher);
        self.table.entry(hash, is_key, |(key, _)| hash_of(hasher, texts.json(*key))).insert((id, value));
    }

    #[inline]
    pub fn remove(&mut self, texts: Texts<'_>, id: Span) -> Option<V> {
        let (hash, is_key) = (!self.is_empty()).then(|| self.probe(texts, id))?;
        self.table.find_entry(hash, is_key).ok().map(|entry| entry.remove().0.1)
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// Clearing costs as much as the map has room for, so a map that was once large starts afresh.
    pub fn clear(&mut self) {
        if self.table.capacity() > 64 { self.table = HashTable::new() } else { self.table.clear() }
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &(Span, V)> {
        self.table.iter()
    }

    /// The hash of `id`, and the test for the entry that has it.
    #[inline]
    fn probe<'t>(&self, texts: Texts<'t>, id: Span) -> (u64, impl Fn(&(Span, V)) -> bool + use<'t, V>) {
        let id = texts.json(id);
        (hash_of(&self.hasher, id), move |(key, _)| texts.json(*key) == id)
    }
}

#[inline]
fn hash_of(hasher: &DefaultHashBuilder, id: Json<'_>) -> u64 {
    std::hash::BuildHasher::hash_one(hasher, id.raw())
}
