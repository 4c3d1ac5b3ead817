//! From a command's LOG argument to an open log. LOG may be a path, a pipe, the id of a session or a thread, or left
//! out, and every command resolves it the same way here.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use sidelog_loader::{KeptThread, Log, Plugin, Reason};
use tempfile::NamedTempFile;

use crate::opencode::{self, Address};
use crate::sessions::Session;
use crate::{plugin, progress, sessions, system, terminal, threads};

/// The plugin's limit on an input. A pipe is read to one byte past it, which is enough for the plugin to refuse it.
pub const MAX_BYTES: u64 = 1 << 30;

/// The arguments that name a log.
#[derive(clap::Args)]
pub struct LogSource {
    /// A log file, or the id of a session or a thread, or the start of one; `-` is standard input
    #[arg(required = true)]
    log: Option<PathBuf>,
    #[arg(long, help = format!("The log's format: {} [default: recognised from the log]", plugin::formats()))]
    format: Option<String>,
}

/// The file that a `LogSource` resolves to.
pub struct LogFile {
    pub path: PathBuf,
    /// The id of the session, if the file was found by that.
    pub session_id: Option<String>,
    format: Option<String>,
}

/// How much of a log is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    /// From the last compaction on: what the model still sees.
    Context,
    /// From a compaction at least 16 MB before the end.
    Tail,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogInfo {
    pub format: String,
    pub events: u64,
    pub warnings: Vec<String>,
    pub skipped_bytes: Option<u64>,
}

impl Part {
    /// What a model sees is enough, unless `--at` counts events from the start.
    pub fn for_a_model(at: Option<u64>) -> Self {
        if at.is_some() { Self::Whole } else { Self::Context }
    }

    /// The `from` option of the plugin's `log_open`.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Context => Some("context"),
            Self::Tail => Some("tail"),
        }
    }
}

impl LogInfo {
    pub fn report_warnings(&self) {
        self.warnings.iter().for_each(|warning| terminal::report("warning", warning));
    }
}

/// For a command's `mut_arg("log", …)`, so that LOG may be left out.
pub fn optional(log: clap::Arg) -> clap::Arg {
    let help = log.get_help().map(ToString::to_string).unwrap_or_default();
    log.required(false).help(help + " [default: this project's running session, else its latest]")
}

impl LogSource {
    /// Whether LOG was left out.
    pub fn is_default(&self) -> bool {
        self.log.is_none()
    }

    pub fn locate(&self, plugin: &Plugin) -> Result<LogFile> {
        let file = match &self.log {
            None => LogFile::of(sessions::current(plugin)?),
            Some(path) => match as_session_id(path) {
                Some(id) => named(plugin, id)?,
                None => LogFile::at(path.clone()),
            },
        };
        Ok(LogFile { format: self.format.clone(), ..file })
    }

    pub fn open(&self, plugin: &Plugin, part: Part) -> Result<(Log, LogInfo)> {
        self.locate(plugin)?.open(plugin, part)
    }
}

/// LOG as the id of a session or a thread, unless it looks like a path or a file of that name exists.
fn as_session_id(log: &Path) -> Option<&str> {
    let is_file = is_stdin(log) || log.symlink_metadata().is_ok();
    log.to_str().filter(|id| !is_file && !id.contains(['/', '\\', '.']))
}

/// The file of the one session or thread whose id is `start`, or starts with it.
fn named(plugin: &Plugin, start: &str) -> Result<LogFile> {
    // A session is found even where there is no state folder.
    if threads::starting_with(plugin, start).unwrap_or_default().is_empty() {
        return sessions::named(plugin, start).map(LogFile::of);
    }
    let sessions = sessions::anywhere(plugin, start)?;
    if sessions.iter().any(|session| session.id == start) {
        return sessions::named(plugin, start).map(LogFile::of);
    }
    ensure!(sessions.is_empty(), "both a session and a thread have an id that starts with {start}; give more of it");
    threads::named(plugin, start)?.info.path.map(LogFile::at).context("the thread has no file")
}

impl LogFile {
    /// The threads that forked from it, the latest first. Its id finds them after the agent has moved it.
    pub fn threads(&self, plugin: &Plugin) -> Result<Vec<KeptThread>> {
        threads::list(plugin, json!({"parent": utf8(&self.path)?, "parentId": self.session_id}))
    }

    pub fn at(path: PathBuf) -> Self {
        Self { session_id: Address::of(&path).map(|address| address.id), path, format: None }
    }

    pub fn of(session: Session) -> Self {
        Self { session_id: Some(session.id), ..Self::at(session.path) }
    }

