//! The state behind a log handle: the file, the lines that were read from it, and what a reader has made of them.
//!
//! Lines come from `append` or from `refresh`, and take the same way: cut by `Lines`, kept in the `Source`, and given
//! to the reader. A reader cannot stop halfway through a batch, so memory is checked before each. A file that is read
//! from its start goes into a new log, which replaces this one only if all goes well.

use std::collections::BTreeMap;
use std::mem;
use std::ops::ControlFlow;

use super::decode::FrameDecoder;
use super::events::Events;
use super::excerpt::Extent;
use super::file::{LogFile, UnreadBytes, too_large};
use super::format::{Format, Formats, LastRequest, Warnings, Withheld};
use super::lines::{Line, Lines};
use super::reading::Reading;
use super::recognise::{Recognition, inherited, recognise};
use super::source::Source;
use super::timeline::Resolver;
use crate::error::{ErrorKind, Result, require_files};
use crate::json::{Encode, Json, object};
use crate::memory::{self, Cost};

/// The memory that reading takes where the lines are the events, as a multiple of their size: the index, and a line
/// that came in pieces.
const COPIES_BESIDE_EVENTS: usize = 2;
/// The memory that reading takes beside the source, where the lines are not the events: derived values, and the typed
/// records.
const BESIDE_SOURCE: Cost = Cost { copies: 4, per_item: 1024 };
/// The messages are held as they are read, as they are written, and in the host's buffer.
const COPIES_TO_CONVERT: usize = 5;
/// How much of a file is read to recognise its format, if only an excerpt is wanted.
const HEAD_BYTES: usize = 16 << 20;

pub struct OpenLog {
    pub format: &'static dyn Format,
    /// Where the cutting of bytes into lines has got to.
    pub lines: Lines,
    /// Empty if the format's lines are the events.
    pub source: Source,
    pub reading: Reading,
    pub file: Option<LogFile>,
    /// The format that the host named, if it did.
    pub declared: Option<&'static dyn Format>,
    /// For a log whose first lines were read by a release that did not keep them: the state that it exported instead.
    pub origin: Option<Vec<u8>>,
    /// Set if a swap has brought a reader that makes different events of the same lines. It is the checksum of the
    /// events that the host still has. The next append or refresh clears it and reports `kept` as 0.
    pub outdated: Option<u32>,
    /// The decoder, left in the middle of a Zstandard frame that is still being written. Without it, that frame is
    /// decoded again.
    pub decoder: Option<FrameDecoder>,
}

/// What a call did to a log: it now has `events` events, of which the first `kept` are as they were.
pub struct Growth {
    pub events: usize,
    pub kept: usize,
}

impl Encode for Growth {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "events": self.events, "kept": self.kept }.encode(out);
    }
}

impl OpenLog {
    /// `until` is the offset at which a plain file is taken to end for now.
    pub fn open(
        file: Option<LogFile>,
        until: u64,
        declared: Option<&'static dyn Format>,
        formats: Formats,
        max_bytes: usize,
    ) -> Result<Self> {
        let mut log = Self::empty(declared.unwrap_or(formats[0]), declared);
        if file.is_some() {
            log.file = file;
            log.read_until(until, formats, max_bytes)?;
        }
        Ok(log)
    }

    pub fn empty(format: &'static dyn Format, declared: Option<&'static dyn Format>) -> Self {
        Self {
            format,
            lines: Lines::default(),
            source: Source::default(),
            reading: Reading::new(format),
            file: None,
            declared,
            origin: None,
            outdated: None,
            decoder: None,
        }
    }

