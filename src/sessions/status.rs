//! What is true now of the session that an open log is: its state, its sub-agents, and the commands that have outlived
//! their calls. The same facts go to a person, as JSON, and to a side thread's model, as sentences.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::ends::Ends;
use super::list::Listed;
use super::queried::{Queried, queried_rows};
use super::state::State;
use crate::clock;
use crate::json::{Encode, Json, OrNull, clip, collapse_whitespace, is_blank, object};
use crate::log::{
    Activity, Environment, Event, Events, Format, Formats, OpenLog, Presence, Search, Session, SessionKind, SubAgent,
    modified,
};
use crate::model::{Body, Call, Kind, Message, Progress, ResultNotes, Role, headline, text_in};
use crate::side::has_dangling_tool_call;

/// Only the sub-agents that wrote last are looked into, and only the last commands are named.
const MAX_SUB_AGENTS: usize = 16;
const MAX_COMMANDS: usize = 8;
/// How many calls and results from the end are searched for those commands, and for the tasks of those sub-agents.
const MAX_EVENTS: usize = 1000;
const MAX_LINE_CHARS: usize = 200;

pub struct Status {
    pub state: State,
    /// A clause on what it waits for, or why its state is not known.
    detail: Option<String>,
    /// `None` if the file is not among its agent's sessions.
    pub session: Option<Session>,
    /// The session that its process has gone on in.
    successor: Option<Listed>,
    sub_agents: Vec<SubAgentStatus>,
    /// The headline of each call whose work has gone on after its result, if that still runs or has failed. One that
    /// has failed comes with the end of what it printed, which the agent's own model may never have seen.
    commands: Vec<(String, Option<String>)>,
}

struct SubAgentStatus {
    id: String,
    path: PathBuf,
    call_id: Option<String>,
    task: Option<String>,
    state: State,
    /// Its last message or call, on one line.
    progress: Option<String>,
}

impl Status {
    /// `None` for a log that has neither a file nor stored rows, or whose host keeps no sessions that could be looked
    /// up. `known_pid` is the process that was last seen to write it, and is kept up to date.
    pub fn of(
        log: &OpenLog,
        formats: Formats,
        env: Environment<'_>,
        known_pid: &mut Option<u64>,
        max_bytes: usize,
    ) -> Option<Self> {
        let format = log.format;
        let stored = format.stored_rows(&*log.reading.reader, log.resolver()).filter(|_| log.file.is_none());
        let stored = stored.map(|(path, rows)| (path, Queried::only(&(rows + &queried_rows(env)))));
        let (path, env) = match &stored {
            Some((path, rows)) => (&**path, rows.environment().ok()?),
            None => (log.file.as_ref()?.path(), env),
        };
        let (search, cwd) = (&mut Search::new(env, None, ""), log.header().get("cwd").str());
        if !format.keeps_sessions() {
            return None;
        }
        if let Some(next) = format.moved(path) {
            return Some(Self::of_file(format!("the session goes on in {}", next.display())));
        }
        let Some(mut session) = session_at(format, search, path, cwd.as_deref().map(Path::new)) else {
            return Some(Self::of_file("the file is not where its agent keeps sessions".into()));
        };

        // The later sessions of its directory show whether its process has left it for one of them.
        let mut later = Vec::new();
        let has_process = matches!(session.presence, Presence::Alive(_) | Presence::Hidden) || known_pid.is_some();
        if let Some(cwd) = session.cwd.as_deref().filter(|_| has_process && session.kind != SessionKind::SubAgent) {
            search.narrow_to_directory(
                cwd,
                if session.presence == Presence::NotFound { i64::MIN } else { session.last_active },
            );
            later = format.sessions(search);
            later.extract_if(.., |other| other.id == session.id).for_each(|again| session.presence = again.presence);
        }
        let (state, events) = (State::of(&session, search), log.events());
        if let Presence::Alive(Some(pid)) = session.presence {
            *known_pid = Some(pid);
        }
        let carries_on = |other: &Session| {
            matches!(state, State::Ended | State::Idle)
                && other.kind == SessionKind::Main
                && known_pid.is_some_and(|pid| other.presence == Presence::Alive(Some(pid)) && !is_server(search, pid))
        };
        let successor = later.into_iter().filter(carries_on).max_by_key(|other| other.last_active);
        let successor = successor.map(|other| Listed::of(format, formats, other, search, max_bytes));

        let calls = RecentCalls::of(events);
        let mut sub_agents = format.sub_agents(&*log.reading.reader, log.resolver(), &session, search);
        sub_agents.sort_by_cached_key(|it| Reverse(modified(&it.path)));
        let sub_agents = sub_agents.into_iter().take(MAX_SUB_AGENTS);
        let sub_agents =
            sub_agents.filter_map(|it| SubAgentStatus::of(it, format, search, &calls, max_bytes)).collect();
        let (detail, commands) = (detail(state, &session, events), calls.outlived());
        Some(Self { state, detail, session: Some(session), successor, sub_agents, commands })
    }

