//! Reading the lines of a DeepSeek Harness log, format versions 0 to 4.
//!
//! Damage is judged as the host judges it. Near the end it is a crash, and the log ends before it. Followed by a
//! `turn/end`, it has destroyed finished work, and the log is refused.

use serde::{Deserialize, Serialize};

use super::store::{LINE_KEYS, LineRow};
use super::{Draft, Kind, Line, Warnings, packed, upgrade};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::{Json, Row};

const NEWEST_VERSION: u64 = 4;

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum DshReader {
    #[default]
    AtStart,
    /// Version 0, or no header: some events may have early shapes.
    Upgrading,
    Reading,
    /// The log ends before the line that this error names.
    Stopped(Error),
    Refused(Error),
}

impl DshReader {
    pub fn recognises(line: Json<'_>) -> bool {
        let [kind, version, seq, time] = line.pick(["type", "version", "seq", "time"]);
        (kind.is("session") && version.exists())
            || (kind.is_string() && seq.exists() && time.exists())
            || packed::is_packed(kind)
    }

    pub fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let row = line.text.and_then(|text| Row::parse(text, &LINE_KEYS));
        let ends_turn = |row: &LineRow| Kind::of(row.fields[0]) == Kind::TurnEnd;
        if !matches!(self, Self::Stopped(_) | Self::Refused(_)) {
            let Err(error) = row.clone().and_then(|row| self.accept(row, log)) else { return };
            let error = error.at_line(line.number);
            warnings.fault(&error.clone().within("the log ends before a damaged line"));
            *self = if error.kind() == ErrorKind::BadInput { Self::Stopped(error) } else { Self::Refused(error) };
        }
        if let (Self::Stopped(error), true) = (&*self, row.as_ref().is_ok_and(ends_turn)) {
            *self = Self::Refused(error.clone());
        }
    }

    /// Fails once the log has been refused.
    pub fn verdict(&self) -> Result<()> {
        if let Self::Refused(error) = self { Err(error.clone()) } else { Ok(()) }
    }

    fn accept(&mut self, row: LineRow<'_>, log: &mut Draft<'_>) -> Result<()> {
        match self {
            Self::AtStart if row.fields[0].is("session") => self.accept_header(row.json, log),
            Self::AtStart | Self::Upgrading => {
                *self = Self::Upgrading;
                let mut consulted = 0;
                match upgrade::early_shape(row, log, &mut consulted) {
                    Some(upgraded) => log.push_upgraded(upgraded.json(), consulted),
                    None => log.push_row(row),
                }
            }
            _ => log.push_row(row),
        }
    }

    fn accept_header(&mut self, header: Json<'_>, log: &mut Draft<'_>) -> Result<()> {
        let version = header.get("version").optional("version")?.unwrap_or(0);
        if version > NEWEST_VERSION {
            let why = format_args!("the log has format version {version}; this release reads 0 to {NEWEST_VERSION}");
            return Err(ErrorKind::Unsupported.because(why).with_reason(Reason::NewerVersion));
        }
        *self = if version == 0 { Self::Upgrading } else { Self::Reading };
        log.set_header(header.to_buf());
        Ok(())
    }
}
