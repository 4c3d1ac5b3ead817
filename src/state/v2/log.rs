//! A log of any format. Nothing here is a reader's, so a new format or a corrected reader changes nothing here.
//!
//! A log is stored as its lines, and the importing release reads them again. A checksum of the events shows whether its
//! reader has made different ones, so that the host can be given a `kept` of 0.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::thread::Thread;
use super::value::{StoredPath, json};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Encode, utf8};
use crate::log::{self, DshLines, Events, Extent, LogFile, OpenLog, Source};
use crate::{format, memory};

/// Brings an empty log to where it was in its origin.
pub type Resume = fn(&[u8], &mut OpenLog) -> Result<()>;

#[derive(Serialize, Deserialize)]
pub struct Log<'a> {
    pub format: &'a str,
    pub declared: Option<&'a str>,
    pub file: Option<File>,
    pub lines: Lines<'a>,
    pub content: Content<'a>,
    /// Absent unless it is a side thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Thread>,
    /// Absent unless it records traffic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<Recording>,
}

/// The role of a handle that records traffic, and the number of its claim on a turn.
#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub ends_dead_turns: bool,
    pub awaits_file: bool,
    pub claim: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub enum Content<'a> {
    /// The format's lines are the events. The lines that were skipped are gone, so their warnings are stored.
    Events { store: Store<'a>, warnings: Warnings, damage: Option<Damage<'a>> },
    /// The lines to read again, after the log's `origin` if it has one: a log handle of version 1.
    Source {
        origin: Option<&'a Bytes>,
        #[serde(with = "serde_bytes")]
        text: Cow<'a, [u8]>,
        numbers: Vec<u64>,
        overlong: BTreeMap<u64, usize>,
        /// The checksum of the events as the host knows them.
        events: u32,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Store<'a> {
    pub header: &'a str,
    pub text: &'a Bytes,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Lines<'a> {
    ended: u64,
    unfinished: &'a Bytes,
    overlong: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Warnings {
    faults: Vec<String>,
    unknown_types: BTreeMap<String, u64>,
    unnamed: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Damage<'a> {
    pub error: Failure<'a>,
    pub is_fatal: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Failure<'a> {
    kind: FailureKind,
    message: &'a str,
    line: u64,
}

#[derive(Serialize, Deserialize)]
enum FailureKind {
    BadInput,
    TooLarge,
    Unsupported,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    path: StoredPath,
    seen: Option<Seen>,
    /// Absent if all of it is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    excerpt: Option<Excerpt>,
}

/// Each with the number of bytes that were skipped.
#[derive(Serialize, Deserialize)]
enum Excerpt {
    Context(u64),
    Tail(u64),
}

#[derive(Serialize, Deserialize)]
struct Seen {
    inode: u64,
    modified: Duration,
    size: u64,
    fingerprint: u32,
    offset: u64,
    text_before_offset: u64,
    text_read: u64,
}

fn checksum_of(events: Events<'_>) -> Result<u32> {
    // One event may be nearly all of it, and its buffer doubles as it grows.
    memory::room_for(3, events.weight_from(0))?;
    let (mut hasher, mut line) = (crc32fast::Hasher::new(), Vec::new());
    for event in events.since(0) {
        line.clear();
        event.encode(&mut line);
        line.push(b'\n');
        hasher.update(&line);
    }
    Ok(hasher.finalize())
}

fn joined(source: &Source) -> Result<Vec<u8>> {
    let mut text = memory::buffer(source.bytes())?;
    for line in source.lines() {
        text.extend_from_slice(line.bytes);
        text.push(b'\n');
    }
    Ok(text)
}

fn numbers(source: &Source) -> Result<Vec<u64>> {
    let mut numbers = memory::buffer(source.len())?;
    numbers.extend(source.lines().map(|line| line.number));
    Ok(numbers)
}

impl<'a> Log<'a> {
    pub fn of(log: &'a OpenLog) -> Result<Self> {
        let OpenLog { format, lines, source, reading, file, declared, origin, outdated, decoder: _ } = log;
        let content = match format.lines_are_events() {
            false => Content::Source {
                origin: origin.as_deref().map(Bytes::new),
                text: joined(source)?.into(),
                numbers: numbers(source)?,
                overlong: source.overlong().collect(),
                events: outdated.map_or_else(|| checksum_of(log.events()), Ok)?,
            },
            true => {
                let log::Warnings { faults, unknown_types, unnamed, .. } = reading.warnings.clone();
                Content::Events {
                    store: Store { header: log.header().raw(), text: Bytes::new(reading.store.dsh.text().as_bytes()) },
                    warnings: Warnings { faults, unknown_types, unnamed },
                    damage: reading.warnings.damage.as_ref().map(Damage::of),
                }
            }
        };
        let log::Lines { ended, ref unfinished, overlong } = *lines;
        Ok(Self {
            format: format.name(),
            declared: declared.map(|format| format.name()),
            file: file.as_ref().map(File::of),
            lines: Lines { ended, unfinished: Bytes::new(unfinished), overlong },
            content,
            thread: None,
            recording: None,
        })
    }

    pub fn restore(self, resume: Resume) -> Result<OpenLog> {
        let mut log = OpenLog::empty(format::named(self.format)?, self.declared.map(format::named).transpose()?);
        let Lines { ended, unfinished, overlong } = self.lines;
        if memchr::memchr(b'\n', unfinished).is_some() {
            return Err(ErrorKind::BadInput.because("a log's unfinished line has an end"));
        }
        log.lines = log::Lines { ended, unfinished: unfinished.to_vec(), overlong };
        log.file = self.file.map(File::restore).transpose()?;
        match (self.content, log.format.lines_are_events()) {
            (Content::Events { store, warnings, damage }, true) => {
                log.reading.store = store.restore()?;
                log.reading.flush(&log.source);
                log.reading.warnings = log::Warnings { damage: damage.map(Damage::restore), ..warnings.restore() };
            }
            (Content::Source { origin, text, numbers, overlong, events }, false) => {
                if let Some(origin) = origin {
                    resume(origin, &mut log)?;
                    log.origin = Some(origin.to_vec());
                }
                if memchr::memchr_iter(b'\n', &text).count() != numbers.len() {
                    return Err(ErrorKind::BadInput.because("a log's lines and their numbers do not match"));
                }
                log.read_again(&text, &numbers, &overlong)?;
                log.outdated = (checksum_of(log.events())? != events).then_some(events);
            }
            _ => return Err(ErrorKind::BadInput.because("a log's content is not that of its format")),
        }
        Ok(log)
    }
}

impl Store<'_> {
    pub fn restore(&self) -> Result<log::Store> {
        let mut store = log::Store::default();
        (store.header, store.dsh) = (json(self.header)?, DshLines::of(utf8(self.text)?)?);
        Ok(store)
    }
}

impl Warnings {
    pub fn restore(self) -> log::Warnings {
        log::Warnings { faults: self.faults, unknown_types: self.unknown_types, unnamed: self.unnamed, damage: None }
    }
}

impl<'a> Damage<'a> {
    fn of(log::Damage { error, is_fatal }: &'a log::Damage) -> Self {
        let kind = match error.kind() {
            ErrorKind::TooLarge => FailureKind::TooLarge,
            ErrorKind::Unsupported => FailureKind::Unsupported,
            _ => FailureKind::BadInput,
        };
        Self { error: Failure { kind, message: error.message(), line: error.line().unwrap_or(0) }, is_fatal: *is_fatal }
    }

    fn restore(self) -> log::Damage {
        let Failure { kind, message, line } = self.error;
        let cause = message.strip_prefix(&format!("line {line}: ")).unwrap_or(message);
        let error = match kind {
            FailureKind::BadInput => ErrorKind::BadInput.because(cause),
            FailureKind::TooLarge => ErrorKind::TooLarge.because(cause),
            FailureKind::Unsupported => ErrorKind::Unsupported.because(cause).with_reason(Reason::NewerVersion),
        };
        log::Damage { error: error.at_line(line), is_fatal: self.is_fatal }
    }
}

impl File {
    fn of(LogFile { path, seen, extent, skipped }: &LogFile) -> Self {
        let seen = seen.map(|seen| {
            let log::Seen { inode, modified, size, fingerprint, offset, text_before_offset, text_read } = seen;
            Seen { inode, modified, size, fingerprint, offset, text_before_offset, text_read }
        });
        let excerpt = match extent {
            Extent::Whole => None,
            Extent::Context => Some(Excerpt::Context(*skipped)),
            Extent::Tail => Some(Excerpt::Tail(*skipped)),
        };
        Self { path: StoredPath::of(path), seen, excerpt }
    }

    fn restore(self) -> Result<LogFile> {
        let seen = self.seen.map(|seen| {
            let Seen { inode, modified, size, fingerprint, offset, text_before_offset, text_read } = seen;
            log::Seen { inode, modified, size, fingerprint, offset, text_before_offset, text_read }
        });
        let (extent, skipped) = match self.excerpt {
            None => (Extent::Whole, 0),
            Some(Excerpt::Context(skipped)) => (Extent::Context, skipped),
            Some(Excerpt::Tail(skipped)) => (Extent::Tail, skipped),
        };
        Ok(LogFile { path: self.path.restore()?, seen, extent, skipped })
    }
}
