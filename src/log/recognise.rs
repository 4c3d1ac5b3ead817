//! Recognising a file from its first lines: its format, and the other files that its history starts in.
//!
//! People also open files that are not logs, such as a request's body, a JSON array or a database. Much of this file
//! names those cases, so that the error can say what would work.

use std::ops::ControlFlow;

use super::file::{LogFile, UnreadBytes};
use super::format::{Base, Format, Formats};
use super::lines::{Line, Lines};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::{Input, Json, clip};
use crate::memory;

pub struct Recognition {
    /// `None` if no line is complete yet.
    pub format: Option<&'static dyn Format>,
    /// What is wrong with the first line. The file is refused for it, unless its reader finds events there after all.
    pub doubt: Option<Error>,
}

/// The format of the first line in `file` that has one, which must agree with `declared`.
pub fn recognise(
    file: &UnreadBytes,
    formats: Formats,
    declared: Option<&'static dyn Format>,
    max_bytes: usize,
) -> Result<Recognition> {
    let (mut lines, mut scan) = (Lines::default(), Scan { file, formats, found: None, doubt: None, hopeless: false });
    file.read(|piece| {
        lines.feed(piece, max_bytes, |line| scan.consider(line));
        if scan.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    lines.take_if_whole(|line| scan.consider(line));
    let number = lines.number();
    match lines.unfinished() {
        // The last line has no LF, but does not start as a JSON object does. It is no torn record, so it is judged now.
        Some(rest) if !rest.starts_with(b"{") || rest.starts_with(b"{\0") => scan.consider(Line::new(number, rest)),
        Some(rest) if memchr::memmem::find(rest, b"}\r{").is_some() => {
            let text = Err(ErrorKind::BadInput.because("its lines end in CR alone; save it with LF or CRLF"));
            scan.consider(Line { text, ..Line::new(number, rest) });
        }
        _ => {}
    }
    match (scan.found, declared, scan.doubt) {
        (Some(found), Some(declared), _) if found.name() != declared.name() => {
            let why = format_args!("this log has the format {}, not {}", found.name(), declared.name());
            Err(ErrorKind::BadInput.because(why))
        }
        (None, _, None) => Ok(Recognition { format: None, doubt: None }),
        (None, _, Some(cause)) if declared.is_none() || scan.hopeless => Err(cause),
        (None, _, doubt) => Ok(Recognition { format: declared, doubt }),
        // Other readers pass over a line that they do not know, as the first of a log that has just begun may be.
        (Some(found), _, doubt) => {
            Ok(Recognition { format: Some(found), doubt: doubt.filter(|_| found.lines_are_events()) })
        }
    }
}

/// The search through a file's lines for the first that some format recognises.
struct Scan<'a> {
    file: &'a UnreadBytes,
    formats: Formats,
    found: Option<&'static dyn Format>,
    doubt: Option<Error>,
    /// The first line rules out a log of any format.
    hopeless: bool,
}

impl Scan<'_> {
    fn is_over(&self) -> bool {
        self.found.is_some() || self.hopeless
    }

    fn consider(&mut self, line: Line<'_>) {
        if self.is_over() {
            return;
        }
        if let Ok(json) = line.text.clone().and_then(Json::parse) {
            self.found = self.formats.iter().copied().find(|format| format.recognises(json));
        }
        if self.found.is_none() && self.doubt.is_none() {
            let whole_file = what_file_is(&line, self.file);
            self.hopeless = whole_file.is_some();
            let json = line.text.clone().and_then(Json::parse).unwrap_or_default();
            let near_miss = self.formats.iter().find_map(|format| format.near_miss(json));
            let cause = whole_file.or(near_miss.map(|cause| ErrorKind::BadInput.because(cause)));
            let cause = cause.unwrap_or_else(|| what_line_is(&line)).at_line(line.number);
            let names: Vec<_> = self.formats.iter().map(|format| format.name()).collect();
            let unknown = format_args!("not a log of a known format ({})", names.join(", "));
            self.doubt = Some(cause.within(unknown).with_reason(Reason::UnknownFormat));
        }
    }
}

const REQUEST: &str = "it is the body of a request to a model, not the log of a session";
const ARRAY: &str = "it starts a JSON array, but a log has one object on each line; `jq -c '.[]'` makes that of it";
const PRETTY: &str = "it is pretty-printed JSON, but a log has one object on each line; `jq -c .` makes that of it";
const DATABASE: &str = "it is an SQLite database, such as OpenCode's, but a log has one JSON object on each line";
const BINARY: &str = "it is binary, or UTF-16 with no byte-order mark; if it is text, save it as UTF-8";

