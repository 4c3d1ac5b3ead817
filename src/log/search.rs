//! A search for the sessions that agents keep on this machine, which each format answers for its own agent.
//!
//! Each agent has its own folders and file names. What they share is here: the filters, the description of a session,
//! and walking directories so that one that cannot be read is a warning and hides no others.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::foreign::modified;
use super::project::Project;
use crate::error::{Error, Result};
use crate::json::{Args, Json, Object};
use crate::platform::{self, Process};

/// The environment variables that a host passed. The library reads none itself, because another thread of the host may
/// be setting one.
#[derive(Clone, Copy)]
pub struct Environment<'a>(Json<'a>);

impl<'a> Environment<'a> {
    /// A call's `env` argument.
    pub fn argument(args: &Args<'a>) -> Result<Self> {
        args.required("env").map(|Object(variables)| Self(variables))
    }

    /// The same where it may be left out.
    pub fn optional(args: &Args<'a>) -> Result<Option<Self>> {
        Ok(args.optional("env")?.map(|Object(variables)| Self(variables)))
    }

    pub fn home(self) -> Option<PathBuf> {
        platform::HOME_VARIABLES.iter().find_map(|name| self.value(name)).map(PathBuf::from)
    }

    /// The path that the variable `name` holds.
    pub fn path(self, name: &str) -> Option<PathBuf> {
        self.expand(&self.value(name)?)
    }

    /// `path`, with a leading `~` made the home directory.
    pub fn expand(self, path: &str) -> Option<PathBuf> {
        if let Ok(rest) = Path::new(path).strip_prefix("~") { Some(self.home()?.join(rest)) } else { Some(path.into()) }
    }

    pub fn value(self, name: &str) -> Option<String> {
        self.0.get(name).str().filter(|value| !value.is_empty()).map(String::from)
    }
}

/// A conversation that an agent keeps. It may be several files, and may move.
#[derive(Default)]
pub struct Session {
    pub id: String,
    /// The file that its agent writes to now.
    pub path: PathBuf,
    /// The file that has its first prompt, if that is another.
    pub first_path: Option<PathBuf>,
    /// The directory that the agent works in.
    pub cwd: Option<PathBuf>,
    /// The name that the person or the agent gave it.
    pub title: Option<String>,
    /// When its log was last written, in milliseconds since 1970.
    pub last_active: i64,
    pub kind: SessionKind,
    pub presence: Presence,
    pub activity: Activity,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum SessionKind {
    #[default]
    Main,
    /// A chat that the agent itself keeps beside another.
    Side,
    SubAgent,
    /// A fork of ours that nobody has asked anything.
    UnusedFork,
    /// It was opened, and nothing was asked in it.
    Empty,
}

/// What is known of the process that writes a session.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Presence {
    /// It runs, with its process id if that is known.
    Alive(Option<u64>),
    /// Its agent marks the sessions that it has open, and no live process has marked this one.
    Gone,
    /// There is no sign of it. One in another container, or of a release that leaves no mark, has none either.
    #[default]
    NotFound,
    /// The system does not show its processes.
    Hidden,
}

/// What a session is doing, if its process lives.
#[derive(Clone, Default, PartialEq)]
pub enum Activity {
    Idle,
    Working,
    /// Waiting for a person, with the agent's words for why, such as "permission prompt".
    Waiting(String),
    /// A call is open, and the agent logs a call that waits for permission as it does one that runs. It has the shell
    /// commands among them, which can be looked for among the processes.
    Calling(Vec<String>),
    #[default]
    Unknown,
}

/// The log of an agent that another has started.
pub struct SubAgent {
    pub path: PathBuf,
    /// The call that started it, if the agent records that.
    pub call_id: Option<String>,
}