    /// Reads the log and reports its warnings.
    pub fn open(&self, plugin: &Plugin, part: Part) -> Result<(Log, LogInfo)> {
        let copy = self.is_stream().then(|| self.copy_to_file()).transpose()?;
        let path = copy.as_ref().map_or(&*self.path, NamedTempFile::path);
        let (log, info) = self.open_copy(plugin, path, part)?;
        if info.events == 0 {
            self.reject_blank_or_unreadable(&log, path)?;
        }
        info.report_warnings();
        if info.events == 0 {
            terminal::report("warning", format_args!("{} has no events", name(&self.path)));
        }
        Ok((log, info))
    }

    /// Fails if a log without events is blank or unreadable, and not merely new. The plugin opens such files because a
    /// host may follow them, but a command would show an empty conversation.
    fn reject_blank_or_unreadable(&self, log: &Log, path: &Path) -> Result<()> {
        let LogInfo { warnings: faults, .. } = log.info_with(json!({"lasting": true}))?.parse()?;
        if let Some(fault) = faults.first() {
            bail!("{}: nothing in it could be read: {fault}", name(&self.path));
        }
        ensure!(!read_any_text(path).is_ok_and(|text| text.trim().is_empty()), "{} is empty", name(&self.path));
        Ok(())
    }

    /// Reads the log from the file at `path`, which is the log itself or a copy of it.
    pub fn open_copy(&self, plugin: &Plugin, path: &Path, part: Part) -> Result<(Log, LogInfo)> {
        progress::during("Reading the log", || self.open_quietly(plugin, path, &json!({"from": part.name()})))
    }

    /// The same with no sign of progress. `options` are the plugin's.
    pub fn open_quietly(&self, plugin: &Plugin, path: &Path, options: &Value) -> Result<(Log, LogInfo)> {
        if Address::of(path).is_some() {
            return self.open_rows(plugin, &opencode::rows(&path)?);
        }
        let mut options = options.clone();
        (options["path"], options["format"]) = (utf8(path)?.into(), json!(self.format));
        let log = plugin.open_log(options);
        // An I/O error names the file itself.
        let log = log.map_err(|error| match error.reason() {
            Reason::Io => anyhow!(error),
            _ => anyhow!(error).context(name(&self.path)),
        })?;
        let info = log.info()?.parse()?;
        Ok((log, info))
    }

    /// Reads a session of OpenCode from the `rows` that its database has.
    pub fn open_rows(&self, plugin: &Plugin, rows: &[u8]) -> Result<(Log, LogInfo)> {
        if let Some(format) = self.format.as_ref().filter(|format| *format != opencode::FORMAT) {
            bail!("{}: this log has the format {}, not {format}", name(&self.path), opencode::FORMAT);
        }
        let log = plugin.open_log(json!({"format": opencode::FORMAT}))?;
        log.append(rows).with_context(|| name(&self.path))?;
        let info = log.info()?.parse()?;
        Ok((log, info))
    }

    /// Whether the log is standard input or another pipe, which can be read only once.
    pub fn is_stream(&self) -> bool {
        is_stdin(&self.path) || self.path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
    }

    /// The plugin recognises and decompresses files only.
    fn copy_to_file(&self) -> Result<NamedTempFile> {
        let mut file = system::scratch_file().context("cannot make a temporary file")?;
        copy(&self.path, file.as_file_mut())?;
        Ok(file)
    }
}

/// Copies a file, or standard input, as it arrives.
pub fn copy(path: &Path, to: &mut File) -> Result<()> {
    io::copy(&mut reader(path)?, to).map(drop).with_context(|| cannot_read(path))
}

/// The text of a whole file, or of standard input: UTF-8, or UTF-16 with its byte-order mark, gzipped or not.
pub fn read_text(path: &Path) -> Result<String> {
    let text = read_any_text(path)?;
    ensure!(!text.trim().is_empty(), "{} is empty", name(path));
    Ok(text)
}

fn read_any_text(path: &Path) -> Result<String> {
    let size = path.metadata().map_or(0, |file| file.len());
    ensure!(size <= MAX_BYTES, "{} has {size} bytes; the limit is {MAX_BYTES}", name(path));
    let mut bytes = Vec::new();
    reader(path)?.read_to_end(&mut bytes).with_context(|| cannot_read(path))?;
    let text = || {
        let plain = sidelog::decode(bytes, MAX_BYTES as usize).map_err(|error| anyhow!("{error}"))?;
        let text =
            String::from_utf8(plain.with_context(|| format!("its text is past the limit of {MAX_BYTES} bytes"))?)?;
        anyhow::Ok(text.strip_prefix('\u{FEFF}').map(String::from).unwrap_or(text))
    };
    text().with_context(|| cannot_read(path))
}

/// A path as JSON can carry it.
pub fn utf8(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}

pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn is_stdin(path: &Path) -> bool {
    path == "-"
}

fn reader(path: &Path) -> Result<impl Read + use<>> {
    let reader: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| cannot_read(path))?)
    };
    Ok(reader.take(MAX_BYTES + 1))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", name(path))
}
