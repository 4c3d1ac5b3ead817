//! Following a log file, plain or compressed, as it grows, is cut or is replaced.
//!
//! Another process writes the file, so each read first checks that it still starts with what was read before. If it
//! does, only the new bytes are read; if not, reading starts over. This also has the lock under which the library
//! appends to logs of its own.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::decode::{self, FrameDecoder};
use super::excerpt::{Excerpt, Extent, LinesFromEnd};
use super::format::Format;
use crate::error::{Error, ErrorKind, Result};
use crate::json::to_size;
use crate::memory;
use crate::platform::{self, Access, Locked};

/// Small enough to stay in the cache between being read and being parsed.
const PIECE: usize = 128 << 10;
/// How much of each end of the bytes already read is compared, to notice a file that was rewritten in place.
const FINGERPRINT: u64 = 4096;

/// A path and how much of it has been read. No descriptor is held between calls.
#[derive(Clone)]
pub struct LogFile {
    pub path: OsString,
    /// `None` if the next read has to start from the beginning.
    pub seen: Option<Seen>,
    pub extent: Extent,
    /// How many bytes come before the excerpt that was read.
    pub skipped: u64,
}

/// The file as it was at the last read: enough to recognise it again, and to go on from there.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub inode: u64,
    pub modified: Duration,
    pub size: u64,
    /// A CRC of the first and the last `FINGERPRINT` bytes before `size`.
    pub fingerprint: u32,
    /// Where reading goes on: at `size`, or at the start of an unfinished frame.
    pub offset: u64,
    /// How many bytes of text come before `offset`, and how many have been read in all.
    pub text_before_offset: u64,
    pub text_read: u64,
}

/// What a file holds beyond what was read before, known to be sound and within the limit.
pub struct UnreadBytes {
    /// The file is new, cut or replaced, so this is all of it.
    pub from_start: bool,
    /// The file, once this has been read.
    pub after: LogFile,
    before: Seen,
    /// The size of the text.
    pub len: usize,
    /// Set if the file ends in the middle of a frame.
    pub decoder: Option<FrameDecoder>,
    source: UnreadFrom,
}

/// Where unread text comes from: the file itself, Zstandard frames still to decode, or text that is already decoded.
enum UnreadFrom {
    Plain(File),
    Frames(Vec<u8>),
    Text(Vec<u8>),
}

/// A log's file, to which no other process adds until this is dropped.
pub struct LockedLog {
    locked: Locked,
    path: PathBuf,
}

impl LockedLog {
    /// Appends `lines`. If a crash has left the last line without its LF, that line is ended first, or it would run
    /// into the first new line and spoil it too.
    pub fn append(&self, lines: &[u8]) -> Result<()> {
        let append = || {
            let size = self.locked.file().metadata()?.len();
            match read_range(self.locked.file(), size.saturating_sub(2), size)?[..] {
                [] | [.., b'\n'] => {}
                // A first line of only this brace would make the file look like pretty-printed JSON.
                [b'{'] => self.locked.append(b"}\n")?,
                _ => self.locked.append(b"\n")?,
            }
            self.locked.append(lines)
        };
        append().map_err(|error| Error::io("write", &self.path, &error))
    }
}

