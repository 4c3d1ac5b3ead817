//! Recording where a thread's parent stood at the fork, and finding that point again after the parent has grown.
//!
//! A thread's `fork` line has the parent's path, its number of lines and a checksum of the last one, instead of a copy
//! of its history. The checksum detects a parent that has been rewritten since.

use std::path::Path;

use crate::clock;
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::format;
use crate::format::thread::{NAME, Saved};
use crate::json::{Encode, Json, JsonBuf, OrNull, clip, object, to_size};
use crate::log::{Environment, Events, Extent, LastRequest, LogFile, OpenLog};
use crate::platform;
use crate::provider::{self, Missing};
use crate::recorder::Credentials;
use crate::sessions::{ChildOptions, ChildSession, SessionWriter, State, Status, ThreadSoFar};

/// The log that a thread is forked from, with what only its handle knows.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub log: &'a OpenLog,
    pub credentials: &'a Credentials,
    /// The URL path of a request that its recorder saw but has no dialect for. It explains why the log has no request.
    pub unread_path: Option<&'a str>,
}

impl Parent<'_> {
    /// The parent agent's last request as of `events`, with its credentials put back. `env` locates the agent's
    /// settings, which may block images or redirect its server.
    pub fn last_request(
        self,
        events: Events<'_>,
        env: Option<Environment<'_>>,
        blocks_images: bool,
    ) -> Result<LastRequest> {
        self.log.room_to_convert(events)?;
        let mut last = self.log.last_request(events, blocks_images || self.blocks_images(env));
        match (last.refusal.clone(), self.unread_path) {
            (Some(refusal), Some(path)) if refusal.reason() == Some(Reason::NoRequest) => {
                let (path, known) = (clip(path, 200), provider::choices());
                let why =
                    format_args!("a request went to {path:?}, which is none of the APIs that can be read: {known}");
                return Err(ErrorKind::InvalidArgument.because(why).with_reason(Reason::NoRequest));
            }
            (refusal, _) => refusal.map_or(Ok(()), Err)?,
        }
        self.credentials.restore(&mut last);
        if let Some((server, env)) = last.server.as_mut().zip(env) {
            server.check_settings(self.log.format, env);
        }
        Ok(last)
    }

    fn blocks_images(self, env: Option<Environment<'_>>) -> bool {
        let cwd = self.log.header().get("cwd").str();
        env.is_some_and(|env| self.log.format.blocks_images(env, cwd.as_deref().map(Path::new)))
    }

    fn path(&self) -> Option<&str> {
        self.log.file.as_ref()?.path().to_str()
    }

    /// `{format, id, path, cwd}`. A log of Gemini CLI has no `cwd`, but its line `fork` may.
    pub(super) fn identity<'a>(&'a self, fork: Json<'a>) -> impl Encode + 'a {
        let [id, cwd] = self.log.header().pick(["id", "cwd"]);
        let cwd = cwd.or(fork.get("cwd"));
        // Every wire log has its format's name for an id.
        let id = OrNull(Some(id).filter(|id| !id.is(self.log.format.name())));
        object! { "format": self.log.format.name(), "id": id, "path": OrNull(self.path()), "cwd": OrNull(cwd) }
    }

    /// The `fork` line for the parent as it is now, or after its first `at` events.
    pub(super) fn fork_line(
        self,
        at: Option<usize>,
        live: Json<'_>,
        env: Option<Environment<'_>>,
        max_bytes: usize,
    ) -> Result<JsonBuf> {
        let Self { log, .. } = self;
        if log.format.name() == NAME {
            return Err(
                ErrorKind::InvalidArgument.because("`parent` is a thread; ask in it, or fork it into a session")
            );
        }
        let (events, are_events) = (log.events().at(at)?, log.format.lines_are_events());
        let status = env.filter(|_| at.is_none() && platform::HAS_FILES);
        let status = status.and_then(|env| Status::of(log, format::ALL, env, &mut None, max_bytes));
        let from = log.file.as_ref().and_then(|file| file.extent.word());
        let lines = if are_events { events.len() } else { log.source.len() };
        Ok(JsonBuf::of(object! {
            "type": "fork", "time": clock::now(), "format": log.format.name(), "path": self.path(), "from": from,
            "bytes": log.file.as_ref().and_then(|file| file.seen).map(|seen| seen.size), "skipped": log.skipped(),
            "lines": lines, "crc": checksum_of_line(log, lines), "at": at.or(are_events.then_some(lines)), "live": live,
            "cwd": status.as_ref().and_then(|status| status.session.as_ref()?.cwd.as_deref()?.to_str()),
            "state": status.as_ref().map(|status| status.state.word()),
            "account": status.as_ref().and_then(Status::account),
            "blocksImages": self.blocks_images(env).then_some(true),
            "rows": self.changing_rows(),
        }))
    }

    /// The parent's lines, if they are database rows that its agent updates in place. No later query could return them
    /// as they are now, so the `fork` line keeps a copy.
    fn changing_rows(self) -> Option<String> {
        let Self { log, .. } = self;
        log.format.stored_rows(&*log.reading.reader, log.resolver()).filter(|_| log.file.is_none())?;
        Some(log.source.texts_from(0).into_iter().flat_map(|line| [line, "\n"]).collect())
    }
}

