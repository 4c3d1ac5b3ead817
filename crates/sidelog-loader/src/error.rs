//! The loader's one error type, for both a call that the plugin failed and a library that the loader refused.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sidelog_abi as abi;

/// The result of anything in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed or a library was refused. The first eight are the statuses of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// An argument is missing or mistyped.
    InvalidArgument,
    /// The data is not JSON, or is a malformed event or a damaged file.
    BadInput,
    /// The input is past a limit.
    TooLarge,
    /// The handle has been closed, as a subscription is with its bus.
    BadHandle,
    /// The file system refused; [`Error::path`] says where.
    Io,
    /// The loaded release lacks this format or version.
    Unsupported,
    /// A bug in the plugin. Only the handle in use is affected.
    Internal,
    /// Calls in flight did not finish in time for a swap or an export.
    Busy,
    /// A status of a later release.
    Other(i32),

    /// The library's file is cut short or still being written.
    Incomplete,
    /// The file is not a sidelog library that this platform can load.
    NotSidelog,
    /// The library lacks major version 1 of the ABI.
    WrongMajor,
    /// The library's table has an empty slot, or a function of another signature.
    WrongLayout,
    /// The library killed the process that tried it out.
    Crashed,
    /// The library did not answer in the process that tried it out.
    Hung,
    /// The library could not import the state.
    StateRefused,
    /// The library imported the state, but did not keep all of it.
    StateLost,
}

/// A failure: its [`Reason`], and a message that says what was wrong and where.
#[derive(Clone, Debug)]
pub struct Error(Box<(Reason, Report)>);

/// The JSON that the plugin leaves in a failed call's buffer.
#[derive(Clone, Debug, Default, Deserialize)]
struct Report {
    message: String,
    reason: Option<String>,
    line: Option<u64>,
    path: Option<PathBuf>,
}

impl Reason {
    pub(crate) fn because(self, message: impl Display) -> Error {
        Error(Box::new((self, Report { message: message.to_string(), ..Report::default() })))
    }
}

impl Error {
    /// What kind of failure this is.
    pub fn reason(&self) -> Reason {
        self.0.0
    }

    /// The plugin's stable word for the cause, such as `not-found`, where [`reason`](Self::reason) is too broad to
    /// act on. `sidelog.h` lists the words, as `reason`.
    pub fn reason_word(&self) -> Option<&str> {
        self.0.1.reason.as_deref()
    }

    /// The line of the file at fault, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.1.line
    }

    /// The file at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.1.path.as_deref()
    }

    /// The failure that a call reported in its buffer.
    #[cold]
    pub(crate) fn reported(status: i32, report: &[u8]) -> Self {
        let reason = match status {
            abi::INVALID_ARGUMENT => Reason::InvalidArgument,
            abi::BAD_INPUT => Reason::BadInput,
            abi::TOO_LARGE => Reason::TooLarge,
            abi::BAD_HANDLE => Reason::BadHandle,
            abi::IO => Reason::Io,
            abi::UNSUPPORTED => Reason::Unsupported,
            abi::INTERNAL => Reason::Internal,
            abi::BUSY => Reason::Busy,
            other => Reason::Other(other),
        };
        serde_json::from_slice(report)
            .map_or_else(|_| reason.because(format_args!("status {status}")), |report| Self(Box::new((reason, report))))
    }

    /// Names the library that this error refuses.
    pub(crate) fn refusing(mut self, library: &Path) -> Self {
        let report = &mut self.0.1;
        report.message = format!("cannot use {}: {}", library.display(), report.message);
        report.path = Some(library.into());
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1.message)
    }
}

impl std::error::Error for Error {}
