//! The state behind a log handle: the events, the lines that they were made from, and the file that those came from.

use std::ops::ControlFlow;

use super::base::inherited;
use super::draft::Draft;
use super::events::Events;
use super::excerpt::Extent;
use super::file::{LogFile, UnreadBytes, too_large};
use super::format::{Format, Formats};
use super::frames::FrameDecoder;
use super::intake::Intake;
use super::lines::Lines;
use super::recognise::{Recognition, recognise};
use super::source::Source;
use super::store::Store;
use crate::error::{ErrorKind, Result, require_files};
use crate::json::{Encode, Json, object};
use crate::memory;

/// The messages are held as they are read, as they are written, and in the host's buffer.
const COPIES_TO_RETELL: usize = 5;
/// How much of a file is read to tell its format, if only an excerpt is wanted.
const HEAD_BYTES: usize = 16 << 20;

pub struct OpenLog {
    pub store: Store,
    pub intake: Intake,
    pub file: Option<LogFile>,
    /// The format that the host named, if it did.
    pub declared: Option<&'static dyn Format>,
    /// For a log whose first lines were read by a release that did not keep them: the state that it exported instead.
    pub origin: Option<Vec<u8>>,
    /// The checksum of the events that the host knows, if a swap has brought a reader that makes others of the lines.
    pub outdated: Option<u32>,
    /// Where it is in a frame of the file that is still being written. Without it, that frame is decoded again.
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
            store: Store::default(),
            intake: Intake::new(format),
            file: None,
            declared,
            origin: None,
            outdated: None,
            decoder: None,
        }
    }

    pub fn format(&self) -> &'static dyn Format {
        self.intake.format
    }

    pub fn header(&self) -> Json<'_> {
        self.store.header()
    }

    pub fn events(&self) -> Events<'_, '_> {
        self.store.events()
    }

    /// The lines that the events were made from. `None` if they are the events, or if the log has an `origin`.
    pub fn source(&self) -> Option<&Source> {
        self.intake.source.as_ref().filter(|_| self.origin.is_none())
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.intake.warnings.messages();
        warnings.extend(self.intake.reader.caveat());
        let line = self.intake.lines.number();
        if self.file.as_ref().is_some_and(LogFile::has_unfinished_frame) {
            warnings.push(format!("line {line}: the last Zstandard frame is torn or still being written"));
        } else if self.intake.lines.unfinished().is_some() {
            warnings.push(format!("line {line}: the last line is torn or still being written, and is left out"));
        }
        if let Some(skipped) = self.skipped().filter(|_| warnings.iter().any(|it| it.starts_with("line "))) {
            warnings.push(format!("these lines are counted from byte {skipped} of the file, where reading began"));
        }
        warnings
    }

    /// How many bytes of the file come before what was read, if any do.
    pub fn skipped(&self) -> Option<u64> {
        self.file.as_ref().map(|file| file.skipped).filter(|&skipped| skipped > 0)
    }

    /// The warnings without those that change all the time in a growing log: the counts, and a torn last line.
    pub fn lasting_warnings(&self) -> Vec<String> {
        self.intake.warnings.faults.iter().cloned().chain(self.intake.reader.caveat()).collect()
    }

    /// Checks the room for writing `events`, which are this log's, as a request or as another host's session.
    pub fn room_to_retell(&self, events: Events<'_, '_>) -> Result<()> {
        let source = self.source().map_or(0, |source| source.bytes());
        memory::room_for(COPIES_TO_RETELL, events.weight_from(0).max(source))
    }

    pub fn room_to_append(&mut self, bytes: &[u8]) -> Result<()> {
        match memchr::memchr(b'\n', bytes) {
            Some(_) => self.intake.make_room(bytes.len(), || Ok(count_lines(bytes)), &mut self.store),
            None => self.intake.lines.unfinished.try_reserve(bytes.len()).map_err(memory::exhausted),
        }
    }

    pub fn append(&mut self, bytes: &[u8], max_bytes: usize) -> Result<Growth> {
        self.room_to_append(bytes)?;
        if let (Some(file), false) = (&mut self.file, bytes.is_empty()) {
            // The log is no longer just the start of its file.
            file.forget();
        }
        let mut draft = Draft::new(&mut self.store, max_bytes);
        self.intake.feed(bytes, max_bytes, &mut draft);
        self.intake.flush(&mut draft)?;
        let kept = draft.kept();
        Ok(self.grown(kept))
    }

    pub fn refresh(&mut self, formats: Formats, max_bytes: usize) -> Result<Growth> {
        self.read_until(u64::MAX, formats, max_bytes)
    }

    fn read_until(&mut self, until: u64, formats: Formats, max_bytes: usize) -> Result<Growth> {
        let no_file =
            || ErrorKind::InvalidArgument.because("this log was opened without a `path`; feed it with log_append");
        let mut file = self.file.clone().ok_or_else(no_file)?;
        require_files()?;
        if !self.format().lines_are_events() && self.source().is_none() {
            // The file still has the lines that the log lacks.
            file.forget();
        }
        let kept = file.unread_until(until, self.decoder.take(), max_bytes).and_then(|unread| {
            if unread.from_start {
                return self.read_afresh(unread, formats, max_bytes);
            }
            let reached_back = self.intake.reader.reaches_back();
            let kept = self.read_on(unread, max_bytes)?;
            if file.skipped == 0 || self.intake.reader.reaches_back() <= reached_back {
                return Ok(kept);
            }
            // Should this fail, the host still has to learn of what was just read, and the next call to try again.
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

    fn grown(&mut self, kept: usize) -> Growth {
        Growth { kept: if self.outdated.take().is_some() { 0 } else { kept }, events: self.events().len() }
    }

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
        let lines = || Ok(count_unread_lines(&unread)? + inherited.iter().map(|text| count_lines(text)).sum::<usize>());
        fresh.intake.make_room(unread.len + inherited.iter().map(Vec::len).sum::<usize>(), lines, &mut fresh.store)?;
        let mut draft = Draft::new(&mut fresh.store, max_bytes);
        for text in inherited {
            fresh.intake.feed(&text, max_bytes, &mut draft);
            // A warning counts lines in the file that has them.
            fresh.intake.lines = Lines::default();
        }
        unread.read(|piece| {
            fresh.intake.feed(piece, max_bytes, &mut draft);
            ControlFlow::Continue(())
        })?;
        fresh.intake.reach_end_of_file(max_bytes, &mut draft)?;
        if let Some(cause) = doubt.filter(|_| fresh.events().len() == 0) {
            return Err(cause);
        }
        let kept = fresh.store.kept_of(&self.store);
        *self = Self { file: Some(unread.after), decoder: unread.decoder, outdated: self.outdated, ..fresh };
        Ok(kept)
    }

    fn read_on(&mut self, unread: UnreadBytes, max_bytes: usize) -> Result<usize> {
        // All of it is read before any of it is applied, so that a failure changes nothing.
        let mut bytes = memory::buffer(unread.len)?;
        self.intake.make_room(unread.len, || count_unread_lines(&unread), &mut self.store)?;
        unread.read(|piece| {
            bytes.extend_from_slice(piece);
            ControlFlow::Continue(())
        })?;
        let before = self.intake.checkpoint();
        let mut draft = Draft::new(&mut self.store, max_bytes);
        self.intake.feed(&bytes, max_bytes, &mut draft);
        let verdict = self.intake.reach_end_of_file(max_bytes, &mut draft);
        if let (Err(refusal), Some(before)) = (&verdict, before) {
            draft.undo_pushes();
            self.intake = before;
            return Err(refusal.clone());
        }
        (self.file, self.decoder) = (Some(unread.after), unread.decoder);
        verdict.map(|()| draft.kept())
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

fn count_unread_lines(unread: &UnreadBytes) -> Result<usize> {
    let mut lines = 0;
    unread.read(|piece| {
        lines += count_lines(piece);
        ControlFlow::Continue(())
    })?;
    Ok(lines)
}
