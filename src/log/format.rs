//! What a log handle needs of a log format: a [`Reader`] of its lines, and what that reports.
//!
//! The reader is the only code that decides which lines of a file are the live conversation. So it also answers for the
//! two outputs that need more of those lines than events keep: the agent's last request, and a copy of its session.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::excerpt::{Excerpt, LinesFromEnd};
use super::lines::Line;
use super::search::{Environment, Search, Session, SubAgent};
use super::store::Draft;
use super::timeline::Resolver;
use crate::error::{Error, ErrorKind, Reason};
use crate::json::{Json, JsonBuf, clip};

/// The formats that a log may have. The first is that of a log with no lines to recognise.
pub type Formats = &'static [&'static dyn Format];

/// One host's log format: how to recognise and read it, and where that host keeps its sessions.
pub trait Format: Sync {
    /// What hosts call it. Exported state holds this name too.
    fn name(&self) -> &'static str;

    /// What people call the program that writes it, if only one does.
    fn agent(&self) -> Option<&'static str> {
        None
    }

    /// Whether `line` could only be of this format.
    fn recognises(&self, line: Json<'_>) -> bool;

    /// What is wrong with a `line` that it does not recognise, if that looks like one of its own.
    fn near_miss(&self, _line: Json<'_>) -> Option<&'static str> {
        None
    }

    fn reader(&self) -> Box<dyn Reader>;

    /// Whether its lines are the log's own events, so that the log keeps no copy of them as its source. A new reader
    /// of such a format must be able to carry on from the events that are there.
    fn lines_are_events(&self) -> bool {
        false
    }

    /// Whether the host keeps its logs in a place of its own, where they can be looked up.
    fn keeps_sessions(&self) -> bool {
        false
    }

    /// The sessions that `search` wants, and perhaps others that have another id.
    fn sessions(&self, _search: &mut Search<'_>) -> Vec<Session> {
        Vec::new()
    }

    /// For a log of rows that the host has queried, which change in place: the path under which its session is listed,
    /// and the lines that [`sessions`](Self::sessions) needs of it.
    fn stored_rows(&self, _reader: &dyn Reader, _log: Resolver<'_>) -> Option<(PathBuf, String)> {
        None
    }

    /// The file in which the session of the file `path` goes on, if that is another.
    fn moved(&self, _path: &Path) -> Option<PathBuf> {
        None
    }

    /// The sub-agents that `session` has started. `reader`, which is this format's, has had its lines.
    fn sub_agents(
        &self,
        _reader: &dyn Reader,
        _log: Resolver<'_>,
        _session: &Session,
        _search: &mut Search<'_>,
    ) -> Vec<SubAgent> {
        Vec::new()
    }

    /// Whether the agent's settings for the directory `cwd` keep images from its provider. The log would not show it.
    fn blocks_images(&self, _env: Environment<'_>, _cwd: Option<&Path>) -> bool {
        false
    }

    /// Where the history before the file `path` is, if its first line says that another file has it.
    fn base(&self, _first_line: Json<'_>, _path: &Path) -> Option<Base> {
        None
    }

    /// The end of a file, from a compaction on, as a log of its own. `None` if all of the file has to be read.
    fn excerpt(&self, _lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        None
    }

    /// The request that the agent last sent, as of the lines that `reader`, which is this format's, has had.
    fn last_request(&self, _reader: &dyn Reader, _log: Resolver<'_>) -> LastRequest {
        LastRequest::default()
    }

    /// The same, as the agent sends it when it [`blocks_images`](Self::blocks_images).
    fn last_request_without_images(&self, _reader: &dyn Reader, _log: Resolver<'_>) -> LastRequest {
        LastRequest::default()
    }

    /// The file of the agent's settings that gives the server `name` another URL, if one does. The log would not show
    /// it.
    fn redirecting_settings(&self, _name: &str, _env: Environment<'_>) -> Option<PathBuf> {
        None
    }
}

/// The first `len` bytes of the text of a log file.
pub struct Base {
    pub path: PathBuf,
    pub len: usize,
}

/// Turns lines into events. It is never exported: after a swap, a new reader is given the same lines in one batch. So
/// the events and the warnings may depend only on the lines, never on how they were batched.
pub trait Reader: Any + Send {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings);

    /// Called after each batch of lines, to bring `log` up to date with them.
    fn flush(&mut self, _log: &mut Draft<'_>) {}

    /// How often lines have rewound the conversation, or referred to a line that is not there. Either may make lines
    /// from before an excerpt live again, so when this count rises, the log searches the file for another excerpt.
    fn reaches_back(&self) -> usize {
        0
    }

    /// A warning that holds for the lines so far, and that later ones may lift.
    fn caveat(&self) -> Option<String> {
        None
    }

    /// What a stream of this log should hold back for now, if anything.
    fn withheld(&self) -> Option<Withheld> {
        None
    }
}

/// What a stream has to wait for, because a page cannot take back what it was sent.
#[derive(Clone, Copy)]
pub enum Withheld {
    /// A turn has begun that has no event yet.
    NextTurn,
    /// The events from the seq `from` on end a turn with an error, which an SDK may retry until the time `until`.
    Ending { from: usize, until: i64 },
}

impl dyn Reader {
    /// The reader as its own type, for its format's other files.
    pub fn as_a<T: Reader>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

/// What a log can give of the agent's last request. A side request starts with it, so as to reuse the prompt cache.
#[derive(Default)]
pub struct LastRequest {
    /// The API that the agent speaks, by its name as a `provider`.
    pub provider: Option<&'static str>,
    /// Where the agent last sent the conversation, if the log says.
    pub server: Option<Server>,
    /// `None` if the log cannot give it, so that a request has to be made from the events.
    pub sent: Option<SentRequest>,
    /// Sentences on how a request to that API will differ from the agent's own.
    pub missing: Vec<String>,
    /// The number under which a host recorded it.
    pub exchange: Option<u64>,
    /// Why no side request may be made from the log.
    pub refusal: Option<Error>,
    /// No image may be sent to any provider. `sent` has none.
    pub blocks_images: bool,
}

/// The server to which an agent sent its requests.
pub struct Server {
    /// What the agent calls it, such as `ollama` or `bedrock`.
    pub name: String,
    /// Whether it is the API maker's own server. Many others speak the same API, and a conversation that went to one of
    /// them must not be sent to the maker.
    pub is_makers: bool,
}

impl Server {
    /// Clears `is_makers` if the settings of the agent that writes `format` give this server another URL.
    pub fn check_settings(&mut self, format: &dyn Format, env: Environment<'_>) {
        if let Some(file) = self.is_makers.then(|| format.redirecting_settings(&self.name, env)).flatten() {
            *self = Self { name: format!("{}, at the URL in {}", self.name, file.display()), is_makers: false };
        }
    }

    /// `makers` is the agent's name for the maker's own server.
    pub fn named(name: Json<'_>, makers: &str) -> Option<Self> {
        Some(Self { name: clip(&name.str()?, 80).into(), is_makers: name.is(makers) })
    }
}

/// The agent's own request, recorded or rebuilt, and what has followed it.
#[derive(Default)]
pub struct SentRequest {
    /// The request's body, with its cache marks. One that is rebuilt has no `stream`, which is the asker's choice.
    pub body: JsonBuf,
    /// The messages or items that the log has after it: the response, its results, and whatever followed them.
    pub later: Vec<JsonBuf>,
    /// The HTTP headers without which the body would be refused.
    pub headers: Vec<(&'static str, String)>,
    /// Whether compaction has left a summary in it that only this API can read.
    pub has_sealed_summary: bool,
    /// The payloads of a response that is still streaming. It goes before `later`.
    pub streaming: Vec<JsonBuf>,
    /// The server found fault with it, or it has changed since it was answered, so the rules apply to all of it.
    pub was_rejected: bool,
}

impl LastRequest {
    pub fn rebuilt(provider: &'static str, sent: SentRequest, missing: Vec<String>) -> Self {
        Self { provider: Some(provider), sent: Some(sent), missing, ..Self::default() }
    }

    /// A request that cannot be rebuilt. `cause` is a clause, such as "the log has no record of it".
    pub fn lost(provider: Option<&'static str>, cause: &str) -> Self {
        let sentence =
            format!("The agent's own request cannot be rebuilt, so its prompt cache will not hold: {cause}.");
        Self { provider, missing: vec![sentence], ..Self::default() }
    }
}

/// How many faults, and how many unknown types, are named. The rest are only counted.
const MAX_NAMED: usize = 100;

/// What a reader has skipped or found wrong. It is bounded, so that a file of nothing but bad lines takes little
/// memory.
#[derive(Clone, Default)]
pub struct Warnings {
    /// A message for each of the first `MAX_NAMED` faults.
    pub faults: Vec<String>,
    /// How many lines of each unknown type were skipped.
    pub unknown_types: BTreeMap<String, u64>,
    /// How many faults and lines of unknown types came after those two were full.
    pub unnamed: u64,
    pub damage: Option<Damage>,
}

/// A damaged line that a reader does not go past.
#[derive(Clone)]
pub struct Damage {
    pub error: Error,
    /// It has destroyed finished work, so the log is refused. Otherwise the log just ends before it.
    pub is_fatal: bool,
}

impl Warnings {
    /// Reports something about the line `number`.
    pub fn line(&mut self, number: u64, what: impl std::fmt::Display) {
        self.fault(&ErrorKind::BadInput.because(what).at_line(number));
    }

    /// Reports that the file has more than one session, as it does when logs are concatenated.
    pub fn another_session(&mut self, number: u64) {
        self.line(number, "another session starts here, so the one before it is left out; split the file to read both");
    }

    /// Refuses a log whose line `number` has a `version` above the `latest`. `what` is the user's word for that log.
    pub fn refuse_if_newer(&mut self, what: &str, version: Json<'_>, latest: u64, number: u64) {
        if version.count() > Some(latest) {
            let why = format_args!("the {what} has format version {}; this release reads {latest}", version.raw());
            let error = ErrorKind::Unsupported.because(why).with_reason(Reason::NewerVersion).at_line(number);
            self.damage = Some(Damage { error, is_fatal: true });
        }
    }

    pub fn fault(&mut self, error: &Error) {
        if self.faults.len() < MAX_NAMED {
            self.faults.push(error.to_string());
        } else {
            self.unnamed = self.unnamed.saturating_add(1);
        }
    }

    pub fn unknown_type(&mut self, name: &str) {
        let name = clip(name, 80);
        let named = self.unknown_types.len() < MAX_NAMED || self.unknown_types.contains_key(&*name);
        let count = if named { self.unknown_types.entry(name.into()).or_default() } else { &mut self.unnamed };
        *count = count.saturating_add(1);
    }

    pub fn messages(&self) -> Vec<String> {
        let lines = |count: u64| format!("{count} line{}", if count == 1 { "" } else { "s" });
        let unknown = self
            .unknown_types
            .iter()
            .map(|(name, &count)| format!("skipped {} of unknown type `{name}`", lines(count)));
        let unnamed = (self.unnamed > 0).then(|| format!("skipped {} more", lines(self.unnamed)));
        self.faults.iter().cloned().chain(unknown).chain(unnamed).collect()
    }
}
