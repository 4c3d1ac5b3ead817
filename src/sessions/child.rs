//! A fork as a session that a coding agent resumes.
//!
//! Into the agent that wrote the log, its own lines are copied, so that nothing is lost and the child's first request
//! starts with the parent's last. Into another, the conversation is retold. Either way, each call that is running gets a
//! result that says so, and then comes the boundary.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{self, Path};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use uuid::Uuid;

use super::retold::{retell, retell_answers, running_calls};
use super::state::is_recent;
use super::status::Status;
use super::writer::{NewSession, SessionWriter, new_uuid};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Args, Encode, clip, object};
use crate::log::{Environment, Format, LogFile, OpenLog, Project, Reading, Search, Surface};
use crate::provider::Missing;
use crate::side::{Fork, boundary_message, is_mid_step, thread};
use crate::{clock, platform};

pub struct ChildOptions<'a> {
    pub at: Option<usize>,
    pub id: Option<Cow<'a, str>>,
    pub question: Option<Cow<'a, str>>,
    pub cwd: Option<Cow<'a, str>>,
    pub env: Option<Environment<'a>>,
    pub thread: Option<ThreadSoFar<'a>>,
}

/// A side thread that goes on in the session, with what was known of the parent when it began.
pub struct ThreadSoFar<'a> {
    pub title: &'a str,
    pub answers: &'a [[String; 2]],
    pub missing: Missing,
    pub account: Option<String>,
    pub cwd: Option<Cow<'a, str>>,
}

impl<'a> ChildOptions<'a> {
    pub fn read(args: &Args<'a>) -> Result<Self> {
        let [id, question, cwd] = ["id", "question", "cwd"].map(|name| args.optional(name));
        Ok(Self {
            at: args.optional("at")?,
            id: id?,
            question: question?,
            cwd: cwd?,
            env: Environment::optional(args)?,
            thread: None,
        })
    }
}

pub struct ChildSession<'a> {
    writer: &'static dyn SessionWriter,
    session: NewSession<'a>,
    pub text: Vec<u8>,
}

impl<'a> ChildSession<'a> {
    pub fn of(
        log: &'a OpenLog,
        status: Option<&Status>,
        writer: &'static dyn SessionWriter,
        options: &ChildOptions<'a>,
    ) -> Result<Self> {
        let events = log.events().at(options.at)?;
        log.room_to_convert(events)?;
        let messages = Surface::read(events)?.messages;
        let is_mid_step = is_mid_step(events);
        let running = running_calls(&messages, is_mid_step);
        // With no call running, the snapshot holds only the reply that is still streaming, which no message has yet.
        let streaming = if running.is_empty() { Fork::of(events, &[]).snapshot } else { None };
        let (time, side) = (clock::now(), options.thread.as_ref());
        let snapshot =
            streaming.into_iter().chain(side.and_then(|it| it.account.clone())).reduce(|a, b| format!("{a}\n\n{b}"));
        // The header has the directory that the parent began in. It may have entered a worktree since.
        let works_in = status.and_then(|status| status.session.as_ref()?.cwd.as_deref()?.to_str());
        let parents =
            works_in.or(side.and_then(|it| it.cwd.as_deref())).map(Cow::from).or_else(|| log.header().get("cwd").str());
        let session = NewSession {
            id: writer.id(options.id.as_deref().map_or_else(|| Ok(new_uuid()), parse_id)?),
            cwd: working_directory(options.cwd.as_deref(), parents.as_deref())?,
            time,
            timestamp: clock::iso(time),
            title: options
                .question
                .as_deref()
                .map_or_else(|| side.map_or(thread::NEW_THREAD_TITLE, |it| it.title).into(), thread::label),
            boundary: boundary_message(None, snapshot.as_deref())?,
            turns: side.map(|it| retell_answers(it.answers)).unwrap_or_default(),
            parent_path: log.file.as_ref().map(LogFile::path),
            missing: side.map(|it| it.missing).or(status.map(|it| it.state.missing())).unwrap_or(Missing::Running),
            env: options.env,
        };

        let copy = |it: &Reading| writer.copy(&session, &*it.reader, it.store.resolver(&log.source), &running);
        let copy = (log.format.name() == writer.format()).then(|| log.with_reading_of(events, copy)?).flatten();
        let lines = copy.unwrap_or_else(|| writer.retell(&session, &retell(&messages, is_mid_step, session.missing)));
        Ok(Self { writer, session, text: lines.0 })
    }

