//! Entry points for the log handle.

use std::borrow::Cow;
use std::path::Path;

use super::boundary::{Reply, reply};
use super::thread::with_parent;
use crate::context::{Context, Role, ViewedLog};
use crate::error::{ErrorKind, Result, require_files};
use crate::format::thread::Saved;
use crate::json::{Args, Array, Input, OrNull, Output, object};
use crate::live::LiveChunk;
use crate::log::{Environment, Extent, LogFile, Project, Search, Surface};
use crate::sessions::{self, ChildOptions, ChildSession, Queried, SessionWriter};
use crate::side::{self, Fork, thread};
use crate::thread::{Parent, describe, with_child};
use crate::{format, memory};

/// # Logs
///
/// Opens an empty log, or the file at `path`, plain, gzip or Zstandard. `format` is one that `capabilities` lists.
/// Left out, it is "dsh" for an empty log and is recognised for a file. A torn tail is only a warning.
///
/// A "wire" log adds what it records to its file. With `create`, that file is made if need be: at once if that is
/// true, and with its folder when there is something to record if it is "on-write". Opening and refreshing such a log ends
/// the turn of a process that has died, as interrupted.
///
/// With `from`, a plain file of Claude Code, Codex or pi is read from a compaction on, and the limit on size applies to
/// what is read. "context" reads what the model can still see, and gives the same side requests as all of the file.
/// "tail" reads at least the last 16 MB, for showing. Seqs and turns are counted from there. `until` is a byte offset
/// at which to stop: pass the `skippedBytes` of one part to get the part before it.
///
/// Input:  {path?, format?, create?, from?, until?}
/// Errors: IO; BAD_INPUT for an unknown or damaged file; TOO_LARGE; UNSUPPORTED for a newer format version
pub fn log_open(input: Input<'_>) -> Result<ViewedLog> {
    let args = input.args()?;
    let format = args.optional::<Cow<str>>("format")?;
    let path = args.optional::<Cow<str>>("path")?;
    match (path.as_deref().map(Path::new), format.as_deref()) {
        (Some(path), Some("wire")) if args.get("create").is("on-write") => {
            ViewedLog::create(path, Role::AwaitsFile, input.max_bytes)
        }
        (Some(path), Some("wire")) if args.optional("create")? == Some(true) => {
            ViewedLog::create(path, Role::Recorder, input.max_bytes)
        }
        (path, format) => {
            let extent = Extent::argument(&args)?;
            let file = path.map(LogFile::new).transpose()?.map(|file| LogFile { extent, ..file });
            ViewedLog::open(file, args.optional("until")?.unwrap_or(u64::MAX), format, input.max_bytes)
        }
    }
}

/// Adds the format's raw lines, in pieces of any size. A line is held back until its LF. The bytes are consumed even
/// when the call fails.
///
/// Input:  lines, not a JSON document
/// Result: {events, kept}: the number of events, and how many of the first are unchanged by this call
/// Errors: BAD_INPUT once a turn has ended after a damaged line of a DSH log
pub fn log_append<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    reply(log.append(input.bytes, input.max_bytes)?)
}

/// Reads what the log's file has gained, and follows an agent's session into another file. If the file has shrunk or been
/// rewritten, reading starts over. Only 4 KB at each end are compared, so an edit of the same length in between is missed
/// if the file has also grown.
///
/// Result: {events, kept}
/// Errors: as `sidelog_v1_log_open`; INVALID_ARGUMENT for a log that has no file
pub fn log_refresh<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    input.args()?;
    if log.file.is_none() && Saved::of(log).is_ok() {
        return reply(log.append(&[], input.max_bytes)?);
    }
    reply(log.refresh(input.max_bytes)?)
}

