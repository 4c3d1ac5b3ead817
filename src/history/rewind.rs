//! Removing a turn and all that follows it, in one step that a reader or a kill sees whole or not at all.

use std::borrow::Cow;
use std::io::Write;
use std::ops::{ControlFlow, Range};

use super::claim::Claim;
use super::file::LockedFile;
use super::line::{Line, LineType, string};
use crate::error::Result;
use crate::json::{JsonBuf, object};

/// Removes the user line `turn_index`, everything after it, and the edit markers that wait for it. Returns what that
/// line said, or `None` if there is no such line.
pub fn rewind(file: LockedFile, turn_index: u64) -> Result<Option<JsonBuf>> {
    let (mut turn, mut markers) = (0, Vec::<Range<u64>>::new());
    let found = file.find(|line, range| {
        match line.line_type()? {
            LineType::User if turn == turn_index => {
                let said = object! { "text": string(line.text), "ts": line.ts, "attachments": line.attachments };
                return Some((range.start, JsonBuf::of(said)));
            }
            LineType::User => {
                turn += 1;
                markers.clear();
            }
            LineType::EditMarker => markers.push(range),
            _ => {}
        }
        None
    })?;
    let Some((mut cut, said)) = found else { return Ok(None) };
    while let Some(adjoining) = markers.pop_if(|marker| marker.end == cut) {
        cut = adjoining.start;
    }
    if markers.is_empty() {
        file.shorten(cut)?;
    } else {
        file.replace(|file, out| copy_kept(file, cut, &markers, out))?;
    }
    Ok(Some(said))
}

/// Copies the lines before `cut`, except `markers`. If one of those claimed the file, the next readable line does.
fn copy_kept(file: &LockedFile, cut: u64, markers: &[Range<u64>], out: &mut dyn Write) -> Result<()> {
    let mut sid = if let Claim::By(sid) = Claim::on(file)? { Some(sid) } else { None };
    let mut markers = markers.iter().peekable();
    let copied = file.scan_records(|raw| {
        if raw.range.start >= cut {
            return ControlFlow::Break(Ok(()));
        } else if markers.next_if_eq(&&raw.range).is_some() {
            return ControlFlow::Continue(());
        }
        let mut bytes = Cow::Borrowed(raw.bytes);
        if sid.is_some()
            && let Ok(line) = Line::parse(raw.text)
            && let Some(sid) = sid.take().filter(|sid| line.sid.text().as_ref() != Some(sid))
        {
            bytes = (String::from(line.json.with(&[("sid", &sid)])) + "\n").into_bytes().into();
        }
        out.write_all(&bytes).map_or_else(|error| ControlFlow::Break(Err(error)), ControlFlow::Continue)
    })?;
    copied.unwrap_or(Ok(())).map_err(file.failed("rewrite"))
}
