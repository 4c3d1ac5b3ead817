//! Reading only the end of a file: the part that its model can still see.
//!
//! A format searches the file backwards for a place to start from, and supplies a few opening lines that make what
//! follows a log of its own. The reader is then given those and the rest, and knows nothing of the gap.
//!
//! Seqs, turns and the lines in warnings count from where reading began. A rewind to before that place makes the next
//! refresh read again. A file is cut only where what comes before ends on the live branch, with no call unanswered.
//!
//! The side request is that of the whole file. A setting, such as the server, may have been logged at any point, and so
//! may the start of a second session. So for Codex and pi the rest of the file is searched for a few words, and not
//! parsed.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use memchr::memmem::Finder;

use super::lines::Line;
use crate::error::{ErrorKind, Result};
use crate::json::{Args, Encode, Json, Record};
use crate::memory;

/// What a search reads at a time, unless a line is longer.
const PIECE: usize = 256 << 10;
/// How much of a file's start `head` reads, for the lines that an agent logs only once.
const HEAD_BYTES: u64 = 4 << 20;
/// No line that a search looks for is longer, not even a first prompt with its pictures.
const MAX_SETTING_LINE: u64 = 32 << 20;
/// The least that [`Extent::Tail`] reads.
const TAIL_BYTES: u64 = 16 << 20;

/// How much of a file is read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Extent {
    #[default]
    Whole,
    /// From the last compaction, with whatever else it takes to make the same requests as from all of it.
    Context,
    /// From a compaction some way before the end, for a person to read.
    Tail,
}

impl Extent {
    /// A call's `from` argument.
    pub fn argument(args: &Args<'_>) -> Result<Self> {
        let from = args.get("from");
        let unknown = || from.mismatch("from", r#""context" or "tail""#).into_kind(ErrorKind::InvalidArgument);
        if from.is_nullish() { Ok(Self::Whole) } else { Self::named(from).ok_or_else(unknown) }
    }

    pub fn named(from: Json<'_>) -> Option<Self> {
        [Self::Context, Self::Tail].into_iter().find(|extent| extent.word().is_some_and(|word| from.is(word)))
    }

    /// The `from` that asks for it.
    pub fn word(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Context => Some("context"),
            Self::Tail => Some("tail"),
        }
    }
}

/// The `opening` lines, then the file from the offset `start`.
pub struct Excerpt {
    pub opening: Vec<u8>,
    pub start: u64,
}

impl Excerpt {
    pub fn starting_at(start: u64) -> Self {
        Self { opening: Vec::new(), start }
    }

    pub fn open_with(&mut self, record: impl Encode) {
        record.encode(&mut self.opening);
        self.opening.push(b'\n');
    }
}

/// The lines of a file, from the last to the first.
///
/// Any failure just ends them. The search then finds no excerpt, and reading the whole file reports the cause.
pub struct LinesFromEnd<'a> {
    file: &'a File,
    pub extent: Extent,
    end: u64,
    max_bytes: usize,
    /// The bytes from `offset` on. The first `unread` of them come before the line that was given last.
    buffer: Vec<u8>,
    offset: u64,
    unread: usize,
}

impl<'a> LinesFromEnd<'a> {
    pub(super) fn new(file: &'a File, extent: Extent, end: u64, max_bytes: usize) -> Self {
        Self { file, extent, end, max_bytes, buffer: Vec::new(), offset: end, unread: 0 }
    }

    /// The offset of the line that was given last.
    pub fn position(&self) -> u64 {
        self.offset + self.unread as u64
    }

    /// Whether enough has been passed for an excerpt to start here.
    pub fn is_far_enough(&self) -> bool {
        self.extent != Extent::Tail || self.end - self.position() >= TAIL_BYTES
    }

    /// The lines before the offset `end`, for a search of their own.
    pub fn before(&self, end: u64) -> Self {
        Self::new(self.file, self.extent, end, self.max_bytes)
    }