/// Describes the log. `header` is null if it has none, `events` is their number, `openTurn` is the number of the turn
/// in progress or null, `ownFrom` is the seq at which `sidelog_v1_thread_history` starts, and `warnings` are strings.
/// With `lasting`, `warnings` leaves out those that keep changing as a log grows: counts, and a torn last line.
/// `skippedBytes` is there if `from` left out the start of the file. `busy` is there for a wire log, and says that a turn
/// is being recorded.
///
/// With `env`, as for `sidelog_v1_list_sessions`, a coding agent's file also has a `status`. Its `state` is as in that
/// list, and `detail` is null or a clause about that. `id` is null if the file is not among the agent's sessions.
/// `successor` is null or the session that its process has gone on in, as listed. `subAgents` has those that wrote last.
/// A log of OpenCode's rows has one too. `rows`, as for that list, tells of its sub-agents and its directory's other sessions.
///
/// Input:  {lasting?, env?, rows?}
/// Result: {format, header, events, openTurn, ownFrom, boundaryDelivered, warnings, skippedBytes?, busy?,
///          status?: {state, detail, id, successor, subAgents: [{id, path, callId, task, state, progress}]},
///          thread?: {id, title, path, parent, route}, as from `sidelog_v1_thread_list`}
pub fn log_info<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let lasting = args.optional("lasting")?.unwrap_or(false);
    let queried = Queried::argument(&args)?;
    let status = log.status(queried.as_ref().map(Queried::environment).transpose()?, input.max_bytes);
    let busy = log.recorder().ok().map(|recorder| recorder.session().is_busy());
    let events = log.events();
    reply(object! {
        "format": log.format.name(),
        "header": OrNull(log.header()),
        "events": events.len(),
        "openTurn": OrNull(events.open_turn().map(|start| start.read().step.turn)),
        "ownFrom": thread::history_start(events),
        "boundaryDelivered": side::boundary_delivered(events),
        "warnings": if lasting { log.lasting_warnings() } else { log.warnings() },
        "skippedBytes": log.skipped(),
        "busy": busy,
        "status": status,
        "thread": Saved::of(log).ok().map(|saved| describe(saved, log.file.as_ref().map(LogFile::path))),
    })
}

/// The raw lines of a wire log or a thread that has no file, from the index `from` on, for a host that keeps them itself.
/// `sidelog_v1_log_append` reads them back.
///
/// Input:  {from?}
/// Result: the line {lines}, with the number of all its lines, an LF, and then the lines; not one JSON document
/// Errors: INVALID_ARGUMENT for a log of another format
pub fn log_lines<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let from = input.args()?.optional("from")?.unwrap_or(0);
    if Saved::of(log).is_err() {
        log.recorder()?;
    }
    let texts = log.source.texts_from(from);
    memory::room_for_result(texts.iter().map(|text| text.len() + 2).sum())?;
    let mut out = Output::of(object! { "lines": log.source.len() });
    out.push_raw("\n");
    for text in texts {
        // A blank line would not be counted when it is read back.
        out.push_raw(if text.is_empty() { "?" } else { text });
        out.push_raw("\n");
    }
    Ok(out)
}

/// The events from the seq `from` up to, but not including, `to`, as the host holds them in memory.
///
/// Input:  {from?, to?}
/// Result: [event]
pub fn log_events<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let events = log.events().until(args.optional("to")?.unwrap_or(usize::MAX));
    let from = args.optional("from")?.unwrap_or(0);
    memory::room_for_result(events.weight_from(from))?;
    reply(Array(events.since(from)))
}

/// The messages that a model sees after the first `at` events, with compaction and pruning applied.
///
/// Input:  {at?}
/// Result: [message]
pub fn log_messages<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let events = log.events().at(input.args()?.optional("at")?)?;
    memory::room_for_result(events.weight_from(0))?;
    reply(Surface::read(events)?.encoded())
}

/// Forks the log as if it had only `at` events. The seed is its first `keep` events, then `append`. Only the open
/// turn is read, however long the log.
///
/// Input:  {at?, live?}
/// Result: {keep, append, snapshot}
pub fn log_fork<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let events = log.events().at(args.optional("at")?)?;
    memory::room_for(2, events.open_turn().map_or(0, |start| events.weight_from(start.seq)))?;
    reply(Fork::of(events, &LiveChunk::argument(&args)?))
}

/// That fork as the log file of a new side thread. `id` is the child's session id, and `question` gives it its label.
///
/// Without `as`, or with "dsh", it is for DeepSeek Harness, in the parent's format version. With "claude-code", "codex",
/// "pi", "opencode", "copilot" or "qwen-code", it is a session that this agent resumes, from a log of any format: running
/// calls are marked as such, and the boundary is its last message. Then `id` must be a UUID, `title` takes the label's
/// place, and `cwd` is its working directory. Left out, that is the parent's if it exists, and else the process's. With
/// `env`, the parent's is where it works now, its open calls are marked as its state has them, and a session for Codex
/// names the server in Codex's settings.
///
/// With `handOver`, the agent is to take the work over. The session keeps the parent's title and has no boundary. Its last
/// message says where the work comes from, and which calls have no known outcome. Its history is cut to `budget` tokens,
/// as a side request's is. For another agent than the parent's, that is by default three quarters of its context window.
///
/// From a thread, it is a session for one of those agents, with the parent's history and then the answered questions.
///
/// Input:  {as?, at?, id?, question?, title?, cwd?, env?, handOver?, budget?}
/// Result: JSON Lines, not a JSON document
/// Errors: UNSUPPORTED for any other `as`; TOO_LARGE if the last prompt alone is over `budget`
pub fn log_child<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    with_parent(cx, handle, |log, parent| match args.optional::<Cow<str>>("as")?.filter(|name| name != "dsh") {
        Some(name) => {
            with_session(log, parent, format::writer_named(&name)?, &args, input.max_bytes, |it| Ok(it.text.into()))
        }
        None if Saved::of(log).is_ok() => {
            Err(ErrorKind::Unsupported.because("a thread can be forked only as a coding agent's session"))
        }
        None if args.get("handOver").is_true() => {
            Err(ErrorKind::InvalidArgument.because("`handOver` needs `as`, the coding agent that takes the work over"))
        }
        None => {
            let options = ChildOptions::read(&args)?;
            let events = log.events().at(options.at)?;
            memory::room_for_result(events.weight_from(0))?;
            Ok(side::child_log(log.header(), events, options.id.as_deref(), options.question.as_deref()).into())
        }
    })
}