impl LogFile {
    pub fn new(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| Error::io("open", path, &error))?;
        Ok(Self { path: path.into(), seen: None, extent: Extent::Whole, skipped: 0 })
    }

    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// Makes the next [`unread`](Self::unread) the whole file.
    pub fn forget(&mut self) {
        self.seen = None;
    }

    /// Makes the file for its owner alone, if there is none, and checks that lines can be added to it.
    pub fn create(&self) -> Result<()> {
        self.lock_for(Access::Create).map(drop)
    }

    /// Waits for the file's lock. It fails if the file was cut or replaced since it was read, because new lines refer
    /// to those before them.
    pub fn lock(&self) -> Result<LockedLog> {
        self.lock_for(Access::Write)
    }

    fn lock_for(&self, access: Access) -> Result<LockedLog> {
        let lock = || {
            if fs::metadata(&self.path).is_ok_and(|it| !it.is_file()) {
                return Err(io::Error::other("it is not a regular file"));
            }
            let locked = Locked::open(self.path(), access)?;
            let file = locked.file();
            if let Some(seen) = self.seen
                && (platform::file_id(file)? != seen.inode || file.metadata()?.len() < seen.size)
            {
                return Err(io::Error::other("it was cut or replaced after it was read"));
            }
            let head = read_range(file, 0, 4)?;
            if decode::is_encoded(&head) || decode::is_compressed(&head) {
                return Err(io::Error::other("it is not plain UTF-8 text"));
            }
            Ok(LockedLog { locked, path: self.path().into() })
        };
        lock().map_err(|error| Error::io("write", self.path(), &error))
    }

    pub fn has_unfinished_frame(&self) -> bool {
        self.seen.is_some_and(|seen| seen.offset < seen.size)
    }

    /// What the file has gained since `seen`, or all of it if it was rewritten.
    pub fn unread(&self, max_bytes: usize) -> Result<UnreadBytes> {
        self.unread_until(u64::MAX, None, max_bytes)
    }

    /// Like [`unread`](Self::unread), as if a plain file ended at the offset `until`. `decoder` is the one that was
    /// left in the middle of the last frame.
    pub fn unread_until(&self, until: u64, decoder: Option<FrameDecoder>, max_bytes: usize) -> Result<UnreadBytes> {
        let failed = |error| Error::io("read", self.path(), &error);
        // Opening a pipe would wait for its writer.
        if !fs::metadata(&self.path).map_err(failed)?.is_file() {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
        let file = File::open(&self.path).map_err(failed)?;
        let head = read_range(&file, 0, 5).map_err(failed)?;
        let is_document = decode::is_indented(&head) && file.metadata().map_err(failed)?.len() <= max_bytes as u64;
        let (is_copy, is_compressed) = (is_document || decode::is_encoded(&head), decode::is_compressed(&head));
        let is_plain = !is_copy && !is_compressed;
        let mut now = Seen::of(&file, if is_plain { until } else { u64::MAX }).map_err(failed)?;
        // A gzipped, UTF-16 or indented file (`is_copy`) can be decoded only from its start, so any change makes it a
        // new file.
        let continued = self.seen.filter(|seen| seen.is_start_of(&now, &file) && (!is_copy || seen.size == now.size));
        let (before, skipped) = continued.map(|seen| (seen, self.skipped)).unwrap_or_default();
        let awaits_excerpt = is_plain && continued.is_none() && self.extent != Extent::Whole;
        if now.size.saturating_sub(skipped) > max_bytes as u64 && !awaits_excerpt {
            return Err(too_large("is larger than", max_bytes));
        }

        let read_from = |offset: u64| {
            let buffer = memory::buffer(now.size.saturating_sub(offset) as usize)?;
            read_range_into(buffer, &file, offset, now.size).map_err(failed)
        };
        let mut decoder = decoder.filter(|_| continued.is_some());
        let source = if is_copy {
            let bytes = read_from(before.offset)?;
            // Gemini CLI writes its object again in place, so a refresh may find half of it.
            if let Some(before) = self.seen.filter(|_| decode::is_torn(&bytes)) {
                let (after, source) = (self.clone(), UnreadFrom::Text(Vec::new()));
                return Ok(UnreadBytes { from_start: false, after, before, len: 0, decoder: None, source });
            }
            let text = decode::decode(bytes, max_bytes)?.ok_or_else(|| too_large("decompresses past", max_bytes))?;
            let total = before.text_read.saturating_add(text.len() as u64);
            (now.offset, now.text_before_offset, now.text_read) = (now.size, total, total);
            UnreadFrom::Text(text)
        } else if let Some(decoder) = &mut decoder {
            let (bytes, mut text) = (read_from(before.size)?, Vec::new());
            now.decode(&before, (before.size, before.text_read), decoder, &bytes, max_bytes, |piece| {
                text.try_reserve(piece.len()).map_err(memory::exhausted)?;
                text.extend_from_slice(piece);
                Ok(())
            })?;
            UnreadFrom::Text(text)
        } else if is_compressed {
            // Nothing is kept of this first pass, so that a bomb or a bad checksum is found before it costs any memory.
            let (bytes, decoder) = (read_from(before.offset)?, decoder.insert(FrameDecoder::new()?));
            now.decode(&before, (before.offset, before.text_before_offset), decoder, &bytes, max_bytes, |_| Ok(()))?;
            UnreadFrom::Frames(bytes)
        } else {
            (now.offset, now.text_before_offset, now.text_read) = (now.size, now.size, now.size);
            UnreadFrom::Plain(file)
        };
        let len = to_size(now.text_read.saturating_sub(before.text_read));
        let after = Self { seen: Some(now), skipped, ..self.clone() };
        let decoder = decoder.filter(|decoder| decoder.is_in_frame());
        Ok(UnreadBytes { from_start: continued.is_none(), after, before, len, decoder, source })
    }
}

