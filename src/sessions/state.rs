//! What a session is doing now, from its process and the end of its log.
//!
//! Claude Code and Codex mark the sessions that they have open. pi and Gemini CLI do not, so their processes are found
//! by name and by working directory. Where the evidence does not settle it, the state is `Unknown`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::clock;
use crate::log::{Activity, Presence, Search, Session, SessionKind};
use crate::platform::Process;
use crate::provider::Missing;

/// How long an agent that gives no other sign may leave its log alone, and still be thought to be there.
const RECENT_MILLIS: i64 = 10 * 60 * 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Working,
    /// For a person's permission or answer.
    Waiting,
    Idle,
    Ended,
    Unknown,
}

impl State {
    pub fn of(session: &Session, search: &Search<'_>) -> Self {
        match (session.presence, &session.activity) {
            (Presence::Gone, _) => Self::Ended,
            (Presence::NotFound, _) if seems_busy(session) => Self::Unknown,
            (Presence::NotFound, _) => Self::Ended,
            (Presence::Hidden, _) | (_, Activity::Unknown) => Self::Unknown,
            (_, Activity::Idle) => Self::Idle,
            (_, Activity::Working) => Self::Working,
            (_, Activity::Waiting(_)) => Self::Waiting,
            (Presence::Alive(pid), Activity::Calling(commands)) => {
                let runs = pid.zip(search.processes()).is_some_and(|(pid, all)| runs_any(all, pid, commands));
                if runs { Self::Working } else { Self::Unknown }
            }
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        [Self::Working, Self::Waiting, Self::Idle, Self::Ended, Self::Unknown].into_iter().find(|it| it.word() == word)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Idle => "idle",
            Self::Ended => "ended",
            Self::Unknown => "unknown",
        }
    }

    /// Why the session's open calls have no result.
    pub fn missing(self) -> Missing {
        match self {
            Self::Working => Missing::Running,
            Self::Waiting => Missing::Blocked,
            Self::Idle => Missing::Unknown,
            Self::Ended => Missing::Abandoned,
            Self::Unknown => Missing::Unsure,
        }
    }
}

/// Whether its process lives, or, where none can be seen, whether it has lately been in a turn.
pub fn is_running(session: &Session) -> bool {
    match session.presence {
        Presence::Alive(_) => true,
        Presence::Gone => false,
        Presence::NotFound | Presence::Hidden => seems_busy(session),
    }
}

fn seems_busy(session: &Session) -> bool {
    session.activity != Activity::Idle && is_recent(session.last_active)
}

pub fn is_recent(modified: i64) -> bool {
    clock::now().saturating_sub(modified) < RECENT_MILLIS
}

/// Whether a process that descends from `agent` runs one of the shell lines `commands`.
fn runs_any(all: &[Process], agent: u64, commands: &[String]) -> bool {
    let (mut family, mut next) = (HashSet::from([agent]), vec![agent]);
    while let Some(parent) = next.pop() {
        for child in all.iter().filter(|it| it.parent == parent && family.insert(it.id)) {
            // A shell that is given a single program becomes that program, and then has only its words.
            let line = child.arguments().join(" ");
            let is_it = |command: &str| line.contains(command) || (line.contains(' ') && command.contains(&line));
            if commands.iter().map(|command| command.trim()).any(|command| !command.is_empty() && is_it(command)) {
                return true;
            }
            next.push(child.id);
        }
    }
    false
}

/// The live processes of an agent that leaves no mark, by their working directory: the id and the start time of each.
/// `None` if processes cannot be listed.
pub struct Agents(Option<HashMap<PathBuf, Vec<(u64, i64)>>>);

impl Agents {
    /// Finds the processes that `is_agent` accepts. One that has started itself again as its own child counts once.
    pub fn find(search: &Search<'_>, is_agent: impl Fn(&Process) -> bool) -> Self {
        Self(search.processes().map(|all| {
            let (agents, mut found) =
                (Vec::from_iter(all.iter().filter(|it| is_agent(it))), HashMap::<_, Vec<_>>::new());
            for agent in agents.iter().filter(|agent| !agents.iter().any(|other| other.id == agent.parent)) {
                agent.cwd().into_iter().for_each(|cwd| found.entry(cwd).or_default().push((agent.id, agent.started)));
            }
            found
        }))
    }

    /// Whether one of them may have written a log at this time. Such a log shows which session that process has open.
    pub fn may_have_written(&self, time: i64) -> bool {
        self.0.iter().flat_map(HashMap::values).flatten().any(|&(_, started)| started <= time)
    }

    /// Gives each process the session of its directory that was written last since it started. It has left the others.
    pub fn assign(&self, sessions: &mut [Session]) {
        let Some(by_directory) = &self.0 else {
            return sessions.iter_mut().for_each(|session| session.presence = Presence::Hidden);
        };
        sessions.sort_by_key(|session| Reverse(session.last_active));
        for (cwd, agents) in by_directory {
            let started = agents.iter().map(|&(_, started)| started).min().unwrap_or(i64::MAX);
            let pid = if let [(only, _)] = agents[..] { Some(only) } else { None };
            let mut unassigned = agents.len();
            for session in sessions.iter_mut().filter(|session| session.cwd.as_ref() == Some(cwd)) {
                let is_since = session.last_active >= started;
                match session.kind {
                    SessionKind::UnusedFork => {}
                    SessionKind::SubAgent if is_since => session.presence = Presence::Alive(pid),
                    SessionKind::SubAgent => {}
                    _ if is_since && unassigned > 0 => {
                        (session.presence, unassigned) = (Presence::Alive(pid), unassigned - 1)
                    }
                    // A process that has written nothing may have resumed any of these. One that was left in a turn may
                    // be open after all, if a later one is of a process that has ended.
                    _ if unassigned > 0 || (is_since && session.activity != Activity::Idle) => {
                        session.presence = Presence::Hidden;
                    }
                    _ => {}
                }
            }
        }
    }
}
