//! A fork as a session that a coding agent resumes: a side thread, or a hand-over of the work itself.
//!
//! Into the agent that wrote the log, its own lines are copied, so that nothing is lost and the child's first request
//! starts with the parent's last. Into another, the conversation is converted. Either way, each call that is running
//! gets a result that says why it has none, and then comes the boundary or the hand-over's note.

use std::borrow::Cow;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{self, Path};
use std::time::{Duration, SystemTime};
use std::{env, fs, mem};

use uuid::Uuid;

use super::convert::{convert_answers, convert_messages, running_calls};
use super::hand_over::{Cut, Origin, default_budget, fit};
use super::state::is_recent;
use super::status::Status;
use super::title::title_of_log;
use super::writer::{NewSession, SessionWriter, new_uuid};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Args, Encode, clip, collapse_whitespace, object};
use crate::log::{Environment, Format, LogFile, OpenLog, Project, Reading, Search, Surface};
use crate::model::Author;
use crate::provider::Missing;
use crate::side::{Fork, boundary_message, is_mid_step, thread};
use crate::{clock, platform};

const UNTITLED: &str = "Continued session";

/// The caller's options for a fork into a session.
pub struct ChildOptions<'a> {
    /// How many of the parent's events to keep. `None` keeps all.
    pub at: Option<usize>,
    pub id: Option<Cow<'a, str>>,
    pub question: Option<Cow<'a, str>>,
    pub title: Option<Cow<'a, str>>,
    pub is_hand_over: bool,
    /// The most tokens that a hand-over may take.
    pub budget: Option<u64>,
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
        let [id, question, title, cwd] = ["id", "question", "title", "cwd"].map(|name| args.optional(name));
        let (is_hand_over, budget) = (args.optional("handOver")?.unwrap_or(false), args.optional("budget")?);
        if budget.is_some() && !is_hand_over {
            return Err(ErrorKind::InvalidArgument.because("`budget` goes only with `handOver`"));
        }
        Ok(Self {
            at: args.optional("at")?,
            id: id?,
            question: question?,
            title: title?,
            is_hand_over,
            budget,
            cwd: cwd?,
            env: Environment::optional(args)?,
            thread: None,
        })
    }

    /// The new session's details. `closing_note` is left empty, for `ChildSession::of` to fill in.
    fn new_session(
        &self,
        log: &'a OpenLog,
        status: Option<&Status>,
        writer: &dyn SessionWriter,
        max_bytes: usize,
    ) -> Result<NewSession<'a>> {
        let (time, side, parent) = (clock::now(), self.thread.as_ref(), status.and_then(|it| it.session.as_ref()));
        // The header has the directory that the parent began in. It may have entered a worktree since.
        let works_in = parent.and_then(|parent| parent.cwd.as_deref()?.to_str());
        let parents =
            works_in.or(side.and_then(|it| it.cwd.as_deref())).map(Cow::from).or_else(|| log.header().get("cwd").str());
        let given = self.title.as_deref().map(|title| collapse_whitespace(title).collect::<String>());
        let given = given.filter(|title| !title.is_empty());
        let (title, missing) = if self.is_hand_over {
            // Whatever becomes of the parent's calls, this session will never get their results.
            (given.or_else(|| title_of_log(log, parent, max_bytes)).unwrap_or(UNTITLED.into()), Missing::Unknown)
        } else {
            let title = given.or(self.question.as_deref().map(thread::label));
            let missing = side.map(|it| it.missing).or(status.map(|it| it.state.missing()));
            let untitled = side.map_or(thread::NEW_THREAD_TITLE, |it| it.title);
            (title.unwrap_or(untitled.into()), missing.unwrap_or(Missing::Running))
        };
        Ok(NewSession {
            id: writer.id(self.id.as_deref().map_or_else(|| Ok(new_uuid()), parse_id)?),
            cwd: working_directory(self.cwd.as_deref(), parents.as_deref())?,
            time,
            timestamp: clock::iso(time),
            title,
            closing_note: String::new(),
            turns: side.map(|it| convert_answers(it.answers)).unwrap_or_default(),
            parent_path: log.file.as_ref().map(LogFile::path),
            missing,
            env: self.env,
        })
    }
}

/// The new session's file, rendered in `text` but not yet saved.
pub struct ChildSession<'a> {
    writer: &'static dyn SessionWriter,
    session: NewSession<'a>,
    is_hand_over: bool,
    /// What was cut from a hand-over to fit its budget.
    cut: Option<Cut>,
    pub text: Vec<u8>,
}