/// The CRC-32 of the line `number`, counted from 1 among those that the log holds.
fn checksum_of_line(log: &OpenLog, number: usize) -> Option<u64> {
    let index = number.checked_sub(1)?;
    Some(u64::from(match log.format.lines_are_events() {
        true => crc32fast::hash(log.events().get(index)?.text().json().raw().as_bytes()),
        false => crc32fast::hash(log.source.lines().nth(index)?.bytes),
    }))
}

/// How many lines of `log` there were at `fork`, if it still has them.
fn lines_at(fork: Json<'_>, log: &OpenLog) -> Option<usize> {
    let [lines, checksum, skipped, bytes] = fork.pick(["lines", "crc", "skipped", "bytes"]).map(Json::count);
    // If `skipped` differs from the fork's, `log` was read from another compaction on, and `lines` does not count from
    // the same start. It then matches only if its file has the size `bytes` that it had at the fork.
    let ends_there = || log.file.as_ref()?.seen.filter(|seen| Some(seen.size) == bytes).map(|_| log.source.len());
    let lines = if log.skipped() == skipped { to_size(lines?) } else { ends_there()? };
    (checksum_of_line(log, lines) == checksum).then_some(lines)
}

fn lost(why: impl std::fmt::Display) -> Error {
    ErrorKind::InvalidArgument.because(why).with_reason(Reason::NoParent)
}

/// Reads the parent's file, up to `fork` or else to where its session is now.
fn open(fork: Json<'_>, is_at_fork: bool, max_bytes: usize) -> Result<OpenLog> {
    let [name, path, from, bytes] = fork.pick(["format", "path", "from", "bytes"]);
    let name =
        name.str().ok_or_else(|| lost("the thread's file has lost the line that says where its parent stood"))?;
    let format = format::named(&name)?;
    let path =
        path.str().ok_or_else(|| lost("the thread's parent had no file and is not open, so it can only be read"))?;
    let path = Path::new(&*path);
    let moved = (!is_at_fork || !path.exists()).then(|| format.moved(path)).flatten();
    let path = moved.as_deref().unwrap_or(path);
    if !path.exists() {
        return Err(lost(format_args!("the thread's parent, {}, is gone, so it can only be read", path.display())));
    }
    let extent = Extent::named(from).unwrap_or(Extent::Whole);
    let until = bytes.count().filter(|_| is_at_fork).unwrap_or(u64::MAX);
    OpenLog::open(Some(LogFile { extent, ..LogFile::new(path)? }), until, Some(format), format::ALL, max_bytes)
}