    fn of_file(why: String) -> Self {
        let (session, successor, sub_agents, commands) = Default::default();
        Self { state: State::Unknown, detail: Some(why), session, successor, sub_agents, commands }
    }

    /// The status as sentences for a model, which is most often asked why the agent is stuck.
    pub fn account(&self) -> Option<String> {
        let session = self.session.as_ref()?;
        let state = match self.state {
            State::Working => "It is working",
            State::Waiting => "It can do nothing until the user answers it in its own window",
            State::Idle => "It is idle, and waits for the user's next prompt",
            State::Ended => "It has ended: its process is gone, or has left it for another session",
            State::Unknown => "Whether it is working is not known",
        };
        let detail = self.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        let mut lines = vec![format!("{state}{detail}. Its log was last written {} ago.", age(session.last_active))];
        lines.extend(self.unfinished_work());
        Some(format!("The parent session at this moment:\n- {}", lines.join("\n- ")))
    }

    /// A sentence for each command that has outlived its call, and for each sub-agent that is still at work.
    pub fn unfinished_work(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (command, failure) in &self.commands {
            lines.push(match failure {
                Some(output) => format!("`{command}` failed after its call had returned. {output}"),
                _ if self.state == State::Ended => format!("`{command}` had not ended when the session did."),
                _ => format!("`{command}` is still running, although its call has returned."),
            });
        }
        let busy = self.sub_agents.iter().filter(|it| !matches!(it.state, State::Idle | State::Ended));
        for SubAgentStatus { task, state, progress, .. } in busy {
            let [task, progress] = [task, progress].map(|text| text.as_deref().unwrap_or("not known"));
            lines.push(format!(
                "A sub-agent has not finished. State: {}. Task: {task} Latest step: {progress}",
                state.word()
            ));
        }
        lines
    }
}

/// The session whose log is at `path`, as its format lists it.
fn session_at(format: &dyn Format, search: &mut Search<'_>, path: &Path, cwd: Option<&Path>) -> Option<Session> {
    search.narrow_to_file(path, cwd);
    // A search is narrowed by file names, which sessions that are rows do not have.
    format.sessions(search).into_iter().rfind(|session| session.path == path || session.path.exists())
}

/// Whether `pid` is Codex's `app-server`, or cannot be found. That daemon writes the threads of all its windows, so a
/// later session with the same `pid` is no sign of a successor.
fn is_server(search: &Search<'_>, pid: u64) -> bool {
    let process = search.processes().and_then(|all| all.iter().find(|process| process.id == pid));
    process.is_none_or(|process| process.arguments().iter().any(|word| word == "app-server"))
}

fn detail(state: State, session: &Session, events: Events<'_>) -> Option<String> {
    let awaits_reply = || events.open_turn().is_some_and(|start| !has_dangling_tool_call(events, start.seq));
    Some(match (state, session.presence, &session.activity) {
        (State::Waiting, _, Activity::Waiting(what)) => one_line(what),
        (State::Working, ..) if awaits_reply() => {
            "a reply may be streaming, and is not in the log until it ends".into()
        }
        (State::Unknown, Presence::Alive(_), Activity::Calling(commands)) if !commands.is_empty() => {
            "no process was found that runs its command, so it may be waiting for permission".into()
        }
        (State::Unknown, Presence::Alive(_), Activity::Calling(_)) => {
            "its log does not say whether its call runs or waits for permission".into()
        }
        (State::Unknown, Presence::NotFound, _) => "its process was not found: it was killed, or runs elsewhere".into(),
        (State::Unknown, Presence::Hidden, _) => "nothing says whether a process has it open".into(),
        _ => return None,
    })
}

/// The last calls of a log, the latest first, each with the host's title for it and what has become of its work.
struct RecentCalls<'a>(Vec<(Call<'a>, Json<'a>, ResultNotes<'a>)>);

impl<'a> RecentCalls<'a> {
    fn of(events: Events<'a>) -> Self {
        let (mut calls, mut results) = (Vec::new(), HashMap::new());
        for event in events.backwards(|kind| matches!(kind, Kind::ToolCall | Kind::ToolResult)).take(MAX_EVENTS) {
            match event.read().body {
                Body::Call { call, title } => {
                    calls.push((call, title, results.remove(call.id.raw()).unwrap_or_default()))
                }
                Body::Message { message: Message { role: Role::Result { call_id, .. }, .. }, notes, .. } => {
                    results.entry(call_id.raw()).or_insert(notes);
                }
                _ => {}
            }
        }
        Self(calls)
    }

