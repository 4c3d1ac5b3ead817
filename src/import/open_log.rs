//! The state behind a log handle: the events, the reader that made them, and the file they came from.

use std::ops::ControlFlow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::reader::{AnyReader, Format};
use super::recognise::{Recognised, recognise};
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, Json, object};
use crate::log::{Draft, Events, Gain, Lines, LogFile, Store, Warnings};
use crate::view::Cursors;

#[derive(Serialize, Deserialize)]
pub struct OpenLog {
    store: Store,
    intake: Intake,
    file: Option<LogFile>,
    /// The format that the host named, if it did.
    declared: Option<Format>,
    #[serde(skip)]
    cursors: Cursors,
}

/// The way from bytes to events.
#[derive(Serialize, Deserialize)]
struct Intake {
    lines: Lines,
    reader: AnyReader,
    warnings: Warnings,
}

/// What a call did to a log: it now has `events` events, of which the first `kept` are as they were.
pub struct Growth {
    events: usize,
    kept: usize,
}

impl Encode for Growth {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "events": self.events, "kept": self.kept }.encode(out);
    }
}

impl OpenLog {
    pub fn open(path: Option<&Path>, format: Option<Format>, max_bytes: usize) -> Result<Self> {
        let mut log = Self::empty(format.unwrap_or(Format::Dsh), format);
        if let Some(path) = path {
            log.file = Some(LogFile::new(path)?);
            log.refresh(max_bytes)?;
        }
        Ok(log)
    }

    pub fn format(&self) -> Format {
        self.intake.reader.format()
    }

    pub fn header(&self) -> Json<'_> {
        self.store.header()
    }

    pub fn events(&self) -> Events<'_, '_> {
        self.store.events()
    }

    pub fn events_and_cursors(&mut self) -> (Events<'_, '_>, &mut Cursors) {
        (self.store.events(), &mut self.cursors)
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
        warnings
    }

    pub fn append(&mut self, bytes: &[u8], max_bytes: usize) -> Result<Growth> {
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

    pub fn refresh(&mut self, max_bytes: usize) -> Result<Growth> {
        let no_file =
            || ErrorKind::InvalidArgument.because("this log was opened without a `path`; feed it with log_append");
        let file = self.file.clone().ok_or_else(no_file)?;
        let kept = file.gain(max_bytes).and_then(|gain| {
            if gain.from_start { self.read_afresh(gain, max_bytes) } else { self.read_on(gain, max_bytes) }
        });
        Ok(self.grown(kept.map_err(|error| error.in_file(file.path()))?))
    }

    fn grown(&mut self, kept: usize) -> Growth {
        self.cursors.keep(kept);
        Growth { kept, events: self.events().len() }
    }

    fn empty(format: Format, declared: Option<Format>) -> Self {
        let intake = Intake { lines: Lines::default(), reader: AnyReader::new(format), warnings: Warnings::default() };
        Self { store: Store::default(), intake, file: None, declared, cursors: Cursors::default() }
    }

    fn read_afresh(&mut self, mut gain: Gain, max_bytes: usize) -> Result<usize> {
        let format = match (recognise(&gain, max_bytes)?, self.declared) {
            (Recognised::As(found), Some(declared)) if found != declared => {
                let why = format_args!("this log has the format {}, not {}", found.name(), declared.name());
                return Err(ErrorKind::BadInput.because(why));
            }
            (Recognised::TooEarly, declared) => {
                gain.after.forget();
                declared.unwrap_or(Format::Dsh)
            }
            (_, Some(format)) | (Recognised::As(format), None) => format,
            (Recognised::Foreign(error), None) => return Err(error),
        };
        let mut fresh = Self::empty(format, self.declared);
        if format == Format::Dsh {
            fresh.store.reserve(gain.len + 1);
        }
        let mut draft = Draft::new(&mut fresh.store, max_bytes);
        gain.read(|piece| {
            fresh.intake.feed(piece, max_bytes, &mut draft);
            ControlFlow::Continue(())
        })?;
        fresh.intake.reach_end_of_file(&mut draft)?;
        let kept = fresh.store.kept_of(&self.store);
        *self = Self { file: Some(gain.after), ..fresh };
        Ok(kept)
    }

    fn read_on(&mut self, gain: Gain, max_bytes: usize) -> Result<usize> {
        // All of it is read before any of it is applied, so that a failure changes nothing.
        let mut bytes = Vec::with_capacity(gain.len);
        gain.read(|piece| {
            bytes.extend_from_slice(piece);
            ControlFlow::Continue(())
        })?;
        let before = self.intake.copy_if_strict();
        let mut draft = Draft::new(&mut self.store, max_bytes);
        self.intake.feed(&bytes, max_bytes, &mut draft);
        if let (Err(refusal), Some(before)) = (self.intake.reach_end_of_file(&mut draft), before) {
            draft.undo_pushes();
            self.intake = before;
            return Err(refusal);
        }
        self.file = Some(gain.after);
        Ok(draft.kept())
    }
}

impl Intake {
    fn feed(&mut self, bytes: &[u8], max_bytes: usize, log: &mut Draft<'_>) {
        self.lines.feed(bytes, max_bytes, |line| self.reader.read(line, log, &mut self.warnings));
    }

    fn reach_end_of_file(&mut self, log: &mut Draft<'_>) -> Result<()> {
        self.lines.take_if_whole(|line| self.reader.read(line, log, &mut self.warnings));
        self.flush(log)
    }

    fn flush(&mut self, log: &mut Draft<'_>) -> Result<()> {
        self.reader.flush(log);
        self.reader.strict().map_or(Ok(()), |reader| reader.verdict())
    }

    /// A copy to go back to, if the reader is one that can refuse.
    fn copy_if_strict(&mut self) -> Option<Self> {
        let reader = AnyReader::Dsh(Box::new(self.reader.strict()?.clone()));
        Some(Self { lines: self.lines.clone(), reader, warnings: self.warnings.clone() })
    }
}
