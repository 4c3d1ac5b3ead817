//! Telling a file's format from its lines.

use std::ops::ControlFlow;

use super::file::UnreadBytes;
use super::format::{Format, Formats};
use super::lines::{Line, Lines};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::Json;

enum Recognised {
    As(&'static dyn Format),
    /// No line is complete yet.
    TooEarly,
    /// No line is of any format; this is what is wrong with the first.
    Foreign(Error),
}

/// The format of the first line in `file` that has one, which must agree with `declared`. `None` if no line is
/// complete yet.
pub fn recognise(
    file: &UnreadBytes,
    formats: Formats,
    declared: Option<&'static dyn Format>,
    max_bytes: usize,
) -> Result<Option<&'static dyn Format>> {
    let (mut lines, mut found) = (Lines::default(), Recognised::TooEarly);
    file.read(|piece| {
        lines.feed(piece, max_bytes, |line| found.consider(line, formats));
        if matches!(found, Recognised::As(_)) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    lines.take_if_whole(|line| found.consider(line, formats));
    let number = lines.number();
    match lines.unfinished() {
        Some(rest) if !rest.starts_with(b"{") => found.consider(Line::new(number, rest), formats),
        Some(rest) if memchr::memmem::find(rest, b"}\r{").is_some() => {
            let text = Err(ErrorKind::BadInput.because("its lines end in CR alone; save it with LF or CRLF"));
            found.consider(Line { number, text, bytes: rest }, formats);
        }
        _ => {}
    }
    match (found, declared) {
        (Recognised::As(found), Some(declared)) if found.name() != declared.name() => {
            let why = format_args!("this log has the format {}, not {}", found.name(), declared.name());
            Err(ErrorKind::BadInput.because(why))
        }
        (Recognised::TooEarly, _) => Ok(None),
        (_, Some(format)) | (Recognised::As(format), None) => Ok(Some(format)),
        (Recognised::Foreign(error), None) => Err(error),
    }
}

impl Recognised {
    fn consider(&mut self, line: Line<'_>, formats: Formats) {
        if matches!(self, Self::As(_)) {
            return;
        }
        let array = || ErrorKind::BadInput.because("it starts a JSON array, but a log has one object on each line");
        let text = line.text.and_then(|text| if text.starts_with('[') { Err(array()) } else { Ok(text) });
        let format = text.and_then(Json::parse).and_then(|json| {
            let format = formats.iter().copied().find(|format| format.recognises(json));
            format.ok_or_else(|| ErrorKind::BadInput.because("it is JSON, but not a record of a log"))
        });
        match format {
            Ok(format) => *self = Self::As(format),
            Err(error) if matches!(self, Self::TooEarly) => {
                let names: Vec<_> = formats.iter().map(|format| format.name()).collect();
                let unknown = format_args!("not a log of a known format ({})", names.join(", "));
                *self = Self::Foreign(error.at_line(line.number).within(unknown).with_reason(Reason::UnknownFormat));
            }
            Err(_) => {}
        }
    }
}
