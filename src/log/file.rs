//! Following a log file, plain or compressed, as it grows, is cut or is replaced.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::{frames, saved};
use crate::error::{Error, ErrorKind, Result};
use crate::{memory, platform};

/// Small enough to stay in the cache between being read and being parsed.
const PIECE: usize = 128 << 10;
/// How much of each end of the bytes already read is compared, to notice a file that was rewritten in place.
const FINGERPRINT: u64 = 4096;

/// A path and how much of it has been read. No descriptor is held between calls.
#[derive(Clone)]
pub struct LogFile {
    pub path: OsString,
    pub seen: Option<Seen>,
}

#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub inode: u64,
    pub modified: Duration,
    pub size: u64,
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
    source: Source,
}

enum Source {
    Plain(File),
    Frames(Vec<u8>),
    Text(Vec<u8>),
}

impl LogFile {
    pub fn new(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| Error::io("open", path, &error))?;
        Ok(Self { path: path.into(), seen: None })
    }

    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// Makes the next [`unread`](Self::unread) the whole file.
    pub fn forget(&mut self) {
        self.seen = None;
    }

    /// Adds `bytes` to the file. If there is none, it is made for its owner alone.
    pub fn append(&self, bytes: &[u8]) -> Result<()> {
        let write = || {
            if fs::metadata(&self.path).is_ok_and(|it| !it.is_file()) {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut file = platform::private_options().read(true).append(true).create(true).open(&self.path)?;
            let head = read_range(&file, 0, 4)?;
            if saved::is_encoded(&head) || frames::is_compressed(&head) {
                return Err(io::Error::other("it is not plain UTF-8 text"));
            }
            file.write_all(bytes)
        };
        write().map_err(|error| Error::io("write", self.path(), &error))
    }

    pub fn has_unfinished_frame(&self) -> bool {
        self.seen.is_some_and(|seen| seen.offset < seen.size)
    }

    pub fn unread(&self, max_bytes: usize) -> Result<UnreadBytes> {
        let failed = |error| Error::io("read", self.path(), &error);
        // Opening a pipe would wait for its writer.
        if !fs::metadata(&self.path).map_err(failed)?.is_file() {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
        let file = File::open(&self.path).map_err(failed)?;
        let mut now = Seen::of(&file).map_err(failed)?;
        if now.size > max_bytes as u64 {
            return Err(too_large("is larger than", max_bytes));
        }
        let head = read_range(&file, 0, 4).map_err(failed)?;
        let is_copy = saved::is_encoded(&head);
        // Such a copy can be decoded only from its start, so any change makes it a new file.
        let continued = self.seen.filter(|seen| seen.is_start_of(&now, &file) && (!is_copy || seen.size == now.size));
        let before = continued.unwrap_or_default();

        let read_rest = || {
            let buffer = memory::buffer(now.size.saturating_sub(before.offset) as usize)?;
            read_range_into(buffer, &file, before.offset, now.size).map_err(failed)
        };
        let source = if is_copy {
            let bytes = read_rest()?;
            let text = saved::decode(bytes, max_bytes)?.ok_or_else(|| too_large("decompresses past", max_bytes))?;
            let total = before.text_read.saturating_add(text.len() as u64);
            (now.offset, now.text_before_offset, now.text_read) = (now.size, total, total);
            Source::Text(text)
        } else if frames::is_compressed(&head) {
            let bytes = read_rest()?;
            now.measure_frames(&before, &bytes, max_bytes)?;
            Source::Frames(bytes)
        } else {
            (now.offset, now.text_before_offset, now.text_read) = (now.size, now.size, now.size);
            Source::Plain(file)
        };
        let len = now.text_read.saturating_sub(before.text_read) as usize;
        let after = Self { path: self.path.clone(), seen: Some(now) };
        Ok(UnreadBytes { from_start: continued.is_none(), after, before, len, source })
    }
}

impl UnreadBytes {
    /// Hands `each` the text, piece by piece, until it breaks.
    pub fn read(&self, mut each: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        match &self.source {
            Source::Plain(file) => {
                let (mut file, mut piece) = (file, vec![0; PIECE.min(self.len)]);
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
            Source::Text(text) => {
                let _ = text.chunks(PIECE).try_for_each(each);
            }
            Source::Frames(bytes) => {
                let mut known = self.before.text_read.saturating_sub(self.before.text_before_offset) as usize;
                frames::decode(bytes, &mut vec![0; PIECE], |piece| {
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
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let (inode, size) = (platform::file_id(file)?, metadata.len());
        Ok(Self { inode, modified, size, fingerprint: fingerprint(file, size)?, ..Self::default() })
    }

    /// Whether `file`, which is `now`, has only been added to.
    fn is_start_of(&self, now: &Self, file: &File) -> bool {
        self.inode == now.inode
            && (self.size < now.size || (self.size, self.modified) == (now.size, now.modified))
            && fingerprint(file, self.size).is_ok_and(|found| found == self.fingerprint)
    }

    /// Decodes `bytes` and keeps nothing, so that a bomb or a bad checksum is found before it costs any memory.
    fn measure_frames(&mut self, before: &Self, bytes: &[u8], max_bytes: usize) -> Result<()> {
        let (mut total, limit) = (before.text_before_offset, max_bytes as u64);
        let whole = frames::decode(bytes, &mut vec![0; PIECE], |piece| {
            total = total.saturating_add(piece.len() as u64);
            if total > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if total > limit {
            return Err(too_large("decompresses past", max_bytes));
        }
        self.offset = before.offset.saturating_add(whole.compressed as u64);
        (self.text_before_offset, self.text_read) = (before.text_before_offset + whole.decoded as u64, total);
        Ok(())
    }
}

fn too_large(how: &str, max_bytes: usize) -> Error {
    ErrorKind::TooLarge.because(format_args!("the file {how} the limit of {max_bytes} bytes (`maxBytes`)"))
}

fn fingerprint(file: &File, size: u64) -> io::Result<u32> {
    let head = read_range(file, 0, size.min(FINGERPRINT))?;
    Ok(crc32fast::hash(&[head, read_range(file, size.saturating_sub(FINGERPRINT), size)?].concat()))
}

/// For a few bytes.
fn read_range(file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    read_range_into(Vec::with_capacity(end.saturating_sub(start) as usize), file, start, end)
}

fn read_range_into(mut bytes: Vec<u8>, mut file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(start))?;
    file.take(end.saturating_sub(start)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
