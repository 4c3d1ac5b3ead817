//! The one error type of the plugin.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use crate::platform;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Each kind is one status of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The call itself is wrong: a null pointer, a missing or mistyped argument.
    InvalidArgument,
    /// The data is wrong: not JSON, a malformed event, a damaged file.
    BadInput,
    TooLarge,
    BadHandle,
    Io,
    Unsupported,
    Internal,
    Busy,
}

macro_rules! reasons {
    ($($(#[$doc:meta])* $reason:ident = $word:literal,)*) => {
        /// A cause that a host may want to branch on, where the status does not tell it from others.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason {
            $($(#[$doc])* $reason,)*
        }

        impl Reason {
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$reason => $word,)*
                }
            }
        }
    };
}

// A word is promised for ever. `sidelog.h` lists each with its doc comment, which is one line.
reasons! {
    /// the file or directory at `path` does not exist
    NotFound = "not-found",
    /// the file, or the name given as `format`, is of no format that this release reads
    UnknownFormat = "unknown-format",
    /// the log or the state is in a later version of its format than this release reads
    NewerVersion = "newer-version",
    /// the question has no text
    BlankQuestion = "blank-question",
    /// neither the log nor `base` names a model
    NoModel = "no-model",
    /// `provider` is left out, and the log does not say which its agent speaks
    NoProvider = "no-provider",
    /// the request or the stream is another provider's
    WrongProvider = "wrong-provider",
    /// the messages or the events are a framework's, such as the AI SDK's or LangChain's, and not a provider's
    FrameworkInput = "framework-input",
    /// the server holds the conversation, in a way that a side request would disturb
    ServerHeldHistory = "server-held-history",
    /// what a side request has to hold is over its `budget`
    OverBudget = "over-budget",
    /// a wire log has seen no request to a model
    NoRequest = "no-request",
    /// a wire log has seen a second conversation, and either could be the asker's
    AmbiguousConversation = "ambiguous-conversation",
    /// a turn of the conversation is running, in this handle or in another process
    ConversationBusy = "conversation-busy",
    /// a thread's parent is gone or has been rewritten, so the thread can be read but not asked
    NoParent = "no-parent",
    /// a later question in the thread has taken the place of the one that is being answered
    Superseded = "superseded",
    /// the call needs files, and this is the WebAssembly build
    NoFiles = "no-files",
    /// the process has too little memory left for this call
    OutOfMemory = "out-of-memory",
}

/// Fails where there are no files. It is inlined so that the code after it is left out of that build.
#[inline(always)]
pub fn require_files() -> Result<()> {
    if platform::HAS_FILES {
        return Ok(());
    }
    Err(ErrorKind::Unsupported.because("this call needs files, which WebAssembly lacks").with_reason(Reason::NoFiles))
}

impl ErrorKind {
    #[cold]
    pub fn because(self, message: impl Display) -> Error {
        Error(Box::new(Detail {
            kind: self,
            reason: None,
            message: message.to_string(),
            line: None,
            path: None,
            is_out_of_descriptors: false,
        }))
    }
}

/// Boxed, so that the `Result`s of hot loops stay small.
#[derive(Clone, Debug)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    kind: ErrorKind,
    reason: Option<Reason>,
    message: String,
    line: Option<u64>,
    path: Option<String>,
    is_out_of_descriptors: bool,
}

impl Error {
    /// A failure to `action` (a verb, such as "read") the file at `path`.
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        if let Err(no_files) = require_files() {
            return no_files.in_file(path);
        }
        let mut error =
            ErrorKind::Io.because(format_args!("cannot {action} {}: {cause}", path.display())).in_file(path);
        error.0.is_out_of_descriptors = platform::is_out_of_descriptors(cause);
        if cause.kind() == io::ErrorKind::NotFound { error.with_reason(Reason::NotFound) } else { error }
    }

    pub fn with_reason(mut self, reason: Reason) -> Self {
        self.0.reason = Some(reason);
        self
    }

    /// Names the place, such as `events[3]`, that the message is about.
    #[cold]
    pub fn within(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    pub fn at_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self.within(format_args!("line {line}"))
    }

    pub fn in_file(mut self, path: &Path) -> Self {
        self.0.path = Some(path.to_string_lossy().into_owned());
        self
    }

    pub fn into_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn reason(&self) -> Option<Reason> {
        self.0.reason
    }

    pub fn is_out_of_descriptors(&self) -> bool {
        self.0.is_out_of_descriptors
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    pub fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}
