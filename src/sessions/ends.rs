//! The two ends of an agent's log, which is all that a listing reads of it.
//!
//! Logs can be large and a listing looks at many. The start has the header and the first prompt, and the end shows what
//! the agent is doing now.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;

use crate::json::{Json, JsonBuf};
use crate::log::{Activity, FrameDecoder, SessionKind, is_compressed, open_regular};
use crate::model::{BOUNDARY_PREFIX, HAND_OVER_PREFIX};

/// How much is read of each end.
const END_BYTES: u64 = 128 << 10;
/// How far a reader may go for what only the start of a log has. A first prompt can hold pictures.
const START_BYTES: usize = 4 << 20;
const PIECE: usize = 16 << 10;
/// Zstandard's magic number.
const FRAME_START: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
const MAX_FRAME_TRIES: usize = 4;
/// A line that holds a message has one of these. pi's hidden messages, and all of Copilot CLI's, have no role.
const MESSAGE_MARKS: [&str; 4] =
    [r#""role":"#, r#""type":"custom_message""#, r#""type":"user.message""#, r#""type":"assistant.message""#];

/// The first and the last `END_BYTES` of a log. A line that is cut at either edge is not JSON, and is skipped like any
/// damaged one.
#[derive(Default)]
pub struct Ends {
    /// Empty if `tail` is the whole file.
    head: String,
    tail: String,
}

impl Ends {
    pub fn read(path: &Path) -> io::Result<Self> {
        let file = open_regular(path)?;
        let read = |start: u64, len: u64| {
            let mut bytes = Vec::with_capacity(len as usize);
            (&file).seek(SeekFrom::Start(start))?;
            (&file).take(len).read_to_end(&mut bytes)?;
            // The lossy conversion is several times slower, and copies.
            io::Result::Ok(String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into()))
        };
        Ok(match file.metadata()?.len() {
            size if size <= 2 * END_BYTES => Self { head: String::new(), tail: read(0, size)? },
            size => Self { head: read(0, END_BYTES)?, tail: read(size - END_BYTES, END_BYTES)? },
        })
    }

    /// The same for a log that may be a run of Zstandard frames, each of whole lines. `tail` is decoded from the frames
    /// that start in the last `END_BYTES`, so it is empty if the last frame is longer than that.
    pub fn read_decompressed(path: &Path) -> io::Result<Self> {
        let (mut file, mut bytes) = (open_regular(path)?, Vec::new());
        (&file).take(FRAME_START.len() as u64).read_to_end(&mut bytes)?;
        if !is_compressed(&bytes) {
            return Self::read(path);
        }
        let mut head = Vec::new();
        read_start(path, |piece| {
            head.extend_from_slice(piece);
            if head.len() < END_BYTES as usize { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        if head.len() < END_BYTES as usize {
            return Ok(Self { head: String::new(), tail: String::from_utf8_lossy(&head).into() });
        }
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(END_BYTES)))?;
        bytes.clear();
        file.take(END_BYTES).read_to_end(&mut bytes)?;
        // The bytes that start a frame may also stand inside one, where decoding fails.
        let mut starts = memchr::memmem::find_iter(&bytes, &FRAME_START).take(MAX_FRAME_TRIES);
        let tail = starts.find_map(|start| decompress(&bytes[start..])).unwrap_or_default();
        Ok(Self { head: String::from_utf8_lossy(&head).into(), tail: String::from_utf8_lossy(&tail).into() })
    }

    pub fn is_whole_file(&self) -> bool {
        self.head.is_empty()
    }

    /// The lines of both ends, in order.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.head.lines().chain(self.tail.lines())
    }

    /// The records of both ends that have `word` somewhere, in order.
    pub fn with<'s>(&'s self, word: &'s str) -> impl DoubleEndedIterator<Item = Json<'s>> {
        // Most words are in no line, and one search of an end shows that sooner than a search of each line.
        let has_it = move |end: &&String| memchr::memmem::find(end.as_bytes(), word.as_bytes()).is_some();
        let lines = [&self.head, &self.tail].into_iter().filter(has_it).flat_map(|end| end.lines());
        lines.filter(move |line| line.contains(word)).filter_map(record)
    }

    /// The string `key` of the last record of the type `kind`.
    pub fn last(&self, kind: &str, key: &str) -> Option<String> {
        self.with(kind).rfind(|record| record.get("type").is(kind))?.get(key).str().map(String::from)
    }

    /// The records of `tail`, the last first.
    pub fn backwards(&self) -> impl Iterator<Item = Json<'_>> {
        self.tail.lines().rev().filter_map(record)
    }

    /// What the agent is doing after the last record that `judge` has an answer for.
    pub fn activity(&self, judge: impl FnMut(Json<'_>) -> Option<Activity>) -> Activity {
        let otherwise = if self.is_whole_file() { Activity::Idle } else { Activity::Unknown };
        self.backwards().find_map(judge).unwrap_or(otherwise)
    }

    /// A fork of ours ends with the boundary or the hand-over, until somebody asks something in it.
    pub fn kind(&self) -> SessionKind {
        let is_message = |line: &&str| MESSAGE_MARKS.iter().any(|mark| line.contains(mark));
        let is_closing_note = |line: &str| {
            let has = |prefix| ["content", "text"].iter().any(|key| line.contains(&format!(r#""{key}":"{prefix}"#)));
            (has(BOUNDARY_PREFIX) || has(HAND_OVER_PREFIX))
                && !["tool_result", "toolResult", r#""assistant"#].iter().any(|other| line.contains(other))
        };
        if self.tail.lines().rfind(is_message).is_some_and(is_closing_note) {
            SessionKind::UnusedFork
        } else {
            SessionKind::Main
        }
    }
}

/// Hands `each` the start of a log's text, plain or compressed, piece by piece until it breaks.
pub fn read_start(path: &Path, mut each: impl FnMut(&[u8]) -> ControlFlow<()>) -> io::Result<()> {
    let (mut file, mut decoder) = (open_regular(path)?, None);
    let (mut piece, mut scratch, mut room, mut is_over) = (vec![0; PIECE], Vec::new(), START_BYTES, false);
    for nth in 0..START_BYTES / PIECE {
        let len = file.read(&mut piece)?;
        if nth == 0 && is_compressed(&piece[..len]) {
            (decoder, scratch) = (Some(FrameDecoder::new().map_err(other)?), vec![0; PIECE]);
        }
        let mut take = |text: &[u8]| {
            room = room.saturating_sub(text.len());
            is_over = each(text).is_break() || room == 0;
            if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        match &mut decoder {
            Some(decoder) => _ = decoder.decode(&piece[..len], &mut scratch, &mut take).map_err(other)?,
            None => _ = take(&piece[..len]),
        }
        if is_over || len == 0 {
            break;
        }
    }
    Ok(())
}

/// The record on a log's first line. It is absent if that is not JSON.
pub fn first_record(path: &Path) -> io::Result<JsonBuf> {
    let mut line = Vec::new();
    read_start(path, |piece| {
        let end = memchr::memchr(b'\n', piece);
        line.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
        if end.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(record(&String::from_utf8_lossy(&line)).map(Json::to_buf).unwrap_or_default())
}

/// `None` if `frames` are damaged, or hold more text than a listing reads.
fn decompress(frames: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let mut take = |piece: &[u8]| {
        text.extend_from_slice(piece);
        if text.len() <= START_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    FrameDecoder::new().ok()?.decode(frames, &mut vec![0; PIECE], &mut take).ok()?;
    (text.len() <= START_BYTES).then_some(text)
}

fn record(line: &str) -> Option<Json<'_>> {
    Json::parse(line.trim_start_matches('\u{FEFF}')).ok()
}

fn other(error: crate::error::Error) -> io::Error {
    io::Error::other(error.to_string())
}
