//! The sessions of every agent in one list, and which of them is meant when none is named.
//!
//! If a directory has no sessions and is not in a checkout, the search moves up a directory at a time, below the user's
//! home.

use std::cmp::Reverse;
use std::path::Path;

use super::state::{State, is_running};
use super::title::{Opening, title_of};
use crate::json::{Encode, OrNull, object};
use crate::log::{Format, Formats, Project, Search, Session, SessionKind};

/// A session as a listing shows it.
pub struct Listed {
    format: &'static dyn Format,
    pub session: Session,
    state: State,
    is_default: bool,
}

/// The sessions that `search` wants, the latest first.
pub fn list(formats: Formats, search: &mut Search<'_>, max_bytes: usize) -> Vec<Listed> {
    let mut listed = Vec::new();
    loop {
        for &format in formats {
            let sessions = format.sessions(search).into_iter();
            let wanted: Vec<_> = sessions.filter(|session| search.wants_id(&session.id)).collect();
            listed.extend(wanted.into_iter().map(|session| Listed::of(format, formats, session, search, max_bytes)));
        }
        let above = search.project.as_ref().and_then(|project| project.above(search.env.home().as_deref()));
        let Some(above) = above.filter(|_| listed.is_empty()) else { break };
        search.project = Some(above);
    }
    // The start of a session's id must not become ambiguous because it has started a sub-agent.
    let is_sub_agent = |it: &Listed| it.session.kind == SessionKind::SubAgent;
    if !listed.iter().all(is_sub_agent) {
        listed.retain(|it| !is_sub_agent(it));
    }
    listed.sort_by_cached_key(|Listed { session, .. }| Reverse((session.last_active, session.path.clone())));
    search.project.iter().for_each(|project| mark_default(&mut listed, project));
    listed
}

/// Marks the main session that is meant when none is named. One that runs comes before one that does not, then one of
/// this directory before one elsewhere in the project, then one that is in a turn before one that is idle, and then the
/// latest.
fn mark_default(listed: &mut [Listed], project: &Project) {
    let rank = |Listed { session, state, .. }: &&mut Listed| {
        let is_here = session.cwd.as_deref().is_none_or(|cwd| project.is_here(cwd));
        Reverse((is_running(session), is_here, is_running(session) && *state != State::Idle))
    };
    if let Some(chosen) = listed.iter_mut().filter(|it| it.session.kind == SessionKind::Main).min_by_key(rank) {
        chosen.is_default = true;
    }
}

impl Listed {
    pub fn of(
        format: &'static dyn Format,
        formats: Formats,
        mut session: Session,
        search: &mut Search<'_>,
        max_bytes: usize,
    ) -> Self {
        session.title = session.title.as_deref().and_then(title_of);
        if session.title.is_none() {
            let start = session.first_path.as_ref().unwrap_or(&session.path);
            let opening = search.read(start, |path| Opening::read(format, formats, path, max_bytes));
            let is_empty = opening.as_ref().is_some_and(|opening| !opening.is_used) && session.first_path.is_none();
            if is_empty && session.kind == SessionKind::Main {
                session.kind = SessionKind::Empty;
            }
            session.title = opening.and_then(|opening| opening.title);
        }
        Self { format, state: State::of(&session, search), session, is_default: false }
    }
}

impl Encode for Listed {
    fn encode(&self, out: &mut Vec<u8>) {
        let Session { id, path, cwd, title, last_active, kind, .. } = &self.session;
        let kind = match kind {
            SessionKind::Main => "main",
            SessionKind::Side => "side",
            SessionKind::SubAgent => "sub-agent",
            SessionKind::UnusedFork => "unused-fork",
            SessionKind::Empty => "empty",
        };
        object! {
            "format": self.format.name(),
            "id": id,
            "title": OrNull(title),
            "cwd": OrNull(cwd.as_deref().map(Path::to_string_lossy)),
            "running": is_running(&self.session),
            "state": self.state.word(),
            "kind": kind,
            "default": self.is_default,
            "lastActive": last_active,
            "path": path.to_string_lossy(),
        }
        .encode(out);
    }
}