    /// The value of `Status::commands`. Calls that start sub-agents are left out, since those are reported apart.
    fn outlived(&self) -> Vec<(String, Option<String>)> {
        let outlived =
            self.0.iter().filter(|(call, _, notes)| notes.progress != Progress::Ended && task_of(*call).is_none());
        let describe = |&(call, title, notes): &(Call<'_>, Json<'_>, ResultNotes<'_>)| {
            let last_line = || notes.printed().json().str()?.lines().rfind(|line| !is_blank(line)).map(one_line);
            let output = || last_line().map(|line| format!("Its last line: {line}")).unwrap_or_default();
            Some((headline(call, title)?, (notes.progress == Progress::Failed).then(output)))
        };
        outlived.filter_map(describe).take(MAX_COMMANDS).collect()
    }
}

/// What a call that starts a sub-agent asks of it.
fn task_of(call: Call<'_>) -> Option<String> {
    let input = call.input();
    let [prompt, message] = input.json().pick(["prompt", "message"]);
    prompt.or(message).str().map(String::from)
}

impl SubAgentStatus {
    fn of(
        SubAgent { path, call_id }: SubAgent,
        format: &'static dyn Format,
        search: &mut Search<'_>,
        calls: &RecentCalls<'_>,
        max_bytes: usize,
    ) -> Option<Self> {
        let session = session_at(format, search, &path, None)?;
        let mut log = OpenLog::empty(format, Some(format));
        let (ends, rows) = (search.read(&path, Ends::read), queried_rows(search.env));
        let is_its = |row: &&str| Json::parse(row).is_ok_and(|row| row.get("session_id").is(&session.id));
        for line in ends.iter().flat_map(Ends::lines).chain(rows.lines().filter(is_its)) {
            log.append(format!("{line}\n").as_bytes(), max_bytes).ok()?;
        }
        let message_of = |event: Event<'_>| Some(text_in(&event.read().body.into_message()?.parts).into_lossy());
        // Gemini CLI names the call nowhere, but the sub-agent's first prompt is its task.
        let is_prompt = |event: &Event<'_>| event.read().body.into_message().is_some_and(|it| it.is_prompt());
        let first_message = || message_of(log.events().select(0, |kind| kind == Kind::UserMessage).find(is_prompt)?);
        let first_message = call_id.is_none().then(first_message).flatten().unwrap_or_default();
        let started_it = |call: &Call<'_>| match &call_id {
            Some(id) => call.id.is(id),
            None => task_of(*call).is_some_and(|task| !task.is_empty() && first_message.ends_with(&task)),
        };
        let call = calls.0.iter().map(|&(call, ..)| call).find(started_it);
        let mut steps = log.events().backwards(|kind| matches!(kind, Kind::ToolCall | Kind::AssistantMessage));
        let progress = steps.try_for_each(|event| {
            let step = match event.read().body {
                Body::Call { call, title } => Some(format!(
                    "{} {}",
                    call.name.str().unwrap_or_default(),
                    headline(call, title).unwrap_or_default()
                )),
                _ => message_of(event).filter(|text| !text.is_empty()),
            };
            step.map_or(ControlFlow::Continue(()), ControlFlow::Break)
        });
        Some(Self {
            state: State::of(&session, search),
            id: session.id,
            path,
            call_id: call_id.or_else(|| call?.id.str().map(String::from)),
            task: call.and_then(task_of).map(|task| one_line(&task)),
            progress: progress.break_value().map(|step| one_line(&step)),
        })
    }
}

fn one_line(text: &str) -> String {
    clip(&collapse_whitespace(text).take(MAX_LINE_CHARS + 1).collect::<String>(), MAX_LINE_CHARS).into()
}

fn age(time: i64) -> String {
    match clock::now().saturating_sub(time).max(0) / 1000 {
        ..120 => "under 2 minutes".into(),
        seconds @ ..7200 => format!("{} minutes", seconds / 60),
        seconds => format!("{} hours", seconds / 3600),
    }
}

impl Encode for Status {
    fn encode(&self, out: &mut Vec<u8>) {
        object! {
            "state": self.state.word(),
            "detail": OrNull(&self.detail),
            "id": OrNull(self.session.as_ref().map(|session| &session.id)),
            "successor": OrNull(&self.successor),
            "subAgents": &self.sub_agents,
        }
        .encode(out);
    }
}

impl Encode for SubAgentStatus {
    fn encode(&self, out: &mut Vec<u8>) {
        object! {
            "id": &self.id,
            "path": self.path.to_string_lossy(),
            "callId": OrNull(&self.call_id),
            "task": OrNull(&self.task),
            "state": self.state.word(),
            "progress": OrNull(&self.progress),
        }
        .encode(out);
    }
}
