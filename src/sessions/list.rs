//! The sessions of every agent in one list, from what tells of each without reading its log: the records at the log's two
//! ends, and its agent's locks.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crate::json::{Encode, Json, JsonBuf, OrNull, clip, collapse_whitespace, is_blank, object};
use crate::log::{Format, Formats, OpenLog, Search, Session};
use crate::model::{Kind, Message, text_in};
use crate::{clock, platform};

const MAX_TITLE_CHARS: usize = 200;

pub struct Listed {
    format: &'static dyn Format,
    session: Session,
}

/// The sessions that `search` wants, the latest first.
pub fn list(formats: Formats, search: &mut Search<'_>, max_bytes: usize) -> Vec<Listed> {
    let mut listed = Vec::new();
    for &format in formats {
        for mut session in format.sessions(search) {
            let title = session.title.take().filter(|title| !is_blank(title));
            let title = title.or_else(|| search.read(&session.path, |path| first_prompt(format, path, max_bytes))?);
            session.title = title.map(|title| one_short_line(&title));
            listed.push(Listed { format, session });
        }
    }
    listed.sort_by_cached_key(|Listed { session, .. }| Reverse((session.last_active, session.path.clone())));
    listed
}

/// The format's own reader knows a person's words from the context that the agent puts before them.
fn first_prompt(format: &'static dyn Format, path: &Path, max_bytes: usize) -> io::Result<Option<String>> {
    let (mut file, mut log) = (start_of(path)?, OpenLog::empty(format, Some(format)));
    loop {
        let piece = file.fill_buf()?;
        let Some(growth) = log.append(piece, max_bytes).ok().filter(|_| !piece.is_empty()) else { return Ok(None) };
        let read = piece.len();
        file.consume(read);
        for event in log.events().select(growth.kept, |kind| kind == Kind::UserMessage) {
            let prompt = event.read().body.into_message().filter(Message::is_prompt);
            let text = text_in(&prompt.map(|it| it.parts).unwrap_or_default()).into_lossy();
            if !is_blank(&text) {
                return Ok(Some(text));
            }
        }
    }
}

fn one_short_line(text: &str) -> String {
    let line: String = collapse_whitespace(text.trim()).take(MAX_TITLE_CHARS + 1).collect();
    clip(&line, MAX_TITLE_CHARS).into()
}

impl Encode for Listed {
    fn encode(&self, out: &mut Vec<u8>) {
        let Session { id, path, cwd, title, running, last_active } = &self.session;
        object! {
            "format": self.format.name(),
            "id": id,
            "title": OrNull(title),
            "cwd": OrNull(cwd.as_deref().map(Path::to_string_lossy)),
            "running": running,
            "lastActive": last_active,
            "path": path.to_string_lossy(),
        }
        .encode(out);
    }
}

/// How much is read of each end.
const END_BYTES: u64 = 128 << 10;
/// How far a reader may go for what only the start of a log has. A first prompt can hold pictures.
const START_BYTES: u64 = 4 << 20;
/// How long an agent that gives no other sign may leave its log alone, and still count as running.
const RECENT_MILLIS: i64 = 10 * 60 * 1000;

/// A line that the edge of an end cuts through is not JSON, so it is passed over like any damaged one.
pub struct Ends {
    /// Empty if `tail` is the whole file.
    head: String,
    tail: String,
    /// In milliseconds since 1970.
    pub modified: i64,
}

impl Ends {
    pub fn read(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let read = |start: u64, len: u64| {
            let mut bytes = Vec::new();
            (&file).seek(SeekFrom::Start(start))?;
            (&file).take(len).read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let (head, tail) = match metadata.len() {
            size if size <= 2 * END_BYTES => (String::new(), read(0, size)?),
            size => (read(0, END_BYTES)?, read(size - END_BYTES, END_BYTES)?),
        };
        Ok(Self { head, tail, modified: clock::millis_of(metadata.modified()?) })
    }

    pub fn is_whole_file(&self) -> bool {
        self.head.is_empty()
    }

    /// The string `key` of the first record that has one.
    pub fn first(&self, key: &str) -> Option<String> {
        let lines = self.head.lines().chain(self.tail.lines()).filter(|line| line.contains(key));
        lines.filter_map(record).find_map(|record| record.get(key).str()).map(String::from)
    }

    /// The string `key` of the last record of the type `kind`.
    pub fn last(&self, kind: &str, key: &str) -> Option<String> {
        let lines = self.head.lines().chain(self.tail.lines()).rev().filter(|line| line.contains(kind));
        lines.filter_map(record).find(|record| record.get("type").is(kind))?.get(key).str().map(String::from)
    }

    /// Whether the log ends in the middle of a turn. `judge` says so of a message, and has no answer for other records.
    pub fn ends_in_turn(&self, judge: impl Fn(Json<'_>) -> Option<bool>) -> bool {
        // A line too long for the end that was read is a picture or a tool's output, which the model has yet to answer.
        self.tail.lines().rev().filter_map(record).find_map(judge).unwrap_or(!self.is_whole_file())
    }
}

/// The record on a file's first line. It is absent if that is not JSON.
pub fn first_record(path: &Path) -> io::Result<JsonBuf> {
    let mut line = Vec::new();
    start_of(path)?.read_until(b'\n', &mut line)?;
    Ok(record(&String::from_utf8_lossy(&line)).map(Json::to_buf).unwrap_or_default())
}

pub fn start_of(path: &Path) -> io::Result<impl BufRead + use<>> {
    Ok(BufReader::new(File::open(path)?.take(START_BYTES)))
}

/// The text of a file of an agent's settings, if there is one.
pub fn settings(path: &Path) -> Option<io::Result<String>> {
    path.is_file().then(|| io::read_to_string(start_of(path)?))
}

pub fn is_recent(modified: i64) -> bool {
    clock::now().saturating_sub(modified) < RECENT_MILLIS
}

/// The files that are locked, from the kernel's list. To try a lock instead would take it for a moment, and an agent
/// that wanted it just then would be refused its own session.
pub struct Locks(Option<HashSet<u64>>);

impl Locks {
    pub fn read() -> Self {
        Self(platform::locked_file_ids())
    }

    /// `None` where the system does not tell.
    pub fn is_held(&self, path: &Path) -> Option<bool> {
        let Ok(file) = platform::private_options().read(true).open(path) else { return Some(false) };
        Some(self.0.as_ref()?.contains(&platform::file_id(&file).ok()?))
    }
}

fn record(line: &str) -> Option<Json<'_>> {
    Json::parse(line.trim_start_matches('\u{FEFF}')).ok()
}