/// The parent from the rows that `fork` has kept.
fn from_rows(fork: Json<'_>, max_bytes: usize) -> Result<OpenLog> {
    let [name, rows] = fork.pick(["format", "rows"]).map(|it| it.str().unwrap_or_default());
    let format = format::named(&name)?;
    let mut log = OpenLog::empty(format, Some(format));
    log.append(rows.as_bytes(), max_bytes)?;
    Ok(log)
}

/// Hands `work` the parent as it was at `fork`, and its events then. `given` is its handle, if that is open.
pub(super) fn at_fork<R>(
    fork: Json<'_>,
    given: Option<Parent<'_>>,
    max_bytes: usize,
    work: impl FnOnce(Parent<'_>, Events<'_>) -> Result<R>,
) -> Result<R> {
    let rewritten = || lost("the thread's parent has been rewritten since the thread began; catch up with it to go on");
    let (opened, cut, none);
    let (log, lines) = match given.and_then(|it| Some((it.log, lines_at(fork, it.log)?))) {
        _ if fork.has("rows") => {
            opened = from_rows(fork, max_bytes)?;
            (&opened, opened.source.len())
        }
        Some(found) => found,
        None if given.is_some() && !fork.has("path") => return Err(rewritten()),
        None => {
            opened = open(fork, true, max_bytes)?;
            (&opened, lines_at(fork, &opened).ok_or_else(rewritten)?)
        }
    };
    let log = if lines < log.source.len() {
        cut = log.first_lines(lines)?;
        &cut
    } else {
        log
    };
    none = Credentials::default();
    let events = log.events().at(fork.get("at").count().map(to_size))?;
    work(Parent { log, ..given.unwrap_or(Parent { log, credentials: &none, unread_path: None }) }, events)
}

/// Hands `work` the parent as it is now, and a new `fork` line for that point.
pub(super) fn caught_up<R>(
    fork: Json<'_>,
    given: Option<Parent<'_>>,
    env: Option<Environment<'_>>,
    max_bytes: usize,
    work: impl FnOnce(Parent<'_>, JsonBuf) -> Result<R>,
) -> Result<R> {
    let (opened, credentials);
    let parent = match given {
        Some(parent) => parent,
        None => {
            (opened, credentials) = (open(fork, false, max_bytes)?, Credentials::default());
            Parent { log: &opened, credentials: &credentials, unread_path: None }
        }
    };
    work(parent, parent.fork_line(None, Json::ABSENT, env, max_bytes)?)
}

/// Why the parent's open calls had no result at `fork`, and what else was known of it.
pub(super) fn status_at(fork: Json<'_>) -> (Missing, Option<String>) {
    let [state, account] = fork.pick(["state", "account"]).map(Json::str);
    (state.and_then(|word| State::named(&word)).map_or(Missing::Running, |it| it.missing()), account.map(String::from))
}

/// Hands `work` a session that has the parent's history at the fork, and then the thread's questions and answers.
pub fn with_child<R>(
    saved: &Saved,
    given: Option<Parent<'_>>,
    writer: &'static dyn SessionWriter,
    options: ChildOptions<'_>,
    max_bytes: usize,
    work: impl FnOnce(ChildSession<'_>) -> Result<R>,
) -> Result<R> {
    if options.at.is_some() {
        return Err(ErrorKind::InvalidArgument.because("a thread is forked whole; leave `at` out"));
    }
    let fork = saved.fork.json();
    let ((missing, account), cwd) = (status_at(fork), fork.get("cwd").str());
    let thread = ThreadSoFar { title: saved.title(), answers: &saved.answers, missing, account, cwd };
    at_fork(fork, given, max_bytes, |parent, events| {
        let options = ChildOptions { at: Some(events.len()), thread: Some(thread), ..options };
        work(ChildSession::of(parent.log, None, writer, &options, max_bytes)?)
    })
}