    pub fn header(&self) -> Json<'_> {
        self.reading.store.header.json()
    }

    pub fn resolver(&self) -> Resolver<'_> {
        self.reading.store.resolver(&self.source)
    }

    pub fn events(&self) -> Events<'_> {
        self.reading.store.events(&self.source)
    }

    /// Hands `work` the reading of the lines that made `events`, which are this log's first. `None` if the log lacks
    /// those lines, or if `events` end between two messages that one line holds.
    pub fn with_reading_of<R>(&self, events: Events<'_>, work: impl FnOnce(&Reading) -> R) -> Option<R> {
        match self.origin {
            Some(_) => None,
            None if events.len() == self.events().len() || self.format.lines_are_events() => Some(work(&self.reading)),
            None => Reading::behind(events, self.format, &self.source).as_ref().map(work),
        }
    }

    /// The agent's last request, as if the log had only `events`.
    pub fn last_request(&self, events: Events<'_>, blocks_images: bool) -> LastRequest {
        let rebuild = if blocks_images { Format::last_request_without_images } else { Format::last_request };
        let last_of = |reading: &Reading| rebuild(self.format, &*reading.reader, reading.store.resolver(&self.source));
        let last = self.with_reading_of(events, last_of).unwrap_or_else(|| {
            if self.origin.is_some() {
                return last_of(&Reading::new(self.format));
            }
            let cause = "`at` falls between two messages that one line of the log holds";
            last_of(&self.reading).provider.map_or_else(LastRequest::default, |own| LastRequest::lost(Some(own), cause))
        });
        LastRequest { blocks_images, ..last }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.reading.warnings.messages();
        warnings.extend(self.reading.reader.caveat());
        let line = self.lines.number();
        if self.file.as_ref().is_some_and(LogFile::has_unfinished_frame) {
            warnings.push(format!("line {line}: the last Zstandard frame is torn or still being written"));
        } else if self.lines.unfinished().is_some() {
            warnings.push(format!("line {line}: the last line is torn or still being written, and is left out"));
        }
        if let Some(skipped) = self.skipped().filter(|_| warnings.iter().any(|it| it.starts_with("line "))) {
            warnings.push(format!("these lines are counted from byte {skipped} of the file, where reading began"));
        }
        warnings
    }

    pub fn withheld(&self) -> Option<Withheld> {
        self.reading.reader.withheld()
    }

    /// How many bytes of the file come before what was read, if any do.
    pub fn skipped(&self) -> Option<u64> {
        self.file.as_ref().map(|file| file.skipped).filter(|&skipped| skipped > 0)
    }

    /// The warnings without those that change all the time in a growing log: the counts, and a torn last line.
    pub fn lasting_warnings(&self) -> Vec<String> {
        self.reading.warnings.faults.iter().cloned().chain(self.reading.reader.caveat()).collect()
    }

    /// Checks the room for writing `events`, which are this log's, as a request or as another host's session.
    pub fn room_to_convert(&self, events: Events<'_>) -> Result<()> {
        memory::room_for(COPIES_TO_CONVERT, events.weight_from(0).max(self.source.bytes()))
    }

    /// Checks the memory for appending `bytes`, so that a caller can do so before it writes them to the file.
    pub fn room_to_append(&mut self, bytes: &[u8]) -> Result<()> {
        match memchr::memchr(b'\n', bytes) {
            Some(_) => self.make_room(bytes.len(), count_lines(bytes)),
            None => self.lines.unfinished.try_reserve(bytes.len()).map_err(memory::exhausted),
        }
    }

    pub fn append(&mut self, bytes: &[u8], max_bytes: usize) -> Result<Growth> {
        self.room_to_append(bytes)?;
        if let (Some(file), false) = (&mut self.file, bytes.is_empty()) {
            // The log is no longer just the start of its file.
            file.forget();
        }
        self.feed(bytes, max_bytes);
        let kept = self.end_batch()?;
        Ok(self.grown(kept))
    }

    /// Reads on, in another file if the session has moved there.
    pub fn refresh(&mut self, formats: Formats, max_bytes: usize) -> Result<Growth> {
        if let Some(file) = &mut self.file
            && let Some(next) = self.format.moved(file.path())
        {
            file.path = next.into();
        }
        self.read_until(u64::MAX, formats, max_bytes)
    }

    fn read_until(&mut self, until: u64, formats: Formats, max_bytes: usize) -> Result<Growth> {
        let no_file =
            || ErrorKind::InvalidArgument.because("this log was opened without a `path`; feed it with log_append");
        let mut file = self.file.clone().ok_or_else(no_file)?;
        require_files()?;
        if self.origin.is_some() {
            // The file still has the lines that the log lacks.
            file.forget();
        }
        let kept = file.unread_until(until, self.decoder.take(), max_bytes).and_then(|unread| {
            if unread.from_start {
                return self.read_afresh(unread, formats, max_bytes);
            }
            let reached_back = self.reading.reader.reaches_back();
            let kept = self.read_on(unread, max_bytes)?;
            if file.skipped == 0 || self.reading.reader.reaches_back() <= reached_back {
                return Ok(kept);
            }
            // The new lines reach back before the excerpt, so the file is read afresh. Should that fail, the `kept` of
            // `read_on` would be lost: `outdated` makes the next call report 0, and `forget` makes it try again.
            let outdated = self.outdated.replace(0);
            file.forget();
            self.file = Some(file.clone());
            let unread = file.unread(max_bytes)?;
            let kept_again = self.read_afresh(unread, formats, max_bytes)?;
            self.outdated = outdated;
            Ok(kept.min(kept_again))
        });
        Ok(self.grown(kept.map_err(|error| error.in_file(file.path()))?))
    }

    /// The result of a batch, with `kept` at 0 if the log was `outdated`.
    fn grown(&mut self, kept: usize) -> Growth {
        Growth { kept: if self.outdated.take().is_some() { 0 } else { kept }, events: self.events().len() }
    }

    /// Replaces the log with one made from `unread`, which is a whole file, and returns how many events stayed the
    /// same.
    fn read_afresh(&mut self, mut unread: UnreadBytes, formats: Formats, max_bytes: usize) -> Result<usize> {
        let opening = find_excerpt(&mut unread, formats, self.declared, max_bytes)?;
        let Recognition { format, doubt } = match opening {
            Some((format, _)) => Recognition { format: Some(format), doubt: None },
            None => {
                // The first line may be all of the file.
                memory::room_for(2, unread.len)?;
                recognise(&unread, formats, self.declared, max_bytes)?
            }
        };
        let format = format.unwrap_or_else(|| {
            // No line is complete yet, so the next refresh has to look again.
            unread.after.forget();
            self.declared.unwrap_or(formats[0])
        });
        let mut fresh = Self::empty(format, self.declared);
        let inherited = match opening {
            Some((_, opening)) => vec![opening],
            None => inherited(format, &unread, max_bytes)?,
        };
        let mut lines = inherited.iter().map(|text| count_lines(text)).sum();
        let len = unread.len + inherited.iter().map(Vec::len).sum::<usize>();
        fresh.make_room(len, lines)?;
        for text in inherited {
            fresh.feed(&text, max_bytes);
            // A warning counts lines in the file that has them.
            fresh.lines = Lines::default();
        }
        // To count the lines first would read the file twice. Nobody has `fresh` yet, so it can be given up halfway.
        let mut room = Ok(());
        unread.read(|piece| {
            if !format.lines_are_events() {
                lines += count_lines(piece);
                room = BESIDE_SOURCE.of_items(len, || Ok(lines));
            }
            if room.is_err() {
                return ControlFlow::Break(());
            }
            fresh.feed(piece, max_bytes);
            ControlFlow::Continue(())
        })?;
        room?;
        fresh.reach_end_of_file(max_bytes)?;
        if let Some(cause) = doubt.filter(|_| fresh.events().len() == 0) {
            return Err(cause);
        }
        let kept = fresh.events().kept_of(self.events());
        *self = Self { file: Some(unread.after), decoder: unread.decoder, outdated: self.outdated, ..fresh };
        Ok(kept)
    }

    /// Adds `unread`, which follows what was read before, and returns how many of the earlier events are unchanged.
    fn read_on(&mut self, unread: UnreadBytes, max_bytes: usize) -> Result<usize> {
        // All of it is read before any of it is applied, so that a failure changes nothing.
        let mut bytes = memory::buffer(unread.len)?;
        unread.read(|piece| {
            bytes.extend_from_slice(piece);
            ControlFlow::Continue(())
        })?;
        self.make_room(bytes.len(), count_lines(&bytes))?;
        // Only DeepSeek Harness's reader refuses a log for damage that a later refresh may find mended.
        let checkpoint = || (self.reading.store.dsh.checkpoint(), self.lines.clone(), self.reading.warnings.clone());
        let before: Option<(_, Lines, Warnings)> = self.format.lines_are_events().then(checkpoint);
        self.feed(&bytes, max_bytes);
        let kept = self.reach_end_of_file(max_bytes);
        if let Some((rows, lines, warnings)) = before.filter(|_| kept.is_err()) {
            self.reading.store.dsh.undo(rows);
            self.reading.store.take_kept(&self.source);
            (self.lines, self.reading.warnings, self.reading.reader) = (lines, warnings, self.format.reader());
            return kept;
        }
        (self.file, self.decoder) = (Some(unread.after), unread.decoder);
        kept
    }

    /// The log as it was when it had only `count` of its lines.
    pub fn first_lines(&self, count: usize) -> Result<Self> {
        let mut earlier = Self { file: self.file.clone(), ..Self::empty(self.format, self.declared) };
        earlier.make_room(self.source.bytes(), count)?;
        for line in self.source.lines().take(count) {
            let (source, line) = earlier.source.push(&line, usize::MAX);
            earlier.reading.read(line, source, usize::MAX);
        }
        earlier.reading.flush(&earlier.source);
        Ok(earlier)
    }

    /// Reads the lines that an exported log had, and keeps them. Those that are `overlong` are empty in `text`.
    pub fn read_again(&mut self, text: &[u8], numbers: &[u64], overlong: &BTreeMap<u64, usize>) -> Result<()> {
        self.source.reserve(text.len())?;
        BESIDE_SOURCE.of_items(text.len(), || Ok(numbers.len()))?;
        let mut start = 0;
        for (end, &number) in memchr::memchr_iter(b'\n', text).zip(numbers) {
            let (bytes, limit) = (&text[mem::replace(&mut start, end + 1)..end], overlong.get(&number).copied());
            let line = limit.map_or_else(|| Line::new(number, bytes), |limit| Line::overlong(number, limit));
            let (source, line) = self.source.push(&line, limit.unwrap_or_default());
            self.reading.read(line, source, usize::MAX);
        }
        self.reading.flush(&self.source);
        Ok(())
    }

    /// Makes sure of the memory for reading `bytes` more, in so many `lines`, because a reader cannot stop halfway
    /// through a batch.
    fn make_room(&mut self, bytes: usize, lines: usize) -> Result<()> {
        let bytes = bytes + self.lines.unfinished.len() + 1;
        if self.format.lines_are_events() {
            self.reading.store.dsh.reserve(bytes)?;
            return memory::room_for(COPIES_BESIDE_EVENTS, bytes);
        }
        self.source.reserve(bytes)?;
        // The tables grow by an eighth at a time, and may have to be moved for that.
        memory::room_for(1, self.events().len().saturating_mul(16))?;
        BESIDE_SOURCE.of_items(bytes, || Ok(lines))
    }

    fn feed(&mut self, bytes: &[u8], max_bytes: usize) {
        let (lines, read) = self.lines_and_reader(max_bytes);
        lines.feed(bytes, max_bytes, read);
    }

    /// Like [`end_batch`](Self::end_batch), but a last line that lacks only its LF counts.
    fn reach_end_of_file(&mut self, max_bytes: usize) -> Result<usize> {
        let (lines, read) = self.lines_and_reader(max_bytes);
        lines.take_if_whole(read);
        self.end_batch()
    }

    /// Returns how many of the earlier events are unchanged. It fails once the log has been refused.
    fn end_batch(&mut self) -> Result<usize> {
        let kept = self.reading.flush(&self.source);
        self.lines.end_batch();
        let fatal = self.reading.warnings.damage.as_ref().filter(|damage| damage.is_fatal);
        fatal.map_or(Ok(kept), |damage| Err(damage.error.clone()))
    }

    /// Splits the borrow of `self`: the line cutter, and a closure that keeps each line and gives it to the reader.
    fn lines_and_reader(&mut self, max_bytes: usize) -> (&mut Lines, impl FnMut(Line<'_>)) {
        let (keeps_source, Self { lines, source, reading, .. }) = (!self.format.lines_are_events(), self);
        (lines, move |line: Line<'_>| {
            let (source, line) = if keeps_source { source.push(&line, max_bytes) } else { (&*source, line) };
            reading.read(line, source, max_bytes);
        })
    }
}

/// Cuts `unread` down to an excerpt, if one is wanted and there is one, and returns its format and its opening lines.
fn find_excerpt(
    unread: &mut UnreadBytes,
    formats: Formats,
    declared: Option<&'static dyn Format>,
    max_bytes: usize,
) -> Result<Option<(&'static dyn Format, Vec<u8>)>> {
    if unread.after.extent == Extent::Whole {
        return Ok(None);
    }
    let len = unread.len;
    unread.len = len.min(HEAD_BYTES);
    let format = recognise(unread, formats, declared, max_bytes).ok().and_then(|found| found.format);
    unread.len = len;
    let opening = format.and_then(|format| Some((format, unread.skip_to_excerpt(format, max_bytes)?)));
    if unread.len > max_bytes {
        return Err(too_large("has no compaction that would bring it under", max_bytes));
    }
    Ok(opening)
}

fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}