impl<'a> ChildSession<'a> {
    pub fn of(
        log: &'a OpenLog,
        status: Option<&Status>,
        writer: &'static dyn SessionWriter,
        options: &ChildOptions<'a>,
        max_bytes: usize,
    ) -> Result<Self> {
        let events = log.events().at(options.at)?;
        log.room_to_convert(events)?;
        let mut messages = Surface::read(events)?.messages;
        let is_mid_step = is_mid_step(events);
        let running = running_calls(&messages, is_mid_step);
        // With no call running, the snapshot holds only the reply that is still streaming, which no message has yet.
        let streaming = if running.is_empty() { Fork::of(events, &[]).snapshot } else { None };
        let mut session = options.new_session(log, status, writer, max_bytes)?;
        let is_same_agent = log.format.name() == writer.format();
        let (mut can_copy, mut conversation, mut cut) = (is_same_agent, None, None);

        if options.is_hand_over {
            // A boundary would tell the model to leave alone the very work that it is given.
            let before = messages.len();
            messages.retain(|message| message.author != Author::Boundary);
            can_copy &= messages.len() == before && session.turns.is_empty();
            let history = conversation.insert(convert_messages(&messages, is_mid_step, session.missing));
            history.extend(mem::take(&mut session.turns));
            let origin = Origin { agent: log.format.agent(), is_same_agent, status, snapshot: streaming };
            session.closing_note = origin.note(history);
            // An agent's own session is known to fit it.
            let usual = || (!is_same_agent).then(|| default_budget(writer.context_window(options.env)));
            if let Some(budget) = options.budget.or_else(usual) {
                cut = fit(history, &session.closing_note, budget)?;
            }
        } else {
            let account = options.thread.as_ref().and_then(|thread| thread.account.clone());
            let snapshot = streaming.into_iter().chain(account).reduce(|a, b| format!("{a}\n\n{b}"));
            session.closing_note = boundary_message(None, snapshot.as_deref())?;
        }

        let copy = |it: &Reading| writer.copy(&session, &*it.reader, it.store.resolver(&log.source), &running);
        let copy = (can_copy && cut.is_none()).then(|| log.with_reading_of(events, copy)?).flatten();
        let lines = copy.unwrap_or_else(|| {
            writer.convert(
                &session,
                &conversation.unwrap_or_else(|| convert_messages(&messages, is_mid_step, session.missing)),
            )
        });
        Ok(Self { writer, session, is_hand_over: options.is_hand_over, cut, text: lines.0 })
    }

    /// Writes it where its agent looks for sessions, and returns the command that resumes it. `format` is that agent's.
    pub fn save(self, format: &dyn Format, env: Environment<'_>) -> Result<impl Encode + use<>> {
        let no_home = || ErrorKind::InvalidArgument.because("HOME is not set, so the agent's folder cannot be found");
        let path = self.writer.path(&self.session, env).ok_or_else(no_home)?;
        let path = path::absolute(&path).map_err(|error| Error::io("find", &path, &error))?;
        let name = as_text(&path)?;
        for (name, text) in self.writer.companions(&self.session) {
            write_new(&path.with_file_name(name), &text, None)?;
        }
        // A hand-over is the user's latest session from now on.
        let modified = (!self.is_hand_over).then(|| self.time_behind_the_latest(format, env)).flatten();
        write_new(&path, &self.text, modified)?;
        if let Some((index, line)) = self.writer.title_line(&self.session, env) {
            // The session is whole without it, and the agent then calls it by its first prompt.
            _ = append_line(&index, &line.0);
        }
        let (command, import) = (self.writer.command(&self.session, &name), self.writer.import(&name));
        Ok(
            object! { "id": self.session.id, "path": name, "cwd": self.session.cwd, "command": command, "import": import, "cut": self.cut },
        )
    }

    /// `claude --continue` and its like open the session whose file was written last. A fork that nobody has opened
    /// must not be that one, so it is dated before the user's latest there, and before its parent.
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

/// The child's working directory: `given`, else the parent's, else this process's if the parent's does not exist here.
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

/// Adds `line` in one write, as the agent itself does, so that neither can land inside the other's.
fn append_line(path: &Path, line: &[u8]) -> io::Result<()> {
    // Creates the file with private permissions. It fails harmlessly if the file exists.
    _ = platform::create_private(path);
    let mut file = fs::OpenOptions::new().read(true).append(true).open(path)?;
    let mut last = [b'\n'];
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last)?;
    }
    // If the file ends in the middle of a line, start a new one, or `line` would be joined to it and lost.
    file.write_all(&[if last == *b"\n" { &b""[..] } else { b"\n" }, line].concat())
}

/// A link fails if the name is taken, where a rename would replace the file. Not every file system has links.
fn give_name(file: &Path, name: &Path) -> io::Result<()> {
    match fs::hard_link(file, name) {
        Err(_) if name.symlink_metadata().is_err() => platform::rename(file, name),
        linked => linked,
    }
}