/// Which sessions are wanted, and what could not be read on the way to them.
pub struct Search<'a> {
    pub env: Environment<'a>,
    /// `None` is every directory.
    pub project: Option<Project>,
    /// The prefix of the wanted ids. Empty matches all.
    id_start: &'a str,
    /// The one log that is wanted, with its links resolved, and the directory that it names.
    only: Option<(PathBuf, Option<PathBuf>)>,
    /// Logs that were last written before this time are passed over.
    pub since: i64,
    pub warnings: Vec<String>,
    processes: OnceCell<Option<Vec<Process>>>,
}

impl<'a> Search<'a> {
    pub fn new(env: Environment<'a>, project: Option<Project>, id_start: &'a str) -> Self {
        Self { env, project, id_start, only: None, since: i64::MIN, warnings: Vec::new(), processes: OnceCell::new() }
    }

    /// From here on, wants only the session of the file `path`, if that is where its agent keeps it.
    pub fn narrow_to_file(&mut self, path: &Path, cwd: Option<&Path>) {
        self.only = Some((platform::resolve(path).unwrap_or_else(|_| path.into()), cwd.map(PathBuf::from)));
        (self.project, self.since) = (None, i64::MIN);
    }

    /// From here on, wants the sessions of the very directory `cwd` that were written `since` then.
    pub fn narrow_to_directory(&mut self, cwd: &Path, since: i64) {
        (self.only, self.project, self.since) = (None, Some(Project::only(cwd)), since);
    }

    pub fn wants_id(&self, id: &str) -> bool {
        id.starts_with(self.id_start)
    }

    pub fn wants_cwd(&self, cwd: Option<&Path>) -> bool {
        self.project.as_ref().is_none_or(|project| cwd.is_some_and(|cwd| project.has(cwd)))
    }

    /// A sub-agent is found only by its id or its file.
    pub fn wants_sub_agents(&self) -> bool {
        !self.id_start.is_empty() || self.only.is_some()
    }

    /// The directories whose own settings may say where the wanted sessions are.
    pub fn directories(&self) -> Vec<PathBuf> {
        let of_project = self.project.iter().flat_map(Project::directories);
        of_project.chain(self.only.iter().flat_map(|(_, cwd)| cwd.as_deref())).map(PathBuf::from).collect()
    }

    /// The processes of this machine. `None` if the system does not show them.
    pub fn processes(&self) -> Option<&[Process]> {
        self.processes.get_or_init(platform::processes).as_deref()
    }

    /// The folders in `folder` that may hold a wanted log.
    pub fn folders(&mut self, folder: &Path) -> Vec<PathBuf> {
        let mut folders = self.entries(folder);
        let only = self.only.as_ref().map(|(only, _)| only);
        folders.retain(|path| {
            only.is_none_or(|only| only.iter().any(|name| Some(name) == path.file_name())) && path.is_dir()
        });
        folders
    }

    /// The wanted logs in `folder`, of those whose name `is_log`, each with the time when it was last written.
    pub fn logs(&mut self, folder: &Path, is_log: impl Fn(&str) -> bool) -> Vec<(PathBuf, i64)> {
        let entries = self.entries(folder).into_iter();
        let is_wanted = |path: &PathBuf| {
            let is_it = |only: &PathBuf| {
                only.file_name() == path.file_name() && platform::resolve(path).is_ok_and(|path| path == *only)
            };
            path.file_name().and_then(|name| name.to_str()).is_some_and(&is_log)
                && self.only.as_ref().is_none_or(|(only, _)| is_it(only))
        };
        let logs = entries.filter(is_wanted).filter_map(|path| Some((modified(&path)?, path)));
        logs.filter(|&(time, _)| time >= self.since).map(|(time, path)| (path, time)).collect()
    }

    /// What `read` makes of `path`. A missing file is `None` without a warning; any other failure adds one.
    pub fn read<T>(&mut self, path: &Path, read: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        let result = read(path);
        if let Some(error) = result.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            self.warnings.push(Error::io("read", path, error).to_string());
        }
        result.ok()
    }

    pub fn entries(&mut self, folder: &Path) -> Vec<PathBuf> {
        self.read(folder, |folder| fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()).unwrap_or_default()
    }
}