    /// Writes it where its agent looks for sessions, and gives `{id, path, cwd, command}`. `format` is that agent's.
    pub fn save(self, format: &dyn Format, env: Environment<'_>) -> Result<impl Encode + use<>> {
        let no_home = || ErrorKind::InvalidArgument.because("HOME is not set, so the agent's folder cannot be found");
        let path = self.writer.path(&self.session, env).ok_or_else(no_home)?;
        let path = path::absolute(&path).map_err(|error| Error::io("find", &path, &error))?;
        let name = as_text(&path)?;
        for (name, text) in self.writer.companions(&self.session) {
            write_new(&path.with_file_name(name), &text, None)?;
        }
        write_new(&path, &self.text, self.time_behind_the_latest(format, env))?;
        let (command, import) = (self.writer.command(&self.session, &name), self.writer.import(&name));
        Ok(
            object! { "id": self.session.id, "path": name, "cwd": self.session.cwd, "command": command, "import": import },
        )
    }

    /// `claude --continue` and its like open the session whose file was written last. A fork that nobody has opened must
    /// not be that one, so it is dated before the user's latest there, and before its parent.
    fn time_behind_the_latest(&self, format: &dyn Format, env: Environment<'_>) -> Option<SystemTime> {
        /// Some file systems keep times only to two seconds.
        const MARGIN: Duration = Duration::from_secs(2);
        let sessions = format.sessions(&mut Search::new(env, Some(Project::only(self.session.cwd.as_ref())), ""));
        let latest = sessions.iter().max_by_key(|session| session.last_active).map(|session| &*session.path);
        // Claude Code deletes sessions that are a month old, so a fork of an old log must not take that log's age.
        let parent =
            self.session.parent_path.filter(|path| modified(path).map(clock::millis_of).is_some_and(is_recent));
        [latest, parent].into_iter().flatten().filter_map(modified).min()?.checked_sub(MARGIN)
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// The agents find a session by a UUID in its file's name.
fn parse_id(id: &str) -> Result<Uuid> {
    let why = || format!("`id` must be a UUID for this agent to resume the session, not `{}`", clip(id, 40));
    Uuid::try_parse(id).map_err(|_| ErrorKind::InvalidArgument.because(why()))
}

/// The one that was given, else the parent's, else, for a log from another machine, this process's.
fn working_directory(given: Option<&str>, parents: Option<&str>) -> Result<String> {
    if !platform::HAS_FILES {
        // There is no directory to look in, and none of this process's own.
        let missing = || ErrorKind::InvalidArgument.because("the log names no working directory; give `cwd`");
        return given.or(parents).map(String::from).ok_or_else(missing);
    }
    let parents = parents.filter(|cwd| Path::new(cwd).is_absolute() && Path::new(cwd).is_dir());
    let directory = given.or(parents).map_or_else(env::current_dir, path::absolute);
    as_text(&directory.map_err(|error| Error::io("find", Path::new(given.unwrap_or(".")), &error))?)
}

fn as_text(path: &Path) -> Result<String> {
    let not_utf8 = || ErrorKind::InvalidArgument.because(format_args!("the path {} is not UTF-8", path.display()));
    path.to_str().map(String::from).ok_or_else(not_utf8)
}

/// Makes the file `path`, whole or not at all, with the time `modified` if that is given.
///
/// An agent would resume half a session, which has no boundary, as the parent itself. So the text is written under a
/// name that no agent lists, and gets its own only then. No file is ever replaced, so no `id` can harm another session.
pub fn write_new(path: &Path, text: &[u8], modified: Option<SystemTime>) -> Result<()> {
    if let Some(folder) = path.parent() {
        platform::create_private_dir(folder).map_err(|error| Error::io("create", folder, &error))?;
    }
    let partial = path.with_file_name(format!(".sidelog-{:016x}.partial", platform::random()));
    let mut file = platform::create_private(&partial).map_err(|error| Error::io("create", path, &error))?;
    let written = file
        .write_all(text)
        .and_then(|()| modified.map_or(Ok(()), |time| file.set_modified(time)))
        .and_then(|()| platform::sync_file(&file));
    drop(file);
    let saved = written
        .map_err(|error| Error::io("write", path, &error))
        .and_then(|()| give_name(&partial, path).map_err(|error| Error::io("create", path, &error)));
    _ = platform::remove_file(&partial);
    saved
}

/// A link fails if the name is taken, where a rename would replace the file. Not every file system has links.
fn give_name(file: &Path, name: &Path) -> io::Result<()> {
    match fs::hard_link(file, name) {
        Err(_) if name.symlink_metadata().is_err() => platform::rename(file, name),
        linked => linked,
    }
}
