//! Reading the lines of a DeepSeek Harness log, format versions 0 to 4.
//!
//! Damage is judged as the host judges it. Near the end it is a crash, and the log ends before it. Followed by a
//! `turn/end`, it has destroyed finished work, and the log is refused.

mod upgrade;

use crate::error::{ErrorKind, Reason, Result};
use crate::json::{AlikeLines, Json, Row};
use crate::log::{Damage, Draft, Format, LINE_KEYS, Line, LineRow, Reader, Warnings, is_packed};
use crate::model::Kind;

const NEWEST_VERSION: u64 = 4;

pub struct Dsh;

impl Format for Dsh {
    fn name(&self) -> &'static str {
        "dsh"
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, version, seq, time] = line.pick(["type", "version", "seq", "time"]);
        // The header of a pi session, whose versions are 1 to 3, differs only in having `timestamp` for `createdAt`.
        let may_be_pi = || line.get("timestamp").is_string() || matches!(version.count(), Some(1..=3));
        (kind.is("session") && version.exists() && (line.has("createdAt") || !may_be_pi()))
            || (kind.is_string() && seq.exists() && time.exists())
            || is_packed(kind)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(DshReader::default())
    }

    fn lines_are_events(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct DshReader {
    /// The log's format version, once it has been looked up. A log with no header has version 0.
    version: Option<u64>,
    lines: AlikeLines,
}

impl Reader for DshReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let row = line.text.and_then(|text| self.lines.parse(text, &LINE_KEYS));
        if warnings.damage.is_none() {
            let Err(error) = row.clone().and_then(|row| self.accept(row, log)) else { return };
            let error = error.at_line(line.number);
            warnings.fault(&error.clone().within("the log ends before a damaged line"));
            warnings.damage = Some(Damage { is_fatal: error.kind() != ErrorKind::BadInput, error });
        }
        if let Some(damage) = &mut warnings.damage {
            damage.is_fatal |= row.is_ok_and(|row| Kind::of(row.fields[0]) == Kind::TurnEnd);
        }
    }
}

impl DshReader {
    fn accept(&mut self, row: LineRow<'_>, log: &mut Draft<'_>) -> Result<()> {
        if self.version.is_none() && log.events().len() == 0 && !log.header().exists() && row.fields[0].is("session") {
            return accept_header(row.json, log);
        }
        if *self.version.get_or_insert_with(|| log.header().get("version").count().unwrap_or(0)) > 0 {
            return log.store.dsh.push(&row, 0, log.max_bytes);
        }
        let mut consulted = 0;
        match upgrade::early_shape(row, log, &mut consulted) {
            Some(upgraded) => log.store.dsh.push(&Row::of(upgraded.json(), &LINE_KEYS), consulted, log.max_bytes),
            None => log.store.dsh.push(&row, 0, log.max_bytes),
        }
    }
}

fn accept_header(header: Json<'_>, log: &mut Draft<'_>) -> Result<()> {
    let version: u64 = header.get("version").optional("version")?.unwrap_or(0);
    if version > NEWEST_VERSION {
        let why = format_args!("the log has format version {version}; this release reads 0 to {NEWEST_VERSION}");
        return Err(ErrorKind::Unsupported.because(why).with_reason(Reason::NewerVersion));
    }
    log.store.header = header.to_buf();
    Ok(())
}