/// A larger pretty-printed file is not read through, only to see whether it is a request.
const MAX_DOCUMENT_BYTES: usize = 32 << 20;

/// What `file` is, if its first line rules out a log. Later lines could pass for records, and must not be tried.
fn what_file_is(first: &Line<'_>, file: &UnreadBytes) -> Option<Error> {
    let cause = match first.bytes {
        b"{" if holds_request(file) => REQUEST,
        b"{" => PRETTY,
        b"[" | [b'[', b'{', ..] => ARRAY,
        bytes if bytes.starts_with(b"SQLite format 3\0") => DATABASE,
        _ => return None,
    };
    Some(ErrorKind::BadInput.because(cause))
}

/// What is wrong with a line that no format recognises.
fn what_line_is(line: &Line<'_>) -> Error {
    let cause = match line.text.clone().and_then(Json::parse) {
        Err(_) if line.bytes.contains(&0) => BINARY.into(),
        Err(error) => return error,
        Ok(json) if json.is_array() => ARRAY.into(),
        Ok(json) if is_request(json) => REQUEST.into(),
        Ok(json) => {
            let kind = json.get("type").str().map(|kind| format!(": its type `{}` is unknown", clip(&kind, 40)));
            format!("it is JSON, but not a record of a log{}", kind.unwrap_or_default())
        }
    };
    ErrorKind::BadInput.because(cause)
}

fn holds_request(file: &UnreadBytes) -> bool {
    let mut bytes = Vec::new();
    let keep = |piece: &[u8]| {
        bytes.extend_from_slice(piece);
        ControlFlow::Continue(())
    };
    file.len <= MAX_DOCUMENT_BYTES
        && file.read(keep).is_ok()
        && Input { bytes: &bytes, max_bytes: MAX_DOCUMENT_BYTES }.text().and_then(Json::parse).is_ok_and(is_request)
}

fn is_request(json: Json<'_>) -> bool {
    let [messages, contents, input, model] = json.pick(["messages", "contents", "input", "model"]);
    messages.or(contents).items().iter().any(|message| message.has("role")) || (input.exists() && model.exists())
}

/// The most bases that are followed, because files can name each other in a circle.
const MAX_BASES: usize = 256;

/// The text of each base of `file`, oldest first. They are read as if the file began with them, so a swap needs none of
/// them again. The list stops short of one that cannot be read or is past the limit, and the reader reports that gap.
pub fn inherited(format: &dyn Format, file: &UnreadBytes, max_bytes: usize) -> Result<Vec<Vec<u8>>> {
    let (mut texts, mut room) = (Vec::new(), max_bytes.saturating_sub(file.len));
    let mut next = base_of(format, file, max_bytes);
    while let Some(Base { path, len }) = next.filter(|base| base.len <= room && texts.len() < MAX_BASES) {
        let base = match LogFile::new(&path).and_then(|base| base.unread(max_bytes)) {
            Ok(base) if len <= base.len => base,
            Err(error) if error.reason() == Some(Reason::OutOfMemory) => return Err(error),
            _ => break,
        };
        let Some(text) = whole_lines(&base, len)? else { break };
        texts.push(text);
        (next, room) = (base_of(format, &base, max_bytes), room - len);
    }
    texts.reverse();
    Ok(texts)
}

fn base_of(format: &dyn Format, file: &UnreadBytes, max_bytes: usize) -> Option<Base> {
    let (mut lines, mut first) = (Lines::default(), None);
    let read = file.read(|piece| {
        lines.feed(piece, max_bytes, |line| {
            first.get_or_insert_with(|| format.base(line.text.and_then(Json::parse).ok()?, file.after.path()));
        });
        if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    read.ok().and(first.flatten())
}

/// The first `len` bytes of `file`, if a line ends there.
fn whole_lines(file: &UnreadBytes, len: usize) -> Result<Option<Vec<u8>>> {
    let mut text = memory::buffer(len)?;
    let read = file.read(|piece| {
        text.extend_from_slice(&piece[..piece.len().min(len - text.len())]);
        if text.len() == len { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Ok((read.is_ok() && text.len() == len && text.ends_with(b"\n")).then_some(text))
}
