//! Telling a file's format from its lines.

use std::ops::ControlFlow;

use super::Format;
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::{Json, utf8};
use crate::log::{Gain, Line, Lines};

pub enum Recognised {
    As(Format),
    /// No line is complete yet.
    TooEarly,
    /// No line is of any format; this is what is wrong with the first.
    Foreign(Error),
}

/// The format of the first line in `file` that has one.
pub fn recognise(file: &Gain, max_bytes: usize) -> Result<Recognised> {
    let (mut lines, mut found) = (Lines::default(), Recognised::TooEarly);
    file.read(|piece| {
        lines.feed(piece, max_bytes, |line| found.consider(line));
        if matches!(found, Recognised::As(_)) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    lines.take_if_whole(|line| found.consider(line));
    let number = lines.number();
    match lines.unfinished() {
        Some(rest) if !rest.starts_with(b"{") => found.consider(Line { number, text: utf8(rest) }),
        Some(rest) if memchr::memmem::find(rest, b"}\r{").is_some() => {
            let text = Err(ErrorKind::BadInput.because("its lines end in CR alone; save it with LF or CRLF"));
            found.consider(Line { number, text });
        }
        _ => {}
    }
    Ok(found)
}

impl Recognised {
    fn consider(&mut self, line: Line<'_>) {
        if matches!(self, Self::As(_)) {
            return;
        }
        let array = || ErrorKind::BadInput.because("it starts a JSON array, but a log has one object on each line");
        let text = line.text.and_then(|text| if text.starts_with('[') { Err(array()) } else { Ok(text) });
        let format = text.and_then(Json::parse).and_then(|json| {
            let format = Format::ALL.iter().copied().find(|format| format.recognises(json));
            format.ok_or_else(|| ErrorKind::BadInput.because("it is JSON, but not a record of a log"))
        });
        match format {
            Ok(format) => *self = Self::As(format),
            Err(error) if matches!(self, Self::TooEarly) => {
                let unknown = format_args!("not a log of a known format ({})", Format::list());
                *self = Self::Foreign(error.at_line(line.number).within(unknown).with_reason(Reason::UnknownFormat));
            }
            Err(_) => {}
        }
    }
}
