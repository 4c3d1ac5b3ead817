//! The sessions of every agent, in one list.

use std::cmp::Reverse;
use std::io::{self, BufRead};
use std::path::Path;

use super::signs::start_of;
use crate::json::{Encode, OrNull, clip, collapse_whitespace, is_blank, object};
use crate::log::{Format, Formats, OpenLog, Search, Session};
use crate::model::{Kind, Message, text_in};

const MAX_TITLE_CHARS: usize = 200;

pub struct Listed {
    format: &'static dyn Format,
    session: Session,
}

/// The sessions that `search` wants, the latest first.
pub fn list(formats: Formats, search: &mut Search<'_>, max_bytes: usize) -> Vec<Listed> {
    let mut listed = Vec::new();
    for &format in formats {
        for mut session in format.sessions(search) {
            let title = session.title.take().filter(|title| !is_blank(title));
            let title = title.or_else(|| search.read(&session.path, |path| first_prompt(format, path, max_bytes))?);
            session.title = title.map(|title| one_short_line(&title));
            listed.push(Listed { format, session });
        }
    }
    listed.sort_by_cached_key(|Listed { session, .. }| Reverse((session.last_active, session.path.clone())));
    listed
}

/// The format's own reader knows a person's words from the context that the agent puts before them.
fn first_prompt(format: &'static dyn Format, path: &Path, max_bytes: usize) -> io::Result<Option<String>> {
    let (mut file, mut log) = (start_of(path)?, OpenLog::empty(format, Some(format)));
    loop {
        let piece = file.fill_buf()?;
        let Some(growth) = log.append(piece, max_bytes).ok().filter(|_| !piece.is_empty()) else { return Ok(None) };
        let read = piece.len();
        file.consume(read);
        for event in log.events().select(growth.kept, |kind| kind == Kind::UserMessage) {
            let prompt = event.read().body.into_message().filter(Message::is_prompt);
            let text = text_in(&prompt.map(|it| it.parts).unwrap_or_default()).into_lossy();
            if !is_blank(&text) {
                return Ok(Some(text));
            }
        }
    }
}

fn one_short_line(text: &str) -> String {
    let line: String = collapse_whitespace(text.trim()).take(MAX_TITLE_CHARS + 1).collect();
    clip(&line, MAX_TITLE_CHARS).into()
}

impl Encode for Listed {
    fn encode(&self, out: &mut Vec<u8>) {
        let Session { id, path, cwd, title, running, last_active } = &self.session;
        object! {
            "format": self.format.name(),
            "id": id,
            "title": OrNull(title),
            "cwd": OrNull(cwd.as_deref().map(Path::to_string_lossy)),
            "running": running,
            "lastActive": last_active,
            "path": path.to_string_lossy(),
        }
        .encode(out);
    }
}
