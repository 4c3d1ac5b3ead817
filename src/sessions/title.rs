//! A session's title: what the person typed first, without what their editor or the agent's client put around it.
//!
//! It is used where the agent has stored no title. Reading stops at the first prompt, so that a listing stays fast.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::ends::read_start;
use crate::json::{clip, collapse_whitespace, is_blank};
use crate::log::{Events, Format, Formats, LogFile, OpenLog, Session};
use crate::model::{Kind, Role};

const MAX_TITLE_CHARS: usize = 200;
/// Codex's editor extension puts the open files first, and then the prompt under this heading.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// What the start of a log shows: its title, and whether the session was ever used.
#[derive(Default)]
pub struct Opening {
    pub title: Option<String>,
    /// Somebody has asked something, or the model has replied.
    pub is_used: bool,
    /// A slash command is a title only if the model answered it, as it does `/review` and not `/clear`.
    command: Option<String>,
}

impl Opening {
    /// Reads the start of `path` with the format's own reader, which distinguishes a person's prompt from the context
    /// that the agent puts before it.
    pub fn read(format: &'static dyn Format, formats: Formats, path: &Path, max_bytes: usize) -> io::Result<Self> {
        let mut opening = Self::default();
        if path.extension().is_some_and(|extension| extension == "json") {
            // One document, of which no part can be read alone.
            let log = LogFile::new(path)
                .and_then(|file| OpenLog::open(Some(file), u64::MAX, Some(format), formats, max_bytes));
            log.iter().for_each(|log| _ = opening.take(log.events(), 0));
            return Ok(opening);
        }
        let mut log = OpenLog::empty(format, Some(format));
        read_start(path, |piece| match log.append(piece, max_bytes) {
            Ok(growth) => opening.take(log.events(), growth.kept),
            Err(_) => ControlFlow::Break(()),
        })?;
        opening.is_used |= log.lines.unfinished().is_some();
        Ok(opening)
    }

    fn take(&mut self, events: Events<'_>, from: usize) -> ControlFlow<()> {
        let messages = events.select(from, |kind| matches!(kind, Kind::UserMessage | Kind::AssistantMessage));
        for message in messages.filter_map(|event| event.read().body.into_message()) {
            if message.role == Role::Assistant {
                (self.title, self.is_used) = (self.command.take(), true);
            } else if message.is_prompt() {
                let texts: Vec<_> = message.parts.iter().filter_map(|part| title_of(&part.words()?.str()?)).collect();
                let typed = title_of(&texts.join(" "));
                self.command = typed.clone().filter(|typed| is_command(typed));
                self.is_used |= self.command.is_none();
                self.title = typed.filter(|_| self.command.is_none());
            }
            if self.title.is_some() {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}

/// The title that a listing gives the session of `log`. `named` is the one that its agent has stored, if any.
pub fn title_of_log(log: &OpenLog, named: Option<&Session>, max_bytes: usize) -> Option<String> {
    // Of a compacted log, only the end may have been read.
    let from_file = || {
        let path = named.and_then(|it| it.first_path.as_deref()).or(log.file.as_ref().map(LogFile::path))?;
        Opening::read(log.format, &[], path, max_bytes).ok()?.title
    };
    let from_events = || {
        let mut opening = Opening::default();
        _ = opening.take(log.events(), 0);
        opening.title
    };
    named.and_then(|it| title_of(it.title.as_deref()?)).or_else(from_file).or_else(from_events)
}

/// The part of `text` that was typed, on one short line. `None` if there is none.
pub fn title_of(text: &str) -> Option<String> {
    let mut typed = text.rsplit_once(REQUEST_HEADING).map_or(text, |(_, request)| request).trim();
    while let Some(rest) = after_markup(typed) {
        typed = rest.trim_start();
    }
    let line: String = collapse_whitespace(typed).take(MAX_TITLE_CHARS + 1).collect();
    (!is_blank(&line)).then(|| clip(&line, MAX_TITLE_CHARS).into())
}

/// What follows the element that `text` starts with, if a client added that. HTML that a person pasted stays: clients'
/// names have a hyphen or an underscore, but for a few.
fn after_markup(text: &str) -> Option<&str> {
    let name = text.strip_prefix('<')?.split(['>', ' ', '\n']).next()?;
    let is_clients = name.contains(['-', '_']) || ["file", "skill", "image"].contains(&name);
    Some(text.split_once(&format!("</{name}>")).filter(|_| is_clients)?.1)
}

/// Whether `typed` is a `/command` or a `!command`. A path such as `/etc/hosts` is none, though it starts with a slash
/// too.
fn is_command(typed: &str) -> bool {
    let word = typed.split(' ').next().unwrap_or_default();
    word.starts_with('!') || word.strip_prefix('/').is_some_and(|name| !name.is_empty() && !name.contains(['/', '.']))
}