/// Hands `work` the fork of `log` as a session of `writer`'s agent.
fn with_session<R>(
    log: &mut ViewedLog,
    parent: Option<Parent<'_>>,
    writer: &'static dyn SessionWriter,
    args: &Args<'_>,
    max_bytes: usize,
    work: impl FnOnce(ChildSession<'_>) -> Result<R>,
) -> Result<R> {
    let options = ChildOptions::read(args)?;
    if let Ok(saved) = Saved::of(log) {
        return with_child(saved, parent, writer, options, max_bytes, work);
    }
    let status = log.status(options.env.filter(|_| options.at.is_none()), max_bytes);
    work(ChildSession::of(log, status.as_ref(), writer, &options, max_bytes)?)
}

/// Writes that session as a new file, where the agent `as` keeps its own. `env` is as for
/// `sidelog_v1_list_sessions`. `command` is the program and the arguments that resume it when run in `cwd`. The file is
/// whole or absent, and replaces none. A side thread is dated before the agent's latest session in `cwd`, which so stays the
/// latest. Codex's title is added to its index of names.
///
/// OpenCode reads no file in place: run `import` in `cwd` first, and then delete `path`. `cut` is there if a hand-over was
/// cut, with the estimate for all of it and the number of results and messages that this cost.
///
/// Input:  {as, env, at?, id?, question?, title?, cwd?, handOver?, budget?}
/// Result: {id, path, cwd, command: [string], import?: [string], cut?: {budget, tokens, shortened, leftOut}}
/// Errors: as `sidelog_v1_log_child`; IO
pub fn log_save_child<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    let args = input.args()?;
    with_parent(cx, handle, |log, parent| {
        let writer = format::writer_named(&args.required::<Cow<str>>("as")?)?;
        let (format, env) = (format::named(writer.format())?, Environment::argument(&args)?);
        with_session(log, parent, writer, &args, input.max_bytes, |session| reply(session.save(format, env)?))
    })
}

/// The sessions that coding agents keep on this machine, the latest first: those of the project of `cwd`, and those whose
/// id starts with `id`, where these are given. `env` is an object of environment variables, for HOME and the agents'
/// own; the library reads none by itself. `title` and `cwd` may be null, `lastActive` is in milliseconds since 1970, and
/// `warnings` name what could not be read. Nothing is written or locked.
///
/// `state` is "working", "waiting" for a person, "idle", "ended" or "unknown". `kind` is "main", "side", "empty",
/// "unused-fork" or "sub-agent", which is found only by `id`. With `cwd`, the session that a person there most likely
/// means is the `default`, if any is a main one.
///
/// OpenCode's sessions are in a database, which the host queries. `rows` is a string of lines as an "opencode" log has them:
/// each session's row, and its first and last messages with their parts. Its `path` is the row's `database`, "#" and its id.
/// `format` lists only that agent's, so a host can learn from a row for each directory which are worth querying.
///
/// Input:  {env, cwd?, id?, format?, rows?}
/// Result: {sessions: [{format, id, title, cwd, running, state, kind, default, lastActive, path}], warnings}
pub fn list_sessions(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    let (cwd, id): (Option<Cow<str>>, Option<Cow<str>>) = (args.optional("cwd")?, args.optional("id")?);
    let (variables, queried) = (Environment::argument(&args)?, Queried::argument(&args)?);
    let env = queried.as_ref().map_or(Ok(variables), Queried::environment)?;
    let only = args.optional::<Cow<str>>("format")?.map(|name| format::named(&name)).transpose()?;
    let formats = format::ALL.chunks(1).find(|it| only.is_some_and(|only| only.name() == it[0].name()));
    require_files()?;
    let project = cwd.map(|cwd| Project::around(Path::new(&*cwd), env.home().as_deref()));
    let mut search = Search::new(env, project, id.as_deref().unwrap_or_default());
    let sessions = sessions::list(formats.unwrap_or(format::ALL), &mut search, input.max_bytes);
    reply(object! { "sessions": sessions, "warnings": search.warnings })
}
