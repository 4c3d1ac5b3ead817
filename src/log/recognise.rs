//! Telling a file's format from its lines.

use std::ops::ControlFlow;

use super::file::UnreadBytes;
use super::foreign;
use super::format::{Format, Formats};
use super::lines::{Line, Lines};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::Json;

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
        // No record is being written here.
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
            let whole_file = foreign::whole_file(&line, self.file);
            self.hopeless = whole_file.is_some();
            let cause = whole_file.unwrap_or_else(|| foreign::line(&line)).at_line(line.number);
            let names: Vec<_> = self.formats.iter().map(|format| format.name()).collect();
            let unknown = format_args!("not a log of a known format ({})", names.join(", "));
            self.doubt = Some(cause.within(unknown).with_reason(Reason::UnknownFormat));
        }
    }
}
