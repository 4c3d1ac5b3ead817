//! The folder in which threads are kept, each as `<id>.jsonl`.
//!
//! There is no index. A thread is found by its file's name, and a listing filters on each file's first line before it
//! reads the rest.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use crate::error::{Error, ErrorKind, Reason, Result, require_files};
use crate::format;
use crate::format::thread::{Saved, SideThread};
use crate::json::{Args, Encode, Json, JsonBuf, OrNull, clip, object};
use crate::log::{Environment, Format, LogFile, OpenLog, Project, modified};
use crate::platform;
use crate::sessions::first_record;

pub struct Folder(PathBuf);

impl Folder {
    /// A call's `dir`, or else the user's state folder by its `env`.
    pub fn argument(args: &Args<'_>) -> Result<Self> {
        require_files()?;
        let of_user = |env: Environment<'_>| {
            let named = ["XDG_STATE_HOME", "LOCALAPPDATA"].into_iter().filter_map(|name| env.path(name));
            let state = named.chain(env.home().map(|home| home.join(".local/state"))).find(|it| it.is_absolute());
            Some(state?.join("sidelog/threads"))
        };
        let given = args.optional::<Cow<str>>("dir")?.map(|dir| PathBuf::from(&*dir));
        let unknown = "there is no folder for threads: `dir` is not given, and neither HOME nor XDG_STATE_HOME is set";
        let path = given.or(Environment::optional(args)?.and_then(of_user));
        let path = path.ok_or_else(|| ErrorKind::InvalidArgument.because(unknown))?;
        path::absolute(&path).map(Self).map_err(|error| Error::io("find", &path, &error))
    }

    pub fn file_of(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.jsonl"))
    }

    /// The files whose id starts with `start`.
    fn files(&self, start: &str) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.0).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries.map_err(|error| Error::io("list", &self.0, &error))?,
        };
        let is_wanted = |name: &str| name.strip_suffix(".jsonl").is_some_and(|id| id.starts_with(start));
        let wanted = entries.iter().filter(|entry| entry.file_name().to_str().is_some_and(is_wanted));
        Ok(wanted.map(fs::DirEntry::path).collect())
    }

    /// The file of the one thread whose id starts with `start`. No other program's file is taken for one.
    pub fn find(&self, start: &str) -> Result<PathBuf> {
        let mut files = if start.is_empty() { Vec::new() } else { self.files(start)? };
        files.retain(|path| header_of(path).is_ok());
        // A whole id is also the start of a copy's name, such as `<id> (1).jsonl`.
        if let Some(exact) = files.iter().find(|path| path.file_stem().is_some_and(|id| id == start)) {
            return Ok(exact.clone());
        }
        match <[_; 1]>::try_from(files) {
            Ok([only]) => Ok(only),
            Err(files) if files.is_empty() => {
                let why = format_args!("no thread has the id {:?}", clip(start, 40));
                Err(ErrorKind::Io.because(why).with_reason(Reason::NotFound))
            }
            Err(files) => {
                let why = format_args!(
                    "the ids of {} threads start with {:?}; give more of it",
                    files.len(),
                    clip(start, 40)
                );
                Err(ErrorKind::InvalidArgument.because(why))
            }
        }
    }

    /// `{id, path}`.
    pub fn delete(&self, start: &str) -> Result<impl Encode + use<>> {
        let path = self.find(start)?;
        let id = header_of(&path)?.json().get("id").to_buf();
        platform::remove_file(&path).map_err(|error| Error::io("delete", &path, &error))?;
        Ok(object! { "id": id, "path": path.to_string_lossy().into_owned() })
    }

    /// `{threads, warnings}`.
    pub fn list(&self, args: &Args<'_>, max_bytes: usize) -> Result<impl Encode + use<>> {
        let [parent, parent_id, cwd, id] =
            ["parent", "parentId", "cwd", "id"].map(|name| args.optional::<Cow<str>>(name));
        let (parent, parent_id, home) = (parent?, parent_id?, Environment::optional(args)?.and_then(Environment::home));
        let resolved = |path: &str| platform::resolve(path).or_else(|_| path::absolute(path)).ok();
        let parent_path = parent.as_deref().and_then(resolved);
        let project = cwd?.map(|cwd| Project::around(Path::new(&*cwd), home.as_deref()));
        let is_wanted = |header: Json<'_>| {
            let [its_id, path, cwd] = header.get("parent").pick(["id", "path", "cwd"]).map(Json::str);
            let is_of_parent = (parent_id.is_some() && its_id == parent_id)
                || (parent_path.is_some() && path.as_deref().and_then(resolved) == parent_path);
            (is_of_parent || (parent.is_none() && parent_id.is_none()))
                && project.as_ref().is_none_or(|project| cwd.is_some_and(|cwd| project.has(Path::new(&*cwd))))
        };
        let (mut threads, mut warnings) = (Vec::new(), Vec::new());
        for path in self.files(&id?.unwrap_or_default())? {
            let read = || {
                let log =
                    OpenLog::open(Some(LogFile::new(&path)?), u64::MAX, Some(&SideThread), format::ALL, max_bytes)?;
                let (saved, time) = (Saved::of(&log)?, modified(&path).unwrap_or(0));
                Ok((
                    time,
                    describe(saved, Some(&path)).json().with(&[("questions", &saved.questions), ("lastActive", &time)]),
                ))
            };
            match header_of(&path).and_then(|header| is_wanted(header.json()).then(read).transpose()) {
                Ok(thread) => threads.extend(thread),
                Err(error) => warnings.push(error.to_string()),
            }
        }
        threads.sort_by_key(|&(time, _)| Reverse(time));
        Ok(object! { "threads": Vec::from_iter(threads.into_iter().map(|(_, thread)| thread)), "warnings": warnings })
    }
}

fn header_of(path: &Path) -> Result<JsonBuf> {
    let header = first_record(path).map_err(|error| Error::io("read", path, &error))?;
    let not_one = || ErrorKind::BadInput.because(format_args!("{} is not a thread", path.display()));
    Some(header).filter(|header| SideThread.recognises(header.json())).ok_or_else(not_one)
}

/// `{id, title, path, parent, route}`.
pub fn describe(saved: &Saved, path: Option<&Path>) -> JsonBuf {
    let [id, parent] = saved.header.json().pick(["id", "parent"]);
    JsonBuf::of(object! {
        "id": id, "title": saved.title(), "path": OrNull(path.map(Path::to_string_lossy)), "parent": parent,
        "route": OrNull(&saved.route),
    })
}
