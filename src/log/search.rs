//! A search for the sessions that agents keep on this machine, which each format answers for its own agent.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Error, Result};
use crate::json::{Args, Json, Object};
use crate::platform;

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
        platform::HOME_VARIABLES.iter().find_map(|name| self.value(name))
    }

    /// The path that the variable `name` holds, with a leading `~` made the home directory.
    pub fn path(self, name: &str) -> Option<PathBuf> {
        let path = self.value(name)?;
        if let Ok(rest) = path.strip_prefix("~") { Some(self.home()?.join(rest)) } else { Some(path) }
    }

    fn value(self, name: &str) -> Option<PathBuf> {
        self.0.get(name).str().filter(|value| !value.is_empty()).map(|value| value.into_owned().into())
    }
}

/// A conversation between a person and an agent. A sub-agent's log is not one.
pub struct Session {
    pub id: String,
    pub path: PathBuf,
    /// The directory that the agent was started in.
    pub cwd: Option<PathBuf>,
    /// The name that the person or the agent gave it.
    pub title: Option<String>,
    pub running: bool,
    /// When its log was last written, in milliseconds since 1970.
    pub last_active: i64,
}

/// Which sessions are wanted, and what could not be read on the way to them.
pub struct Search<'a> {
    pub env: Environment<'a>,
    /// With its links resolved, as agents record it. `None` is every directory.
    pub cwd: Option<PathBuf>,
    id_start: &'a str,
    pub warnings: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(env: Environment<'a>, cwd: Option<&Path>, id_start: &'a str) -> Self {
        // A directory that is gone may still have sessions.
        let cwd = cwd.map(|cwd| platform::resolve(cwd).unwrap_or_else(|_| cwd.into()));
        Self { env, cwd, id_start, warnings: Vec::new() }
    }

    pub fn wants_id(&self, id: &str) -> bool {
        id.starts_with(self.id_start)
    }

    pub fn wants_cwd(&self, cwd: Option<&Path>) -> bool {
        self.cwd.as_deref().is_none_or(|wanted| cwd.is_some_and(|cwd| platform::is_same_path(cwd, wanted)))
    }

    /// The folders in `folder`.
    pub fn folders(&mut self, folder: &Path) -> Vec<PathBuf> {
        self.entries(folder).filter(|path| path.is_dir()).collect()
    }

    /// The regular files in `folder` that have this extension.
    pub fn files(&mut self, folder: &Path, extension: &str) -> Vec<PathBuf> {
        self.entries(folder).filter(|path| path.extension() == Some(extension.as_ref()) && path.is_file()).collect()
    }

    /// What `read` makes of `path`. That it is not there is no news; any other failure becomes a warning.
    pub fn read<T>(&mut self, path: &Path, read: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        let result = read(path);
        if let Some(error) = result.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            self.warnings.push(Error::io("read", path, error).to_string());
        }
        result.ok()
    }

    fn entries(&mut self, folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let list = |folder: &Path| fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        self.read(folder, list).unwrap_or_default().into_iter()
    }
}