    /// Whether an excerpt that started here would be within the limit.
    pub fn is_within_limit(&self) -> bool {
        self.end - self.position() <= self.max_bytes as u64
    }

    /// The line before, parsed. Its members are absent if it is not JSON. `None` at the start of the file.
    pub fn previous_record<'s, T: Record<'s>>(&'s mut self) -> Option<T> {
        self.previous().map(parse_line)
    }

    /// The last line before this one that has any of `words`. The lines between are not even cut apart.
    pub fn previous_with(&mut self, words: &[&str]) -> Option<&[u8]> {
        let finders: Vec<_> = words.iter().map(Finder::new).collect();
        while self.position() > 0 {
            // Unless the buffer starts the file, it starts inside a line, which has to wait for the rest of it.
            let unread = &self.buffer[..self.unread];
            let start =
                if self.offset == 0 { 0 } else { memchr::memchr(b'\n', unread).map_or(unread.len(), |end| end + 1) };
            let last_hit = finders.iter().filter_map(|finder| finder.find_iter(&unread[start..]).last()).max();
            if let Some(hit) = last_hit.map(|hit| start + hit) {
                self.unread = memchr::memchr(b'\n', &unread[hit..]).map_or(unread.len(), |end| hit + end + 1);
                return self.previous();
            }
            self.unread = if start as u64 > MAX_SETTING_LINE { 0 } else { start };
            if self.offset > 0 {
                self.read_earlier()?;
            }
        }
        None
    }

    /// The line before, unparsed.
    pub fn previous(&mut self) -> Option<&[u8]> {
        let mut searched = self.unread.saturating_sub(1);
        let start = loop {
            match memchr::memrchr(b'\n', &self.buffer[..searched]) {
                Some(end) => break end + 1,
                None if self.offset == 0 => break 0,
                None => searched = self.read_earlier()?.min(self.unread - 1),
            }
        };
        let line = &self.buffer[start..self.unread];
        self.unread = start;
        (!line.is_empty()).then_some(line)
    }

    /// The first lines of the file, as far as the offset `end`.
    pub fn head(&self, end: u64) -> Vec<Vec<u8>> {
        let (mut file, mut lines, mut read) = (self.file, Vec::new(), 0);
        let Ok(mut file) = file.rewind().map(|()| BufReader::new(file.take(end.min(MAX_SETTING_LINE)))) else {
            return lines;
        };
        while read < HEAD_BYTES {
            let mut line = Vec::new();
            let Ok(len @ 1..) = file.read_until(b'\n', &mut line) else { break };
            read += len as u64;
            lines.push(line);
        }
        lines
    }

    /// The text from the offset `start` to the end.
    pub fn text_from(&self, start: u64) -> Option<Vec<u8>> {
        self.read(start, usize::try_from(self.end - start).ok()?, 0)
    }

    /// Puts more in front of the unread bytes, and returns how much.
    fn read_earlier(&mut self) -> Option<usize> {
        let len = (self.unread.max(PIECE) as u64).min(self.offset) as usize;
        let mut bytes =
            self.read(self.offset - len as u64, len, self.unread).filter(|_| self.unread <= self.max_bytes)?;
        bytes.extend_from_slice(&self.buffer[..self.unread]);
        (self.offset, self.unread, self.buffer) = (self.offset - len as u64, bytes.len(), bytes);
        Some(len)
    }

    fn read(&self, start: u64, len: usize, spare: usize) -> Option<Vec<u8>> {
        let (mut file, mut bytes) = (self.file, memory::buffer(len + spare).ok()?);
        file.seek(SeekFrom::Start(start)).ok()?;
        (file.take(len as u64).read_to_end(&mut bytes).ok()? == len).then_some(bytes)
    }
}

/// A line of a file as it is written, parsed. Its members are absent if it is not JSON.
pub fn parse_line<'a, T: Record<'a>>(line: &'a [u8]) -> T {
    let mut record = T::default();
    if Line::trimmed(line).text.and_then(|text| record.parse_into(text)).is_ok() { record } else { T::default() }
}