impl UnreadBytes {
    /// Leaves out what comes before the excerpt that `format` finds in a new file, and returns its opening lines.
    pub fn skip_to_excerpt(&mut self, format: &dyn Format, max_bytes: usize) -> Option<Vec<u8>> {
        let (UnreadFrom::Plain(file), Some(Seen { size, .. })) = (&self.source, self.after.seen) else { return None };
        let Excerpt { opening, start } =
            format.excerpt(&mut LinesFromEnd::new(file, self.after.extent, size, max_bytes))?;
        (self.before.offset, self.after.skipped, self.len) = (start, start, to_size(size - start));
        Some(opening)
    }

    /// Hands `each` the text, piece by piece, until it breaks.
    pub fn read(&self, mut each: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        match &self.source {
            UnreadFrom::Plain(file) => {
                let (mut file, mut piece) = (file, zeroed(PIECE.min(self.len))?);
                let failed = |error| Error::io("read", self.after.path(), &error);
                file.seek(SeekFrom::Start(self.before.offset)).map_err(failed)?;
                for start in (0..self.len).step_by(PIECE) {
                    let piece = &mut piece[..PIECE.min(self.len - start)];
                    file.read_exact(piece).map_err(failed)?;
                    if each(piece).is_break() {
                        break;
                    }
                }
            }
            UnreadFrom::Text(text) => {
                let _ = text.chunks(PIECE).try_for_each(each);
            }
            UnreadFrom::Frames(bytes) => {
                let mut known = self.before.text_read.saturating_sub(self.before.text_before_offset) as usize;
                FrameDecoder::new()?.decode(bytes, &mut zeroed(PIECE)?, &mut |piece| {
                    let skipped = known.min(piece.len());
                    known -= skipped;
                    each(&piece[skipped..])
                })?;
            }
        }
        Ok(())
    }
}

impl Seen {
    fn of(file: &File, until: u64) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let (inode, size) = (platform::file_id(file)?, metadata.len().min(until));
        Ok(Self { inode, modified, size, fingerprint: fingerprint(file, size)?, ..Self::default() })
    }

    /// Whether `file`, which is `now`, has only been added to.
    fn is_start_of(&self, now: &Self, file: &File) -> bool {
        self.inode == now.inode
            && (self.size < now.size || (self.size, self.modified) == (now.size, now.modified))
            && fingerprint(file, self.size).is_ok_and(|found| found == self.fingerprint)
    }

    /// Hands `each` the text in `bytes`, which start at these offsets in the file and in its text, and notes how far
    /// that reaches.
    fn decode(
        &mut self,
        before: &Self,
        (offset, text_offset): (u64, u64),
        decoder: &mut FrameDecoder,
        bytes: &[u8],
        max_bytes: usize,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut total, mut verdict) = (text_offset, Ok(()));
        let whole = decoder.decode(bytes, &mut zeroed(PIECE)?, &mut |piece| {
            total = total.saturating_add(piece.len() as u64);
            verdict =
                if total > max_bytes as u64 { Err(too_large("decompresses past", max_bytes)) } else { each(piece) };
            if verdict.is_err() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        (self.offset, self.text_before_offset) = match whole {
            Some(whole) => {
                (offset.saturating_add(whole.compressed as u64), text_offset.saturating_add(whole.decoded as u64))
            }
            None => (before.offset, before.text_before_offset),
        };
        self.text_read = total;
        verdict
    }
}

pub fn too_large(how: &str, max_bytes: usize) -> Error {
    ErrorKind::TooLarge.because(format_args!("the file {how} the limit of {max_bytes} bytes (`maxBytes`)"))
}

fn fingerprint(file: &File, size: u64) -> io::Result<u32> {
    let head = read_range(file, 0, size.min(FINGERPRINT))?;
    Ok(crc32fast::hash(&[head, read_range(file, size.saturating_sub(FINGERPRINT), size)?].concat()))
}

/// A buffer of zeros, allocated fallibly: it is small, but is often asked for just after a large buffer has taken what
/// memory there was.
fn zeroed(len: usize) -> Result<Vec<u8>> {
    let mut bytes = memory::buffer(len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

/// Reads a short range. Its buffer is allocated without a check for memory.
fn read_range(file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    read_range_into(Vec::with_capacity(end.saturating_sub(start) as usize), file, start, end)
}

fn read_range_into(mut bytes: Vec<u8>, mut file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(start))?;
    file.take(end.saturating_sub(start)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
