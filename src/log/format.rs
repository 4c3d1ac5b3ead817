//! What a log handle needs of a log format.

use std::any::Any;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::excerpt::{Excerpt, LinesFromEnd};
use super::last_request::LastRequest;
use super::lines::Line;
use super::search::{Environment, Search, Session};
use super::warnings::Warnings;
use crate::json::Json;

/// The formats that a log may have. The first is that of a log with no lines to tell by.
pub type Formats = &'static [&'static dyn Format];

/// The way that one host writes its sessions down.
pub trait Format: Sync {
    /// What hosts call it. Exported state holds this name too.
    fn name(&self) -> &'static str;

    /// Whether `line` could only be of this format.
    fn recognises(&self, line: Json<'_>) -> bool;

    fn reader(&self) -> Box<dyn Reader>;

    /// Whether its lines are the log's own events, so that the log keeps no copy of them as its source. A new reader
    /// of such a format must be able to carry on from the events that are there.
    fn lines_are_events(&self) -> bool {
        false
    }

    /// The sessions that `search` wants, if the host keeps its logs in a place of its own.
    fn sessions(&self, _search: &mut Search<'_>) -> Vec<Session> {
        Vec::new()
    }

    /// Where the history before the file `path` is, if its first line says that another file has it.
    fn base(&self, _first_line: Json<'_>, _path: &Path) -> Option<Base> {
        None
    }

    /// The end of a file, from a compaction on, as a log of its own. `None` if all of the file has to be read.
    fn excerpt(&self, _lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        None
    }

    /// The request that the agent last sent, when its log had just these lines.
    fn last_request(&self, _lines: Vec<Line<'_>>) -> LastRequest {
        LastRequest::default()
    }

    /// The file of the agent's settings that gives the server `name` another URL, if one does. The log would not show it.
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

    /// How often lines have referred to what may be before an excerpt. When this rises, another one has to be found.
    fn reaches_back(&self) -> usize {
        0
    }

    /// A warning that holds for the lines so far, and that later ones may lift.
    fn caveat(&self) -> Option<String> {
        None
    }
}
